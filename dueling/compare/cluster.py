"""Make the runs on a Ray cluster, with the user's code as it is now."""

import importlib.util
import os
import shutil
import socket
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dueling
from dueling.compare.machines import Futures, bytes_needed
from dueling.compare.plan import Job
from dueling.compare.worker import Killed, job_values, run_process
from dueling.errors import UsageError
from dueling.fingerprint import ALGORITHM, own_files
from dueling.hardware import RUNS_PER_GPU
from dueling.words import counted

RETRIES = 5
LOOPBACK = ("127.0.0.1", "localhost")


def check_reachable(address: str) -> None:
    """Ray itself would keep trying for many minutes."""
    if not importlib.util.find_spec("ray"):
        raise UsageError("ray_address needs Ray. Run: pip install ray")
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host, int(port)), timeout=10).close()
    except OSError, ValueError, OverflowError:
        raise UsageError(
            f"ray_address: no cluster answers at {address!r}. Give the HOST:PORT that "
            "`ray start --head` printed."
        ) from None


def copy_code(script: Path, folder: Path) -> None:
    """The package, the user's modules that are loaded, and those beside the script or here."""
    files = {Path(p.name): p for root in (Path.cwd(), script.parent) for p in root.glob("*.py")}
    for name in {*ALGORITHM, *sys.modules} - {"__main__", "__mp_main__"}:
        for path in own_files([name]):
            module = Path(*name.split("."))
            files[
                module / path.name if path.stem == "__init__" else module.with_name(path.name)
            ] = path
    package = Path(dueling.__file__).parent
    files |= {path.relative_to(package.parent): path for path in package.rglob("*.py")}
    for place, path in (files | {Path(script.name): script}).items():
        if path.is_file():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / place)


def needs(job: Job, has_gpus: bool) -> dict[str, float]:
    device = job.settings.device
    on_gpu = device.startswith("cuda") or (device == "auto" and has_gpus)
    return {
        "CPU": job.settings.threads or 1,
        "GPU": on_gpu / RUNS_PER_GPU,
        "memory": bytes_needed(job.settings),
    }


@contextmanager
def run_on_ray(
    jobs: Sequence[Job], namespace: Mapping[str, Any], address: str
) -> Iterator[Futures]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address.rpartition(":")[0] in LOOPBACK:  # or Ray swaps it for the machine's outer address
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    ray: Any = importlib.import_module("ray")

    script = Path(namespace["__file__"])
    with TemporaryDirectory() as code:
        copy_code(script, Path(code))
        try:
            ray.init(address, runtime_env={"working_dir": code}, logging_level="ERROR")
        except (ConnectionError, RuntimeError) as error:  # such as a wrong token or version
            raise UsageError(f"ray_address: cannot join the cluster. {error}") from None
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        print(f"Running on {counted(len(nodes), 'Ray node')}.")
        wanted = [needs(job, any("GPU" in node for node in nodes)) for job in jobs]
        for need in wanted:  # Ray would wait for such a node for ever
            if not any(all(node.get(name, 0) >= need[name] for name in need) for node in nodes):
                raise UsageError(
                    f"No node has the {need['CPU']} cores, {need['memory'] / 1e9:.1f} GB and "
                    f"{need['GPU']:g} GPUs that a run needs. Change threads, memory_size or device."
                )
        task = ray.remote(max_retries=RETRIES, retry_exceptions=[Killed])(run_process)
        futures = {}
        for job, need in zip(jobs, wanted, strict=True):
            job.folder.mkdir(parents=True, exist_ok=True)
            sized = task.options(num_cpus=need["CPU"], num_gpus=need["GPU"], memory=need["memory"])
            futures[sized.remote(script.name, job_values(job)).future()] = job
        yield futures
    finally:
        ray.shutdown()
