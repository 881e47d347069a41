"""Carry out nvcc's steps for one file, each from the cache where it can be."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torchweld.base import cache
from torchweld.compile.cuda.actions import DeviceTool, Preprocess
from torchweld.compile.prune import pruned_tree
from torchweld.compile.prune.per_file import View
from torchweld.cxx import lexer
from torchweld.engine.context import BuildContext
from torchweld.engine.resources import BYTES_PER_JOB
from torchweld.engine.result import Result, succeeded
from torchweld.toolchain import device_tools, nvcc_steps
from torchweld.toolchain.model import Compile
from torchweld.toolchain.nvcc import Nvcc
from torchweld.toolchain.nvcc_steps import Pass, Steps, Words

ARCHITECTURE_LIST = "-D__CUDA_ARCH_LIST__="
# nvcc puts the architecture into its files' names only when there are several.
_KIND = re.compile(r"\.((?:cpp\d\.|cudafe1\.(?:stub\.)?)?\w+)$")


@dataclass
class Passes:
    job: Compile
    view: View | None
    steps: Steps
    nvcc: Nvcc
    ctx: BuildContext
    # Where the steps expect their files.
    folder: Path
    # Of each action so far.
    results: list[Result] = field(default_factory=list)

    def texts(self, passes: Sequence[Pass], *, prunes: bool, alone: bool = False) -> list[Result]:
        """With `alone`, each pass is read as if its architecture were the only one."""

        def read(each: Pass) -> Result:
            command = each.preprocess
            if alone:
                own = next(e for e in command if e.startswith("-D__CUDA_ARCH__=")).partition("=")[2]
                command = [
                    ARCHITECTURE_LIST + own if ARCHITECTURE_LIST in e else e for e in command
                ]
            if prunes and self.view and not self.view.mentions_any(["_ops"]):
                folder = self.ctx.once("no operators", self._without_operators)
                command = [command[0], f"-I{self.nvcc.spelling.path(folder)}", *command[1:]]
            return Preprocess(self.job, self.view, command, self.nvcc, prunes).perform(self.ctx)

        return self.ctx.scheduler.together([functools.partial(read, each) for each in passes])

    def _without_operators(self) -> Path:
        """A folder that spares the hundreds of headers which only Tensor's host methods use."""
        name = "ATen/MethodOperators.h"
        text = lexer.read(str(self.ctx.kit.torch.include_dir / name))
        # The first brings all that the others include.
        operator = r"#include <ATen/ops/.*\s*"
        return pruned_tree.written({name: re.sub(rf"({operator})(?:{operator})*", r"\1", text)})

    def compile_device(self, each: Pass, text: Result) -> dict[str, Path]:
        """Run the pass's tools. Returns what they made, in the store, by the kind of file."""
        files = {
            each.text: text.outputs["text"],
            self.steps.module_name: cache.store(self._module_name),
        }
        spelt = re.sub(r"[\\/]+", "/", self.nvcc.spelling.path(self.folder))
        activity, made = f"compiling {self.job.spell(self.job.source)}", {}
        for command in each.tools:
            own = {e: _plain_name(e) for e in command[1:] if e.replace("\\", "/").startswith(spelt)}
            arguments = tuple(own.get(word, word) for word in command[1:])
            inputs = {name: files[word] for word, name in own.items() if word in files}
            tool = DeviceTool(nvcc_steps.program(command), arguments, inputs, self.nvcc, activity)
            self.results.append(result := tool.perform(self.ctx))
            for word, name in own.items():
                if path := result.outputs.get(name):
                    files[word] = made[name.partition(".")[2]] = path
                    self.local(word).write_bytes(path.read_bytes())
        return made

    def compile_host(self, text: Result) -> None:
        """cudafe++'s share, which turns the file into plain C++."""
        self.local(self.steps.module_name).write_bytes(self._module_name)
        self.local(self.steps.host.text).write_bytes(text.outputs["text"].read_bytes())
        self.run(self.steps.host.tools[0])

    def run(self, command: Words) -> None:
        name, nvcc = nvcc_steps.program(command), self.nvcc
        is_nvidias = command is not self.steps.last
        words = [
            device_tools.program(nvcc.cuda.nvcc, name) if is_nvidias else command[0],
            *command[1:],
        ]
        activity = f"compiling {self.job.spell(self.job.source)}"
        memory = 0 if name == "fatbinary" else BYTES_PER_JOB["gcc"]
        done = self.ctx.scheduler.execute(
            activity, memory, lambda: nvcc.run_step(words, self.job.root)
        )
        self.results.append(Result(warnings=succeeded(done, name).output.strip()))

    def local(self, word: str) -> Path:
        return self.folder / re.split(r"[\\/]", word)[-1]

    @functools.cached_property
    def _module_name(self) -> bytes:
        """It keeps the private names of two files apart, and stays the same through an edit."""
        job = self.job
        facts: list[object] = [job.spell(job.source).as_posix(), job.defines]
        if "--device-c" in self.steps.host.tools[0]:
            # Device code that is linked may meet another project's file of the same name.
            facts.append(cache.digest(job.source.read_bytes()))
        return f"_{cache.key(facts)}_cu".encode()


def _plain_name(path: str) -> str:
    kind = _KIND.search(path)
    return f"device.{kind[1] if kind else 'file'}"
