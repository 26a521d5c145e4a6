import json
import re
import shutil
import signal
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
import torch
from helpers import ROOT, TINY, run_script, settings_for, snapshot, train
from safetensors.torch import save_file

import ExperienceReplayMemory
import main
from dueling import video
from dueling.errors import UsageError
from dueling.models import load_model, read_model
from DuelingDeepQNetwork import DuelingDeepQNetwork
from results.ship import ship

pytestmark = pytest.mark.usefixtures("short_games")


def replay(*flags):
    main.replay(settings_for("--load-checkpoint", "--eval-games", 1, "--threads", 1, *flags))


@pytest.mark.parametrize(("agent", "precision"), [("ddqn", "float32"), ("dqn", "auto")])
def test_the_shipped_models_win(agent, precision):
    done = run_script(
        "--load-checkpoint", "--agent", agent, "--precision", precision, "--eval-games", 2
    )
    mean = re.fullmatch(r"mean score: (\S+) ± \S+ over 2 games", done.stdout.splitlines()[-1])[1]
    assert float(mean) >= 18
    assert (ROOT / f"results/pong-{agent}/best.safetensors").stat().st_size <= 8e6
    assert not list(Path().iterdir())


def test_a_model_file_alone_plays_with_no_memory_and_no_optimizer(trained, monkeypatch, capsys):
    monkeypatch.delattr(ExperienceReplayMemory, "allocate_memory")
    monkeypatch.delattr(torch.optim, "AdamW")
    replay("--checkpoint-dir", shutil.copy(trained / "best.safetensors", "mine.safetensors"))
    printed = capsys.readouterr().out
    assert "for 120 steps" in printed
    assert "PongNoFrameskip-v4: no sticky actions" in printed
    assert "cut off at the frame limit: 1 of 1" in printed


def test_a_model_shipped_in_16_bits_keeps_its_weights(trained):
    ship(trained, Path("shipped"))
    description, weights = read_model(trained / "best.safetensors")
    shipped_description, shipped = read_model(Path("shipped/best.safetensors"))
    assert shipped_description == description
    assert weights["centre"].float().sum() > torch.finfo(torch.float16).max  # and yet it is finite
    assert all(torch.equal(weight.half(), shipped[name]) for name, weight in weights.items())


def test_a_score_names_its_protocol_and_replay_changes_no_run(trained, capsys):
    before = snapshot(trained)
    replay("--checkpoint-dir", trained, "--env", "ALE/Pong-v5")
    assert "ALE/Pong-v5: sticky actions (0.25)" in capsys.readouterr().out
    assert snapshot(trained) == before


def test_replay_prefers_the_run_with_these_settings_to_the_shipped_model(capsys):
    own = train(None, "--max-steps", 20)
    replay(*TINY)
    replay(*TINY, "--seed", 2)
    first, second = re.findall(r"Playing (.*?): .*\nAlso there.*: (.*)", capsys.readouterr().out)
    assert Path(first[0]).parent == own
    assert "pong-ddqn" in first[1]
    assert Path(second[0]).parent == ROOT / "results/pong-ddqn"
    assert str(own) in second[1]


def test_the_game_comes_from_the_model_unless_another_is_asked_for(capsys):
    train("box", "--env", "Boxing", "--max-steps", 2)
    capsys.readouterr()
    replay("--checkpoint-dir", "box")
    assert "BoxingNoFrameskip-v4: no sticky" in capsys.readouterr().out
    with pytest.raises(UsageError, match=r"plays Boxing.*not Pong"):
        replay("--checkpoint-dir", "box", "--env", "PongNoFrameskip-v4")
    with pytest.raises(UsageError, match="No trained ddqn model of Qbert"):
        replay("--env", "Qbert")


