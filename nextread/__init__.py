"""A streaming news recommender. docs/python.md describes what is named here; the rest may change in any release."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from messages.errors import UserError
    from nextread.api import BacktestResult, backtest
    from ranking.stored import Stored

__all__ = ["BacktestResult", "Stored", "UserError", "backtest"]

_HOMES = {"Stored": "ranking.stored", "UserError": "messages.errors"}


def __getattr__(name: str) -> object:
    """On first use, since every command and role imports this package before it has set NumPy up."""
    if name not in __all__:
        raise AttributeError(f"module 'nextread' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "nextread.api")), name)
