"""Find a trained model, play it, and report its scores. Nothing here changes a run."""

import math
import os
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

import torch

from dueling import folders
from dueling.atari import find_game
from dueling.errors import UsageError
from dueling.evaluation import Evaluation, evaluate
from dueling.folders import BEST_FILE
from dueling.hardware import choose_device, choose_precision, is_small
from dueling.interfaces import Array, Env, MakeEnv
from dueling.models import Description, load_model
from dueling.precision import place
from dueling.process import machine_line, prepare_process
from dueling.saliency import saliency_picture
from dueling.seeds import Stream, derive_seed
from dueling.settings import DECLARED, Settings
from dueling.tasks import find_task
from dueling.video import check_showable, showing, video_file, window
from dueling.words import counted

MOST_GAMES_AT_ONCE = 16


def replay_model(
    settings: Settings, network_class: type[torch.nn.Module], make_env: MakeEnv, shipped: Path
) -> Evaluation:
    path, others = find_model(settings, shipped)
    network, description = load_model(path, network_class)
    settings = settings_of_model(settings, path, description)
    game = settings.task
    prepare_process(settings)
    device = choose_device(settings.device)
    small = is_small(game.kind, settings.profiles)
    place(network, device, choose_precision(settings.precision, device, small))

    rounds = math.ceil(settings.eval_games / MOST_GAMES_AT_ONCE)
    env = make_env(
        game.id,
        math.ceil(settings.eval_games / rounds),
        seed=derive_seed(settings.seed, Stream.REPLAY),
        threads=settings.threads,
        render=bool(settings.video or settings.render) and not settings.saliency,
    )
    with closing(env):
        check_fit(path, description, env)
        print(
            f"Playing {path}: {description.agent}, trained on {description.env} "
            f"for {description.steps:,} steps and {description.games:,} games"
        )
        if others:
            more = f" and {len(others) - 5} more" * (len(others) > 5)
            print(f"Also there, for --checkpoint-dir: {', '.join(map(str, others[:5]))}{more}")
        print(f"{game.id}: {game.protocol}, ε {settings.eval_epsilon:g}")
        print(machine_line(settings))
        result = play_and_show(network, env, settings)

    games = counted(settings.eval_games, "game")
    print("scores:", *(f"{score:.12g}" for score in result.scores))
    unit = "frame" if game.kind == "atari" else "step"
    print(f"cut off at the {unit} limit: {result.cut_off} of {games}")
    print(f"mean score: {result.mean:.1f} ± {result.standard_error:.1f} over {games}")
    return result


def settings_of_model(settings: Settings, path: Path, description: Description) -> Settings:
    """The model decides the network and the task, though the user may choose another protocol."""
    trained_on = description.env
    if ":" in trained_on and trained_on != settings.env:  # only the user names code to import
        raise UsageError(f"{path} plays {trained_on!r}. If you trust that module, set env to it.")
    if "env" not in settings.chosen:
        settings = replace(settings, env=find_task(trained_on).id)
    if settings.task.name != find_task(trained_on).name:
        raise UsageError(f"{path} plays {trained_on}, not {settings.env}. Leave env unset.")
    switches = ("dueling", "pooling", "profiles")
    built = {n: bool(description.network_arguments.get(n, DECLARED[n].default)) for n in switches}
    settings = replace(settings, **built)  # type: ignore[arg-type]
    if settings.video or settings.render:
        check_showable(settings)
    return settings


def play_and_show(network: torch.nn.Module, env: Env, settings: Settings) -> Evaluation:
    if not (settings.video or settings.render):
        return evaluate(network, env, settings.eval_games, settings.eval_epsilon)

    def screen() -> Array:
        return saliency_picture(network, env.states[0]) if settings.saliency else env.render()

    outputs, rate = {}, settings.task.steps_per_second or 15
    if settings.video:
        outputs["video"] = video_file(settings.video, screen(), rate)
    if settings.render:
        outputs["window"] = window(settings.task.name, screen(), rate)
    with ExitStack() as stack:
        viewers = [stack.enter_context(showing(*output)) for output in outputs.items()]

        def watch(first_game_on: bool) -> None:
            if not first_game_on:
                return stack.close()
            picture = screen()
            for show in viewers:
                show(picture)

        return evaluate(network, env, settings.eval_games, settings.eval_epsilon, watch)


def check_fit(path: Path, description: Description, env: Env) -> None:
    """An action that the game lacks would hang the emulator."""
    arguments = description.network_arguments
    saved = (arguments.get("input_shape"), arguments.get("n_actions"))
    needed = (list(env.single_observation_space.shape), int(env.single_action_space.n))
    if saved != needed:
        raise UsageError(f"{path} has the inputs and actions {saved}, but the game has {needed}.")


def find_model(settings: Settings, shipped: Path) -> tuple[Path, list[Path]]:
    """The model to play, and the other folders that hold one."""
    if named := settings.checkpoint_dir:
        if not os.path.exists(named) and named.parent == Path(shipped.name):
            named = shipped / named.name  # results/... means the same outside the checkout
        path = named if os.path.isfile(named) else named / BEST_FILE
        if not os.path.isfile(path):
            raise UsageError(f"checkpoint_dir: there is no {path}. Name a folder that has one.")
        return path, []

    own, included = runs_in(folders.RUNS), runs_in(shipped)
    matches = [folder for folder, saved in own.items() if saved == settings.identity]
    matches += [
        folder
        for folder, saved in included.items()
        if saved.get("agent") == settings.agent_name and names_task(saved["env"], settings)
    ]
    everything = [*own, *included]
    if not matches:
        raise UsageError(
            f"No trained {settings.agent_name} model of {settings.env} has these settings. Train "
            f"one, or set checkpoint_dir, such as to: {', '.join(map(str, everything[:5]))}"
        )
    return matches[0] / BEST_FILE, [folder for folder in everything if folder != matches[0]]


def names_task(env: str, settings: Settings) -> bool:
    """Under any protocol. This loads no task, since a stored name may be of a user's module."""
    game = find_game(env)
    return env == settings.env or (game is not None and game.name == settings.task.name)


def runs_in(parent: Path) -> dict[Path, folders.Record]:
    """The settings of each run that has a model, the most recently trained first."""
    runs = {}
    for model in parent.glob(f"*/{BEST_FILE}"):
        with suppress(UsageError):  # someone else's folder
            if record := folders.read_record(model.parent):
                inside = model.is_relative_to(Path.cwd())
                folder = model.parent.relative_to(Path.cwd()) if inside else model.parent
                runs[folder] = record["settings"]
    return dict(sorted(runs.items(), key=lambda run: -run[0].stat().st_mtime))
