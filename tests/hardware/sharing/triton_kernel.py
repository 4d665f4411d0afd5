"""The Triton guest's kernel. It is compiled ahead of its launch, which needs no PyTorch."""

import re

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


def twice(out: tl.tensor, source: tl.tensor, BLOCK: tl.constexpr) -> None:
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + offsets, 2 * tl.load(source + offsets))


def compile_twice(architecture: int, block: int) -> tuple[bytes, int, int, int]:
    """Return the cubin, a block's threads and shared bytes, and the number of parameters."""
    signature = {"out": "*fp32", "source": "*fp32", "BLOCK": "constexpr"}
    source = triton.compiler.ASTSource(triton.jit(twice), signature, {"BLOCK": block})
    kernel = triton.compile(source, target=GPUTarget("cuda", architecture, 32))
    # Each release appends its own scratch pointers, which this kernel leaves NULL.
    parameters = len(re.findall(r"^\s*\.param ", kernel.asm["ptx"], re.MULTILINE))
    return kernel.asm["cubin"], 32 * kernel.metadata.num_warps, kernel.metadata.shared, parameters
