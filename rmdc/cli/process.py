"""Sets up the `rmdc` process: its memory, a prompt end on a signal, and checks of its output."""

import ctypes
import io
import os
import platform
import signal
import sys
import threading
import time
from typing import Any

from rmdc.cli import output

_GRACE_SECONDS = 1  # For Python to unwind by itself, which it cannot while native code runs.
# glibc's M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX. Only its first arena keeps over 64 MB.
_KEEPING = {-1: 2**30, -3: 2**29, -8: 1}
_FEW_CORES = 4  # On more, the compiler's threads might queue for that one arena.


def prepare() -> None:
    """Sets up standard output and the signals. Only a process of rmdc's own may call this."""
    if sys.stdout is None:  # It was closed. Writing to this one fails, as it should.
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    elif isinstance(raw := getattr(sys.stdout, "buffer", None), io.RawIOBase):
        # Under PYTHONUNBUFFERED a short write would pass unnoticed. A buffer writes the rest.
        encoding, errors = sys.stdout.encoding, sys.stdout.errors
        sys.stdout = os.fdopen(raw.fileno(), "w", 1, encoding, errors=errors, closefd=False)
    if threading.current_thread() is not threading.main_thread():
        return
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _terminate)
    signals, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=[signals], daemon=True).start()


def keep_freed_memory() -> None:
    """Makes glibc reuse large buffers. This must come before any other thread starts.

    XLA allocates a step's workspace anew each time. By default one of over 32 MB goes back to the
    system, and faulting its pages in again can take as long as the step's arithmetic.
    """
    # Not `kernels.library.cores`: importing that loads NumPy, which starts threads.
    if platform.libc_ver()[0] == "glibc" and len(os.sched_getaffinity(0)) <= _FEW_CORES:
        for parameter, value in _KEEPING.items():
            ctypes.CDLL(None).mallopt(parameter, value)


def abandon_output() -> None:
    """Drops what standard output could not take, which Python would report again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def end_at_once(number: int) -> None:
    """Exits on a signal without Python's shutdown, which crashes while XLA is still compiling."""
    output.discard_partial_files()
    os._exit(128 + number)


def _terminate(number: int, _: Any) -> None:
    output.discard_partial_files()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _watch(signals: int) -> None:
    """Training and launching handle signals themselves, to save first, and are left to it."""
    while True:
        number = os.read(signals, 1)[0]
        if signal.getsignal(number) in (signal.default_int_handler, _terminate):
            time.sleep(_GRACE_SECONDS)
            end_at_once(number)
