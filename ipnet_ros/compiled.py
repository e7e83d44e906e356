"""The one way in which the package compiles a tight loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles on first use, releases the GIL, and divides by zero as NumPy does.

    numba caches beside the source or, in a read-only install, under the user's cache folder. It notices a change to a
    kernel's own file only, so delete `__pycache__` after editing a kernel that other files call.
    """
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except (
        RuntimeError
    ):  # No home folder to write to either, as in some containers: compile on every start.
        return cast(Function, numba.njit(**options)(function))
