"""The action that compiles one file."""

from dataclasses import dataclass
from pathlib import Path

from torchweld.compile import side_outputs
from torchweld.compile.cache_key import key_of
from torchweld.engine.action import Action
from torchweld.engine.context import BuildContext
from torchweld.engine.result import Result
from torchweld.toolchain import select
from torchweld.toolchain.model import Compile


@dataclass(frozen=True)
class Object:
    job: Compile
    result: Result

    @property
    def path(self) -> Path:
        """In the cache's store, whose files are named by their content."""
        return self.result.outputs["object"]

    @property
    def companion(self) -> Path | None:
        """What a precompiled header brings to the link."""
        return self.result.outputs.get("companion")


@dataclass(frozen=True)
class CompileFile(Action):
    job: Compile

    is_portable = True

    def key(self, ctx: BuildContext) -> object:
        return key_of(self.job, select.first_choice(self.job, ctx.kit), ctx)

    def run(self, ctx: BuildContext) -> Result:
        if self.job.language == "cuda":
            from torchweld.compile.cuda.routes import compile_kernels

            return compile_kernels(self.job, ctx)
        from torchweld.compile.routes import compile_as_stock_would

        return compile_as_stock_would(self.job, ctx)


def find(job: Compile, ctx: BuildContext) -> Object | None:
    found = CompileFile(job).find(ctx)
    return _delivered(job, found, ctx) if found else None


def make(job: Compile, ctx: BuildContext) -> Object:
    return _delivered(job, CompileFile(job).perform(ctx), ctx)


def _delivered(job: Compile, result: Result, ctx: BuildContext) -> Object:
    side_outputs.restore(job, result.outputs)
    return Object(job, ctx.reported(result))
