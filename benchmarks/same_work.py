"""Steps per second beside the peers, each in a process of its own, in alternation."""

import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from itertools import product
from multiprocessing import get_context
from statistics import median

import torch

from benchmarks.contenders import CONTENDERS, WARMUP, Advance, Setup, Work, setups

OURS, PEER_STEP = "dueling-dqn", "stable-baselines3"
ROUNDS, SECONDS, CHUNK = 5, 3.0, 40


@cache
def warmed_up(name: str, work: Work, setup: Setup) -> Advance:
    advance = CONTENDERS[name](work, setup)
    advance(WARMUP + 2 * CHUNK)
    return advance


def steps_per_second(name: str, work: Work, setup: Setup, seconds: float = SECONDS) -> float:
    torch.set_num_threads(setup.threads)
    advance, steps = warmed_up(name, work, setup), 0
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        advance(CHUNK)
        steps += CHUNK
    return steps / elapsed


def best_setup(name: str, work: Work) -> Setup:
    """Each is tried twice, since a shared machine has slow spells."""
    return max(2 * setups(name), key=partial(steps_per_second, name, work, seconds=1.5))


def race(env: str, goal: float, device: str = "cpu") -> float:
    """Prints the table. Returns the seconds of a peer step."""
    entries = [(name, False) for name in CONTENDERS] + [(OURS, True), ("tianshou", True)]
    rates = defaultdict(list)
    with ExitStack() as stack:
        pools = {
            name: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
            for name in CONTENDERS
        }
        work = Work(env, device=device)
        best = {name: pools[name].submit(best_setup, name, work).result() for name in pools}
        for _, (name, double) in product(range(ROUNDS), entries):
            rate = pools[name].submit(steps_per_second, name, Work(env, double, device), best[name])
            rates[double, name].append(rate.result())
        for pool in pools.values():
            pool.submit(end_children).result()

    print(f"\n{env}: steps per second, the median of {ROUNDS} (lowest to highest)")
    for (double, name), each in sorted(rates.items()):
        line = f"{'Double DQN' if double else 'DQN':11}{name:18}{median(each):7,.0f}"
        line += f" ({min(each):,.0f} to {max(each):,.0f}), {best[name]}"
        if name == OURS:
            peer = max(median(r) for (d, n), r in rates.items() if d == double and n != OURS)
            line += f": {median(each) / peer:.2f}× the faster peer (goal: {goal:g}×)"
        print(line)
    return 1 / median(rates[False, PEER_STEP])


def end_children() -> None:
    """The peers' games, which would otherwise keep their parent from leaving."""
    for child in get_context().active_children():
        child.kill()
