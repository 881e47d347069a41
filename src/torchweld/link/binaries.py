"""Work out the link of one target."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from torchweld.base import cache
from torchweld.compile import environment
from torchweld.compile.objects import Object
from torchweld.engine.context import BuildContext
from torchweld.kit import gcc as gccs
from torchweld.kit.model import Kit
from torchweld.link import (
    driver_stub,
    kit_libraries,
    library_files,
    own_libraries,
    runtime_objects,
    static_torch,
)
from torchweld.link.actions import Archive, LinkBinary
from torchweld.link.own_libraries import Binary, Linked
from torchweld.project.model import Target
from torchweld.toolchain.linking import Link


def link_target(
    target: Target,
    compiled: Sequence[Object],
    built: Mapping[str, Binary],
    root: Path,
    ctx: BuildContext,
) -> Binary:
    """`built` has the targets that this one links."""
    if target.kind == "static":
        return _archive(target, compiled, ctx)
    kit, built = ctx.kit, dict(built)
    linked = own_libraries.linked_by(target, built)
    everything = (*compiled, *(each for library in linked.static for each in library.objects))
    link = _describe(target, compiled, everything, linked, built, root, ctx)
    result = ctx.reported(
        LinkBinary(link, root, _labels(everything), linked.shared, built).perform(ctx)
    )
    outputs = dict(result.outputs)
    folders = library_files.runtime_dirs(static_torch.linked_whole(link, kit), root, kit.platform)
    search_dirs = tuple(each for each in folders if not each.is_relative_to(cache.build_dir()))
    path = outputs.pop(link.name)
    return Binary(target, link.name, path, outputs, result.inputs, search_dirs, everything)


def _describe(
    target: Target,
    compiled: Sequence[Object],
    everything: Sequence[Object],
    linked: Linked,
    built: Mapping[str, Binary],
    root: Path,
    ctx: BuildContext,
) -> Link:
    kit, command = ctx.kit, target.link_command
    inside = [target, *(each.target for each in linked.static)]
    outside = [each.target for each in (*linked.shared, *linked.held)]
    parts = _parts(compiled)
    parts += runtime_objects.openmp_bridge(_parts(everything), ctx)
    if any(each.job.language == "cuda" for each in everything):
        from torchweld.link import device_code

        parts += device_code.linked(everything, target.device_link_flags, ctx)
    exports: tuple[str, ...] = ()
    if target.kind == "extension":
        module = target.name.rpartition(".")[2]
        parts += runtime_objects.module_stub(
            module, [each.path for each in everything], ctx, is_imported=target.is_imported
        )
        exports = (f"PyInit_{module}",)
    static = [*map(own_libraries.for_linker, linked.static)]
    shared = map(own_libraries.for_linker, linked.shared)
    uses_cuda = any(each.uses_cuda for each in inside)
    of_kit = kit_libraries.libraries(
        kit,
        uses_torch=any(each.uses_torch for each in inside),
        uses_python=target.kind == "extension"
        or (target.kind == "shared" and kit_libraries.converts_tensors(e.path for e in everything)),
        uses_cuda=uses_cuda,
    )
    by_name = dict(zip((each.target.name for each in linked.static), static, strict=True))
    whole = (by_name.get(name) or Path(name) for name in target.whole)
    held = map(own_libraries.for_linker, linked.held)
    flags = [
        *environment.link_flags(kit, command),
        *(e for each in inside for e in each.link_flags),
    ]
    flags = [*library_files.normalised(flags, root)]
    links_driver = "-lcuda" in flags or any("cuda" in each.links for each in inside)
    return Link(
        kind="executable" if target.kind == "executable" else "shared",
        name=_file_name(target, kit),
        objects=tuple(parts),
        libraries=(*static, *shared, *_third_party(inside, built, kit)),
        on_demand=(*held, *_third_party(outside, built, kit), *of_kit),
        whole_archives=tuple(each for each in whole if each.is_absolute()),
        library_dirs=(
            *dict.fromkeys(folder for each in (*inside, *outside) for folder in each.library_dirs),
            *kit_libraries.library_dirs(kit, uses_cuda=uses_cuda),
            *environment.library_dirs(kit, command),
            *([driver_stub.folder(ctx)] if links_driver and kit.cuda and kit.gcc else []),
        ),
        exports=exports,
        export_all=target.kind == "shared",
        run_paths=_run_paths(target),
        debug=any(each.job.debug for each in everything),
        drops_unused=command is None,
        flags=tuple(flags),
        program=gccs.other_than_default(command.program, kit.gcc) if command and kit.gcc else None,
    )


def _parts(compiled: Sequence[Object]) -> list[Path]:
    companions = dict.fromkeys(each.companion for each in compiled if each.companion)
    # Last, since the linker keeps the first description of an exception; see exception_fixup.py.
    return [*(each.path for each in compiled), *companions]


def _labels(compiled: Iterable[Object]) -> dict[Path, str]:
    return {each.path: each.job.spell(each.job.source).as_posix() for each in compiled}


def _third_party(
    users: Iterable[Target], built: Mapping[str, Binary], kit: Kit
) -> list[Path | str]:
    return [
        Path(name) if os.path.isabs(name) else name
        for name in dict.fromkeys(name for each in users for name in each.links)
        if not (name in built and built[name].target.is_library)
        and not (kit.platform.is_windows and name in library_files.RUNTIME)
    ]


def _file_name(target: Target, kit: Kit) -> str:
    if target.file_name or target.wheel_paths:
        return target.file_name or target.wheel_paths[0].rpartition("/")[2]
    if target.kind == "executable":
        return kit.platform.executable(target.name)
    return kit.platform.shared_library(target.name)


def _run_paths(target: Target) -> tuple[str, ...]:
    """Libraries are delivered beside a binary. An installed extension also finds torch's."""
    beside = ("$ORIGIN",) if target.links or target.kind != "extension" else ()
    if not (target.wheel_paths and (target.uses_torch or target.links)):
        return beside
    return (*beside, "$ORIGIN/" + "../" * target.wheel_paths[0].count("/") + "torch/lib")


def _archive(target: Target, compiled: Sequence[Object], ctx: BuildContext) -> Binary:
    name = target.file_name or ctx.kit.platform.static_library(target.name)
    result = Archive(name, _parts(compiled), _labels(compiled)).perform(ctx)
    return Binary(target, name, result.outputs[name], {}, objects=tuple(compiled))
