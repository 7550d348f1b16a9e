"""The Numba options of every kernel. Import this only from modules that load on first use."""

import functools
import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: the error bounds rely on the order of operations as written. Kernels allocate
# nothing, so reference counting (_nrt), which costs an atomic operation per array, is off.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


_IMPORT = re.compile(r"^from (\.+)([\w.]*) import", re.MULTILINE)


@functools.cache
def _source(path: Path) -> str:
    return path.read_text(encoding="utf-8") if path.is_file() else ""


@functools.cache
def _digest(module: Path) -> str:
    """Of a module and all of ours that it imports, directly or not."""
    paths = [module]
    for path in paths:
        for dots, name in _IMPORT.findall(_source(path)):
            imported = path.parents[len(dots) - 1] / f"{name.replace('.', '/')}.py"
            if imported not in paths:
                paths.append(imported)
    return hashlib.sha256("".join(map(_source, paths)).encode()).hexdigest()[:10]


class _OptionalCache(FunctionCache):
    """Numba's cache ends the run when its disk is full or a file is cut short. This one costs a compilation."""

    _FAULTS = (OSError, EOFError, pickle.UnpicklingError)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except self._FAULTS:
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except self._FAULTS:
            # The index is written before the code, and must not be left naming a file of older code.
            with suppress(OSError):
                self.flush()


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the machine code on disk where a folder is writable."""
    # Numba would go on using cached code after an edit to a helper or a constant in another file. The
    # cache is filed under the qualified name, so that carries a digest of all such files.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename))}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # Numba finds no cache folder in a read-only container.
        compiled._cache = _OptionalCache(function)  # What `cache=True` does with Numba's own class.
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))
