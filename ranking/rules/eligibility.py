"""Where and when an article may be shown. These take single values in kernels, and whole arrays elsewhere."""

from typing import Any

from numba.extending import register_jitable


@register_jitable
def is_shown_on(own: Any, asked: Any) -> Any:
    """For codes of a publisher or of a portal, where 0 stands for all of them."""
    return (own == asked) | (own == 0) | (asked == 0)


@register_jitable
def is_current(facts: Any, now_ms: int) -> Any:
    """Neither under embargo nor expired."""
    return (facts["published_ms"] <= now_ms) & (now_ms < facts["expires_ms"])
