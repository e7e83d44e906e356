"""What a job needs to recognise its earlier results, and to clear away its earlier attempts."""

import hashlib
import shutil
from pathlib import Path


def digest(value: object) -> str:
    """Of options and the like, whose `repr` says all that there is to them."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def remove(path: Path) -> None:
    """Removes a file, a link or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
