"""Live progress: one line that updates in a terminal, and plain lines in a log."""

import sys
import time
from collections import deque
from collections.abc import Sequence
from datetime import timedelta

from rich.live import Live
from rich.text import Text

from dueling.scores import Game, recent_mean
from dueling.settings import Settings


class Progress:
    def __init__(self, settings: Settings, steps: int) -> None:
        self.limits, self.window = settings, settings.task.window
        self.live = Live(auto_refresh=False) if sys.stdout.isatty() else None
        self.interval = 0.5 if self.live else 10.0
        self.marks = deque([(time.monotonic(), steps)], maxlen=round(20 / self.interval) + 1)

    def update(self, games: Sequence[Game], steps: int, epsilon: float) -> None:
        now = time.monotonic()
        if now - self.marks[-1][0] < self.interval:
            return
        self.marks.append((now, steps))
        speed = (steps - self.marks[0][1]) / (now - self.marks[0][0])
        mean, steps_left = recent_mean(games, self.window), self.steps_left(games, steps)
        left = "?" if steps_left is None else timedelta(seconds=int(min(steps_left / speed, 1e9)))
        line = (
            f"games {len(games):,}  steps {steps:,}  mean {'-' if mean is None else f'{mean:.1f}'}"
            f"  ε {epsilon:.3f}  {speed:,.0f} steps/s  {left} left"
            + " at most"
            * (self.limits.target_score is not None and steps_left is not None)
        )
        if self.live:
            self.live.start()
            self.live.update(Text(line), refresh=True)
        else:
            print(line)

    def steps_left(self, games: Sequence[Game], steps: int) -> float | None:
        estimates: list[float] = []
        if self.limits.max_steps is not None:
            estimates.append(max(self.limits.max_steps - steps, 0))
        if self.limits.n_games is not None and games:
            window_start = games[-self.window - 1].steps if len(games) > self.window else 0
            steps_per_game = (games[-1].steps - window_start) / min(len(games), self.window)
            estimates.append((self.limits.n_games - len(games)) * steps_per_game)
        return min(estimates, default=None)

    def close(self) -> None:
        if self.live:
            self.live.stop()
