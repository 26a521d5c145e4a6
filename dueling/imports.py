"""Import the code that a setting names. Only the user names code: files never do."""

import os
import pkgutil
import sys
from typing import Any

from dueling.errors import UsageError


def import_named(setting: str, name: str) -> Any:
    """A `module` or a `module:Class`, which may also be in the current folder."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"{setting}: {name!r} cannot be imported: {error}.") from None
