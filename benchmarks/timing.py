"""How everything is timed: processor time, summed over threads, after a warm-up call."""

import time
from collections.abc import Callable
from dataclasses import dataclass


def seconds(job: Callable[[], object], units: int = 1, repeats: int = 5) -> float:
    """The least time that `job` took for each of its `units` of work."""
    job()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times) / units


@dataclass(frozen=True)
class Comparison:
    job: str
    ours: float
    peer: str
    theirs: float
    target: float | None = None

    def __str__(self) -> str:
        ratio = self.theirs / self.ours
        target = ""
        if self.target is not None:
            target = f"{self.target:,g}×" + " MISSED" * (ratio < self.target)
        shown = f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.2g}×"
        cells = [self.job, duration(self.ours), self.peer, duration(self.theirs), shown, target]
        return f"| {' | '.join(cells)} |"


def duration(span: float) -> str:
    for unit, size in ("s", 1.0), ("ms", 1e-3), ("µs", 1e-6):
        if span >= size:
            return f"{span / size:.3g} {unit}"
    return f"{span / 1e-9:.3g} ns"
