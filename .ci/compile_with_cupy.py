"""Compile the kernels as `cupy.RawModule` does, leaving out the two steps that need a driver."""

import os
from types import SimpleNamespace

import cupy
from cupy.cuda import compiler

from dendropy_bipart.scoring import gpu


class Unloaded(cupy.cuda.function.Module):
    def load(self, code):
        self.code = code


os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
compiler.function = SimpleNamespace(Module=Unloaded)
# This is memoised for each device, so it would ask which one is current.
compiler._get_arch_for_options_for_nvrtc = compiler._get_arch_for_options_for_nvrtc.__wrapped__

for capability in (max(60, min(cupy.cuda.nvrtc.getSupportedArchs())), 90):
    for wide in (False, True):
        code = cupy._core.core.compile_with_cache(
            gpu.source(wide=wide, n_cells=100), arch=str(capability), prepend_cupy_headers=False
        ).code
        assert all(f".text.{name}\0".encode() in code for name in gpu.KERNELS)
        print(f"CuPy {cupy.__version__}, sm_{capability}, wide={wide}: {len(code):,} bytes of machine code")
