"""A short hash of the algorithm's code, so that an edit starts a new run and a comment does not."""

import ast
import hashlib
import importlib.util
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

from dueling.settings import DECLARED

ALGORITHM = (
    "DuelingDeepQNetwork",
    "DuelingDQNAgent",
    "DuelingDDQNAgent",
    "ExperienceReplayMemory",
    "utils",
    "dueling.layers",
    "dueling.sparse",
    "dueling.graphs",
    "dueling.optimizers",
    "dueling.precision",
    "dueling.priorities",
    "dueling.games",
    "dueling.envs.arena",
    "dueling.envs.banana",
    "dueling.envs.views",
    "dueling.seeds",
)


def holds_libraries(folder: Path) -> bool:
    """Pip installed into it, as for a cluster's PYTHONPATH, and the user does not work in it."""
    places = (Path.cwd(), Path(sys.path[0]).absolute())
    return any(folder.glob("*.dist-info")) and not any(p.is_relative_to(folder) for p in places)


LIBRARIES: tuple[str | Path, ...] = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
    *filter(holds_libraries, (Path(entry).absolute() for entry in sys.path)),
    Path(__file__).parent,
)


def fingerprint(script: Path, agent_class: type, task_modules: Iterable[str]) -> str:
    """Covers the script, the agent's classes, the task, and what they import that is no library."""
    waiting = [script, *own_files(task_modules)]
    for ancestor in agent_class.__mro__:
        if source := getattr(inspect.getmodule(ancestor), "__file__", None):
            waiting.append(Path(source))
    codes: dict[Path, str] = {}
    while waiting:
        path = waiting.pop().resolve()
        if path not in codes and path.suffix == ".py":
            tree = ast.parse(path.read_bytes())
            waiting += imported_files(tree, path)
            codes[path] = essence(tree, is_script=path == script.resolve())
    return hashlib.sha256("\0".join(sorted(codes.values())).encode()).hexdigest()[:12]


def imported_files(tree: ast.Module, path: Path) -> Iterator[Path]:
    names: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            within = [f"{node.module or ''}.{alias.name}" for alias in node.names]
            if node.level:
                base = path.parents[node.level - 1]
                files = (
                    base / f"{n.strip('.').replace('.', '/')}.py"
                    for n in [node.module or "", *within]
                )
                yield from filter(Path.is_file, files)
            else:
                names += [node.module or "", *within]
    yield from own_files(names)


def own_files(modules: Iterable[str]) -> Iterator[Path]:
    for name in modules:
        source = getattr(sys.modules.get(name), "__file__", None)
        if name not in sys.modules and (name in ALGORITHM or name.isidentifier()):
            spec = importlib.util.find_spec(name)  # a function may import it later
            source = spec.origin if spec and spec.has_location else None
        if source and (name in ALGORITHM or not any(map(Path(source).is_relative_to, LIBRARIES))):
            yield Path(source)


def essence(tree: ast.Module, is_script: bool) -> str:
    """The code without comments, docstrings, layout, or the script's settings."""
    if is_script:
        tree.body = [statement for statement in tree.body if not sets_a_setting(statement)]
    for node in ast.walk(tree):
        documented = ast.Module | ast.ClassDef | ast.FunctionDef
        if isinstance(node, documented) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)


def sets_a_setting(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name in DECLARED
    return False
