import errno
import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, TINY, command, outcome, run_script, settings_for, snapshot, train

import main
import utils
from dueling import checkpoints, files, games, plots
from dueling.checkpoints import Checkpoints
from dueling.cli import read_settings
from dueling.errors import RunError, UsageError
from dueling.folders import read_record
from dueling.models import load_model, read_model
from dueling.scores import read_scores
from DuelingDDQNAgent import DuelingDDQNAgent
from DuelingDeepQNetwork import DuelingDeepQNetwork

pytestmark = pytest.mark.usefixtures("short_games")
POSIX = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def saved_step(folder):
    saved = Checkpoints(Path(folder) / "checkpoint")
    return saved.load()["agent"]["steps"] if saved.exists() else -1


def start(*flags):
    return subprocess.Popen(command(*TINY, *flags), stdout=subprocess.PIPE, encoding="utf-8")


def wait_for_step(process, folder, step):
    deadline = time.monotonic() + 90
    while saved_step(folder) < step:
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_seed_alone_decides_the_run():
    first, again = (outcome(train(name, "--max-steps", 200)) for name in "ab")
    assert first == again
    assert outcome(train("c", "--max-steps", 200, "--seed", 2))[1] != first[1]


@pytest.mark.parametrize(
    ("env", "precision", "preset"),
    [
        ("Pong", "bfloat16", "fast"),
        ("ALE/Breakout-v5", "float32", "tiny"),
        ("Boxing-v4", "float32", "default"),
    ],
)
def test_an_extended_run_equals_a_straight_one(env, precision, preset, monkeypatch):
    monkeypatch.setattr(games, "STEPS_BETWEEN_SEEDS", 150)
    monkeypatch.setattr(checkpoints, "PIECE_SLOTS", 64)
    flags = ("--env", env, "--precision", precision, "--preset", preset, "--shift-steps", 300)
    flags += ("--max-shift", 2, "--prioritized") * (preset != "default")
    for limit in (20, 130, 500, 900):  # in the warm-up, learning, and with the ring wrapped
        train("pieces", *flags, "--max-steps", limit)
    assert outcome(Path("pieces")) == outcome(train("straight", *flags, "--max-steps", 900))
    seconds = [game.seconds for game in read_scores(Path("pieces"))]
    assert len(seconds) > 10
    assert seconds == sorted(seconds)


def test_games_that_end_together_neither_overshoot_n_games_nor_get_lost():
    flags = ("--n-envs", 8, "--memory-size", 400)
    for limit in range(1, 7):
        assert len(read_scores(train("pieces", *flags, "--n-games", limit))) == limit
    straight = outcome(train("straight", *flags, "--n-games", 6))
    assert len({steps for _, steps, _, _ in straight[0]}) < 6
    assert outcome(Path("pieces")) == straight


class Noisy(DuelingDDQNAgent):
    """A user's agent that draws from every global generator."""

    def td_errors(self, batch):
        return super().td_errors(batch) * (random.random() + np.random.rand() + torch.rand(()))


def test_saving_plotting_and_evaluating_change_no_score(capsys):
    flags = ("--agent", "test_resume:Noisy", "--env", "Boxing")
    busy = ("--checkpoint-seconds", 0.1, "--selection-start", 0, "--selection-share", 99)
    train("busy", *flags, *busy, "--max-steps", 200)
    train("busy", *flags, *busy, "--max-steps", 400)
    assert capsys.readouterr().out.count("fresh games") >= 3
    assert outcome(Path("busy")) == outcome(train("calm", *flags, "--max-steps", 400))


@POSIX
def test_a_run_killed_at_random_ends_like_one_left_alone():
    flags, rng = ("--max-steps", 2_400, "--env", "ALE/Breakout-v5"), random.Random(0)
    for step in (100, 600, 1_100):
        with start(*flags, "--checkpoint-dir", "killed", "--checkpoint-seconds", 0.1) as process:
            wait_for_step(process, "killed", step)
            time.sleep(rng.uniform(0, 0.3))
            process.kill()
    assert saved_step("killed") < 2_400
    for name in ("killed", "alone"):
        assert run_script(*TINY, *flags, "--checkpoint-dir", name).returncode == 0
    assert outcome(Path("killed")) == outcome(Path("alone"))


