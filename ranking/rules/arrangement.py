"""From scored candidates to the order of a list."""

import numpy as np

from messages.events import stable_key
from messages.placements import ListSettings
from ranking.arrays import Floats, Rows
from ranking.candidates import Candidates
from ranking.engine import Engine
from ranking.rules.boost import apply_boosts
from ranking.rules.draft import FREE, Draft
from ranking.rules.exploration import explore
from ranking.rules.news_value import apply_news_values
from ranking.rules.old_stories import sink_dormant
from ranking.rules.pin import place_pins
from ranking.rules.rotation import sink_ignored
from ranking.rules.variety import Variety, fill
from ranking.state.clock import HOUR_MS


def arrange(
    engine: Engine, candidates: Candidates, scores: Floats, lengths: Rows, settings: ListSettings, promotes: bool
) -> Draft:
    """Without `promotes` only the variety rules apply."""
    requests, longest = candidates.requests, int(lengths.max(initial=1))
    positions = np.full((len(lengths), longest), FREE, np.int32)
    draft = Draft(np.array(scores, np.float32, order="C"), np.zeros(scores.shape, np.int32), positions, lengths)
    variety = Variety(settings.category_cap, settings.distinct_stories, engine.catalogue.fingerprints, lengths)
    if promotes:
        apply_news_values(draft, requests, float(settings.news_value_weight))
        sink_ignored(draft, requests)
        apply_boosts(draft, requests, engine.rulebook.of("boost"))
        if candidates.showings is None:  # an old story on a page is there by the editors' choice
            sink_dormant(draft, requests, engine.rulebook.of("boost"))
        place_pins(draft, requests, engine.rulebook.of("pin"))
    fill(draft, requests, variety)
    if promotes and settings.exploration_share:
        seeds = np.array([stable_key(f"{view.user_id} {view.timestamp_ms}") for view in candidates.pageviews], np.int64)
        new_for_ms = int(settings.new_for_hours * HOUR_MS)
        explore(
            draft, requests, variety, float(settings.exploration_share), new_for_ms, seeds, np.empty(longest, np.int32)
        )
    return draft
