"""Turn every way in which a command can end into one message and an exit status."""

from __future__ import annotations

import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from tfrcodec.cli.terminal import note, safe
from tfrcodec.errors import MissingExtraError, SourceNotFoundError
from tfrcodec.framing.losses import DataLossWarning

SUCCESS, BAD_DATA, BAD_USAGE = 0, 1, 2
# What a shell reports for a program that SIGINT or SIGPIPE ended.
INTERRUPTED, PIPE_CLOSED = 130, 141

# The library's errors give their fix in Python's terms.
_IN_THE_SHELL = {
    'on_corrupt="skip"': "--skip-corrupt",
    "with save_schema": "with `tfrcodec schema --json`",
    "with columns=": "with --columns",
    "with split= (--split)": "with --split",
    "Use read_records to get each payload as bytes": "`tfrcodec head` shows what the payloads hold",
}
_DEBUG_VARIABLE = "TFRCODEC_TRACEBACK"


def run_guarded(run: Callable[[], None]) -> int:
    """Return the exit status of `run`, having reported any failure on standard error."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with _plain_warnings(), _unwinding_on_termination():
            try:
                run()
            finally:
                sys.stdout.flush()
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        shown = io.StringIO()
        error.show(shown)
        note(_safe_lines(shown.getvalue().rstrip()))
        return error.exit_code
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except (KeyboardInterrupt, click.Abort):
        note("Interrupted.")
        return INTERRUPTED
    except Exception as error:
        if os.environ.get(_DEBUG_VARIABLE):
            raise
        for line in [f"Error: {_explain(error)}", *getattr(error, "__notes__", [])]:
            note(_safe_lines(line))
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        return BAD_USAGE if isinstance(error, SourceNotFoundError | MissingExtraError) else BAD_DATA
    return SUCCESS


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, ValueError | OSError):
        message = str(error)
        for python, shell in _IN_THE_SHELL.items():
            message = message.replace(python, shell)
        return message
    if isinstance(error, MemoryError):
        return "there is not enough memory."
    return f"{type(error).__name__}: {error} (set {_DEBUG_VARIABLE}=1 to see where this arose)"


def _safe_lines(message: str) -> str:
    return "\n".join(map(safe, message.split("\n")))


def _discard_output() -> None:
    """Python flushes standard output once more as it exits, and would complain if that failed."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _plain_warnings() -> Iterator[None]:
    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        note(f"Warning: {safe(message)}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        warnings.simplefilter("always", DataLossWarning)
        yield


@contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    """Make SIGTERM and a closed terminal exceptions, so that temporary files are removed on the way out."""
    with ExitStack() as stack:
        for number in signal.Signals if threading.current_thread() is threading.main_thread() else ():
            # Under nohup a hangup is ignored, and stays so.
            if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN:
                previous = signal.signal(number, lambda caught, _: sys.exit(128 + caught))
                stack.callback(signal.signal, number, previous)
        yield
