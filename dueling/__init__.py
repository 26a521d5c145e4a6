"""Everything around the algorithm: settings, run folders, evaluation, plots and speed."""

from dueling import clock  # noqa: F401 (it must start before the slow imports)

__version__ = "0.3.4"
