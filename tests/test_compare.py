"""The compare command: its plan, real runs on this machine, and real runs on Ray."""

import json
import os
import secrets
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
from helpers import TINY, command, outcome, run_script, settings_for, snapshot, train

import main
from dueling import hardware
from dueling.compare import machines
from dueling.compare.command import compare
from dueling.compare.plan import list_jobs, read_request
from dueling.errors import RunError, UsageError
from experiments import runs

SMALL = (*TINY, "--env", "CartPole-v1", "--max-steps", "200", "--eval-games", "2")
MINE = """
import os, pathlib, time
from DuelingDQNAgent import DuelingDQNAgent

class Mine(DuelingDQNAgent):
    def next_value(self, next_states):
        return self.target_network(next_states).mean(dim=1)

    def store(self, step):
        trap = pathlib.Path({trap!r})
        if self.steps == 98 and trap.exists():
            time.sleep(1)  # so that a checkpoint is due
        if self.steps == 100 and trap.exists():
            if trap.read_text() == "fail":
                raise KeyError("my mistake")
            trap.write_text(str(os.getppid()))
            time.sleep(5)
        super().store(step)
"""
CLUSTER = """
import sys
from ray.cluster_utils import Cluster

small = {"object_store_memory": 10**8, "node_ip_address": "127.0.0.1"}
head = small | {"num_cpus": 0, "include_dashboard": False}
cluster = Cluster(initialize_head=True, head_node_args=head)
cluster.add_node(num_cpus=1, **small)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture
def trap(tmp_path, monkeypatch):
    """An agent of the user's own, which fails or waits at step 100 if this file exists."""
    Path("mine.py").write_text(MINE.format(trap=str(tmp_path / "trap")))
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "trap"
    sys.modules.pop("mine", None)


def plan(flags, **variables):
    namespace = vars(main) | variables
    return list_jobs(read_request(namespace, flags.split()), namespace)


def test_values_are_crossed_with_games_and_seeds():
    jobs = plan("--env Pong Boxing --agent dqn ddqn --hidden 8 8 --hidden 16 --seeds 3", gamma=0.5)
    assert len({job.folder for job in jobs}) == 24
    assert [job.variant for job in jobs[:2]] == ["dqn, hidden 8 8", "dqn, hidden 16"]
    assert {job.settings.seed for job in jobs} == {1, 2, 3}
    assert {(job.settings.gamma, job.settings.threads) for job in jobs} == {(0.5, 1)}


@pytest.mark.parametrize(
    ("flags", "variants"),
    [
        ("--dueling False true", ["no dueling", "dueling"]),
        ("--dueling --no-dueling", ["dueling", "no dueling"]),
        ("--gamma 0.9 9e-1 --env pong Pong", ["ddqn"]),
        ("--precision float32 bfloat16", ["precision float32", "precision bfloat16"]),
        ("--preset fast default", ["fast", "default"]),
    ],
)
def test_each_distinct_variant_gets_a_folder(flags, variants):
    assert [job.variant for job in plan(f"{flags} --seeds 1")] == variants


def test_more_seeds_and_values_keep_the_folders_that_are_there():
    before = {job.folder for job in plan("--agent dqn --seeds 2")}
    assert before < {job.folder for job in plan("--agent ddqn dqn --seeds 3")}


@pytest.mark.parametrize(
    "values", ["--precision float32 bfloat16", "--threads 1 2", "--device auto cpu"]
)
def test_machine_settings_name_the_same_folders_together_and_in_turn(values):
    flag, *each = values.split()
    in_turn = [plan(f"{flag} {value} --seeds 1")[0].folder for value in each]
    assert in_turn[0] != in_turn[1]
    assert in_turn == [job.folder for job in plan(f"{values} --seeds 1")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--gamma 0.9 2", "gamma must be"),
        ("--gama 0.9", "Did you mean --gamma"),
        ("--dueling maybe", "True or False"),
        ("--seeds 0", "seeds must be"),
        ("--seed 1 2 --seeds 3", "not both"),
        ("--seeds 9999 --gamma 0.5 0.6", "19,998 runs"),
        ("--checkpoint-dir a b", "one value"),
        ("--env Pong Pnog", "neither"),
        ("--agent dqn nowhere:Agent", "cannot be imported"),
        ("--device cpu tpu", "not on this machine"),
        ("--memory-size 1e12", "Lower memory_size"),
        ("--video a.mp4", "not a flag"),
        ("--ray-address nonsense", "no cluster answers"),
    ],
)
def test_a_mistake_is_refused_before_any_run(flags, message):
    with pytest.raises(UsageError, match=message):
        compare(vars(main), flags.split())
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("cores", "gigabytes", "gpus", "flags", "places"),
    [
        (4, 99, 0, "", ["cpu"] * 4),
        (4, 99, 0, "--threads 2", ["cpu"] * 2),
        (4, 17, 0, "--memory-size 1e6", ["cpu"] * 2),
        (3, 99, 2, "", ["cuda:0", "cuda:1", "cuda:0"]),
        (16, 99, 1, "", ["cuda:0"] * 4),
    ],
)
def test_runs_stay_within_the_machine(monkeypatch, cores, gigabytes, gpus, flags, places):
    monkeypatch.setattr(hardware, "usable_cores", lambda: cores)
    monkeypatch.setattr(hardware, "free_ram", lambda: gigabytes * 10**9)
    monkeypatch.setattr(hardware, "gpus", lambda: [f"cuda:{index}" for index in range(gpus)])
    assert machines.list_places([settings_for(*flags.split())] * 9) == places


