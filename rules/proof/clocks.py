"""Two ways to limit a proof: by time, and by counted work, which gives the same verdict on a busy machine."""

import time
from dataclasses import dataclass


class Clock:
    """Measures a proof in real time."""

    counts_work = False

    def now(self) -> float:
        return time.monotonic()

    def spend(self, seconds: float) -> None:
        """Notes some work, as the time that it would take on a typical idle processor."""


@dataclass
class WorkClock(Clock):
    """Measures a proof in counted work, so it moves only when `spend` is called. Each proof has its own."""

    spent: float = 0
    counts_work = True

    def now(self) -> float:
        return self.spent

    def spend(self, seconds: float) -> None:
        self.spent += seconds


WALL_CLOCK = Clock()
