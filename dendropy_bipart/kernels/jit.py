"""The Numba options of every kernel. Import this only from modules that load on first use."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

from .digest import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: the error bounds rely on the order of operations as written. Kernels allocate
# nothing, so reference counting (_nrt), which costs an atomic operation per array, is off.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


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
    function.__qualname__ += f"_{source_digest(Path(function.__code__.co_filename))}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # Numba finds no cache folder in a read-only container.
        compiled._cache = _OptionalCache(function)  # What `cache=True` does with Numba's own class.
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))
