"""Everything around the algorithm: settings, run folders, evaluation, plots and speed."""

import time

__version__ = "0.1.0"

STARTED = time.monotonic()  # before the slow imports, so that a run's clock includes them
