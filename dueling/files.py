"""Write files so that a reader, or a crash, never meets half of one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dueling.errors import UsageError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write. It takes the place of `path` once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.stem}.partial{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


def is_there(path: Path) -> bool:
    """Unlike Path.exists, this does not hide an error such as too long a name."""
    with suppress(FileNotFoundError):
        path.lstat()
        return True
    return False


def check_folder_writable(name: str, folder: Path) -> None:
    """Refuse a folder that cannot be made or written to, leaving nothing behind."""
    try:
        paths = (folder, *folder.absolute().parents)
        tempfile.TemporaryFile(dir=next(filter(is_there, paths))).close()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise UsageError(f"{name}: cannot write in {folder} ({cause}). Choose another.") from None


def check_file_writable(name: str, path: Path, suffixes: tuple[str, ...]) -> None:
    if path.suffix.lower() not in suffixes or os.path.isdir(path):
        raise UsageError(f"{name} must be a file ending in {' or '.join(suffixes)}, not {path}.")
    check_folder_writable(name, path.parent)
