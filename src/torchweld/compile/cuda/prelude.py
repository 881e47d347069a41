"""The header with which clang reads NVIDIA's own, and a copy of those that it can read."""

import re
from pathlib import Path

from torchweld.base import cache
from torchweld.engine.context import BuildContext
from torchweld.toolchain.clang import Clang
from torchweld.toolchain.model import Compile
from torchweld.toolchain.openmp import RUNTIME_SOURCES

# NVIDIA declares the C and C++ libraries' functions again, in ways that only its compiler allows.
_REDECLARATION = re.compile(
    r"(?m)^(.+?):(\d+):\d+: error: (?:.*follows constexpr declaration|.*cannot overload"
    r"|exception specification in declaration does not match|.*is missing exception specification)"
)
# On one line, or with a body in NVIDIA's layout.
_DECLARATION = re.compile(rb"[^{};\n]*(?:;|\n\{.*?\n\})", re.DOTALL)


def header(job: Compile, clang: Clang, ctx: BuildContext) -> Path | None:
    """For jobs with the flags of this one. None if clang cannot read this toolkit's headers."""
    assert ctx.kit.cuda is not None
    toolkit = next(
        e for e in (*ctx.kit.cuda.include_dirs, Path("/usr/include")) if (e / "crt").is_dir()
    )
    originals = {
        e.relative_to(toolkit): e for e in (toolkit / "cuda_runtime.h", *toolkit.glob("crt/*"))
    }
    texts = {
        name.as_posix(): path.read_bytes() for name, path in originals.items() if path.is_file()
    }
    texts["cuda_host.h"] = (RUNTIME_SOURCES / "cuda_host.h").read_bytes()
    identity = cache.key({name: cache.digest(text) for name, text in texts.items()})

    def lines_to_drop() -> list[tuple[str, int]]:
        with (
            cache.scratch() as folder,
            ctx.scheduler.slot("reading CUDA's headers", is_urgent=True),
        ):
            probe = Compile(
                _written(texts, folder), job.language, folder, system_dirs=job.system_dirs,
                standard=job.standard, flags=(*job.flags, "-ferror-limit=0"),
            )  # fmt: skip
            printed = clang.run(clang.compile(probe, folder / "output"), folder).output
        found = (
            (Path(path).parts[-2:], int(line)) for path, line in _REDECLARATION.findall(printed)
        )
        return sorted(
            {("/".join(parts), line) for parts, line in found if "/".join(parts) in texts}
        )

    dropped = cache.remembered(
        "prelude", (identity, ctx.kit.host_compiler, job.standard), lines_to_drop
    )
    for name, number in dropped:
        *before, rest = texts[name].split(b"\n", number - 1)
        if not (found := _DECLARATION.match(rest)):
            return None
        texts[name] = b"\n".join([*before, b"\n" * found[0].count(b"\n") + rest[found.end() :]])
    return _written(texts, cache.build_dir("headers", f"cuda-{cache.key(identity, dropped)}"))


def _written(texts: dict[str, bytes], folder: Path) -> Path:
    for name, text in texts.items():
        cache.write(folder / name, text)
    return folder / "cuda_host.h"
