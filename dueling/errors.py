"""The two kinds of failure that end the program with a message and no traceback."""

import difflib
from collections.abc import Iterable


class UsageError(ValueError):
    """A mistake in a setting or a file. The message names it and the fix."""


class RunError(RuntimeError):
    """Training cannot go on. The last checkpoint stays as it was."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no known word is close."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, cutoff=0.7)
    names = " or ".join(by_lower_case[name] for name in nearest)
    return f" Did you mean {names}?" if names else ""
