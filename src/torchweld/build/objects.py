"""Compile one file, or find the object that the same inputs gave before."""

from dataclasses import replace
from pathlib import Path

from torchweld.base import cache, progress
from torchweld.build import fallback
from torchweld.build.manifest import Manifest
from torchweld.build.manifest import Object as Object
from torchweld.build.workshop import ToolFailed, Workshop
from torchweld.causes import finding
from torchweld.toolchain import openmp, select
from torchweld.toolchain.model import Compile, Compiler


def find(job: Compile, shop: Workshop) -> Object | None:
    return Manifest(job, shop).find()


def make(job: Compile, shop: Workshop) -> Object:
    manifest = Manifest(job, shop)
    with shop.turn(manifest.path):
        # Another target, process or machine may have made it.
        if made := manifest.find() or manifest.find_remotely():
            return made
        made = _compile_or_fall_back(job, shop, manifest.path.with_suffix(".fallback"))
        if made.is_reusable:
            manifest.add(made)
        return made


def _compile_or_fall_back(job: Compile, shop: Workshop, memory: Path) -> Object:
    """`memory` keeps why clang was given up, so that it is not tried after each edit."""
    compiler = select.first_choice(job, shop.kit)
    other = select.platform_compiler(job, shop.kit) if compiler.name == "clang" else None
    if other is None:
        return _compile(job, compiler, shop)
    reason, rejection = fallback.recall(memory, shop.inputs), None
    if reason is None:
        try:
            made = _compile(job, compiler, shop)
        except ToolFailed as error:
            rejection, reason = error, fallback.from_errors(str(error), job)
            if reason is None:
                raise
            progress.say(
                f"{reason.text}\nclang rejects {job.spell(job.source)}; trying {other.name}"
            )
            if not _is_worth_trying(job, other, shop):
                raise
        else:
            lacking = [] if shop.kit.msvc else openmp.beyond_bridge(made.path.read_bytes())
            if not lacking:
                return made
            reason = fallback.from_openmp(lacking[0], job)
    try:
        made = _compile(job, other, shop)
    except ToolFailed:
        if rejection is None:
            raise
        raise rejection from None
    fallback.remember(memory, reason, shop.inputs)
    message = f"{job.spell(job.source)} is compiled with {other.name}, not the bundled clang."
    shop.note(finding("compiler-fallback", message, evidence=[reason.text], severity="note"))
    return made


def _is_worth_trying(job: Compile, other: Compiler, shop: Workshop) -> bool:
    """A check of the syntax finds a real mistake long before a header would be precompiled."""
    with shop.syntax_check:
        if not shop.has_fallen_back:
            checked = replace(job, flags=(*job.flags, "/Zs" if shop.kit.msvc else "-fsyntax-only"))
            with cache.scratch() as folder, shop.pool.slot(None, is_urgent=True):
                shop.has_fallen_back = other.run(
                    other.compile(checked, folder / "output"), job.root
                ).ok
        return shop.has_fallen_back


def _compile(job: Compile, compiler: Compiler, shop: Workshop) -> Object:
    from torchweld.build.compilation import compile_job

    return compile_job(job, compiler, shop)
