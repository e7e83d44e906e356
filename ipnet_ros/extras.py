"""Says how to install a missing extra, in the way that this copy of the package was installed.

The project is not on PyPI, so no command here asks pip for it by name alone.
"""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ipnet_ros.errors import OptionError

# Not resolved: after `colcon build --symlink-install`, that would lead into the checkout.
_PACKAGE = Path(__file__).absolute().parent
_SYSTEM_PACKAGES = {"libusb-1.0.so": "libusb-1.0-0", "libEGL.so": "libegl1"}


@contextmanager
def needs_extra(extra: str, purpose: str = "this") -> Iterator[None]:
    """Turns a failed import inside the block into an `OptionError` that says what to run.

    with needs_extra("robot", "the simulated robot"):
        import mujoco
    """
    try:
        yield
    except ImportError as error:
        if (error.name or "").startswith("ipnet_ros"):
            raise
        cause = str(error).partition("\n")[0]
        remedy = _remedy(extra, cause)
        raise OptionError(f"{purpose} needs the extra '{extra}' ({cause}). {remedy}") from error


def install_command(extra: str) -> str:
    """The shell command that adds `extra` to the environment that is running."""
    if any((prefix / "lib/ipnet_ros/install_dependencies").exists() for prefix in _PACKAGE.parents):
        return f"ros2 run ipnet_ros install_dependencies {extra}"
    pip = [sys.executable, "-m", "pip", "install"]
    if (_PACKAGE.parent / "pyproject.toml").is_file():
        return shlex.join([*pip, "--editable", f"{_PACKAGE.parent}[{extra}]"])
    installed = next(
        iter(metadata.distributions(name="ipnet_ros", path=[str(_PACKAGE.parent)])), None
    )
    if installed is None:
        return f"pip install '.[{extra}]' in a checkout of ipnet_ros"
    if (installed.read_text("INSTALLER") or "").strip() == "uv":
        pip = ["uv", "pip", "install", "--python", sys.executable]
    if origin := _origin(installed):
        return shlex.join([*pip, f"ipnet_ros[{extra}] @ {origin}"])
    return shlex.join([*pip, *_requirements(installed, extra)])


def _remedy(extra: str, cause: str) -> str:
    if extra == "demonstrations" and sys.version_info < (3, 12):
        return "It needs Python 3.12: install ipnet_ros with it in an environment of its own."
    if extra == "teleop" and sys.version_info >= (3, 13):
        return "It needs Python 3.12 or older."
    for library, system_package in _SYSTEM_PACKAGES.items():
        if library in cause:
            return f"Run: sudo apt install {system_package}"
    return f"Run: {install_command(extra)}"


def _origin(installed: metadata.Distribution) -> str | None:
    """The URL that the package came from (PEP 610), or None if that is unknown or gone."""
    record = json.loads(installed.read_text("direct_url.json") or "{}")
    url = record.get("url")
    if url is None or (url.startswith("file:") and not Path(unquote(urlsplit(url).path)).exists()):
        return None
    if repository := record.get("vcs_info"):
        # An older pip refuses a repository's URL without a host.
        url = url.replace("file:///", "file://localhost/")
        # The same commit, so that adding an extra does not also upgrade the package.
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    return f"{url}#subdirectory={record['subdirectory']}" if "subdirectory" in record else url


def _requirements(installed: metadata.Distribution, extra: str) -> list[str]:
    lines = (line.partition(";") for line in installed.requires or [])
    return [requirement for requirement, _, marker in lines if f'extra == "{extra}"' in marker]
