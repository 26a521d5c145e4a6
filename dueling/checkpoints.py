"""Save and restore a whole run, atomically, at a cost that follows the new steps.

The replay memory's changed slots go into new compressed pieces. Everything else goes into one
state file, which lists the pieces. Replacing that file is the commit: until then, the previous
checkpoint is untouched.
"""

import json
import os
from collections.abc import Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load

from dueling.errors import UsageError
from dueling.files import write_atomically
from dueling.interfaces import State
from dueling.migrations import FORMAT, check_format, migrate_checkpoint
from dueling.models import pack, unpack

STATE_FILE = "state.safetensors"
PIECE_SLOTS = 2_048  # bounds the RAM that saving and restoring take
COMPRESSION: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: True,
}
DAMAGE = (OSError, SafetensorError, zstd.ZstdError, EOFError, LookupError, TypeError, ValueError)


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.pieces: list[tuple[int, int]] = []  # (the memory's clock when saved, part)

    def exists(self) -> bool:
        return os.path.exists(self.folder / STATE_FILE)

    def save(self, state: State, slots: State) -> None:
        """`slots` are the memory's columns. The column `changed_at` says when each last changed."""
        changed_at = slots["changed_at"]
        saved_until = self.pieces[-1][0] if self.pieces else 0
        now = int(changed_at.max())
        changed = torch.from_numpy(np.flatnonzero(changed_at > saved_until))
        parts = changed.split(PIECE_SLOTS) if len(changed) else ()
        oldest = changed_at.min(where=changed_at > 0, initial=now)
        pieces = [piece for piece in self.pieces if piece[0] >= oldest]
        pieces += [(now, part) for part in range(len(parts))]

        tensors: dict[str, torch.Tensor] = {}
        outline = json.dumps(encode({"state": state, "pieces": pieces}, "", tensors))
        state_file = pack(tensors, {"format": str(FORMAT), "outline": outline})
        for part, index in enumerate(parts):
            columns = {name: torch.as_tensor(column)[index] for name, column in slots.items()}
            data = zstd.compress(pack(columns | {"index": index}), options=COMPRESSION)
            write_atomically(self._path((now, part)), data)
        write_atomically(self.folder / STATE_FILE, state_file)

        self.pieces = pieces
        for path in set(self.folder.glob("*memory-*.zst")) - set(map(self._path, pieces)):
            path.unlink()

    def load(self) -> State:
        path = self.folder / STATE_FILE
        with self.reading():
            tensors, metadata = unpack(path.read_bytes())
            check_format(path, found := int(metadata["format"]))
            saved = decode(json.loads(metadata["outline"]), tensors)
            self.pieces = [(int(clock), int(part)) for clock, part in saved["pieces"]]
            return migrate_checkpoint(saved["state"], found)

    def load_slots(self, slots: State) -> None:
        """Write the saved slots into the memory's live columns, oldest first."""
        columns = {name: torch.as_tensor(column) for name, column in slots.items()}
        largest = PIECE_SLOTS * (8 + sum(column[0].nbytes for column in columns.values())) + 2**16
        for piece in self.pieces:
            with self.reading(), zstd.open(self._path(piece)) as file:
                saved = load(file.read(largest))
                for name, column in columns.items():
                    column[saved["index"]] = saved[name].to(column.device)

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except (*DAMAGE, RuntimeError) as error:
            cause = " ".join(str(error).split())[:200]
            raise UsageError(
                f"The checkpoint in {self.folder} is damaged or does not fit this code ({cause}). "
                "Restore it, or train in another checkpoint_dir."
            ) from None

    def _path(self, piece: tuple[int, int]) -> Path:
        return self.folder / f"memory-{piece[0]}-{piece[1]}.zst"


def encode(value: Any, name: str, tensors: dict[str, torch.Tensor]) -> Any:
    """Nested state as JSON, with its tensors and arrays moved into `tensors`."""
    if isinstance(value, torch.Tensor | np.ndarray):
        tensors[name] = torch.as_tensor(value)
        return {"array" if isinstance(value, np.ndarray) else "tensor": name}
    if isinstance(value, dict):
        return {"dict": [[k, encode(v, f"{name}/{k}", tensors)] for k, v in value.items()]}
    if isinstance(value, list | tuple):
        items = [encode(item, f"{name}/{index}", tensors) for index, item in enumerate(value)]
        return {"list" if isinstance(value, list) else "tuple": items}
    return value.item() if isinstance(value, np.generic) else value


def decode(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    match value:
        case {"tensor": name}:
            return tensors[name].clone()
        case {"array": name}:
            return tensors[name].numpy().copy()
        case {"dict": pairs}:
            return {key: decode(item, tensors) for key, item in pairs}
        case {"list": items}:
            return [decode(item, tensors) for item in items]
        case {"tuple": items}:
            return tuple(decode(item, tensors) for item in items)
    return value
