"""The failures that a user can act on. The command prints them without a traceback."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

INTERRUPTED = 130  # the exit status after Ctrl-C


class InputError(ValueError):
    """Bad files or settings: exit status 2. The message names the cause and the cure."""


class RunError(RuntimeError):
    """Work that began and could not finish: exit status 1. What was finished is kept."""


def print_error(error: BaseException) -> int:
    """Returns its exit status."""
    if isinstance(error, KeyboardInterrupt):
        print("swapstack: stopped. The same command goes on from here.", file=sys.stderr)
        return INTERRUPTED
    print(f"swapstack: {error}", file=sys.stderr)
    return 2 if isinstance(error, InputError) else 1


@contextmanager
def exit_status() -> Iterator[None]:
    """End a script as the command ends: with the message and its status, and no traceback."""
    try:
        yield
    except (InputError, RunError, KeyboardInterrupt) as error:
        sys.exit(print_error(error))


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or nothing.

    >>> suggest("epoch", ["epochs", "hidden"])
    " Did you mean 'epochs'?"
    """
    close = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
