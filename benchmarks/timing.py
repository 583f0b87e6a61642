"""How everything is measured. Memory is read from Linux's /proc."""

import ctypes
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HEADER = (
    "| Job | Warm | Cold adds | Peak | Peer or baseline | Its time | Ratio | Target |\n"
    "|---|--:|--:|--:|---|--:|--:|--:|"
)
MOST_REPEATS, ENOUGH_SECONDS = 5, 1.0
Job = Callable[[], object]


@dataclass(frozen=True)
class Timing:
    warm: float  # seconds, for each unit of work
    cold: float  # how much longer the first call took, in all
    peak: float  # bytes of resident memory that a warm call added


def measure(job: Job, units: int = 1, clock: Callable[[], float] = time.process_time) -> Timing:
    """Call `job` once cold, then warm until a second has gone, and keep the least time."""

    def timed() -> float:
        start = clock()
        job()
        return clock() - start

    first = timed()
    ctypes.CDLL(None).malloc_trim(0)  # or the next call would reuse what the first one freed
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, times = _memory("VmRSS"), [timed()]
    peak = _memory("VmHWM") - before
    while len(times) < MOST_REPEATS and sum(times) < ENOUGH_SECONDS:
        times.append(timed())
    return Timing(min(times) / units, max(first - min(times), 0.0), peak)


def seconds(job: Job, units: int = 1) -> float:
    return measure(job, units).warm


def _memory(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


@dataclass(frozen=True)
class Comparison:
    job: str
    ours: Timing
    peer: str
    theirs: float
    target: float | None = None
    most_memory: float | None = None

    def __str__(self) -> str:
        ours, target = self.ours, ""
        ratio = self.theirs / ours.warm
        if self.target is not None:
            target = f"{self.target:,g}×" + " MISSED" * (ratio < self.target)
        if self.most_memory is not None:
            target += f", {size(self.most_memory)}" + " MISSED" * (ours.peak > self.most_memory)
        cold = f"{ours.cold:.1f} s" if ours.cold >= 0.05 else "–"
        shown = f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.2g}×"
        cells = self.job, duration(ours.warm), cold, size(ours.peak), self.peer
        return f"| {' | '.join([*cells, duration(self.theirs), shown, target])} |"


def beside(name: str, job: Job, peer: str, theirs: Job, target: float | None = None) -> Comparison:
    return Comparison(name, measure(job), peer, seconds(theirs), target)


def duration(span: float) -> str:
    for unit, length in ("s", 1.0), ("ms", 1e-3), ("µs", 1e-6):
        if span >= 0.9995 * length:
            return f"{span / length:.3g} {unit}"
    return f"{span / 1e-9:.3g} ns"


def size(count: float) -> str:
    return f"{count / 1e6:,.0f} MB" if count >= 1e6 else "–"