@POSIX
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run(number):
    with start("--checkpoint-dir", "run", "--max-steps", "1e9") as process:
        wait_for_step(process, "run", 0)
        time.sleep(0.5)
        process.send_signal(number)
        printed = process.communicate(timeout=60)[0]
    assert process.returncode == 128 + number
    assert saved_step("run") > 0
    assert f"saved at step {saved_step('run'):,}" in printed


def test_a_run_has_one_writer_and_any_number_of_readers(capsys):
    flags = ("--checkpoint-dir", "run", "--max-steps", "1e9", "--checkpoint-seconds", 0.2)
    with start(*flags) as process:
        try:
            wait_for_step(process, "run", 50)
            with pytest.raises(UsageError, match="Another process"):
                train(None, *flags)
            main.replay(settings_for(*flags, "--eval-games", 1, "--threads", 1))
            assert run_script("plot", "run").returncode == 0
            assert process.poll() is None
        finally:
            process.kill()
    assert "mean score" in capsys.readouterr().out
    assert Path("plot.png").exists()


def test_a_full_disk_at_any_write_keeps_a_checkpoint_that_continues_exactly(monkeypatch):
    monkeypatch.setattr(checkpoints, "PIECE_SLOTS", 200)
    monkeypatch.setattr(plots, "finish", lambda *_: None)
    expected = outcome(train("straight", "--max-steps", 400))
    train("run", "--max-steps", 60)
    # settings, scores, two models, diagnostics, two pieces of memory, and the state file
    for writes_left in range(8):
        countdown = iter(range(writes_left, -1, -1))

        def fsync(_, countdown=countdown):
            if not next(countdown):
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as disk:
            disk.setattr(files.os, "fsync", fsync)
            with pytest.raises(RunError, match=r"(?s)No space left.*step 60 stays"):
                train("run", "--max-steps", 400)
        assert not list(Path("run").rglob("*partial*"))
    assert outcome(train("run", "--max-steps", 400)) == expected


def test_a_checkpoint_writes_only_new_steps_and_drops_overwritten_ones():
    def pieces():
        return {p: content for p, content in snapshot(Path("run")).items() if p.suffix == ".zst"}

    train("run", "--max-steps", 250)
    before = pieces()
    train("run", "--max-steps", 260)
    (new,) = pieces().items() - before.items()
    assert before.items() < pieces().items()
    assert len(new[1][0]) < sum(len(data) for data, _ in before.values()) / 3
    train("run", "--max-steps", 700)
    assert [path.name for path in pieces()] == ["memory-700-0.zst"]


def test_a_finished_run_says_so_and_changes_nothing(trained, capsys):
    before = snapshot(trained)
    train(trained, "--max-steps", 120)
    train(trained, "--max-steps", 50)
    assert capsys.readouterr().out.count("is finished") == 2
    assert snapshot(trained) == before


class Diverging(DuelingDDQNAgent):
    def td_errors(self, batch):
        return super().td_errors(batch) * (torch.nan if self.steps >= 80 else 1)


@pytest.mark.parametrize("limit", [82, 200])  # 82: in the very last update
def test_divergence_stops_the_run_and_keeps_the_good_files(limit):
    folder = train("run", "--agent", "test_resume:Diverging", "--max-steps", 60)
    before = {p: content for p, content in snapshot(folder).items() if p.suffix == ".safetensors"}
    with pytest.raises(RunError, match=r"(?s)not finite.*step 60 stays"):
        train("run", "--agent", "test_resume:Diverging", "--max-steps", limit)
    assert before.items() < snapshot(folder).items()


def test_a_run_that_fails_leaves_a_picture_of_its_diagnostics(monkeypatch):
    def check(agent):
        if agent.steps > 150:
            raise RunError("Diverged.")

    monkeypatch.setattr(DuelingDDQNAgent, "check_finite", check)
    with pytest.raises(RunError):
        train("run", "--env", "CartPole-v1", "--gamma", 0.5)
    assert Path("run/diagnostics.png").exists()