def test_failed_runs_are_reported_then_resumed_and_equal_runs_made_alone(trap, capsys):
    flags = [*SMALL, "--agent", "dqn", "mine:Mine", "--seeds", "1", "--checkpoint-dir", "c"]
    trap.write_text("fail")
    with pytest.raises(RunError, match="1 of 2 runs failed"):
        compare(vars(main), flags)
    assert "2 variants × 1 game × 1 seed = 2 runs" in capsys.readouterr().out
    assert "KeyError: 'my mistake'" in Path("c/report.md").read_text("utf-8")

    theirs, mine = sorted(Path("c").glob("cartpole-*"))
    finished = snapshot(theirs)
    trap.unlink()
    compare(vars(main), flags)
    assert snapshot(theirs) == finished
    assert "FAILED" not in Path("c/report.md").read_text("utf-8")
    alone = train(None, *SMALL, "--agent", "mine:Mine")
    assert (f"{alone.name}-device-cpu", outcome(alone)) == (mine.name, outcome(mine))
    model = alone / "latest.safetensors"
    scores = main.replay(settings_for(*SMALL, "--agent", "mine:Mine", "--checkpoint-dir", model))
    assert json.loads((mine / "evaluation.json").read_bytes())["scores"] == scores

    with pytest.raises(UsageError, match="past these limits"):
        compare(vars(main), [flag.replace("200", "150") for flag in flags])


def test_an_edit_during_a_comparison_is_not_mixed_in(trap):
    jobs = plan("--env CartPole-v1 --max-steps 9 --agent mine:Mine --seeds 1")
    Path("mine.py").write_text(Path("mine.py").read_text().replace("mean", "amax"))
    with machines.run_here(jobs, vars(main)) as futures, pytest.raises(RunError, match="edited"):
        next(iter(futures)).result()


def test_ctrl_c_says_how_to_go_on_and_leaves_no_run_behind(monkeypatch, capsys):
    def interrupt(*_, **__):
        while not list(Path("c").glob("*/log.txt")):
            time.sleep(0.01)
        raise KeyboardInterrupt

    monkeypatch.setattr("dueling.compare.command.wait", interrupt)
    with pytest.raises(KeyboardInterrupt):
        compare(vars(main), [*SMALL, "--seeds", "3", "--checkpoint-dir", "c"])
    assert "The same command continues" in capsys.readouterr().out
    assert not [p for p in psutil.Process().children() if "compare-one" in p.cmdline()]


@pytest.fixture
def ray_address(monkeypatch):
    """A head without cores and a worker node, both on loopback."""
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or other tests would starve its workers
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    with TemporaryDirectory() as home:  # short, for Ray's sockets, and without the user's code
        monkeypatch.setenv("RAY_TMPDIR", home)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        with subprocess.Popen([sys.executable, "-c", CLUSTER], cwd=home, **pipes) as cluster:
            yield next(line.strip() for line in cluster.stdout if line.startswith("127.0.0.1:"))


@pytest.mark.skipif(sys.platform != "linux", reason="Ray's clusters are for Linux")
def test_on_ray_a_killed_workers_run_resumes_and_equals_the_run_alone(trap, ray_address):
    flags = [*SMALL, "--agent", "mine:Mine", "--seeds", "1", "--checkpoint-dir", "c"]
    flags += ["--checkpoint-seconds", "1"]
    trap.write_text("")
    with psutil.Popen(command("compare", *flags, "--ray-address", ray_address)) as driver:
        while driver.poll() is None and not trap.read_text():
            time.sleep(0.05)
        worker = int(trap.read_text())
        trap.unlink()
        listening = [c for c in driver.net_connections() if c.status == psutil.CONN_LISTEN]
        os.kill(worker, signal.SIGKILL)
    assert driver.returncode == 0
    assert all(c.laddr.ip.endswith("127.0.0.1") for c in listening)
    (folder,) = Path("c").glob("cartpole-*")
    assert "Continuing from step 100" in (folder / "log.txt").read_text("utf-8")
    assert outcome(folder) == outcome(train("alone", *SMALL, "--agent", "mine:Mine"))
    compare(vars(main), ["undisturbed" if flag == "c" else flag for flag in flags])
    for name in ("report.md", "games.csv", "overall.csv", "by-steps.png"):
        assert Path("c", name).read_bytes() == Path("undisturbed", name).read_bytes()


def test_published_runs_are_valid_and_those_in_common_are_made_once():
    lander = "LunarLander-v3" if find_spec("Box2D") else "CartPole-v1"
    for flags in runs.RUNS.values():
        settings_for(*flags.replace("LunarLander-v3", lander).split())
    runs.make(dict.fromkeys(("a/1", "b/1"), " ".join(map(str, SMALL))), Path("results"))
    (folder,) = Path("runs", "published").iterdir()
    for name in ("a/1/scores.csv", "b/1/scores.csv", "b/1/evaluation.json"):
        assert Path("results", name).read_bytes() == (folder / Path(name).name).read_bytes()


def test_published_runs_come_in_the_order_asked_and_a_typo_is_refused():
    names = runs.matching(["reference/*-dqn-5", "classic/Acrobot-v1-[12]", "reference/pong-dqn-5"])
    assert [*names] == [
        *("reference/pong-dqn-5", "reference/pong-double-dqn-5"),
        *("classic/Acrobot-v1-1", "classic/Acrobot-v1-2"),
    ]
    with pytest.raises(UsageError, match=r"Did you mean ingredients/\*"):
        runs.matching(["banana/*", "ingredients"])


def test_help_answers_without_pytorch():
    result = run_script("compare", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "--ray-address" in result.stdout and "torch" not in result.stderr
