"""Skipped on a machine without a CUDA device."""

import numpy as np
import pytest
import torch
from helpers import Chain, drive, outcome, settings_for, train
from test_agents import agent_for

import main
from dueling import graphs
from dueling.models import read_model
from dueling.presets import preset_values
from DuelingDDQNAgent import DuelingDDQNAgent
from utils import make_env

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def test_updates_equal_the_cpus():
    results = []
    for device in ("cuda", "cpu"):
        env = Chain(8)
        changes = {"lr_decay_steps": 400, "replace_count": 5, "dec_epsilon": 0.01}
        agent = agent_for(env, device=device, **changes)
        drive(env, agent, 600)
        results.append(agent.network(torch.eye(3, device=device)).detach().cpu().numpy())
    assert np.allclose(*results, atol=1e-3)


@pytest.mark.usefixtures("short_games")
def test_runs_and_models_move_between_devices(capsys):
    for steps, device, other in ((200, "cuda", "cpu"), (400, "cpu", "cuda"), (600, "cuda", "cpu")):
        folder = train("run", "--max-steps", steps, "--device", device)
        assert read_model(folder / "latest.safetensors")[0].steps == steps
        main.replay(settings_for("--checkpoint-dir", folder, "--device", other, "--eval-games", 1))
    printed = capsys.readouterr().out
    assert printed.count("not bit for bit") == 2
    assert printed.count("mean score") == 3
    assert "could not be repeated" not in printed


def pong_agent(preset="default", agent_class=DuelingDDQNAgent, **changes):
    torch.backends.cudnn.deterministic = True
    env = make_env("Pong", 4)
    quick = {"n_envs": 4, "update_every": 4, "warmup_steps": 100, "memory_size": 300}
    quick |= {"dec_epsilon": 0.01, "lr_decay_steps": 400, "replace_count": 7}
    learning = preset_values(preset, "atari") | quick | changes
    return env, agent_class(env.single_observation_space, env.single_action_space, **learning)


def trained_weights(env, agent):
    drive(env, agent, 400)
    return torch.cat([weight.flatten() for weight in agent.masters.weights])


def recordings(agent):
    return [graph.graph is not None for graph in agent.graphs.graphs.values()]


@pytest.mark.parametrize("preset", ["default", "tiny", "original", "paper-prioritized"])
def test_graphs_change_no_bit(preset, monkeypatch):
    monkeypatch.setattr(graphs, "CALLS_PER_RECORDING", 31)
    (env, agent), (plain_env, plain) = pong_agent(preset), pong_agent(preset)
    plain.graphs.enabled = False
    assert torch.equal(trained_weights(env, agent), trained_weights(plain_env, plain))
    assert agent.masters.last_update() == plain.masters.last_update()
    assert recordings(agent) == [True, True]


def test_a_memory_too_large_for_the_device_stays_in_ram_and_learns_the_same(monkeypatch):
    env, agent = pong_agent()
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (10**6, 10**9))
    other_env, other = pong_agent()
    assert (agent.memory.frames.is_cuda, other.memory.frames.is_cuda) == (True, False)
    assert torch.equal(trained_weights(env, agent), trained_weights(other_env, other))


def test_an_update_never_waits_for_the_device():
    env, agent = pong_agent()
    drive(env, agent, 200)
    torch.cuda.set_sync_debug_mode("error")
    try:
        agent.update(agent.memory.sample(64))
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize(
    "edit",
    [
        lambda self, errors: errors.square() * self.steps,
        lambda self, errors: errors.square() * torch.rand(()),
        lambda self, errors: errors.square()[errors.abs() >= 0],
    ],
)
def test_an_edit_that_a_graph_would_freeze_runs_plainly(edit, monkeypatch):
    monkeypatch.setattr(DuelingDDQNAgent, "losses", edit)
    env, agent = pong_agent()
    drive(env, agent, 200)
    assert sorted(recordings(agent)) == [False, True]  # acting is still replayed


def test_an_edit_that_shows_late_is_reported(monkeypatch, capsys):
    monkeypatch.setattr(graphs, "CALLS_PER_RECORDING", 31)
    monkeypatch.setattr(DuelingDDQNAgent, "losses", lambda self, e: e**2 * (self.steps // 200 + 1))
    drive(*pong_agent(), 300)
    assert capsys.readouterr().err.count("does not always do the same") == 1


def test_a_subclass_runs_its_python_in_every_update():
    class Counting(DuelingDDQNAgent):
        calls = 0

        def losses(self, errors):
            self.calls += 1
            return super().losses(errors)

    env, agent = pong_agent(agent_class=Counting)
    drive(env, agent, 200)
    assert agent.calls == agent.updates == 26


@pytest.mark.usefixtures("short_games")
@pytest.mark.parametrize("preset", ["default", "tiny"])
def test_resuming_is_exact(preset):
    flags = ("--device", "cuda", "--preset", preset, "--max-steps")
    train("split", *flags, 200)
    assert outcome(train("split", *flags, 400)) == outcome(train("whole", *flags, 400))
