"""What belongs to the whole process: threads, global random generators and signals."""

import platform
import random
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import numpy as np
import torch

from dueling import __version__
from dueling.hardware import (
    choose_device,
    choose_precision,
    default_threads,
    is_small,
    keep_freed_memory,
)
from dueling.interfaces import State
from dueling.seeds import Stream, derive_seed
from dueling.settings import Settings


def prepare_process(settings: Settings) -> None:
    """Set the threads, and seed the global generators in case users' code draws from them."""
    on_cpu = choose_device(settings.device).type == "cpu"
    torch.set_num_threads(torch_threads(settings) if on_cpu else 1)
    torch.backends.cudnn.deterministic = True  # so that a seed repeats on a GPU too
    keep_freed_memory()  # an agent does this too, but a replay has none
    seed = derive_seed(settings.seed, Stream.GLOBAL)
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def torch_threads(settings: Settings) -> int:
    """Beside a small network, the other cores are left to the emulator."""
    small = is_small(settings.task.kind, settings.profiles)
    return settings.threads or (1 if small else default_threads())


def get_generators() -> State:
    return {
        "python": random.getstate(),
        "numpy": np.random.get_state(legacy=False),
        "torch": torch.get_rng_state(),
    }


def set_generators(state: State) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["torch"])


def processor_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"


def describe_machine(settings: Settings) -> dict[str, Any]:
    """Everything outside the settings and the code that can change the last bit of a result."""
    device = choose_device(settings.device)
    small = is_small(settings.task.kind, settings.profiles)
    precision = choose_precision(settings.precision, device, small)
    return {
        "device": device.type,
        "processor": processor_name(device),
        "precision": str(precision).removeprefix("torch."),
        "threads": torch_threads(settings),
        "system": platform.system(),
        "dueling-dqn": __version__,
        **{library: version(library) for library in ("torch", "numpy", "gymnasium", "ale-py")},
    }


def machine_line(settings: Settings) -> str:
    return "device {device} ({processor}), precision {precision}, threads {threads}".format_map(
        describe_machine(settings)
    )


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM in a list, to act on between steps. A second Ctrl-C is prompt."""
    received: list[int] = []

    def note(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
