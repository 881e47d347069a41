"""The small objects that a link adds to the user's own."""

from collections.abc import Sequence
from pathlib import Path

from torchweld.base import cache
from torchweld.causes import failure
from torchweld.compile import objects
from torchweld.compile.plan import language_of
from torchweld.engine.context import BuildContext
from torchweld.toolchain import openmp
from torchweld.toolchain.model import Compile


def compiled(source: Path, ctx: BuildContext, *defines: tuple[str, str]) -> Path:
    job = Compile(
        source,
        language_of(source),
        source.parent,
        system_dirs=(ctx.kit.python.include_dir,),
        defines=defines,
        optimisation="2",
    )
    return objects.make(job, ctx).path


def openmp_bridge(parts: Sequence[Path], ctx: BuildContext) -> list[Path]:
    needed = not ctx.kit.platform.is_windows and any(
        openmp.needs_bridge(each.read_bytes()) for each in parts
    )
    return [compiled(openmp.BRIDGE, ctx)] if needed else []


def module_stub(
    module: str, parts: Sequence[Path], ctx: BuildContext, *, is_imported: bool
) -> list[Path]:
    """An entry point for an extension that has none."""

    def entry_points() -> list[str]:
        from torchweld.binary.objects import read_object

        candidates = (path for path in parts if b"PyInit_" in path.read_bytes())
        symbols = (name for path in candidates for name in read_object(path).defined)
        return sorted(name for name in symbols if name.startswith("PyInit_"))

    found = cache.remembered("entry-points", [path.name for path in parts], entry_points)
    if f"PyInit_{module}" in found:
        return []
    if found and is_imported:
        raise failure(
            "pyinit-missing",
            f"The extension is named {module}, but its code defines the module {found[0][7:]}.",
            fix="Write PYBIND11_MODULE(TORCH_EXTENSION_NAME, m), or rename the extension.",
        )
    return [compiled(openmp.RUNTIME_SOURCES / "module_stub.c", ctx, ("MODULE_NAME", module))]
