"""`python main.py compare`: plan the runs, make them here or on a cluster, and report."""
