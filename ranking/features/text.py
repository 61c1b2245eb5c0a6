"""What the text models tell the ranker of each candidate. All are 0 where there are no vectors to compare."""

from ranking.features.affinity import AFFINITIES
from ranking.features.declaration import Features

_FROM_THE_NETWORKS = Features(has_text=None, mars="taste", sequence="taste", like_current="taste", like_recent="taste")
TEXT_FEATURES = Features.joined(_FROM_THE_NETWORKS, AFFINITIES)
TEXT_PLANES = {name: plane for plane, name in enumerate(TEXT_FEATURES)}
