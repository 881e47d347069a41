"""An action is a value that says what to make. It runs only if no earlier result still holds."""

from abc import ABC, abstractmethod
from typing import ClassVar

from torchweld.base import cache
from torchweld.engine.context import BuildContext
from torchweld.engine.manifest import Manifest
from torchweld.engine.result import Result


class Action(ABC):
    # Whether other machines can use its results, through remote storage.
    is_portable: ClassVar[bool] = False
    # How many results are kept for one key, so that an edit which is undone costs nothing.
    results_kept: ClassVar[int] = 8

    @abstractmethod
    def key(self, ctx: BuildContext) -> object:
        """All that decides the result, apart from the files that its `inputs` will list."""

    @abstractmethod
    def run(self, ctx: BuildContext) -> Result: ...

    def accepts(self, earlier: Result, ctx: BuildContext) -> bool:
        """For an action whose key can be completed only once it has run."""
        return True

    def find(self, ctx: BuildContext) -> Result | None:
        """An earlier result of this machine's, if one holds."""
        return None if ctx.kit.is_plain else self._in(self._manifest(ctx), ctx, remotely=False)

    def perform(self, ctx: BuildContext) -> Result:
        if ctx.kit.is_plain:
            return self.run(ctx)
        manifest = self._manifest(ctx)
        if found := self._in(manifest, ctx, remotely=False):
            return found
        with ctx.turn(manifest.path):
            # Another task, process or machine may have made it by now.
            if found := self._in(manifest, ctx, remotely=self.is_portable):
                return found
            # One place is freed first, since a run that fails may have spoilt what it describes.
            manifest.keep_only(self.results_kept - 1)
            result = self.run(ctx)
            manifest.add(result, remotely=self.is_portable)
            return result

    def _manifest(self, ctx: BuildContext) -> Manifest:
        return Manifest(cache.key(cache.own_code(), type(self).__name__, self.key(ctx)), ctx.inputs)

    def _in(self, manifest: Manifest, ctx: BuildContext, *, remotely: bool) -> Result | None:
        return next((e for e in manifest.current(remotely=remotely) if self.accepts(e, ctx)), None)
