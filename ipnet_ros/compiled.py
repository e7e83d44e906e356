"""`@kernel`: compiles a tight loop with numba, and keeps its cached machine code up to date."""

import ast
import hashlib
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compiles `function` on first use. It releases the GIL and divides by zero as NumPy does.

    The machine code is cached beside the source or, in a read-only install, in the user's cache
    folder, which starts from what the installer compiled. It is compiled again when the kernel's
    file changes, or any file of its package that this file imports, directly or through others.
    """
    # numba builds the kernels and constants of other files into the machine code, but watches
    # only this file. It names the cache after the function, so the name carries the digest.
    source = Path(function.__code__.co_filename)
    digest = _digest_with_imports(source, sys.modules[function.__module__].__package__ or "")
    function.__qualname__ += f"_{digest}"
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        # Neither folder can be written to, as in some containers.
        compiled = _cached_until_exit(function)
    if folder := compiled.stats.cache_path:
        _delete_stale_code(Path(folder), source.stem, digest)
        _copy_installed_code(source, Path(folder), digest)
    return cast(Function, compiled)


def is_cache_temporary() -> bool:
    """Whether some kernel has found no folder in which its code would outlast this process."""
    return _temporary_folder.cache_info().misses > 0


def _cached_until_exit(function: Callable[..., Any]) -> Any:
    """The kernel with a temporary cache folder, or with no cache if there can be none."""
    settings: Any = numba.config
    users_folder = settings.CACHE_DIR
    try:
        settings.CACHE_DIR = _temporary_folder().name
        return numba.njit(cache=True, **_OPTIONS)(function)
    except (OSError, RuntimeError):
        return numba.njit(**_OPTIONS)(function)
    finally:
        settings.CACHE_DIR = users_folder


@cache
def _temporary_folder() -> TemporaryDirectory:
    return TemporaryDirectory(prefix="ipnet_ros_")


@cache
def _digest_with_imports(source: Path, package: str) -> str:
    """A hash of `source`, which lies in `package`, and of all that it imports from its project."""
    hashes: dict[Path, bytes] = {}
    pending = [(source, package)]
    while pending:
        path, package = pending.pop()
        if path not in hashes:
            hashes[path], imported = _scan(path, package)
            pending += imported
    return hashlib.sha256(b"".join(hashes.values())).hexdigest()[:12]


@cache
def _scan(source: Path, package: str) -> tuple[bytes, list[tuple[Path, str]]]:
    """A file's hash, and the file and package of each module of its project that it imports."""
    text = source.read_bytes()
    root = source.parents[package.count(".") + 1] if package else source.parent
    imported = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            imported += [_locate(root, package, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                submodule = _locate(root, package, f"{module}.{alias.name}")
                imported.append(submodule or _locate(root, package, module))
    return hashlib.sha256(text).digest(), [each for each in imported if each]


def _locate(root: Path, importing_package: str, module: str) -> tuple[Path, str] | None:
    """The file and package of `module`, or None if it is no module of the importer's project."""
    parts = module.split(".")
    if parts[0] != importing_package.partition(".")[0]:
        return None
    path = root.joinpath(*parts)
    if (path / "__init__.py").is_file():
        return path / "__init__.py", module
    if path.with_suffix(".py").is_file():
        return path.with_suffix(".py"), ".".join(parts[:-1])
    return None


@cache
def _delete_stale_code(folder: Path, module_stem: str, digest: str) -> None:
    for path in folder.glob(f"{module_stem}.*.nb[ci]"):
        if digest not in path.name:
            with suppress(OSError):
                path.unlink()


@cache
def _copy_installed_code(source: Path, folder: Path, digest: str) -> None:
    """Copies a module's code from beside its source, where numba reads only if it may write too."""
    installed = source.with_name("__pycache__")
    if folder == installed:
        return
    for index in installed.glob(f"{source.stem}.*{digest}*.nbi"):
        if (folder / index.name).exists():
            continue
        # Files arrive whole, and the index last, because another process may be reading.
        with suppress(OSError), TemporaryDirectory(dir=folder) as staging:
            for path in (*installed.glob(f"{index.stem}.*.nbc"), index):
                Path(shutil.copy(path, staging)).replace(folder / path.name)
