"""Keep Ctrl-C from being lost."""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def heeding_ctrl_c() -> Iterator[None]:
    """Python drops an interrupt that lands in a finaliser or in a callback from C, and Numba's
    compiler is full of both. Such a one is sent again.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = sys.unraisablehook
    timers: list[threading.Timer] = []

    def send_again(dropped: Any) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            return usual(dropped)
        timers.append(threading.Timer(0.01, _thread.interrupt_main))
        timers[-1].start()

    sys.unraisablehook = send_again
    try:
        yield
    finally:
        sys.unraisablehook = usual
        for timer in timers:
            timer.cancel()
        if timers:  # whatever else went wrong since, the interrupt caused it
            raise KeyboardInterrupt from None
