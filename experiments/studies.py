"""The comparisons on Atari: each variant's flags, and the games and seeds that it plays."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

FIVE, TWO, ONE = range(5, 10), range(5, 7), range(5, 6)  # no seed of these was used in tuning
SHORT = "--preset fast --max-steps 100000"
NO_BEST = "--selection-share 0"  # only the final weights are judged
STREAMS = {"single stream": "--no-dueling", "dueling": ""}
INGREDIENTS = {
    "pooling": "--no-pooling",
    "shifts": "--max-shift 0",
    "5-step returns": "--n-step 1",
    "short horizon": "--gamma 0.99",
    "averaging": "--averaging 0",
    "centring": "--no-centre-frames",
    "louder motion": "--still-scale 1",
    "LayerNorm": "--no-layer-norm",
    "Kaiming": "--no-kaiming",
    "weight decay": "--weight-decay 0",
    "falling rate": "--final-lr-ratio 1",
}


class Study(NamedTuple):
    flags: str
    variants: dict[str, str]  # the first is the baseline
    envs: tuple[str, ...]
    seeds: range
    columns: tuple[str, ...] = ("game", "variant", "final score", "area", "human-normalized")

    def runs(self) -> Iterator[tuple[str, str, str]]:
        """Each run's variant, folder name and flags."""
        for seed, env, variant in product(self.seeds, self.envs, self.variants):
            name = "-".join([*env.split("/"), *variant.split(), str(seed)]).lower()
            flags = f"{self.flags} {self.variants[variant]} --env {env} --seed {seed} {NO_BEST}"
            yield variant, name, flags


STUDIES = {
    "dueling-tiny": Study(
        "--preset tiny --max-steps 100000 --agent dqn", STREAMS, ("Pong", "Boxing"), FIVE
    ),
    "dueling-dqn": Study(f"{SHORT} --agent dqn", STREAMS, ("Pong", "Boxing"), FIVE),
    "dueling-ddqn": Study(f"{SHORT} --agent ddqn", STREAMS, ("Pong", "Boxing"), FIVE),
    "reference": Study(
        "--preset original --optimizer adam --n-envs 4 --update-every 4 --memory-size 100000 "
        "--epsilon 1 --min-epsilon 0.01 --target-score 18 --max-steps 1000000",
        {"DQN": "--agent dqn", "Double DQN": "--agent ddqn"},
        ("Pong",),
        ONE,
        ("variant", "final score"),
    ),
    "games": Study(
        "--max-steps 500000",
        {"fast": "--preset fast"},
        ("ALE/Pong-v5", "Breakout", "Freeway", "Enduro"),
        ONE,
        ("game", "final score", "human-normalized", "target", "median steps"),
    ),
    "ingredients": Study(
        SHORT,
        {"fast": ""} | {f"no {name}": flags for name, flags in INGREDIENTS.items()},
        ("Pong",),
        TWO,
        columns=(),  # the figure shows both seeds, and an interval from two would say nothing
    ),
}
