"""Add to a wheel or folder the shared libraries that its binaries need."""

from dataclasses import dataclass
from pathlib import Path

from torchweld.base import cache
from torchweld.engine.action import Action
from torchweld.engine.context import BuildContext
from torchweld.engine.result import Result
from torchweld.package.order import Bundled, Order


def bundle(order: Order, ctx: BuildContext) -> Bundled:
    files, of_torch, outside, runtime = _Bundle(order).perform(ctx).data
    paths = {name: Path(path) for name, path in files.items()}
    return Bundled(paths, frozenset(of_torch), tuple(map(Path, outside)), runtime)


@dataclass(frozen=True)
class _Bundle(Action):
    order: Order

    def key(self, ctx: BuildContext) -> object:
        order, kit = self.order, self.order.kit
        folders = [*order.search_dirs, kit.torch.lib_dir]
        folders += [kit.msvc.toolset_dir.parents[2] / "Redist/MSVC"] if kit.msvc else []
        given = {**order.shipped_libraries, **order.files}
        contents = [*given], [*map(cache.identity, (*given.values(), *folders))]
        return contents, order.external, order.is_wheel, kit.host_compiler, kit.python.import_path

    def run(self, ctx: BuildContext) -> Result:
        from torchweld.package.gather import gather

        made, store = gather(self.order), cache.build_dir("store")
        stored = {name: path for name, path in made.files.items() if path.parent == store}
        others = (e for e in (*made.files.values(), *(made.originals or ())) if e.parent != store)
        inputs = None if made.originals is None else [ctx.inputs.of_files(stamped=others)]
        data = made.files, sorted(made.of_torch), made.outside_dirs, made.lacking_runtime
        return Result(stored, inputs, data)
