"""Compiling a helper no further than its callers need.

Numba optimises every function together with all that it calls, and emits machine code for it. So a helper six
calls deep goes through LLVM six times. This pipeline stops at the code that a caller links in.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Unloaded:
    """Stands for the execution engine, which holds nothing of such a helper."""

    def set_env(self, name: str, environment: Any) -> None:
        pass


class _LinkOnlyLibrary(JITCodeLibrary):
    codegen = _Unloaded()

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class LinkOnly(Compiler):
    def __init__(self, typing: Any, target: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing, target, _LinkOnlyLibrary(target.codegen(), "helper"), *rest)
