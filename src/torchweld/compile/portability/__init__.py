"""Find what in a project's own text could give other code with clang than with g++ or cl."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from torchweld.base import cache
from torchweld.compile.fallback import Reason
from torchweld.compile.portability import directives, evaluation_order
from torchweld.cxx import lexer
from torchweld.engine.context import BuildContext
from torchweld.kit import third_party
from torchweld.toolchain import select
from torchweld.toolchain.model import Compile

_COPY = re.compile(
    r"(?i)(?!/)(.*?/)?((third|3rd)[-_]?party|extern(al)?|vendor|deps|submodules)/[^/]+"
    r"|(?!/)(.*?/)?(cutlass|eigen|glm)(?=/)"
)


def doubt(
    job: Compile, read: Iterable[str], ctx: BuildContext, shared: Mapping[str, str] | None = None
) -> Reason | None:
    """Why the platform's compiler must take the job, for which clang has `read` these files.

    `shared` are further macros that both compilers have.
    """
    if job.language == "assembly" or job.source.is_relative_to(Path(__file__).parents[2]):
        return None
    bare, tools, shared = job.bare(), select.tools_for(ctx.kit), shared or {}
    both = (tools.clang, tools.own_compiler)
    compilers = ctx.once(
        ("macros", bare, *shared.items()),
        lambda: directives.Compilers(*({**each.predefined(bare), **shared} for each in both)),
    )
    folders = (*job.system_dirs, *tools.clang.builtin_dirs, cache.build_dir("headers"))
    of_kit = tuple(os.path.join(each, "") for each in folders)
    read = (each for each in read if not each.startswith(of_kit))
    macros = "".join(f"#define {name} {value}\n" for name, value in job.defines if value)
    scans = {"the command's macros": _scan(macros, compilers)}
    installed = third_party.include_dirs(ctx.kit.prefixes)
    own = [each for each in sorted(read) if _is_own(Path(each), job, installed)]
    for path in _less_portable_libraries(own, job):
        key = ("portability", id(compilers), path, *(cache.stamp(path) or ()))
        scans[path] = ctx.once(key, lambda: _scan(lexer.read(path), compilers))  # noqa: B023
    functions = evaluation_order.effects_of_functions(code for _, code in scans.values())
    for path, (line, code) in scans.items():
        place = job.spell(Path(path)).as_posix()
        if line:
            return Reason(f"{place} depends on its compiler: {line[:120]}", Path(path))
        if operands := evaluation_order.conflict(code, functions):
            text = f"{place} depends on the order in which {operands[:120]} are evaluated"
            return Reason(text, Path(path))
    return None


def _scan(text: str, compilers: directives.Compilers) -> tuple[str | None, evaluation_order.Code]:
    live, line = directives.check(lexer.without_comments(text), compilers)
    return line, evaluation_order.read(live)


def _less_portable_libraries(paths: list[str], job: Compile) -> list[str]:
    """A copy of another project's library that names clang counts as an installed one."""
    copies = {path: _COPY.match(job.spell(Path(path)).as_posix()) for path in paths}
    portable = {each[0] for path, each in copies.items() if each and "__clang" in lexer.read(path)}
    return [path for path, each in copies.items() if not (each and each[0] in portable)]


def _is_own(path: Path, job: Compile, installed: Iterable[Path]) -> bool:
    """Installed libraries are written for both compilers, and test which one they have."""
    # A prefix may lie inside the project, but one that holds the project's sources is the project.
    if any(path.is_relative_to(e) and not job.source.is_relative_to(e.parent) for e in installed):
        return False
    if path.is_relative_to(job.root):
        return {"site-packages", "dist-packages"}.isdisjoint(path.relative_to(job.root).parts)
    system = [folder for folder, kind in job.include_kinds if kind == "-isystem"]
    libraries = (*system, cache.downloads_dir("conda"), Path("/usr"), Path(__file__).parents[2])
    return not (
        any(map(path.is_relative_to, libraries))
        or {"site-packages", "dist-packages"} & set(str(path).split(os.sep))
    )
