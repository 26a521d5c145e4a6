"""Promises about the project as a whole."""

import re
import subprocess
import sys
from pathlib import Path

from helpers import ROOT, TINY, command

from docs import tabulate

TOP_LEVEL = list(ROOT.glob("*.py"))


def importers(module, files):
    pattern = re.compile(rf"^\s*(from|import) {module}\b", re.MULTILINE)
    return {path.name for path in files if pattern.search(path.read_text(encoding="utf-8"))}


def test_imports_go_one_way():
    package = list((ROOT / "dueling").rglob("*.py"))
    assert len(TOP_LEVEL) == 6
    assert not [path.stem for path in TOP_LEVEL if importers(path.stem, package)]
    assert importers("utils", TOP_LEVEL) == {"main.py"}


def test_nothing_needs_fork_or_a_posix_only_call():
    """Take away what Windows lacks once the libraries have loaded, then train and resume."""
    Path("windows.py").write_text(
        f"import os, signal, sys\nsys.path.insert(0, {str(ROOT)!r})\n"
        "import filelock, matplotlib.figure, psutil, torch._dynamo\n"
        "for name in 'fork mkfifo sched_getaffinity killpg setsid O_DIRECTORY'.split():\n"
        "    vars(os).pop(name, None)\n"
        "for name in 'SIGKILL SIGHUP SIGALRM SIGUSR1 alarm pthread_sigmask'.split():\n"
        "    vars(signal).pop(name, None)\n"
        "sys.modules.update(resource=None, termios=None, fcntl=None, pty=None)\n"
        "import main\nmain.launch(vars(main), main.train, main.replay)\n"
    )
    for steps in (60, 80):
        flags = (*TINY, "--max-steps", steps)
        printed = subprocess.check_output(command(*flags, script="windows.py"), encoding="utf-8")
    assert "Continuing from step 60" in printed


def test_the_readmes_own_loop_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    short = example.replace("150_000", "3_100") + "assert agent.updates > 0"
    subprocess.run([sys.executable, "-c", short], cwd=ROOT, check=True, capture_output=True)


def test_the_settings_page_is_current():
    assert tabulate.PAGE.read_text(encoding="utf-8") == tabulate.page()
