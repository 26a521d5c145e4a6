import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import ROOT, Chain, settings_for

import main
from dueling import hardware
from dueling.cli import launch, read_settings
from dueling.errors import UsageError
from dueling.presets import PRESETS
from dueling.process import describe_machine
from dueling.scores import Game, limit_reached
from dueling.settings import DECLARED, Learning, Limits
from DuelingDQNAgent import DuelingDQNAgent


def test_unedited_it_trains_a_double_dqn_on_pong_to_19_or_500_games():
    settings = settings_for()
    assert (settings.env, settings.agent_name) == ("PongNoFrameskip-v4", "ddqn")
    assert settings.values_of(Limits) == {"n_games": 500, "max_steps": None, "target_score": 19}
    assert (settings.channels, settings.hidden) == ((32, 64, 64), (1024, 512))


def test_flags_beat_variables_which_beat_the_preset():
    variables = vars(main) | {"preset": "fast", "gamma": 0.5, "n_step": 2}
    settings = read_settings(variables, ["--n-step", "9"])
    assert (settings.hidden, settings.gamma, settings.n_step) == (PRESETS["fast"]["hidden"], 0.5, 9)


@pytest.mark.parametrize("preset", PRESETS)
def test_an_unedited_script_never_spoils_a_preset(preset):
    assert settings_for("--preset", preset).values_of(Learning) == vars(Learning(**PRESETS[preset]))


def test_any_limit_drops_the_presets_limits():
    limits = settings_for("--max-steps", "1e6").values_of(Limits)
    assert limits == {"n_games": None, "max_steps": 1_000_000, "target_score": None}
    assert settings_for("--target-score", "0").n_games is None


def test_the_target_needs_thirty_games_and_looks_at_no_more():
    games = [Game(0, 0, score, 0, 0) for score in [-21] + [19] * 30]
    reached = [limit_reached(settings_for(), part) for part in (games[2:], games[:30], games)]
    assert reached == [None, None, "target_score 19"]


def test_numbers_as_people_type_them():
    values = [settings_for("--memory-size", text).memory_size for text in ("1e6", "1_000_000")]
    values.append(read_settings({"memory_size": 1e6}).memory_size)
    assert [(type(value), value) for value in values] == [(int, 1_000_000)] * 3


def test_a_class_is_the_same_agent_as_its_short_name():
    assert (
        read_settings({"agent": DuelingDQNAgent}).identity == settings_for("--agent=dqn").identity
    )


def test_mains_variables_are_settings_and_its_comments_give_the_defaults():
    source = (ROOT / "main.py").read_text(encoding="utf-8")
    assert set(re.findall(r"^(\w+) = ", source, re.MULTILINE)) <= set(DECLARED)
    quoted = re.findall(r"^(\w+) = None  # (\d[\d._e-]*)", source, re.MULTILINE)
    assert len(quoted) >= 10
    assert all(ast.literal_eval(text) == DECLARED[name].default for name, text in quoted)


