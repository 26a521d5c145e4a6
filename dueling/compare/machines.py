"""Make the runs on this machine: as many at once as its cores, memory and GPUs allow."""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from dueling import hardware
from dueling.compare.plan import Job
from dueling.compare.worker import job_values, run_process
from dueling.errors import RunError, UsageError
from dueling.fingerprint import fingerprint
from dueling.settings import Settings

PROCESS_BYTES = 2**30  # PyTorch, the networks and a checkpoint

Futures = dict[Future[None], Job]


def bytes_needed(settings: Settings) -> int:
    transition = settings.task.frame_bytes + hardware.BOOKKEEPING_BYTES
    return settings.memory_size * transition + PROCESS_BYTES


def list_places(runs: Sequence[Settings]) -> list[str]:
    """For each run that fits at once, the device that `auto` means there."""
    on_gpu = {hardware.choose_device(run.device).type for run in runs} != {"cpu"}
    need, room = max(map(bytes_needed, runs)), hardware.free_ram()
    if need > room:
        raise UsageError(
            f"One run needs {need / 1e9:,.1f} GB, but there is room for {room / 1e9:,.1f} GB. "
            "Lower memory_size."
        )
    most = min(
        len(runs),
        hardware.usable_cores() // max(run.threads or 1 for run in runs),
        room // need,
        hardware.RUNS_PER_GPU * len(hardware.gpus()) if on_gpu else math.inf,
    )
    devices = hardware.gpus() or ["cpu"]
    return [devices[index % len(devices)] for index in range(max(int(most), 1))]


@contextmanager
def run_here(jobs: Sequence[Job], namespace: Mapping[str, Any]) -> Iterator[Futures]:
    places = list_places([job.settings for job in jobs])
    print(f"Running {len(places)} at a time.")
    script, stop, free = namespace["__file__"], threading.Event(), SimpleQueue[str]()
    for place in places:
        free.put(place)

    def run(job: Job) -> None:
        agent_class = namespace["agent_class"](job.settings)
        if fingerprint(Path(script), agent_class, job.settings.task.modules) != job.code:
            raise RunError("The algorithm's code was edited after the comparison began.")
        job.folder.mkdir(parents=True, exist_ok=True)
        values, place = job_values(job), free.get()
        if values["device"] in ("auto", "cuda"):
            values["device"] = place
        try:
            run_process(script, values, stop)
        finally:
            free.put(place)

    pool = ThreadPoolExecutor(len(places))
    try:
        yield {pool.submit(run, job): job for job in jobs}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stop.set()
        pool.shutdown()
