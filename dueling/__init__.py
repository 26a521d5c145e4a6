"""Everything around the algorithm: settings, run folders, evaluation, plots and speed."""