BAD_FLAGS = [
    ("--gamma 1.5", "gamma must be a number, at least 0 and at most 1"),
    ("--learning-rate nan", "learning_rate"),
    ("--learning-rate 0", "above 0"),
    ("--target-score inf", "target_score"),
    ("--n-games 2.5", "whole number"),
    ("--n-games 1,000", "whole number"),
    ("--seed -1", "seed"),
    ("--max-steps 1e99", "max_steps"),
    ("--n-games", "expected one argument"),
    ("--n-game 3", "Did you mean --n-games"),
    ("--n_games 3", "Did you mean --n-games"),
    ("--preset fats", "Did you mean fast"),
    ("--preset tiny --pooling", "pooling and profiles exclude"),
    ("--env Pnog", "Pong"),
    ("--agent ppo", "agent must be"),
    ("--agent nowhere:Agent", "cannot be imported"),
    ("--agent os:getcwd", "subclass"),
    ("--channels 8 8", "three"),
    ("--hidden 0", "hidden"),
    ("--epsilon 0.1 --min-epsilon 0.2", "min_epsilon"),
    ("--memory-size 10", "must hold a batch"),
    ("--memory-size 1e12", "would fit"),
    ("--device cuda:99", "not on this machine"),
    ("--device gpu", "not on this machine"),
    ("--checkpoint-dir file/run", "checkpoint_dir"),
    ("--checkpoint-dir file", "checkpoint_dir"),
    ("--checkpoint-dir " + "x" * 300, "checkpoint_dir"),
    ("--plot-path file/a.png", "plot_path"),
    ("--plot-path a.txt", "plot_path"),
    ("--video a.avi", ".mp4 or .gif"),
    ("--load-checkpoint --checkpoint-dir nowhere", "there is no"),
    ("plot nowhere", "Cannot read"),
]
BAD_VARIABLES = [
    ({"n_games": "500"}, "whole number"),
    ({"n_games": True}, "whole number"),
    ({"gamma": (0, 99)}, "gamma"),
    ({"load_checkpoint": "False"}, "True or False"),
    ({"preset": ["fast"]}, "preset"),
    ({"checkpoint_dir": ""}, "a path"),
    ({"learning_rte": 0.1}, "Did you mean learning_rate"),
]


@pytest.mark.parametrize(
    ("flags", "variables", "message"),
    [(flags, {}, message) for flags, message in BAD_FLAGS] + [("", *bad) for bad in BAD_VARIABLES],
)
def test_bad_input_ends_with_status_2_and_one_line(flags, variables, message, monkeypatch, capsys):
    Path("file").touch()
    monkeypatch.setattr(sys, "argv", ["main.py", *flags.split()])
    with pytest.raises(SystemExit) as stop:
        launch(vars(main) | {"n_envs": 1, "max_steps": 1} | variables, main.train, main.replay)
    (line,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == 2
    assert message in line
    assert list(Path().iterdir()) == [Path("file")]


def test_agents_check_their_own_arguments():
    with pytest.raises(UsageError, match="gamma"):
        DuelingDQNAgent(Chain.single_observation_space, Chain.single_action_space, gamma=2)


@pytest.mark.parametrize(("flag", "status"), [("--help", 0), ("--gama", 2), ("--gamma=2", 2)])
def test_help_and_typos_wait_for_no_library(flag, status):
    command = [sys.executable, "-X", "importtime", ROOT / "main.py", flag]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    imported = set(re.findall(r"\| +(\S+)$", done.stderr, re.MULTILINE))
    assert done.returncode == status
    assert "argparse" in imported
    assert not imported & {"torch", "numpy", "gymnasium", "matplotlib"}


@pytest.mark.parametrize(
    ("has_it", "capability", "expected"),
    [(True, "AVX512", "bfloat16"), (False, "AVX512", "float32"), (True, "AVX2", "float32")],
)
def test_bfloat16_only_where_the_hardware_has_it(has_it, capability, expected, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_it)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    assert hardware.choose_precision("auto", torch.device("cpu")) == getattr(torch, expected)
    assert hardware.choose_precision("auto", torch.device("mps")) == torch.float32


@pytest.mark.parametrize(
    ("flags", "precision", "threads"),
    [
        ("", "bfloat16", 4),
        ("--preset tiny", "float32", 1),
        ("--env CartPole-v1", "float32", 1),
        ("--preset tiny --precision bfloat16 --threads 3", "bfloat16", 3),
    ],
)
def test_small_networks_take_one_thread_and_float32(flags, precision, threads, monkeypatch):
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: True)
    monkeypatch.setattr(hardware, "usable_cores", lambda: 4)
    machine = describe_machine(settings_for("--device", "cpu", *flags.split()))
    assert (machine["precision"], machine["threads"]) == (precision, threads)


@pytest.mark.parametrize(
    ("gpus", "mps", "expected"), [(2, True, "cuda:0"), (0, True, "mps"), (0, False, "cpu")]
)
def test_the_best_device_is_chosen(gpus, mps, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert hardware.choose_device() == torch.device(expected)
