"""When a run began. The first of a process includes the seconds that its imports took."""

import time

unclaimed = [time.monotonic()]


def claim_start() -> float:
    return unclaimed.pop() if unclaimed else time.monotonic()
