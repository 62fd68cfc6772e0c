"""Write files so that a failure or an interrupt leaves what was there before."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from minife.errors import InputError


def require_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a bad output path now, not after the work is done."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"cannot write {target}: it is a folder")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {target}: there is no folder {target.parent}")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise InputError(f"cannot write {target}: permission denied")


def make_folder(path: str | os.PathLike[str]) -> Path:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}") from error
    return Path(path)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path of the same name in a scratch folder. On success, all that folder's files move in."""
    require_writable(path)
    target = Path(path)
    try:
        if target.exists() and not stat.S_ISREG(target.stat().st_mode):
            yield target  # a pipe or /dev/null is written to, never replaced
            return
        target = target.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".minife-") as scratch:
            yield Path(scratch) / target.name
            for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == target.name):
                final = target.parent / file.name
                if final.exists():
                    shutil.copymode(final, file)
                file.replace(final)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
