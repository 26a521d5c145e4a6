from functools import partial

import pytest
import torch
from helpers import train
from hypothesis import settings

import utils

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONUTF8", "1")
    torch.set_num_threads(1)


@pytest.fixture
def short_games(monkeypatch):
    """Real Atari games, cut off after about 55 steps."""
    monkeypatch.setattr(utils, "make_env", partial(utils.make_env, frame_limit=240))


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A tiny Pong run, not to be changed."""
    return train(tmp_path_factory.mktemp("trained") / "run", "--max-steps", 120)
