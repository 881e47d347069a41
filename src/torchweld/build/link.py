"""Link one target, or find the binary that the same inputs gave before."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from torchweld.base import cache
from torchweld.base.findings import Finding
from torchweld.base.process import Completed
from torchweld.build import (
    device_code,
    kit_libraries,
    library_files,
    own_libraries,
    runtime_objects,
    static_torch,
)
from torchweld.build.objects import Object
from torchweld.build.own_libraries import Binary, Linked
from torchweld.build.plan import split_flags
from torchweld.build.workshop import ToolFailed, Workshop
from torchweld.kit.model import Kit
from torchweld.project.model import Target
from torchweld.toolchain import linkers, openmp
from torchweld.toolchain.linkers import Link

__all__ = ["Binary", "link_target"]


def link_target(
    target: Target,
    compiled: Sequence[Object],
    built: Mapping[str, Binary],
    root: Path,
    shop: Workshop,
) -> Binary:
    """`built` has the targets that this one links."""
    if target.kind == "static":
        return _archive(target, compiled, shop)
    kit, built = shop.kit, dict(built)
    linked = own_libraries.linked_by(target, built)
    everything = (*compiled, *(each for library in linked.static for each in library.objects))
    link = _describe(target, compiled, everything, linked, built, shop)
    labels = _labels(everything)

    def run(folder: Path, shop: Workshop) -> Completed:
        from torchweld.build import repairs

        own_libraries.refuse_double_registration(linked.shared, built)
        libraries = own_libraries.in_link_order(link.libraries, linked.shared)
        repaired = repairs.repair(replace(link, libraries=tuple(libraries)), shop, root, labels)
        with shop.pool.slot(f"linking {link.name}"):
            done = linkers.run(repaired, kit, folder, root)
        return done if done.ok else Completed(done.status, _relabel(done.output, labels).encode())

    with_torch = static_torch.linked_whole(link, kit)
    inputs = library_files.inputs(with_torch, root, kit.platform)
    stamps = [*map(library_files.identity, inputs)]
    identity = (kit.compiler, kit.msvc, kit.gcc, repr(with_torch), stamps)
    outputs = _made(identity, run, shop)
    folders = library_files.runtime_dirs(with_torch, root, kit.platform)
    search_dirs = tuple(each for each in folders if not each.is_relative_to(cache.build_dir()))
    path = outputs.pop(link.name)
    return Binary(target, link.name, path, outputs, inputs, search_dirs, everything)


def _describe(
    target: Target,
    compiled: Sequence[Object],
    everything: Sequence[Object],
    linked: Linked,
    built: Mapping[str, Binary],
    shop: Workshop,
) -> Link:
    kit = shop.kit
    inside = [target, *(each.target for each in linked.static)]
    outside = [each.target for each in (*linked.shared, *linked.held)]
    parts = _parts(compiled)
    parts += runtime_objects.openmp_bridge(_parts(everything), shop)
    parts += device_code.linked(everything, shop)
    exports: tuple[str, ...] = ()
    if target.kind == "extension":
        module = target.name.rpartition(".")[2]
        parts += runtime_objects.module_stub(
            module, [each.path for each in everything], shop, is_imported=target.is_imported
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
        ),
        exports=exports,
        export_all=target.kind == "shared",
        run_paths=_run_paths(target),
        debug=any(each.job.debug for each in everything),
        flags=_joined(
            [
                *([] if kit.msvc else split_flags(os.environ.get("LDFLAGS", ""))),
                *(flag for each in inside for flag in each.link_flags),
            ]
        ),
    )


def _joined(flags: Iterable[str]) -> tuple[str, ...]:
    """With one spelling, -LDIR and -lNAME, for the flags whose files must be watched."""
    remaining = (re.sub(r"^-Wl,(-[Ll]),?([^,]+)$", r"\1\2", flag) for flag in flags)
    return tuple(flag + next(remaining, "") if flag in ("-L", "-l") else flag for flag in remaining)


def _parts(compiled: Sequence[Object]) -> list[Path]:
    companions = dict.fromkeys(each.companion for each in compiled if each.companion)
    # Last, since of two descriptions of an exception the linker keeps the first; see thrown.py.
    return [*(each.path for each in compiled), *companions]


def _labels(compiled: Iterable[Object]) -> dict[Path, str]:
    return {each.path: each.job.spell(each.job.source).as_posix() for each in compiled}


def _relabel(output: str, labels: Mapping[Path, str]) -> str:
    """A linker's messages, with sources in place of the store's names for their objects."""
    store = re.escape(cache.build_dir("store").as_posix()).replace("/", r"[/\\]")
    by_digest = {path.name: label for path, label in labels.items()}
    pattern = rf"(?:(?:Z:)?{store}[/\\])?\b([0-9a-f]{{32}})\b\.?"
    return re.sub(pattern, lambda match: by_digest.get(match[1], match[0]), output)


def _third_party(
    users: Iterable[Target], built: Mapping[str, Binary], kit: Kit
) -> list[Path | str]:
    return [
        Path(name) if os.path.isabs(name) else name
        for name in dict.fromkeys(name for each in users for name in each.links)
        if not (name in built and built[name].target.is_library)
        and not (kit.msvc and name in library_files.RUNTIME)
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


def _archive(target: Target, compiled: Sequence[Object], shop: Workshop) -> Binary:
    platform, labels, parts = shop.kit.platform, _labels(compiled), _parts(compiled)
    name = target.file_name or platform.static_library(target.name)

    def run(folder: Path, shop: Workshop) -> Completed:
        from torchweld.build.repairs.objects import ordered

        with cache.scratch() as members:
            copies = []
            for index, path in enumerate(ordered(parts, labels)):
                member = Path(labels.get(path, "precompiled")).name + platform.object_suffix
                copies.append(cache.write(members / str(index) / member, path.read_bytes()))
            return linkers.archive(copies, folder / name)

    outputs = _made((name, parts, [*labels.values()]), run, shop)
    return Binary(target, name, outputs[name], {}, objects=tuple(compiled))


def _made(
    identity: object, run: Callable[[Path, Workshop], Completed], shop: Workshop
) -> dict[str, Path]:
    """The files that `run` leaves in a folder, by name, from the cache's store."""
    record = cache.build_dir("links", cache.key(identity, _own_code()))
    digests, notes = cache.load(record) or ({}, [])
    kept = {name: path for name, digest in digests.items() if (path := cache.stored(digest))}
    if not kept or len(kept) < len(digests):
        # Its own list, since other links run at the same time.
        own = replace(shop, findings=[])
        with cache.scratch() as folder:
            if not (done := run(folder, own)).ok:
                raise ToolFailed(done.output)
            made = (path for path in folder.iterdir() if path.suffix not in (".rsp", ".exp"))
            kept = {path.name: cache.store(path.read_bytes()) for path in sorted(made)}
        notes = [asdict(each) for each in own.findings]
        cache.save(record, ({name: path.name for name, path in kept.items()}, notes))
    for note in notes:
        shop.note(Finding.from_json(note))
    return kept


def _own_code() -> list[object]:
    """Changes when torchweld would link otherwise."""
    repairs = sorted(Path(__file__).with_name("repairs").glob("*.py"))
    reporter = openmp.RUNTIME_SOURCES / "report_errors.c"
    modules = (__file__, linkers.__file__, own_libraries.__file__)
    sources = (*map(Path, modules), reporter, *repairs)
    return [*map(cache.stamp, sources)]
