"""Skipped on a machine without a CUDA device."""

import numpy as np
import pytest
import torch
from helpers import Chain, drive, settings_for, train
from test_agents import agent_for

import main
from dueling.models import read_model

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
