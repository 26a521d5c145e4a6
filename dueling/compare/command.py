"""The `compare` command: see what is left to run, run it, and report."""

import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dueling.compare.plan import Job, list_jobs, read_request
from dueling.errors import RunError
from dueling.files import check_folder_writable
from dueling.words import counted

if TYPE_CHECKING:
    from dueling.compare.machines import Futures


def compare(namespace: Mapping[str, Any], arguments: Sequence[str]) -> None:
    request = read_request(namespace, arguments)
    check_folder_writable("checkpoint_dir", request.folder)

    from dueling.compare import cluster, machines, outcomes

    if request.ray_address is not None:
        cluster.check_reachable(request.ray_address)
    jobs = list_jobs(request, namespace)
    left = [job for job in jobs if not outcomes.is_finished(job.settings, job.folder)]
    sizes: dict[str, set[Any]] = {
        "variant": {job.variant for job in jobs},
        "game": {job.settings.env for job in jobs},
        "seed": {job.settings.seed for job in jobs},
    }
    factors = " × ".join(counted(len(values), noun) for noun, values in sizes.items())
    finished = len(jobs) - len(left)
    print(f"{factors} = {counted(len(jobs), 'run')} in {request.folder}; {finished} finished.")

    failures: dict[Path, str] = {}
    if left:
        if request.ray_address is None:
            running = machines.run_here(left, namespace)
        else:
            running = cluster.run_on_ray(left, namespace, request.ray_address)
        failures = see_through(running)

    from dueling.compare.report import write_report

    results = [
        outcomes.read_outcome(job.variant, job.settings, job.folder, failures.get(job.folder))
        for job in jobs
    ]
    write_report(results, request.folder)
    if failures:
        raise RunError(f"{len(failures)} of {len(jobs)} runs failed. The same command tries again.")


def see_through(running: AbstractContextManager[Futures]) -> dict[Path, str]:
    """Start the runs, and wait until all have ended. Returns why each failed folder did."""
    try:
        with running as futures:
            return show_progress(futures)
    except KeyboardInterrupt:
        print("Stopped. The same command continues.")
        raise


def show_progress(futures: Futures) -> dict[Path, str]:
    from rich.live import Live
    from rich.text import Text

    failures, waiting, start = {}, set(futures), time.time()
    in_terminal = sys.stdout.isatty()
    with Live(auto_refresh=False, transient=True, redirect_stdout=in_terminal) as live:
        next_lines = start + 30
        while waiting:
            ended, waiting = wait(waiting, timeout=1, return_when="FIRST_COMPLETED")
            for future in ended:
                folder, error = futures[future].folder, future.exception()
                if error:
                    failures[folder] = str(getattr(error, "cause", error))  # Ray wraps it
                print(f"{folder.name}: {f'FAILED. {failures[folder]}' if error else 'finished'}")
            if in_terminal or time.time() >= next_lines:
                jobs = [job for future, job in futures.items() if future in waiting]
                text, next_lines = status(jobs, len(futures), start), time.time() + 30
                if in_terminal:
                    live.update(Text(text), refresh=True)
                else:
                    print(text)
    return failures


def status(waiting: Sequence[Job], total: int, start: float) -> str:
    from dueling.compare.worker import LOG_FILE, last_line

    elapsed = timedelta(seconds=int(time.time() - start))
    lines = [f"{total - len(waiting):,} of {total:,} runs ended after {elapsed}"]
    for job in waiting:
        log = job.folder / LOG_FILE
        if log.exists() and log.stat().st_mtime >= start:
            lines.append(f"  {job.folder.name}: {last_line(job.folder)}")
    return "\n".join(lines)
