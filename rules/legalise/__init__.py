"""Brings terms down to the types and operations that a machine has."""

from .entry import assuming, enter
from .legaliser import Legaliser
from .machine import Machine, Offer
from .planner import Planner
from .splitting import Layout, contiguous, layouts
from .widths import promote_odd_widths

__all__ = [
    "Layout",
    "Legaliser",
    "Machine",
    "Offer",
    "Planner",
    "assuming",
    "contiguous",
    "enter",
    "layouts",
    "promote_odd_widths",
]
