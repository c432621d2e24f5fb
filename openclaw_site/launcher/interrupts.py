"""Stop signals. The first raises `KeyboardInterrupt`, and no signal interrupts starting or stopping a process."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_deferral_depth = 0
_is_pending = _is_received = False


def install_handlers(*signal_numbers: signal.Signals) -> None:
    for signal_number in signal_numbers:
        signal.signal(signal_number, _handle_signal)


def is_stop_requested() -> bool:
    return _is_received


def _handle_signal(*_: object) -> None:
    global _is_pending, _is_received
    if not _is_received:
        _is_pending = _is_received = True
        _raise_if_pending()


def _raise_if_pending() -> None:
    global _is_pending
    if _is_pending and not _deferral_depth:
        _is_pending = False
        raise KeyboardInterrupt


@contextmanager
def defer_interrupt() -> Iterator[None]:
    """A signal that arrives inside the block takes effect at its end."""
    global _deferral_depth
    _deferral_depth += 1
    try:
        yield
    finally:
        _deferral_depth -= 1
        _raise_if_pending()
