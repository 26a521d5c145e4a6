"""Named groups of settings. Each lists only where it differs from the declared defaults."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": {
        "channels": (16, 32, 32),
        "hidden": (256,),
        "pooling": True,
        "learning_rate": 7e-4,
        "max_shift": 2,
    },
}


def preset_limits(game: str) -> dict[str, Any]:
    """When training ends if the user sets no limit. Learning never sees these."""
    return {"n_games": 500, "target_score": 19} if game == "Pong" else {"max_steps": 500_000}
