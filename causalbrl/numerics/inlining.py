"""A Numba compiler for functions that are only ever built into others.

Numba optimises each function, and makes machine code for it, with all that it calls built in. So a
function five calls deep is compiled six times. Here that is left to the outermost kernel.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class InlineOnly(Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _Unbuilt(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().define_pipelines()


class _Unbuilt(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """With no machine code, there is nowhere to note the function's Python globals."""
        return SimpleNamespace(set_env=lambda name, environment: None)
