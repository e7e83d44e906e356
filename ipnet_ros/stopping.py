"""Stopping long work between two of its steps."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def hang_up_signals() -> set[signal.Signals]:
    """Returns SIGHUP, which a closing terminal sends, unless `nohup` has asked to outlive that."""
    is_ignored = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return set() if is_ignored else {signal.SIGHUP}


@contextmanager
def stop_signals(hold_all: bool = False) -> Iterator[Callable[[], bool]]:
    """Yields a function that tells whether Ctrl-C, SIGTERM or a hang-up has come.

    A second signal of the same kind takes its usual effect, unless `hold_all` is set.
    """
    received: list[int] = []

    def note(number: int, _: object) -> None:
        received.append(number)
        # A closing terminal can send two hang-ups, and neither is a user's demand to hurry.
        if not hold_all and number != signal.SIGHUP:
            signal.signal(number, earlier[number])

    numbers = {signal.SIGINT, signal.SIGTERM} | hang_up_signals()
    earlier = {int(number): signal.getsignal(number) for number in numbers}
    for number in earlier:
        signal.signal(number, note)
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