def test_an_environment_that_raises_shows_its_error_and_keeps_the_checkpoint(monkeypatch):
    train("run", "--max-steps", 60)
    with monkeypatch.context() as broken:
        broken.setattr(games.Games, "recv", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError, match="step 60 stays"):
            train("run", "--max-steps", 100)
    assert saved_step(train("run", "--max-steps", 100)) == 100


def test_games_that_cannot_be_repeated_restart_without_corrupting_the_memory(monkeypatch, capsys):
    train("run", "--max-steps", 60)
    send = utils.AtariGames._send
    monkeypatch.setattr(utils.AtariGames, "_send", lambda env, actions: send(env, actions * 0))
    memories, store = [], DuelingDDQNAgent.store
    monkeypatch.setattr(
        DuelingDDQNAgent,
        "store",
        lambda self, step: memories.append(self.memory) or store(self, step),
    )
    train("run", "--max-steps", 62)
    assert "could not be repeated" in capsys.readouterr().out
    batch = memories[0].gather(np.flatnonzero(memories[0].complete)[-4:])
    assert batch.states[:, 0].flatten(1).any(dim=1).tolist() == [True, True, False, False]
    assert torch.equal(batch.next_states[:2, :-1], batch.states[:2, 1:])  # within the old games


def test_another_precision_continues_and_says_and_records_that(capsys):
    train("run", "--max-steps", 60, "--precision", "bfloat16")
    train("run", "--max-steps", 100, "--precision", "float32")
    assert "not bit for bit: precision was bfloat16 and is float32" in capsys.readouterr().out
    stages = json.loads(Path("run/settings.json").read_text())["stages"]
    assert [stage["from_step"] for stage in stages] == [0, 60]


@pytest.mark.parametrize("pattern", ["state.safetensors", "memory-*"])
@pytest.mark.parametrize("keep", [0, 0.5, 0.999])
def test_a_damaged_checkpoint_is_refused_and_left_alone(trained, pattern, keep):
    folder = Path(shutil.copytree(trained, "run"))
    path = next((folder / "checkpoint").glob(pattern))
    os.truncate(path, int(path.stat().st_size * keep))
    before = {path: data for path, (data, _) in snapshot(folder).items()}
    with pytest.raises(UsageError, match="damaged"):
        train(folder, "--max-steps", 200)
    assert {path: data for path, (data, _) in snapshot(folder).items()} == before


def test_a_default_run_of_format_1_has_the_settings_of_todays_default():
    saved = read_record(ROOT / "results/pong-dqn")
    assert (saved["format"], saved["settings"]) == (1, settings_for("--agent", "dqn").identity)


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-3"])
def test_models_and_runs_of_every_format_still_open(name, capsys, monkeypatch):
    monkeypatch.setattr(utils, "make_env", utils.make_env.func)  # whole games
    folder = Path(shutil.copytree(ROOT / "tests/fixtures" / name, "run"))
    network, description = load_model(folder / "best.safetensors", DuelingDeepQNetwork)
    shape = network.input_shape
    frames = (torch.arange(np.prod(shape)) % 251).to(torch.uint8).view(1, *shape)
    expected = json.loads((ROOT / f"tests/fixtures/{name}-q-values.json").read_text())
    assert network(frames)[0].tolist() == pytest.approx(expected, abs=1e-4)

    earlier = outcome(folder)[0]
    saved = read_record(folder)["settings"]
    steps = description.steps + 20
    main.train(read_settings(saved | {"checkpoint_dir": folder, "max_steps": steps}))
    printed = capsys.readouterr().out
    assert f"Continuing from step {description.steps:,}, after {len(earlier)} games" in printed
    assert "could not be repeated" not in printed
    assert outcome(folder)[0][: len(earlier)] == earlier != []
    assert read_model(folder / "latest.safetensors")[0].steps == steps
