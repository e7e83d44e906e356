"""Writing a file or folder so that it appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ipnet_ros.errors import OptionError


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which becomes `path` if the block ends without an error.

    If `path` is an existing folder, the entries of the staged folder are moved into it.
    """
    target = path.resolve()
    is_folder = target.is_dir()
    if target.exists() and not (is_folder or target.is_file()):
        raise OptionError(f"{path} is a device or a pipe; name an ordinary file")
    # A rename is atomic only within one file system.
    parent = target if is_folder else target.parent
    parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=parent) as scratch:
        draft = Path(scratch, path.name or target.name)
        yield draft
        if target.is_dir():
            for entry in draft.iterdir():
                entry.replace(target / entry.name)
        else:
            draft.replace(target)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content`. After a crash or a power cut it holds the old or the new."""
    with staged(path) as draft, draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
