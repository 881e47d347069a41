"""Hand CMake's graph to the engine, where ninja would go by dates."""

import functools
import graphlib
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from torchweld.base import cache
from torchweld.causes import failure
from torchweld.compile import objects
from torchweld.compile.objects import Object
from torchweld.engine.context import BuildContext
from torchweld.engine.scheduler import Task
from torchweld.engine.timings import Timings
from torchweld.frontends.cmake import compiling, linking, ninja_file
from torchweld.frontends.cmake.codemodel import Model, Product
from torchweld.frontends.cmake.commands import Commands
from torchweld.frontends.cmake.ninja_file import Step
from torchweld.frontends.cmake.tree import Tree
from torchweld.link.own_libraries import Binary


def build(
    tree: Tree, model: Model, variables: Mapping[str, str], ctx: BuildContext
) -> dict[Product, Binary]:
    """Make CMake's target `all`."""
    run = _Run(tree, model, variables, ctx)
    run.carry_out()
    products = run.products.values()
    return {each: run.linked[each.file] for each in products if each.file in run.linked}


class _Run:
    def __init__(
        self, tree: Tree, model: Model, variables: Mapping[str, str], ctx: BuildContext
    ) -> None:
        self.tree, self.ctx = tree, ctx
        self.steps = ninja_file.read(tree.path / "build.ninja")
        self.products = {self.steps[each.file]: each for each in map(self._real, model.products)}
        self.modules = {
            path: module
            for step, product in self.products.items()
            if (module := linking.may_be_module(product))
            for path in step.inputs
        }
        self.compiled: dict[Path, Object] = {}
        self.linked: dict[Path, Binary] = {}
        self.commands = Commands(tree, model, variables, ctx)

    def _real(self, product: Product) -> Product:
        """CMake describes a library that has a version by the symbolic link to it."""
        step = self.steps[product.file]
        return replace(product, file=step.inputs[0]) if "_SYMLINK_" in step.rule else product

    def carry_out(self) -> None:
        tasks: dict[Step, Task] = {}
        before: dict[Step, list[Step]] = {}
        waiting, timings = [self.steps[self.tree.path / "all"]], Timings(self.ctx)
        while waiting:
            if (step := waiting.pop()) not in tasks:
                paths = (*step.inputs, *step.implicit_inputs, *step.after)
                before[step] = [
                    e for path in paths if (e := self.steps.get(path)) and e is not step
                ]
                waiting += before[step]
                # Other steps are short, and compiles wait for them.
                seconds = (
                    timings.expected(step.inputs[0]) if compiling.is_compile(step) else math.inf
                )
                work = functools.partial(self._perform, step)
                tasks[step] = Task(work, expected_seconds=seconds, is_counted=step.rule != "phony")
        try:
            graphlib.TopologicalSorter(before).prepare()
        except graphlib.CycleError as cycle:
            names = " -> ".join(each.outputs[0].name for each in cycle.args[1])
            message = f"The project's steps depend on each other in a cycle: {names}."
            raise failure("cmake-failed", message, fix="Remove one of these DEPENDS.") from None
        for step, task in tasks.items():
            task.after += [tasks[each] for each in before[step]]
        self.ctx.scheduler.run([*tasks.values()])
        timings.record({e.inputs[0]: task for e, task in tasks.items() if compiling.is_compile(e)})

    def _perform(self, step: Step) -> None:
        if step in self.products:
            self._link(step, self.products[step])
        elif step.rule == "phony" or "_DEVICE_LINKER_" in step.rule:
            pass
        elif not compiling.is_compile(step):
            self.commands.custom(step, self.steps)
        elif not compiling.is_precompiled_header(step):
            self._compile(step)

    def _compile(self, step: Step) -> None:
        output = step.outputs[0]
        job = compiling.job_of(step, self.tree.root, self.ctx, self.modules.get(output))
        made = objects.make(job, self.ctx)
        self.compiled[output] = made
        # For $<TARGET_OBJECTS> in the project's own commands.
        cache.write(output, made.path.read_bytes())

    def _link(self, step: Step, product: Product) -> None:
        before, after = step.get("PRE_LINK"), step.get("POST_BUILD")
        self.commands.shell(before, f"preparing {product.name}", chained=True)
        linked = dict(self.linked)
        binary = linking.link(step, product, self.compiled, linked, self.tree, self.ctx)
        files = linking.files_of(step, product, binary, self.tree)

        def finish() -> None:
            for path, stored in files.items():
                cache.write(path, stored.read_bytes())
            if product.type != "STATIC_LIBRARY":
                product.file.chmod(0o755)
            self.commands.shell(after, f"finishing {product.name}", chained=True)

        self.commands.unless_current(after, lambda: files.values(), [*files], finish)
        self.linked.update(dict.fromkeys((*step.outputs, *files), binary))
