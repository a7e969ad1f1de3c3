"""The learning rate over a run whose length is a number of steps, a time budget, or both."""

import math
import time
from dataclasses import dataclass, field

_WARM_UP = 0.04
_LOWEST_RATE = 0.005


@dataclass
class Schedule:
    """Ends at whichever limit comes first. A time budget shortens the whole curve; it never cuts it off.

    To resume, pass the `step` that the stopped run had reached, and its `seconds` as `earlier_seconds`.
    """

    total_steps: int | None = None
    minutes: float | None = None
    step: int = 0
    earlier_seconds: float = 0.0
    _started: float = field(default_factory=time.monotonic, init=False)

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self._started

    @property
    def done(self) -> float:
        """The share of the run that lies behind, 0 to 1."""
        by_steps = self.step / self.total_steps if self.total_steps else 0.0
        by_time = self.seconds / (60 * self.minutes) if self.minutes else 0.0
        return min(1.0, max(by_steps, by_time))

    @property
    def finished(self) -> bool:
        return self.done >= 1

    def advance(self) -> float:
        """Counts one step, and returns the factor on its learning rate: a warm-up, then a cosine decay."""
        self.step += 1
        done = self.done
        if done < _WARM_UP:
            return max(_LOWEST_RATE, done / _WARM_UP)
        decay = (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2
        return max(_LOWEST_RATE, decay)
