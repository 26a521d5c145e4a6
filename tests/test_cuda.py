"""Skipped on a machine without a CUDA device."""

import numpy as np
import pytest
import torch
from helpers import Chain, drive, settings_for, train
from test_agents import agent_for

import main
from dueling.models import read_model
from utils import make_env

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def test_recorded_updates_equal_plain_ones_and_the_cpus():
    results = []
    for device, graphs in (("cuda", True), ("cuda", False), ("cpu", False)):
        env = Chain(8)
        changes = {"lr_decay_steps": 400, "replace_count": 5, "dec_epsilon": 0.01}
        agent = agent_for(env, device=device, cuda_graphs=graphs, **changes)
        drive(env, agent, 600)
        results.append(agent.network(torch.eye(3, device=device)).detach().cpu().numpy())
    assert np.allclose(results[0], results[1], atol=1e-6)
    assert np.allclose(results[0], results[2], atol=1e-3)


def test_an_update_never_waits_for_the_device():
    env = make_env("Pong", 2)
    agent = agent_for(env, device="cuda", precision="auto", cuda_graphs=True)
    drive(env, agent, 200)
    assert agent.memory.frames.is_cuda
    torch.cuda.set_sync_debug_mode("error")
    try:
        agent.run_update(*agent.memory.sample(agent.settings.batch_size))
    finally:
        torch.cuda.set_sync_debug_mode("default")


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
