"""Keep `best.safetensors`: the weights that scored highest in games of their own.

A training score will not do, since it was earned by thousands of different weights. Evaluations
are paced in steps, not seconds, so the choice is the same on every run of a seed.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from dueling.evaluation import evaluate
from dueling.folders import BEST_FILE, LATEST_FILE
from dueling.interfaces import Agent, Env, MakeEnv, State
from dueling.models import Description, read_model, save_model
from dueling.process import get_generators, set_generators
from dueling.scores import Game, recent_mean
from dueling.seeds import Stream, derive_seed
from dueling.settings import Settings

GAMES = 4
EPSILON = 0.001


class Selection:
    def __init__(self, settings: Settings, folder: Path, agent: Agent, make_env: MakeEnv) -> None:
        self.settings, self.folder, self.agent, self.make_env = settings, folder, agent, make_env
        self.env: Env | None = None
        self.steps_spent = self.last_cost = self.last_step = 0
        self.last_mean: float | None = None
        # Read from the file, which may be newer than the last checkpoint.
        best = folder / BEST_FILE
        self.best_score = read_model(best)[0].score if best.exists() else None

    def is_due(self, games: Sequence[Game]) -> bool:
        """Training looks better than at any evaluation so far, and there are steps to spend."""
        steps, settings = self.agent.steps, self.settings
        cost = self.steps_spent + 2 * self.last_cost  # with this evaluation and the final one
        if steps < settings.selection_start or cost >= settings.selection_share * steps:
            return False
        mean = recent_mean(games, settings.task.window)
        return mean is not None and (self.last_mean is None or mean > self.last_mean)

    def challenge(self, games: Sequence[Game], watch: Callable[[bool], None]) -> None:
        """Let the present weights play the selection games, and keep them if they do best."""
        seed = derive_seed(self.settings.seed, Stream.SELECTION)
        generators, network = get_generators(), self.agent.player
        try:
            if self.env:
                self.env.restart(seed)
            else:
                threads = self.settings.threads
                self.env = self.make_env(self.settings.env, GAMES, seed=seed, threads=threads)
            result = evaluate(network.eval(), self.env, GAMES, EPSILON, watch)
        finally:  # training must go on as if nothing had happened
            network.train()
            set_generators(generators)
        self.steps_spent += result.steps
        self.last_cost, self.last_step = result.steps, self.agent.steps
        self.last_mean = recent_mean(games, self.settings.task.window)
        if self.best_score is None or result.mean >= self.best_score:
            self._save(BEST_FILE, games, result.mean)
            self.best_score = result.mean
        print(
            f"At step {self.agent.steps:,} the weights score {result.mean:.1f} over {GAMES} "
            f"fresh games ({result.cut_off} cut off). The best so far score {self.best_score:.1f}."
        )

    @property
    def needs_final_challenge(self) -> bool:
        return self.best_score is not None and self.last_step != self.agent.steps

    def save_latest(self, games: Sequence[Game]) -> None:
        self._save(LATEST_FILE, games, None)
        if self.best_score is None:  # the only candidate so far
            self._save(BEST_FILE, games, None)

    def _save(self, name: str, games: Sequence[Game], score: float | None) -> None:
        network = self.agent.player
        description = Description(
            env=self.settings.env,
            agent=self.settings.agent_name,
            network=type(network).__name__,
            network_arguments=self.agent.network_arguments,
            steps=self.agent.steps,
            games=len(games),
            score=score,
        )
        save_model(self.folder / name, network, description)

    def get_state(self) -> State:
        names = ("steps_spent", "last_cost", "last_step", "last_mean")
        return {name: getattr(self, name) for name in names}

    def set_state(self, state: State) -> None:
        for name in self.get_state():
            setattr(self, name, state[name])

    def close(self) -> None:
        if self.env:
            self.env.close()
