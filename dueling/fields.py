"""Declare a setting once, and read or check its value from that declaration."""

import math
import os
import reprlib
from contextlib import suppress
from dataclasses import Field, dataclass, field, fields
from numbers import Real
from pathlib import Path
from typing import Any, get_args, get_origin

from dueling.errors import UsageError
from dueling.words import did_you_mean

MAX_LIST_LENGTH = 16


@dataclass(frozen=True)
class Rule:
    help: str
    low: float
    high: float
    above: bool  # `low` itself is not allowed
    choices: tuple[str, ...]


def setting(
    default: Any,
    help: str,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    above: bool = False,
    choices: tuple[str, ...] = (),
) -> Any:
    return field(default=default, metadata={"rule": Rule(help, low, high, above, choices)})


@dataclass(frozen=True, kw_only=True)
class Checked:
    """A group of settings whose values are checked, and brought to their declared types."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            if "rule" in declared.metadata:
                value = checked(declared, getattr(self, declared.name))
                object.__setattr__(self, declared.name, value)

    def values_of(self, group: type[Checked]) -> dict[str, Any]:
        return {declared.name: getattr(self, declared.name) for declared in fields(group)}


def kind_of(declared: Field[Any]) -> Any:
    """bool, int, float, str, Path or tuple: the declared type, less any alternatives."""
    if get_origin(declared.type) is tuple:
        return tuple
    return next(iter(get_args(declared.type)), declared.type)


def describe(declared: Field[Any]) -> str:
    """The values that a setting allows, in words."""
    rule, kind = declared.metadata["rule"], kind_of(declared)
    if rule.choices:
        return " or ".join(rule.choices)
    noun = {
        bool: "True or False",
        int: "a whole number",
        float: "a number",
        tuple: "whole numbers",
        str: "a name",
        Path: "a path",
    }[kind]
    bounds = []
    if rule.low > -math.inf:
        bounds.append(f"{'above' if rule.above else 'at least'} {rule.low:,}")
    if rule.high < math.inf:
        bounds.append(f"at most {rule.high:,}")
    return f"{noun}, {' and '.join(bounds)}" if bounds else noun


def from_text(declared: Field[Any], text: str) -> Any:
    """A flag's value. `1e6` and `1_000_000` are numbers; what is not is left for `checked`."""
    if kind_of(declared) in (int, float, tuple):
        for number in (int, float):
            with suppress(ValueError):
                return number(text)
    return text


def checked(declared: Field[Any], value: Any) -> Any:
    rule, kind = declared.metadata["rule"], kind_of(declared)
    if value is None and declared.default is None:
        return None
    if isinstance(value, type) and type in get_args(declared.type):
        return value
    if kind is bool and isinstance(value, bool):
        return value
    if kind is str and isinstance(value, str) and value in (rule.choices or [value]) and value:
        return value
    if kind is Path and isinstance(value, str | os.PathLike) and str(value).strip():
        return Path(os.path.expanduser(value))
    if kind in (int, float) and allows(rule, value, whole=kind is int):
        return kind(value)
    is_list = isinstance(value, tuple | list) and len(value) <= MAX_LIST_LENGTH
    if kind is tuple and is_list and all(allows(rule, item, whole=True) for item in value):
        return tuple(map(int, value))
    hint = did_you_mean(value, rule.choices) if isinstance(value, str) else ""
    raise UsageError(
        f"{declared.name} must be {describe(declared)}, not {reprlib.repr(value)}.{hint}"
    )


def allows(rule: Rule, value: Any, whole: bool) -> bool:
    if isinstance(value, bool) or not issubclass(type(value), Real):
        return False
    if not abs(value) < 2**63 or (whole and value != int(value)):  # NaN fails the first test
        return False
    return bool(rule.low <= value <= rule.high) and not (rule.above and value == rule.low)
