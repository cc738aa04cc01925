"""How kernels are compiled: serial, free of the GIL, and cached on disk."""

import functools
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

Kernel = Callable[..., Any]
_njit: Any = numba.njit  # its stubs lack the options below

# Kernels allocate nothing, so they can skip reference counting, which slows inner loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Kernel | None = None, *, reorder_sums: bool = False) -> Kernel:
    """Compile a function that Python calls. It takes plain arrays and allocates none.

    `reorder_sums` lets floating-point sums run in vector lanes.
    """
    if function is None:
        return functools.partial(kernel, reorder_sums=reorder_sums)
    # numba checks only the defining file for staleness, so the callees' files go in the name.
    function.__qualname__ += f"_{_digest(function.__module__):08x}"
    options = {**_OPTIONS, "fastmath": {"reassoc", "contract"} if reorder_sums else False}
    try:
        return _njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable
        return _njit(**options)(function)


def inline(function: Kernel) -> Kernel:
    """Compile a helper that only kernels call."""
    return _njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that lets writable and read-only input share one compiled kernel."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@functools.cache
def _digest(module: str) -> int:
    """A checksum of the files whose compiled code `module` has imported."""
    imported = {
        value.__module__ for value in vars(sys.modules[module]).values() if is_jitted(value)
    }
    files = [Path(__file__).with_name(name) for name in ("simd.py", "distances.py")]
    files += [Path(str(sys.modules[name].__file__)) for name in sorted(imported - {module})]
    return zlib.crc32(b"".join(file.read_bytes() for file in files))
