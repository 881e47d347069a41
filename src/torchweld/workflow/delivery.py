"""Package what was built, and hand it over only if the audit passes."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from torchweld.base import cache
from torchweld.base.findings import Artifact
from torchweld.causes import finding
from torchweld.engine.context import BuildContext
from torchweld.kit.model import Kit
from torchweld.package import wheel as wheels
from torchweld.package.bundle import bundle
from torchweld.package.delivery import Contents, FolderContents, WheelContents
from torchweld.package.order import Order
from torchweld.project.settings import Settings
from torchweld.workflow import audits
from torchweld.workflow.options import BuildOptions


def deliver(
    made: Iterable[Contents], settings: Settings, options: BuildOptions, ctx: BuildContext
) -> list[Artifact]:
    artifacts = []
    for each in made:
        if isinstance(each, WheelContents):
            artifacts.append(Artifact(_wheel(each, settings, options, ctx), "wheel"))
        else:
            folder = _folder(each, settings, options.output, ctx)
            artifacts += [Artifact(folder / name, kind) for name, kind in each.artifacts]
    return artifacts


def _wheel(
    made: WheelContents, settings: Settings, options: BuildOptions, ctx: BuildContext
) -> Path:
    kit, own = ctx.kit, made.distribution
    shipped = {name: each for name, each in own.files.items() if isinstance(each, Path)}
    order = Order(made.binaries, kit, made.search_dirs, settings.external_libraries, True, shipped)
    bundled = bundle(order, ctx)
    is_local = settings.local_version if options.local_version is None else options.local_version
    is_portable = kit.manylinux or not (is_local or kit.platform.is_windows)
    wheel = wheels.describe(
        own.metadata,
        {**own.files, **bundled.files},
        made.targets,
        kit,
        local_version=is_local,
        platform_tag=_manylinux({**shipped, **bundled.files}, kit) if is_portable else None,
    )
    wheel = options.finish_wheel(wheel, own) if options.finish_wheel else wheel
    stored = wheels.write(wheel)
    outside = [each for each in bundled.outside_dirs if each != kit.torch.lib_dir]
    # An editable wheel leaves its Python files in the project.
    sources = {e: path for e, path in shipped.items() if e[-3:] == ".py" and e not in wheel.files}
    audits.check({wheel.file_name: stored}, wheel.file_name, ctx, outside, sources)
    return cache.write(options.output / wheel.file_name, stored.read_bytes())


def _manylinux(files: Mapping[str, Path], kit: Kit) -> str | None:
    def read() -> str | None:
        from torchweld.package import manylinux

        return manylinux.tag(files, kit.platform.processor, kit.manylinux)

    contents = {name: cache.identity(path) for name, path in files.items()}
    return cache.remembered("manylinux", (contents, kit.platform, kit.manylinux), read)


def _folder(made: FolderContents, settings: Settings, output: Path, ctx: BuildContext) -> Path:
    """It works when it is moved, so a program gets torch's libraries too."""
    from torchweld.package import folder as folders

    kit = ctx.kit
    folder = output / f"{made.name}-{kit.torch.local_tag}-{kit.platform.wheel_tag}"
    bundled = bundle(Order(made.files, kit, made.search_dirs, settings.external_libraries), ctx)
    # Torch's own libraries are trusted where they are, which spares reading them.
    own = {
        f"{folder.name}/{e}": path for e, path in bundled.files.items() if e not in bundled.of_torch
    }
    torch_dirs = sorted({bundled.files[each].parent for each in bundled.of_torch})
    if kit.manylinux:
        _manylinux(bundled.files, kit)
    audits.check(own, folder.name, ctx, [*torch_dirs, *bundled.outside_dirs])
    if bundled.lacking_runtime:
        message = (
            f"{made.name} needs the Visual C++ Redistributable {bundled.lacking_runtime} or later "
            "where it runs: this MSVC has no Redist folder that new to copy it from."
        )
        ctx.note(finding("vc-runtime-needed", message, severity="note"))
    folders.write(folder, bundled.files)
    return folder
