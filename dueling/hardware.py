"""Choose the device, the precision and the threads, and check that the memory fits."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import torch
from numpy.typing import DTypeLike

from dueling.errors import UsageError
from dueling.interfaces import Array

CGROUP = Path("/sys/fs/cgroup")
MOST_THREADS = 8  # batches this small do not keep more busy
BOOKKEEPING_BYTES = 35  # what the replay memory keeps beside each frame, at most: with a rank
HEADROOM_BYTES = 2**29  # for the networks, the optimizer and checkpoints
RUNS_PER_GPU = 4  # a run on one thread waits mostly for its games; more runs would only queue


def gpus() -> list[str]:
    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return present + ["mps"] * torch.backends.mps.is_available()


def choose_device(name: str = "auto") -> torch.device:
    present = [*gpus(), "cpu"]
    chosen = {"auto": present[0], "cuda": "cuda:0"}.get(name, name)
    if chosen not in present:
        raise UsageError(f"device {name!r} is not on this machine. Use {' or '.join(present)}.")
    return torch.device(chosen)


def is_small(kind: str, profiles: bool) -> bool:
    """Such a network spends its time on calls, not arithmetic: threads and bfloat16 only add."""
    return kind == "vector" or profiles


def choose_precision(name: str, device: torch.device, small: bool = False) -> torch.dtype:
    """`auto` takes bfloat16 only where the hardware has it, since emulating it is slow.

    A `small` network stays in float32: it would not gain, and vectors need the digits.
    """
    if name == "auto":
        return torch.bfloat16 if not small and has_bfloat16(device) else torch.float32
    return {"float32": torch.float32, "bfloat16": torch.bfloat16}[name]


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return (
        device.type == "cpu"
        and torch.cpu._is_avx512_bf16_supported()
        and torch.backends.cpu.get_cpu_capability() == "AVX512"  # obeys ATEN_CPU_CAPABILITY
    )


def default_threads() -> int:
    return min(usable_cores(), MOST_THREADS)


def usable_cores() -> int:
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count()
    with suppress(OSError, ValueError):  # a container may have a quota
        quota, period = map(int, (CGROUP / "cpu.max").read_text().split())
        return max(1, min(cores or 1, quota // period))
    return cores or 1


def free_ram() -> int:
    """Bytes that this process can still take, within its container's limit if it has one."""
    free: int = psutil.virtual_memory().available
    for limit_file in ("memory.max", "memory/memory.limit_in_bytes"):  # cgroups 2 and 1
        with suppress(OSError, ValueError):
            limit = int((CGROUP / limit_file).read_text())
            free = min(free, limit - psutil.Process().memory_info().rss)
    return free


def allocate_memory(
    n_frames: int, frame_size: int, dtype: DTypeLike, device: torch.device
) -> torch.Tensor:
    """Room for the replay memory's frames: on a CUDA device that has plenty, or else in RAM."""
    like = torch.from_numpy(np.empty(0, dtype))
    bytes_each = frame_size * like.element_size() + BOOKKEEPING_BYTES
    need = n_frames * bytes_each
    if device.type == "cuda" and (RUNS_PER_GPU + 1) * need < torch.cuda.mem_get_info(device)[0]:
        return like.new_empty((n_frames, frame_size), device=device)
    room = max(free_ram() - HEADROOM_BYTES, 0)
    if need > room:
        fits = int(float(f"{0.9 * room / bytes_each:.2g}"))
        raise UsageError(
            f"memory_size needs {need / 1e9:,.1f} GB, but there is room for {room / 1e9:,.1f} GB. "
            f"A memory_size of {fits} would fit."
        )
    return like.new_empty((n_frames, frame_size))


def upload(array: Array, device: torch.device) -> torch.Tensor:
    """CUDA takes its own copy of the array at once, so there is no need to wait for it."""
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


def write_rows(table: torch.Tensor, rows: Array, values: Array) -> None:
    if table.is_cpu:
        table.numpy()[rows] = values  # many times faster than PyTorch's indexing
    else:
        table[upload(rows, table.device)] = upload(values, table.device).to(table.dtype)


def keep_freed_memory() -> None:
    """Stop glibc from handing each batch's memory back, only to fault it in again a moment later.

    Freeing one block of just under 32 MB raises its thresholds for good (see `man mallopt`).
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)
