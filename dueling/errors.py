"""The two kinds of failure that end the program with a message and no traceback."""


class UsageError(ValueError):
    """A mistake in a setting or a file. The message names it and the fix."""


class RunError(RuntimeError):
    """Training cannot go on. The last checkpoint stays as it was."""
