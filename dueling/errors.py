"""The two kinds of failure that end the program with a message and no traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class UsageError(ValueError):
    """A mistake in a setting or a file. The message names it and the fix."""


class RunError(RuntimeError):
    """Training cannot go on. The last checkpoint stays as it was."""


@contextmanager
def without_tracebacks() -> Iterator[None]:
    """Around a whole command: these failures and Ctrl-C each get an exit status of their own."""
    try:
        yield
    except (UsageError, RunError) as error:
        print(f"error: {error}", *getattr(error, "__notes__", ()), file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
