"""Make a precompiled header. clang's is a chain of layers, each of which spares files some work."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from torchweld.base import cache, progress
from torchweld.binary import elf
from torchweld.engine.action import Action
from torchweld.engine.context import BuildContext
from torchweld.engine.resources import BYTES_PER_JOB
from torchweld.engine.result import Result, succeeded
from torchweld.toolchain.model import Compile, Precompiled, PrecompilingCompiler
from torchweld.toolchain.openmp import RUNTIME_SOURCES

_USED_BY_PYBIND = (
    *("algorithm", "array", "atomic", "cstring", "exception", "forward_list", "functional"),
    *("limits", "memory", "mutex", "optional", "sstream", "stdexcept", "string", "string_view"),
    *("thread", "tuple", "typeindex", "unordered_map", "unordered_set", "utility", "vector"),
)
BINDINGS = "pybind11/pybind11.h"


class Layer(NamedTuple):
    text: str
    # Its inline functions are compiled once, into an object that its users link.
    has_object: bool = False


def includes(names: Sequence[str]) -> str:
    return "".join(f"#include <{name}>\n" for name in names)


def layers_of(job: Compile, files: Sequence[str], compiler: PrecompilingCompiler) -> list[Layer]:
    """The layers of the header `job.source`, which reads `files`. None of them adds a file."""
    headers = job.source.read_text()
    if not compiler.chains(job) or job.language != "c++":
        return [Layer(headers, has_object=compiler.has_companion)]
    names = {os.path.basename(path) for path in files}
    if headers == includes([BINDINGS]):
        # Every file would optimise thousands of pybind11's functions, even one that binds nothing.
        # The standard library goes first, so that its own functions stay out of the object.
        standard = [name for name in _USED_BY_PYBIND if name in names]
        return [Layer(includes(standard)), Layer(headers, has_object=True)]
    warm_up = [Layer((RUNTIME_SOURCES / "warm_up.h").read_text())] if "Tensor.h" in names else []
    return [Layer(headers), *warm_up]


@dataclass(frozen=True)
class Precompile(Action):
    """Its files stay in `folder`, since a layer holds the path of the one below."""

    folder: Path
    job: Compile
    layers: Sequence[Layer]
    below: Precompiled | None
    compiler: PrecompilingCompiler

    results_kept = 1

    def key(self, ctx: BuildContext) -> object:
        return self.folder

    def layer(self, at: int) -> Precompiled:
        source = self.folder / f"layer{at % len(self.layers)}.h"
        return Precompiled(source, Path(f"{source}{self.compiler.precompiled_suffix}"))

    def run(self, ctx: BuildContext) -> Result:
        outputs, title = {}, self.job.source.read_text().split()[1]
        memory = BYTES_PER_JOB[self.compiler.name]
        with ctx.scheduler.slot(None, memory, is_urgent=True), cache.scratch() as scratch:
            for at, (text, has_object) in enumerate(self.layers):
                layer, below = self.layer(at), self.layer(at - 1) if at else self.below
                job = replace(self.job, source=cache.write(layer.header, text), root=self.folder)
                output = scratch / "layer.pch"
                command = self.compiler.precompile(job, output, below, with_object=has_object)
                with progress.activity(
                    f"precompiling {title}, layer {at + 1} of {len(self.layers)}"
                ):
                    done = self.compiler.run(command, self.folder)
                ctx.scheduler.check()
                succeeded(done, self.compiler.name)
                if self.compiler.has_companion:
                    outputs["object"] = cache.store(Path(f"{output}.obj").read_bytes())
                output.replace(layer.compiled)
        made = map(self.layer, range(len(self.layers)))
        files = [path for each in made for path in (each.header, each.compiled)]
        return Result(outputs, [ctx.inputs.of_files(stamped=files)])

    def companion(self, ctx: BuildContext) -> Path | None:
        """The object that the users of the last layer must link, in the cache's store."""
        if not self.layers[-1].has_object:
            return None
        action = self if self.compiler.has_companion else _CompileLayer(self)
        return ctx.once((self.folder, "object"), lambda: action.perform(ctx).outputs["object"])


@dataclass(frozen=True)
class _CompileLayer(Action):
    chain: Precompile

    def key(self, ctx: BuildContext) -> object:
        return self.chain.folder

    def run(self, ctx: BuildContext) -> Result:
        chain, compiler = self.chain, self.chain.compiler
        with cache.scratch() as scratch:
            command = compiler.compile_precompiled(chain.job, chain.layer(-1), scratch / "output")
            with ctx.scheduler.slot("compiling pybind11", is_urgent=True):
                done = compiler.run(command, chain.folder)
            succeeded(done, compiler.name)
            content = (scratch / "output").read_bytes()
        if content.startswith(b"\x7fELF"):
            content = elf.with_weak_hidden_functions(content)
        return Result({"object": cache.store(content)})
