"""Run a project's own commands, unless they ran on the same content before."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchweld.base import cache, process
from torchweld.engine.action import Action
from torchweld.engine.context import BuildContext
from torchweld.engine.inputs import Record
from torchweld.engine.result import Result, ToolFailed
from torchweld.frontends.cmake import emulator, environment, shell
from torchweld.frontends.cmake.codemodel import Model
from torchweld.frontends.cmake.ninja_file import Step
from torchweld.frontends.cmake.tree import Tree
from torchweld.toolchain import depfile

_NOTHING = ("", ":", "cd .")
_POSSIBLE_PATH = re.compile(r'"([^"]+)"|([^\s"=]+)')
# Windows commands are wrapped in one more pair of quotes.
_WRAPPER = re.compile(r'(?i)cmd(\.exe)? /C "')


class CommandFailed(ToolFailed):
    """One of the project's own commands failed."""


class Commands:
    def __init__(
        self, tree: Tree, model: Model, variables: Mapping[str, str], ctx: BuildContext
    ) -> None:
        self.tree, self.ctx = tree, ctx
        # It changes when the tree is emptied.
        self.epoch: str = tree.state.setdefault("epoch", os.urandom(8).hex())
        # So that a command can run a program of this build.
        own = (each.file.parent for each in model.products if each.type == "SHARED_LIBRARY")
        name = ctx.kit.platform.system.loader_variable
        name = emulator.SEARCH_VARIABLE if ctx.kit.platform.is_cross else name
        libraries = [*dict.fromkeys(own), ctx.kit.torch.lib_dir]
        self.variables = environment.extended(dict(variables), {name: libraries})

    def custom(self, step: Step, steps: Mapping[Path, Step]) -> None:
        line = step.get("command")

        def inputs() -> Iterator[Path]:
            yield from _without_aliases([*step.inputs, *step.implicit_inputs], steps, set())
            if (listing := self.tree.path / step.get("depfile")).is_file():
                yield from map(Path, depfile.read(listing, self.tree.path))

        def run() -> None:
            for output in step.outputs:
                output.parent.mkdir(parents=True, exist_ok=True)
            self.shell(line, step.get("description") or f"making {step.outputs[0].name}")

        # Other compilers, such as rc, do not tell what they read.
        if step.rule == "CUSTOM_COMMAND" or "_SYMLINK_" in step.rule:
            self.unless_current(line, inputs, step.outputs, run)
        else:
            run()

    def unless_current(
        self,
        line: str,
        inputs: Callable[[], Iterable[Path]],
        outputs: Sequence[Path],
        run: Callable[[], None],
    ) -> None:
        """An input or output that never exists makes it run every time, as it would in ninja."""
        _Command(
            self.epoch, line, lambda: {*inputs(), *self._mentioned(line)}, outputs, run
        ).perform(self.ctx)

    def shell(self, line: str, activity: str, *, chained: bool = False) -> None:
        """A `chained` line is one that CMake joins to others with &&."""
        if line in _NOTHING:
            return
        if chained and os.name == "nt":
            line = f'cmd.exe /C "{line}"'
        with self.ctx.scheduler.slot(activity):
            done = process.run(shell.command(line), cwd=self.tree.path, env=self.variables)
        if not done.ok:
            raise CommandFailed(f"{line}\n{done.output}")
        # Files have changed that the build may have read already.
        self.ctx.inputs.forget()

    def _mentioned(self, line: str) -> Iterator[Path]:
        """The files that a command names: projects often leave a script or tool out of DEPENDS."""
        folder = self.tree.path
        for quoted, bare in _POSSIBLE_PATH.findall(_WRAPPER.sub("", line)):
            path = os.path.normpath(os.path.join(folder, quoted or bare))
            if os.path.isfile(path):
                yield Path(path)
            elif folder == self.tree.path and os.path.isabs(quoted or bare) and os.path.isdir(path):
                # It begins by changing to its working directory.
                folder = Path(path)


@dataclass(frozen=True)
class _Command(Action):
    """Its outputs stay where it writes them, so they are recorded like its inputs."""

    epoch: str
    line: str
    inputs: Callable[[], set[Path]]
    outputs: Sequence[Path]
    work: Callable[[], None]

    # It may write more than it declares, so only its last run counts.
    results_kept = 1

    def key(self, ctx: BuildContext) -> object:
        return self.epoch, self.outputs[0]

    def accepts(self, earlier: Result, ctx: BuildContext) -> bool:
        return bool(earlier.data == [self.line, sorted(map(str, self.inputs()))])

    def run(self, ctx: BuildContext) -> Result:
        def record(paths: Iterable[Path]) -> Record:
            built = {each for each in paths if each.is_relative_to(cache.build_dir())}
            return ctx.inputs.of_files(stamped={*paths} - built, hashed=built)

        # Before it runs, so that an edit meanwhile counts as a change.
        known = self.inputs() - {*self.outputs}
        before = record(known)
        self.work()
        ctx.inputs.forget()
        read = self.inputs()
        records = [
            before,
            record(read - known - {*self.outputs}),
            ctx.inputs.of_files(hashed=self.outputs),
        ]
        is_whole = all(map(Path.exists, (*read, *self.outputs)))
        return Result(
            inputs=records if is_whole else None, data=[self.line, sorted(map(str, read))]
        )


def _without_aliases(
    paths: Iterable[Path], steps: Mapping[Path, Step], seen: set[Path]
) -> Iterator[Path]:
    for path in paths:
        if path not in seen:
            seen.add(path)
            step = steps.get(path)
            if step and step.rule == "phony" and (step.inputs or step.after):
                yield from _without_aliases([*step.inputs, *step.implicit_inputs], steps, seen)
            else:
                yield path
