"""Turn any usual spelling of an Atari game into its Gymnasium id and rules."""

import re
from dataclasses import dataclass
from typing import ClassVar

import ale_py
import gymnasium

from dueling.errors import UsageError

gymnasium.register_envs(ale_py)

NO_OPS = 30
FRAME_LIMIT = 108_000
FRAME_BYTES = 84 * 84
SPELLING = re.compile(r"(?:ale/)?(.*?)((?:no)?frameskip|deterministic)?(?:-v(\d+))?")


@dataclass(frozen=True)
class AtariGame:
    """A game and the protocol that it is played under."""

    name: str  # "SpaceInvaders"
    rom: str  # "space_invaders"
    sticky: bool  # a quarter of the frames repeat the previous action
    random_skip: bool  # an action lasts 2 to 4 frames, not 4
    kind: ClassVar[str] = "atari"
    window: ClassVar[int] = 30  # games in the running mean
    steps_per_second: ClassVar[float] = 15  # the console's 60 frames, four to a step
    frame_bytes: ClassVar[int] = FRAME_BYTES
    modules: ClassVar[tuple[str, ...]] = ()

    @property
    def target_score(self) -> float | None:
        return 19 if self.name == "Pong" else None

    @property
    def id(self) -> str:
        """The one spelling that is stored in files. It resolves to this game again."""
        if self.random_skip:
            return f"{self.name}-v{0 if self.sticky else 4}"
        return f"ALE/{self.name}-v5" if self.sticky else f"{self.name}NoFrameskip-v4"

    @property
    def protocol(self) -> str:
        return (
            f"{'sticky actions (0.25)' if self.sticky else 'no sticky actions'}, "
            f"{'2 to 4' if self.random_skip else '4'} frames a step, "
            f"up to {NO_OPS} no-ops, at most {FRAME_LIMIT:,} frames"
        )


def game_names() -> list[str]:
    return [spec.name for spec in gymnasium.registry.values() if spec.namespace == "ALE"]


def find_game(spelling: str) -> AtariGame | None:
    """`pong`, `Pong`, `PongNoFrameskip-v4`, `ALE/Pong-v5`, `space invaders`, ..."""
    games = {name.lower(): name for name in game_names()}
    parts = SPELLING.fullmatch(re.sub(r"\s", "", spelling.lower()))
    assert parts  # every part is optional
    name, fixed_skip, version = re.sub(r"[\W_]", "", parts[1]), parts[2], parts[3]
    if name not in games:
        return None
    spec = gymnasium.spec(f"ALE/{games[name]}-v5")
    if version not in (None, "0", "4", "5") or (version == "5" and fixed_skip):
        raise UsageError(
            f"env {spelling!r} has no such version. Use {spec.name}, or {spec.id} (sticky)."
        )
    sticky = version in ("0", "5") or (version is None and parts[0].startswith("ale/"))
    return AtariGame(
        spec.name, spec.kwargs["game"], sticky, version in ("0", "4") and not fixed_skip
    )
