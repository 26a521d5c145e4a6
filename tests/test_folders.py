import json
import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, TINY, run_script, settings_for, snapshot, train

from dueling.errors import UsageError
from dueling.fingerprint import ALGORITHM
from dueling.folders import choose_folder


def test_a_run_leaves_the_documented_files(trained):
    names = {path.name for path in trained.iterdir() if not path.name.startswith(".")}
    models = {"best.safetensors", "latest.safetensors"}
    assert (
        names
        == {"settings.json", "scores.csv", "scores.png", "diagnostics.csv", "checkpoint"} | models
    )
    assert (trained / "scores.csv").read_text().startswith("game,steps,score,epsilon,seconds\n")
    record = json.loads((trained / "settings.json").read_text())
    assert record["protocol"].startswith("no sticky actions")
    assert {"torch", "ale-py", "gymnasium", "numpy"} <= set(record["stages"][0]["machine"])


def test_only_what_changes_learning_changes_the_folder():
    def folder(flags, code="a"):
        return choose_folder(settings_for(*flags.split()), code)

    same = ["--env pong", "--n-games 3", "--device cpu --threads 1", "--plot-path a.png"]
    other = ["--seed 2", "--gamma 0.5", "--agent dqn", "--env ALE/Pong-v5", "--no-layer-norm"]
    assert {folder(flags) for flags in same} == {folder("")}
    assert len({folder(""), folder("", code="b"), *map(folder, other)}) == 7
    assert folder("").name.startswith("pong-ddqn-default-seed1-")


def edit(path, old, new):
    text = Path(path).read_text(encoding="utf-8")
    assert old in text
    Path(path).write_text(text.replace(old, new), encoding="utf-8")


def test_editing_the_algorithm_starts_a_new_run_and_editing_comments_or_limits_does_not():
    for source in ROOT.glob("*.py"):
        shutil.copy(source, ".")
    shutil.copytree(ROOT / "dueling", "dueling")
    Path("mine.py").write_text(
        "from DuelingDQNAgent import DuelingDQNAgent\nfrom knobs import SIZE\n"
        "class Mine(DuelingDQNAgent): ...\n"
    )
    Path("knobs.py").write_text("SIZE = 1\n")
    edit("main.py", 'agent = "ddqn"', 'agent = "mine:Mine"')
    edit("main.py", "max_steps = None", "max_steps = 2")

    def folders_after_a_run(*flags):
        done = run_script(*TINY, *flags, script="main.py")
        assert done.returncode == 0, done.stderr
        return len(list(Path("runs").iterdir())), done.stdout

    assert folders_after_a_run()[0] == 1
    (first,) = Path("runs").iterdir()
    edit("main.py", "max_steps = 2", "max_steps = 4  # more")
    edit("DuelingDQNAgent.py", "Returns the TD errors.", "One update.")
    count, printed = folders_after_a_run()
    assert (count, "Continuing" in printed) == (1, True)
    edit("knobs.py", "1", "22")
    assert folders_after_a_run()[0] == 2
    edit("ExperienceReplayMemory.py", "draw(501)", "draw(51)")
    assert folders_after_a_run()[0] == 3

    assert "code has changed" in folders_after_a_run("--checkpoint-dir", first, "--max-steps", 6)[1]
    before, after = json.loads((first / "settings.json").read_text())["stages"]
    assert (after["from_step"], after["code"] != before["code"]) == (4, True)


def test_libraries_on_the_python_path_are_not_the_users_code(monkeypatch):
    for name in ("installed/library.py", "own/helper.py", "script.py"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    for folder in ("installed", "."):
        Path(folder, "library-1.0.dist-info").mkdir()
    folders = [ROOT, Path.cwd() / "installed", Path.cwd() / "own"]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, folders)))
    Path("probe.py").write_text(
        "from dueling.fingerprint import own_files\n"
        "print(*(path.stem for path in own_files(['library', 'helper', 'script'])))\n"
    )
    assert run_script(script="probe.py").stdout.split() == ["helper", "script"]


def test_a_run_with_other_settings_is_not_overwritten(trained):
    before = snapshot(trained)
    with pytest.raises(UsageError, match=r"seed 1 there, 2 here; gamma \S+ there, 0\.5 here"):
        train(trained, "--seed", 2, "--gamma", 0.5)
    assert snapshot(trained) == before


@pytest.mark.parametrize(
    "name", ["settings.json", "scores.csv", "scores.png", "best.safetensors", "checkpoint/notes"]
)
def test_someone_elses_files_are_not_overwritten(name):
    path = Path("theirs", name)
    path.parent.mkdir(parents=True)
    path.write_text('{"theirs": true}')
    before = snapshot(Path())
    with pytest.raises(UsageError, match=Path(name).parts[0]):
        train("theirs", "--max-steps", 2)
    assert snapshot(Path()) == before


def test_results_without_a_checkpoint_are_not_overwritten(trained):
    shutil.copytree(trained, "run", ignore=shutil.ignore_patterns("checkpoint"))
    with pytest.raises(UsageError, match="no run that can be continued"):
        train("run", "--max-steps", 200)


def test_a_run_of_a_newer_format_is_refused(trained):
    edit(Path(shutil.copytree(trained, "run"), "settings.json"), '"format": 3', '"format": 4')
    with pytest.raises(UsageError, match="Upgrade"):
        train("run", "--max-steps", 200)


def test_home_spaces_and_accents_in_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    train("~/my rüns/[試]", "--max-steps", 2, "--plot-path", "~/new plots/é.svg")
    assert (tmp_path / "my rüns/[試]/best.safetensors").exists()
    assert (tmp_path / "new plots/é.svg").exists()


def test_every_module_that_the_algorithm_imports_is_fingerprinted_or_known_not_to_matter():
    sources = [path.read_text("utf-8") for path in ROOT.glob("*.py") if path.name != "main.py"]
    imported = set(re.findall(r"^from (dueling\S+) import", "\n".join(sources), re.M))
    idle = "atari errors hardware interfaces presets settings spaces tasks"
    assert imported - set(ALGORITHM) == {f"dueling.{name}" for name in idle.split()}