def rewritten(trained, arguments=(), weights=(), **changes):
    description, saved = read_model(trained / "best.safetensors")
    description.network_arguments.update(arguments)
    text = json.dumps({"format": 1} | vars(description) | changes)
    save_file(saved | dict(weights), "model.safetensors", {"dueling-dqn": text})
    return "model.safetensors"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 4}, "format 4.*Upgrade"),
        ({"steps": "many"}, "damaged description"),
        ({"network": "os:system"}, "Name the agent"),
        ({"env": "os:Pong"}, "If you trust that module"),
        ({"env": "Breakout"}, "inputs and actions"),
        ({"arguments": {"hidden": [10**9, 10**9]}}, "do not fit"),
        ({"arguments": {"input_shape": [4, 40_000, 40_000]}}, "do not fit"),
        ({"arguments": {"hidden": [1] * 10**5}}, "not a Dueling DQN model"),
        ({"arguments": {"colour": 1}}, "cannot be built"),
        ({"weights": {"value.bias": torch.tensor([torch.nan])}}, "not finite"),
    ],
)
def test_a_model_that_describes_itself_wrongly_is_refused(trained, changes, message):
    with pytest.raises(UsageError, match=message):
        replay("--checkpoint-dir", rewritten(trained, **changes))


def test_cut_off_and_foreign_files_get_their_own_messages(trained):
    path, whole = Path("model.safetensors"), (trained / "best.safetensors").read_bytes()
    for data in (b"", whole[:5], whole[:100], whole[:-1], struct.pack("<Q", 2**60) + b"{"):
        path.write_bytes(data)
        with pytest.raises(UsageError, match="cut off"):
            load_model(path, DuelingDeepQNetwork)
    for write in (torch.save, save_file):  # the first is a pickle
        write({"weight": torch.zeros(1)}, path)
        with pytest.raises(UsageError, match="not a Dueling DQN model"):
            load_model(path, DuelingDeepQNetwork)


@pytest.mark.parametrize(("name", "size"), [("-a %d é.mp4", (320, 420)), ("new/a.GIF", (160, 210))])
def test_the_video_holds_the_first_game(trained, name, size):
    replay("--checkpoint-dir", trained, f"--video={name}", "--eval-games", 2)
    details, *frames = imageio_ffmpeg.read_frames(str(Path(name).absolute()))
    assert details["size"] == size
    assert 50 <= len(frames) <= 62
    last = np.frombuffer(frames[-1], np.uint8).reshape(-1, 3)
    assert np.median(last, axis=0) == pytest.approx([144, 72, 17], abs=8)  # Pong's brown
    assert [path.name for path in Path().rglob("*.*")] == [Path(name).name]


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_video_frames_do_not_pile_up(name):
    screen = np.zeros((210, 160, 3), np.uint8)
    with video.video_file(Path(name), screen, 15) as show:
        tracemalloc.start()
        for _ in range(200):
            show(screen.copy())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 60 * screen.nbytes


def test_a_failed_video_costs_neither_the_scores_nor_the_old_file(trained, monkeypatch, capsys):
    Path("a.mp4").write_text("earlier")
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", "no-such-program")
    replay("--checkpoint-dir", trained, "--video", "a.mp4")
    printed = capsys.readouterr()
    assert "the video failed" in printed.err
    assert printed.out.splitlines()[-1].startswith("mean score:")
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


def test_the_window_shows_the_game_and_may_be_closed(trained, monkeypatch, capsys):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    import pygame

    colours = []

    def flip():
        colours.append(pygame.display.get_surface().get_at((240, 150))[:3])
        if len(colours) == 20:
            pygame.event.post(pygame.event.Event(pygame.QUIT))

    monkeypatch.setattr(pygame.display, "flip", flip)
    replay("--checkpoint-dir", trained, "--render")
    assert (len(colours), colours[-1]) == (20, (144, 72, 17))
    assert "mean score" in capsys.readouterr().out


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_a_window_does_not_swallow_sigterm(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.delenv("SDL_NO_SIGNAL_HANDLERS", raising=False)
    code = "import dueling.video as v, signal; v.check_screen(); signal.raise_signal(15)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == -signal.SIGTERM


def test_render_without_a_screen_is_refused_before_any_work(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "offscreen")
    done = run_script("--render")
    assert (done.returncode, list(Path().iterdir())) == (2, [])
    assert "needs a screen" in done.stderr
