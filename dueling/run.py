"""All that happens around the training loop: resuming, scores, checkpoints, and the end."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np

from dueling import clock, folders
from dueling.checkpoints import Checkpoints
from dueling.dashboard import Dashboard
from dueling.diagnostics import Diagnostics
from dueling.errors import RunError, UsageError
from dueling.files import write_atomically
from dueling.fingerprint import fingerprint
from dueling.interfaces import Agent, Env, MakeEnv, State, Step
from dueling.process import (
    deferred_signals,
    describe_machine,
    get_generators,
    machine_line,
    set_generators,
)
from dueling.progress import Progress
from dueling.scores import SCORES_FILE, Game, as_csv, limit_reached, recent_mean
from dueling.selection import Selection
from dueling.settings import Settings


class Interrupted(Exception):
    """A signal came during an evaluation, which the resumed run will do again."""


class Run:
    """`with Run(...) as run:` puts the games and the agent back where the folder left them."""

    def __init__(
        self, settings: Settings, env: Env, agent: Agent, make_env: MakeEnv, script: str
    ) -> None:
        self.settings, self.env, self.agent, self.make_env = settings, env, agent, make_env
        self.code = fingerprint(Path(script), type(agent), settings.task.modules)
        self.folder = folders.choose_folder(settings, self.code)
        self.plot_path = settings.plot_path or self.folder / folders.PLOT_FILE
        self.checkpoints = Checkpoints(self.folder / folders.CHECKPOINT_FOLDER)
        self.diagnostics = Diagnostics(agent)
        self.dashboard: Dashboard | None = None
        self.games: list[Game] = []
        self.waiting: list[Game] = []  # ended in the same step as the game that reached a limit
        self.limit: str | None = None
        self.started, self.earlier_seconds = clock.claim_start(), 0.0
        self.saved_step, self.saved_time = 0, time.monotonic()

    @property
    def is_over(self) -> bool:
        return self.limit is not None

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self.started

    def __enter__(self) -> Self:
        self.resources = ExitStack()
        with self.resources:
            self.resources.callback(self.env.close)
            self._read_folder()  # before the lock, which would touch a folder that is refused
            if self.limit:
                print(f"{self.folder} is finished: {self._summary()}. Raise that limit to go on.")
                if self.settings.plot_path and not self.plot_path.exists():
                    self._plot()
            else:
                self.resources.callback(folders.lock(self.folder).release)
                self.resources.enter_context(self._explaining_failure())
                self._start(*self._read_folder())
            self.resources = self.resources.pop_all()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.resources.__exit__(kind, error, traceback)

    def record(self, step: Step) -> None:
        """Call this after each step is stored."""
        for score in step.scores[step.terminated | step.truncated].tolist():
            number = len(self.games) + len(self.waiting) + 1
            game = Game(number, self.agent.steps, score, self.agent.epsilon, self.seconds)
            self.waiting.append(game)
        self.diagnostics.record(step)
        self.progress.update(self.games, self.agent.steps, self.agent.epsilon)
        with self._writing():
            self._between_steps()

    def _between_steps(self) -> None:
        while self.waiting and not limit_reached(self.settings, self.games):
            self.games.append(self.waiting.pop(0))
            with (self.folder / SCORES_FILE).open("ab") as file:
                file.write(as_csv(self.games[-1:]))
        self.limit = limit_reached(self.settings, self.games, self.agent.steps)
        if self.dashboard:
            self.dashboard.update(self.games, self.diagnostics.readings)

        final = self.limit and self.selection.needs_final_challenge
        if final or self.selection.is_due(self.games):
            with suppress(Interrupted):
                self.selection.challenge(self.games, self._heed_signals)
        due = time.monotonic() - self.saved_time >= self.settings.checkpoint_seconds
        if due or self.limit or self.signals:
            self._save()
        if self.limit:
            self._say_goodbye()
        elif self.signals:
            print(f"Stopped and saved at step {self.saved_step:,}. The same command continues.")
            sys.exit(128 + self.signals[0])

    def _heed_signals(self, _first_game_on: bool) -> None:
        if self.signals and not self.limit:
            raise Interrupted

    def _read_folder(self) -> tuple[folders.Record | None, State | None]:
        exists = self.checkpoints.exists()
        record = folders.check_usable(self.folder, self.settings, exists)
        if not exists:
            return record, None
        state = self.checkpoints.load()
        with self.checkpoints.reading():
            self.games = [Game.from_numbers(row) for row in state["games"].tolist()]
            self.waiting = [Game.from_numbers(row) for row in state["waiting"].tolist()]
            self.saved_step = int(state["agent"]["steps"])
        self.limit = limit_reached(self.settings, self.games, self.saved_step)
        return record, state

    def _start(self, record: folders.Record | None, state: State | None) -> None:
        settings = self.settings
        self.selection = Selection(settings, self.folder, self.agent, self.make_env)
        self.resources.callback(self.selection.close)
        print(f"Training {settings.agent_name} ({settings.preset}) in {self.folder}")
        print(f"{settings.env}: {settings.task.protocol}")
        print(machine_line(settings))

        stages = record["stages"] if record and state else []
        stage = {"code": self.code, "machine": describe_machine(settings)}
        if state:
            self._restore(state)
            for note in folders.what_changed(stages[-1], stage):
                print(note)
        if not stages or any(stages[-1][name] != stage[name] for name in stage):
            stages.append({"from_step": self.saved_step, **stage})

        self.signals = self.resources.enter_context(deferred_signals())
        self.progress = Progress(settings, self.agent.steps)
        self.resources.callback(self.progress.close)
        with self._writing():
            folders.write_record(self.folder, settings, stages)
            if not state:  # from here on, the folder is known to be this run's
                self._save_checkpoint()
            write_atomically(self.folder / SCORES_FILE, as_csv(self.games, header=True))
            if settings.tensorboard:
                self.dashboard = Dashboard(self.folder / folders.EVENTS_FOLDER)
                self.resources.callback(self.dashboard.close)
            self.saved_time = time.monotonic()
            self._between_steps()

    def _restore(self, state: State) -> None:
        print(f"Continuing from step {self.saved_step:,}, after {len(self.games):,} games.")
        slots = self.agent.get_state()["memory"]["slots"]
        self.checkpoints.load_slots(slots)
        with self.checkpoints.reading():
            state["agent"]["memory"]["slots"] = slots
            self.agent.set_state(state["agent"])
            self.selection.set_state(state["selection"])
            self.diagnostics.set_state(state["diagnostics"])
            self.earlier_seconds = float(state["seconds"])
            if not self.env.set_state(state["env"]):
                self.agent.abandon_games()
                print("The games in progress could not be repeated, so new ones take their place.")
            set_generators(state["generators"])

    def _save_checkpoint(self) -> None:
        agent = self.agent.get_state()
        slots = agent["memory"].pop("slots")
        state = {
            "agent": agent,
            "env": self.env.get_state(),
            "selection": self.selection.get_state(),
            "diagnostics": self.diagnostics.get_state(),
            "generators": get_generators(),
            "games": np.array(self.games, float),
            "waiting": np.array(self.waiting, float),
            "seconds": self.seconds,
        }
        self.checkpoints.save(state, slots)
        self.saved_step = self.agent.steps

    def _save(self) -> None:
        # The checkpoint goes last: a run that it calls finished has all of its other files.
        self.agent.check_finite()
        self.selection.save_latest(self.games)
        write_atomically(self.folder / folders.DIAGNOSTICS_FILE, self.diagnostics.as_csv())
        self._plot(with_diagnostics=bool(self.limit or self.signals))  # too slow for every minute
        self._save_checkpoint()
        self.saved_time = time.monotonic()

    def _plot(self, with_diagnostics: bool = False) -> None:
        settings, readings = self.settings, self.diagnostics.readings
        label = f"{settings.agent_name}, {settings.preset}, seed {settings.seed}"
        title, path = f"{settings.env}: {settings.task.protocol}", self.plot_path
        try:
            from dueling import plots  # slow to import, and not needed at the start

            plots.plot_scores({label: self.games}, path, title, settings.task.window)
            if with_diagnostics and readings:
                plots.plot_diagnostics(
                    readings, path := self.folder / folders.DIAGNOSTICS_PLOT, title
                )
        except Exception as error:  # a picture is never worth a run
            print(f"warning: could not draw {path}: {error}", file=sys.stderr)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(f"Cannot write in {self.folder}: {error.strerror or error}.") from None

    def _summary(self) -> str:
        window = self.settings.task.window
        mean, counted = recent_mean(self.games, window), min(len(self.games), window)
        scored = "" if mean is None else f"the {counted}-game mean is {mean:.1f}, and "
        played = f"{len(self.games):,} games and {self.saved_step:,} steps"
        return f"{scored}{played} reached {self.limit}"

    def _say_goodbye(self) -> None:
        self.progress.close()
        print(f"Finished in {self.seconds / 60:.1f} minutes: {self._summary()}.")
        if self.agent.updates == 0:
            print("That was within warmup_steps, so nothing is learned yet. Raise the limit.")
        print(f"The models are in {self.folder} and the plot is {self.plot_path}")

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except Exception as error:
            if self.diagnostics.readings:  # they show how it came to this
                self._plot(with_diagnostics=True)
            if self.checkpoints.exists():
                step = self.saved_step
                error.add_note(f"The checkpoint of step {step:,} stays in {self.folder}.")
            raise
