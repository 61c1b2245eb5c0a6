"""The report's first sentences."""

from ranking.evaluation.intervals import Interval


def verdict(strategy: str, recall: Interval, questions: int, rival: str | None, lead: Interval) -> tuple[str, str]:
    """A headline and its grounds. `lead` is that of the strategy's recall over the best other row's."""
    if recall.value is None:
        return "This log cannot tell how good the lists are.", f"No list of “{strategy}” was followed by another read."
    grounds = (
        f"Readers went on to another article {questions:,} times. In {recall.value:.1%} of those, "
        f"nextread's list of ten (“{strategy}”) had already held that article."
    )
    if lead.value is None or lead.margin is None:
        return "This log is too short for a verdict.", f"{grounds} Too few readers stand behind that to compare."
    gap = f"{100 * abs(lead.value):.1f} ± {100 * lead.margin:.1f} percentage points"
    grounds += f" The best alternative, “{rival}”, held it in {recall.value - lead.value:.1%}."
    if abs(lead.value) <= lead.margin:
        return f"nextread and “{rival}” are too close to tell apart.", f"{grounds} The gap of {gap} may be chance."
    headline = (
        "nextread foresaw the next read more often than any alternative tested."
        if lead.value > 0
        else f"“{rival}” foresaw the next read more often than nextread."
    )
    return headline, f"{grounds} The gap of {gap} is more than chance explains."
