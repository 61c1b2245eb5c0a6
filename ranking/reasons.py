"""Why an item is in its list: what drove its score, unless a rule put it there."""

from collections.abc import Sequence

import numpy as np

from messages.recommendations import REASONS, Strategy
from ranking.arrays import Floats, Rows
from ranking.engine import Candidates
from ranking.sources.popular import UNCHARTED
from ranking.strategies import DRIVERS, ModelScores, follow_terms

TASTE, READ_NEXT, TRENDING, NEW, FILLER, PINNED, BOOSTED, EXPLORATION = map(
    REASONS.index, ("taste", "read_next", "trending", "new", "filler", "pinned", "boosted", "exploration")
)
_OF_DRIVERS = np.array([REASONS.index(driver) for driver in DRIVERS], np.int32)
_LEAST_READ = np.log(UNCHARTED + 0.05)  # one read, some half-lives ago
_LEAST_FOLLOWED = 0.2  # above the floor of the counts


def explain(
    candidates: Candidates, model: ModelScores | None, used: Sequence[Strategy], positions: Rows, new_for_ms: float
) -> tuple[Rows, Rows]:
    """[lists, length] each: numbers among REASONS, and for "taste" the article that MARS attended to, or 0."""
    at = np.arange(len(positions))[:, None], positions
    lists, strategies = candidates.lists, np.array(used, "U8")[:, None]
    born_ms = lists.facts["born_ms"][lists.candidates[at]]
    is_new = (born_ms == 0) | (lists.asks["now_ms"][:, None] - born_ms <= new_for_ms)
    reasons = np.where(candidates.feature("portal_reads")[at] > _LEAST_READ, TRENDING, np.where(is_new, NEW, FILLER))
    if "follow" in used:
        followed, popular = (term[at] for term in follow_terms(candidates))
        reasons[(strategies == "follow") & (followed > np.maximum(popular, _LEAST_FOLLOWED))] = READ_NEXT
    if model is None:
        return reasons, np.zeros_like(positions)
    if model.drivers is not None:
        lifts: Floats = model.drivers[:, at[0], at[1]]
        reasons = np.where(
            (strategies == "fused") & (lifts.max(axis=0) > 0), _OF_DRIVERS[lifts.argmax(axis=0)], reasons
        )
    if model.text is not None:
        reasons[((strategies == "mars") | (strategies == "sequence")) & (model.text[0][at] > 0)] = TASTE
    if model.because is None:
        return reasons, np.zeros_like(positions)
    return reasons, model.because[at] * ((reasons == TASTE) & (strategies != "sequence"))
