"""Race Stable-Baselines3 and Tianshou: `python -m benchmarks.peers`, on an idle machine.

They come with `pip install ".[peers]"`. The same work takes minutes, and `--wins` hours more.
"""

import argparse
import math
import os
import platform
import sys
from importlib.metadata import PackageNotFoundError, version
from unittest.mock import patch

import psutil
import torch

from benchmarks import same_work, wins
from dueling import __version__
from dueling.hardware import choose_device, has_bfloat16, usable_cores
from dueling.process import processor_name

LIBRARIES = ("stable-baselines3", "tianshou", "torch", "gymnasium", "ale-py")
AS_ON_A_LAPTOP = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def describe_machine() -> None:
    try:
        print(f"dueling-dqn {__version__}", *(f"{x} {version(x)}" for x in LIBRARIES), sep=", ")
    except PackageNotFoundError as error:
        sys.exit(f'{error.name} is missing. Run: pip install ".[peers]"')
    bfloat16 = "with" if has_bfloat16(torch.device("cpu")) else "without"
    processor = processor_name(torch.device("cpu"))
    print(f"{platform.system()}, {usable_cores()} cores of {processor}, {bfloat16} bfloat16")
    if (load := psutil.cpu_percent(interval=1)) > 20:
        print(f"warning: the machine is {load:.0f}% busy, so these figures will mislead")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", help="race on this one alone, such as EnduroNoFrameskip-v4")
    parser.add_argument("--wins", action="store_true", help="also time wins at Pong")
    parser.add_argument("--cuda", action="store_true", help="race on the GPU instead")
    flags = parser.parse_args()
    describe_machine()
    if flags.cuda:
        print(processor_name(choose_device("cuda")))
        same_work.race(flags.env or wins.PONG, goal=5, device="cuda")
        if flags.wins:
            wins.time_wins_on_cuda()
        return
    goal = 3.5 if has_bfloat16(torch.device("cpu")) else 2
    if flags.env:
        same_work.race(flags.env, goal if "NoFrameskip" in flags.env else 3)
        return
    peer_step = same_work.race(wins.PONG, goal)
    print(f"A peer step takes {1e3 * peer_step:.1f} ms.")
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        print("\nWith all three held to AVX2 and float32:", end="")
        with patch.dict(os.environ, AS_ON_A_LAPTOP):
            same_work.race(wins.PONG, goal=2)
    same_work.race("CartPole-v1", goal=3)
    if flags.wins:
        seconds = wins.time_wins("fast", peer_step)
        wins.time_wins("default", peer_step)
        if math.isfinite(seconds):
            wins.race_tianshou(seconds)


if __name__ == "__main__":
    main()
