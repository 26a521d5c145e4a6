"""Pieces of messages."""

import difflib
from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no known word is close."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, cutoff=0.7)
    names = " or ".join(by_lower_case[name] for name in nearest)
    return f" Did you mean {names}?" if names else ""
