"""The guest is PyTorch, or a kernel that Triton compiles and this library launches. See guest.h.

Usage: guests.py LIBSHARING pytorch|triton [FILTER]. Exits with 77 if the guest is not installed.
"""

import ctypes
import importlib
import os
import sys
import traceback
from collections.abc import Callable
from ctypes import CFUNCTYPE, byref, c_size_t, c_uint32, c_void_p
from types import SimpleNamespace
from typing import Any

SIDE, SKIPPED = 1024, 77
HOOKS = {
    "open": CFUNCTYPE(None),
    "close": CFUNCTYPE(None),
    "twice": CFUNCTYPE(None, c_void_p, c_void_p, c_void_p),
    "new_stream": CFUNCTYPE(c_void_p),
    "new_matrix": CFUNCTYPE(c_void_p),
    "capture": CFUNCTYPE(None, c_void_p, c_void_p, CFUNCTYPE(None)),
}
Hooks = dict[str, Callable[..., Any]]


class Guest(ctypes.Structure):
    _fields_ = [*HOOKS.items(), ("own_cases", c_void_p)]


def skip(reason: str) -> None:
    print(reason)
    sys.exit(SKIPPED)


def need(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        skip(f"{sys.executable} cannot import {name}: {error}")


def pytorch_guest(_: ctypes.CDLL) -> Hooks:
    torch = need("torch")
    if not torch.version.cuda:
        skip(f"PyTorch {torch.__version__} was built without CUDA")
    kept = []

    def view(address: int) -> Any:
        layout = {"shape": (SIDE, SIDE), "typestr": "<f4", "data": (address, False), "version": 2}
        return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=layout), device="cuda")

    def twice(out: int, source: int, stream: int) -> None:
        on = torch.cuda.ExternalStream(stream) if stream else torch.cuda.default_stream()
        with torch.cuda.stream(on):
            torch.mul(view(source), 2, out=view(out))

    def new_stream() -> Any:
        return torch.cuda.Stream().cuda_stream

    def new_matrix() -> Any:
        kept.append(torch.empty(SIDE, SIDE, device="cuda"))
        return kept[-1].data_ptr()

    def capture(out: int, source: int, meanwhile: Callable[[], None]) -> None:
        graph, result, values = torch.cuda.CUDAGraph(), view(out), view(source)
        with torch.cuda.graph(graph):
            middle = values * 2  # from the graph's own pool
            meanwhile()
            result.copy_(middle)
        graph.replay()
        torch.cuda.current_stream().synchronize()

    return {
        "open": torch.cuda.init,
        "twice": twice,
        "new_stream": new_stream,
        "new_matrix": new_matrix,
        "capture": capture,
    }


def triton_guest(library: ctypes.CDLL) -> Hooks:
    need("triton")
    kernel, config, arguments = c_void_p(), (c_uint32 * 8)(SIDE), []
    library.infinirtGetLastErrorMessage.restype = ctypes.c_char_p

    def check(status: int) -> None:
        if status:
            raise RuntimeError(library.infinirtGetLastErrorMessage().decode())

    def load() -> None:
        from triton_kernel import compile_twice

        cubin, threads, shared_bytes, parameters = compile_twice(library.architecture(), SIDE)
        config[3], config[6] = threads, shared_bytes
        arguments.append((c_void_p * parameters)())
        module = c_void_p()
        check(library.infinirtModuleLoad(byref(module), cubin, c_size_t(len(cubin))))
        check(library.infinirtModuleGetKernel(byref(kernel), module, b"twice"))

    def twice(out: int, source: int, stream: int) -> None:
        [pointers] = arguments
        pointers[0], pointers[1] = out, source
        size = c_size_t(ctypes.sizeof(pointers))
        check(library.infinirtLaunchKernel(kernel, config, pointers, size, c_void_p(stream)))

    return {"open": load, "twice": twice}


def fatal(hook: Callable[..., Any]) -> Callable[..., Any]:
    """ctypes drops an exception in a callback, so end the case's process instead."""

    def call(*arguments: Any) -> Any:
        try:
            return hook(*arguments)
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
            os._exit(1)

    return call


def main() -> None:
    guests = {"pytorch": pytorch_guest, "triton": triton_guest}
    if len(sys.argv) not in (3, 4) or sys.argv[2] not in guests:
        sys.exit(__doc__)
    library = ctypes.CDLL(os.path.abspath(sys.argv[1]))
    # Nothing may start CUDA before run_cases forks.
    hooks = guests[sys.argv[2]](library)
    guest = Guest(**{name: HOOKS[name](fatal(hook)) for name, hook in hooks.items()})
    sys.exit(library.run_cases(byref(guest), sys.argv[3].encode() if sys.argv[3:] else None))


if __name__ == "__main__":
    main()
