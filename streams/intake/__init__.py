"""Checks what arrives on the public topics, and writes it to the journal in one order.

However a producer keys or partitions its messages, a reader's history therefore stays in one piece.
"""

from streams.intake.role import Intake

__all__ = ["Intake"]
