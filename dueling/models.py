"""Model files: weights in safetensors, with a description of how to rebuild the network."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from dueling.errors import RunError, UsageError
from dueling.files import write_atomically
from dueling.migrations import FORMAT, check_format

KEY = "dueling-dqn"
LONGEST_DESCRIPTION = 2**14  # bounds the number of layers that a file can ask for


@dataclass(frozen=True)
class Description:
    env: str
    agent: str
    network: str  # a class's name, only ever compared with the caller's class
    network_arguments: dict[str, Any]
    steps: int
    games: int
    score: float | None  # the mean that these weights earned in the selection games, if played

    def __post_init__(self) -> None:
        kinds: tuple[Any, ...] = (str, str, str, dict, int, int, (float, type(None)))
        for (name, value), kind in zip(vars(self).items(), kinds, strict=True):
            if not isinstance(value, kind) or (isinstance(value, float) and math.isnan(value)):
                raise TypeError(f"bad {name}")


def pack(tensors: dict[str, torch.Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """Tensors as the bytes of a safetensors file. Nothing that has diverged is ever saved."""
    copies = {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()}
    for name, tensor in copies.items():
        if tensor.is_floating_point() and not tensor.isfinite().all():
            raise RunError(f"Training has diverged: {name} is not finite. Lower learning_rate.")
    return save({name: tensor.contiguous() for name, tensor in copies.items()}, metadata)


def unpack(data: bytes) -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    """Takes bytes and not a path, so that a run which replaces the file cannot mix two of them."""
    tensors = load(data)
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return tensors, header.get("__metadata__") or {}


def save_model(path: Path, network: torch.nn.Module, description: Description) -> None:
    text = json.dumps({"format": FORMAT, **asdict(description)})
    write_atomically(path, pack(network.state_dict(), {KEY: text}))


def read_model(path: Path) -> tuple[Description, dict[str, torch.Tensor]]:
    foreign = UsageError(f"{path} is not a Dueling DQN model. Use a run's best.safetensors.")
    try:
        data = path.read_bytes()
        if data[8:9] not in (b"{", b""):
            raise foreign
        weights, metadata = unpack(data)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except SafetensorError:
        raise UsageError(f"{path} is cut off or damaged. Copy it again.") from None
    text = metadata.get(KEY)
    if text is None or len(text) > LONGEST_DESCRIPTION:
        raise foreign
    try:
        values = json.loads(text)
        check_format(path, values.pop("format"))
        return Description(**values), weights
    except json.JSONDecodeError, RecursionError, AttributeError, KeyError, TypeError:
        raise UsageError(f"{path} has a damaged description. Copy it again.") from None


def load_model(
    path: Path, network_class: type[torch.nn.Module]
) -> tuple[torch.nn.Module, Description]:
    """The network in a model file, in float32 on the CPU, and its description."""
    description, weights = read_model(Path(path))
    if description.network != network_class.__name__:
        raise UsageError(
            f"{path} holds a {description.network!r} network, not a {network_class.__name__}. "
            f"Name the agent that trained it, with --agent (it was {description.agent!r})."
        )
    try:
        with torch.device("meta"):  # allocates nothing, whatever sizes the file claims
            outline = network_class(**description.network_arguments).state_dict()
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(f"{path} describes a network that cannot be built: {cause}") from None
    if shapes(outline) != shapes(weights):
        raise UsageError(f"{path} has weights that do not fit {description.network} as it is now.")
    network = network_class(**description.network_arguments)
    network.load_state_dict(weights)
    if not all(weight.isfinite().all() for weight in network.state_dict().values()):
        raise UsageError(f"{path} has weights that are not finite. Copy it again.")
    return network.eval(), description


def shapes(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}
