"""Files that a compiler leaves beside its object, such as .gcno and .dwo.

The object holds their path, and the user's tools look for them, so they lie in the project.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from torchweld.base import cache
from torchweld.toolchain.flags import WRITES_FILES
from torchweld.toolchain.model import Compile


def folder_of(job: Compile) -> Path | None:
    """None for a job that has none. Flags do not change it, so a profile is found again."""
    if job.language.startswith("cuda") or not any(map(WRITES_FILES.fullmatch, job.flags)):
        return None
    return job.root / "build/objects" / cache.key(job.spell(job.source), job.defines)[:12]


@contextmanager
def opened(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    with cache.locked(folder):
        yield folder


def stored(output: Path) -> dict[str, Path]:
    """Each file beside `output`, in the store, but for the counts of a run."""
    files = (path for path in output.parent.iterdir() if path.suffix not in (".gcda", ".d"))
    return {f"./{path.name}": cache.store(path.read_bytes()) for path in files if path != output}


def restore(job: Compile, outputs: Mapping[str, Path]) -> None:
    if folder := folder_of(job):
        for name in (each for each in outputs if each.startswith("./")):
            cache.write(folder / Path(name).name, outputs[name].read_bytes())
