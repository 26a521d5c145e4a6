"""Mirror a run's scores and diagnostics for TensorBoard."""

from collections.abc import Sequence
from pathlib import Path

from dueling.diagnostics import Reading
from dueling.scores import Game

EVENTS_SUFFIX = ".dueling"


class Dashboard:
    def __init__(self, folder: Path) -> None:
        from torch.utils.tensorboard import SummaryWriter

        # A continued run writes its whole history anew, so that no step appears twice.
        for earlier in folder.glob(f"events.out.tfevents.*{EVENTS_SUFFIX}"):
            earlier.unlink()
        self.writer = SummaryWriter(folder, flush_secs=5, filename_suffix=EVENTS_SUFFIX)
        self.games_written = self.readings_written = 0

    def update(self, games: Sequence[Game], readings: Sequence[Reading]) -> None:
        for game in games[self.games_written :]:
            self.writer.add_scalar("games/score", game.score, game.steps)
            self.writer.add_scalar("games/epsilon", game.epsilon, game.steps)
        for reading in readings[self.readings_written :]:
            for name, value in zip(Reading._fields[1:], reading[1:], strict=True):
                self.writer.add_scalar(f"learning/{name}", value, int(reading.steps))
        self.games_written, self.readings_written = len(games), len(readings)

    def close(self) -> None:
        self.writer.close()
