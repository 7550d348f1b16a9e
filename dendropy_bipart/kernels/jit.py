"""The Numba options of every kernel. Import this only from modules that load on first use."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

from .digest import source_digest
from .linking import LinkOnly

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: the error bounds rely on the order of operations as written. Kernels allocate
# nothing, so reference counting (_nrt), which costs an atomic operation per array, is off.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}
_HELPER_OPTIONS = _OPTIONS | {
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": LinkOnly,
}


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


def routine(function: Function) -> Function:
    """Compile a function that only kernels call, and that is cached as a part of them."""
    compiled = numba.njit(**_HELPER_OPTIONS)(function)
    specialise = compiled.get_call_template

    def for_plain_types(arguments: Any, keywords: Any) -> Any:
        """Numba would compile it again for each constant and each width of integer that it is given."""
        kinds = (
            numba.int64 if isinstance(kind, numba.types.Integer) else numba.types.unliteral(kind)
            for kind in arguments
        )
        return specialise(tuple(kinds), keywords)

    compiled.get_call_template = for_plain_types
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A `routine` whose code is put into its callers."""
    return cast(Function, numba.njit(forceinline=True, **_HELPER_OPTIONS)(function))
