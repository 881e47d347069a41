"""The actions of a device pass: its text, and NVIDIA's tools on that."""

import sys
import time
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from torchweld.base import cache, process, progress
from torchweld.base.process import Completed
from torchweld.compile.compilation import inputs_of
from torchweld.compile.prune.per_file import View
from torchweld.engine import resources
from torchweld.engine.action import Action
from torchweld.engine.context import BuildContext
from torchweld.engine.resources import GIB
from torchweld.engine.result import Result, succeeded
from torchweld.engine.scheduler import Elsewhere
from torchweld.toolchain import device_tools
from torchweld.toolchain.device_tools import DeviceCommand, Outcome, Toolkit
from torchweld.toolchain.model import Compile
from torchweld.toolchain.nvcc import Nvcc

_START_PRUNER = (
    "import sys; sys.path.append(sys.argv.pop(1)); "
    "from torchweld.compile.cuda.pruner.main import main; main()"
)
_USUAL_MEMORY = 2 * GIB
_MEMORY_WITH_CUTLASS = 6 * GIB


@dataclass(frozen=True)
class Preprocess(Action):
    """Its output is "text", and its data whether the `view` held for the files that were read."""

    job: Compile
    view: View | None
    command: list[str]
    nvcc: Nvcc
    prunes: bool

    def key(self, ctx: BuildContext) -> object:
        # The text holds real paths.
        return self.nvcc.identity, self.job.root, self.job.defines, self.command, self.prunes

    def run(self, ctx: BuildContext) -> Result:
        job, started = self.job, time.time_ns()
        activity = f"compiling {job.spell(job.source)}"
        with cache.scratch() as folder:
            with ctx.scheduler.slot(activity):
                done, read = self.nvcc.preprocess(self.command, job, folder / "text.ii")
            succeeded(done, "nvcc")
            if self.prunes:
                self._prune(folder / "text.ii", activity, ctx)
            text = cache.store((folder / "text.ii").read_bytes())
        inputs = inputs_of(job, read, self.nvcc, ctx, started, self.view)
        holds = not self.view or self.view.held(read, self.nvcc)
        return Result({"text": text}, inputs, holds, done.output.strip())

    def _prune(self, text: Path, activity: str, ctx: BuildContext) -> None:
        kit, toolkit = ctx.kit, self.nvcc.cuda.include_dirs
        folders = [*kit.torch.include_dirs, kit.python.include_dir, *self.nvcc.builtin_dirs]
        folders += [*toolkit, cache.build_dir("headers")]
        # GCC names a header by its real path.
        folders += [each.resolve() for each in folders]
        index = cache.build_dir(
            "facts", f"declarations-{cache.key(cache.own_code(), kit.torch.root)}"
        )
        python = [sys.executable, "-I", "-S", "-c", _START_PRUNER, str(Path(__file__).parents[3])]
        command = [
            *python,
            str(text),
            str(index),
            *map(self.nvcc.spelling.path, dict.fromkeys(folders)),
        ]
        cache.touch(index)
        # The first file reads the headers for all the others.
        with nullcontext() if index.exists() else ctx.turn(index):
            succeeded(ctx.scheduler.execute(activity, GIB, lambda: process.run(command)), "pruner")


@dataclass(frozen=True)
class DeviceTool(Action):
    """One run of cicc or ptxas, which is known by the content of its inputs."""

    program: str
    arguments: tuple[str, ...]
    # Files in the cache's store, by the names that the arguments give them.
    inputs: Mapping[str, Path]
    nvcc: Nvcc
    activity: str

    is_portable = True

    def key(self, ctx: BuildContext) -> object:
        contents = {name: path.name for name, path in self.inputs.items()}
        return self._toolkit(ctx), self.program, self.arguments, contents

    def run(self, ctx: BuildContext) -> Result:
        outputs, memory, cluster = dict[str, bytes](), self._memory(), ctx.cluster

        def command() -> DeviceCommand:
            inputs = {name: path.read_bytes() for name, path in self.inputs.items()}
            return DeviceCommand(self.program, self.arguments, inputs)

        def kept(outcome: Outcome) -> Completed:
            outputs.update(outcome.outputs)
            return outcome.done

        def here() -> Completed:
            return kept(device_tools.run(command(), self.nvcc.cuda.nvcc, self.nvcc.run_step))

        def there() -> Completed | None:
            assert cluster is not None
            toolkit = Toolkit(self.nvcc.release, self._toolkit(ctx))
            outcome = cluster.run(toolkit, command(), memory, ctx.scheduler.check)
            progress.listener.ran(
                ["#", self.program, "ran" if outcome else "failed", "on the cluster"]
            )
            return kept(outcome) if outcome else None

        elsewhere = Elsewhere(lambda: cluster.slots(memory), there) if cluster else None
        done = succeeded(
            ctx.scheduler.execute(self.activity, memory, here, elsewhere), self.program
        )
        stored = {name: cache.store(content) for name, content in outputs.items()}
        return Result(stored, warnings=done.output.strip())

    def _toolkit(self, ctx: BuildContext) -> str:
        return ctx.once("device tools", lambda: device_tools.identity(self.nvcc.cuda.nvcc))

    def _memory(self) -> int:
        """No less than any tool of this build has needed so far."""
        is_heavy = any(b"cutlass" in each.read_bytes() for each in self.inputs.values())
        return max(_MEMORY_WITH_CUTLASS if is_heavy else _USUAL_MEMORY, resources.largest_child())
