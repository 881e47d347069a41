"""A library to link against in place of libcuda, which comes with NVIDIA's driver."""

import re
from pathlib import Path

from torchweld.base import cache, process
from torchweld.engine.context import BuildContext
from torchweld.engine.result import ToolFailed
from torchweld.kit import llvm
from torchweld.link import runtime_objects

_FUNCTION = re.compile(r"\bcu[A-Z]\w+")


def folder(ctx: BuildContext) -> Path:
    """It holds a libcuda.so with every function that the toolkit's headers name."""
    assert ctx.kit.cuda is not None
    headers = sorted(ctx.kit.cuda.include_dirs[0].glob("cuda*.h"))

    def make() -> bytes:
        names = {name for each in headers for name in _FUNCTION.findall(each.read_text("latin-1"))}
        # The headers paste these endings on for code that has a stream for each thread.
        functions = (name + ending for name in sorted(names) for ending in ("", "_ptds", "_ptsz"))
        text = "".join(
            f".globl {e}\n.type {e},@function\n{e}: ret\n" for e in dict.fromkeys(functions)
        )
        source = cache.write(cache.build_dir("tools", f"driver-{cache.key(text)}.s"), text)
        with cache.scratch() as scratch:
            options = ["-shared", "-soname=libcuda.so.1", "-o", str(scratch / "stub")]
            done = process.run(
                [*llvm.tool("ld.lld"), *options, runtime_objects.compiled(source, ctx)]
            )
            if not done.ok:
                raise ToolFailed(done.output)
            return (scratch / "stub").read_bytes()

    name = cache.key([cache.stamp(each) for each in headers])
    return cache.write_once(cache.build_dir("tools", f"driver-{name}", "libcuda.so"), make).parent
