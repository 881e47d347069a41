"""Choose repairs by the errors of a build, and give its jobs a repaired copy of the sources."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from torchweld.base import cache
from torchweld.compile import encodings
from torchweld.compile.repair.editing import repaired
from torchweld.compile.repair.entries import REPAIRS
from torchweld.kit.model import Kit
from torchweld.project.repair import Repair
from torchweld.toolchain import flags
from torchweld.toolchain.model import Compile

Planned = Mapping[str, list[Compile]]


class Repairer:
    """A repair holds for the whole project, so that its files agree on what they share."""

    def __init__(self, root: Path, planned: Planned, kit: Kit) -> None:
        self.root, self.planned, self.kit = root, planned, kit
        self.repairs: list[Repair] = []
        jobs = dict.fromkeys(job for each in planned.values() for job in each)
        self._files = {job: self._own_files(job) for job in jobs}
        self.texts = {
            path: path.read_bytes().decode("latin-1")
            for path in dict.fromkeys(path for each in self._files.values() for path in each)
        }

    def _own_files(self, job: Compile) -> list[Path]:
        is_code = job.language in ("c", "c++", "cuda")
        found = encodings.texts_of(job) if is_code else {}
        return [path for path in found if path.is_relative_to(self.root)]

    @property
    def identity(self) -> str:
        """The same repairs are needed for as long as this is the same."""
        digests = {str(path): cache.digest(text.encode()) for path, text in self.texts.items()}
        return cache.key(digests, repr([*self._files]), repr(self.kit))

    def adopt(self, titles: Iterable[str]) -> None:
        wanted = {*titles, *(each.title for each in self.repairs)}
        self.repairs = [each for each in REPAIRS if each.title in wanted]

    def extend(self, output: str) -> bool:
        """Take up the repairs that a tool's `output` calls for. False if there are none."""
        current = {**self.texts, **self.changed_texts()}
        # Only those that its errors lie in or were reached from can be at fault.
        suspects = [job for job in self._files if job.source.name in output] or [*self._files]
        texts = [current[path] for path in {path for job in suspects for path in self._files[job]}]
        new = [
            each
            for each in REPAIRS
            if each not in self.repairs and each.answers(output, self.kit.platform.value)
            if any(self._with_flags(job, [each]) != job for job in suspects)
            or any(repaired(text, [each]) != text for text in texts)
        ]
        self.adopt(each.title for each in new)
        return bool(new)

    def changed_texts(self) -> dict[Path, str]:
        read_as_c = {
            path for job, each in self._files.items() if job.language == "c" for path in each
        }
        made = {
            path: repaired(text, self.repairs, is_c=path in read_as_c)
            for path, text in self.texts.items()
        }
        return {path: text for path, text in made.items() if text != self.texts[path]}

    def jobs(self) -> dict[str, list[Compile]]:
        changed = self.changed_texts()
        texts = self.texts | changed
        # Named by the files in it, so that it never holds one that the project has lost.
        name = cache.key(sorted(texts), self.kit.platform, [each.title for each in self.repairs])
        copy = cache.build_dir("repaired", name[:12])
        for path, text in texts.items() if changed else ():
            cache.write(copy / path.relative_to(self.root), text.encode("latin-1"))

        def job_for(job: Compile) -> Compile:
            is_changed = not changed.keys().isdisjoint(self._files[job])
            return self._with_flags(self._in_copy(job, copy) if is_changed else job, self.repairs)

        return {name: [*map(job_for, jobs)] for name, jobs in self.planned.items()}

    def _in_copy(self, job: Compile, copy: Path) -> Compile:
        def moved(path: Path) -> Path:
            return copy / path.relative_to(self.root) if path.is_relative_to(self.root) else path

        # What was not copied, as for a name that a macro makes, is found where it lies.
        after = (*job.include_dirs, job.source.parent)
        return replace(
            job,
            source=moved(job.source),
            root=copy,
            include_dirs=tuple(dict.fromkeys((*map(moved, job.include_dirs), *after))),
            include_kinds=(
                *job.include_kinds,
                *((moved(e), kind) for e, kind in job.include_kinds),
            ),
            forced_includes=tuple(moved(e) if e in self.texts else e for e in job.forced_includes),
        )

    def _with_flags(self, job: Compile, repairs: Iterable[Repair]) -> Compile:
        written = [flag for each in repairs for flag in each.flags]
        written += [flag for each in repairs for flag in each.cuda_flags if job.language == "cuda"]
        kept = tuple(
            flag for flag in job.flags if job.language == "cuda" or f"!{flag}" not in written
        )
        added = (each for each in written if each[0] != "!")
        is_windows = self.kit.platform.is_windows
        return (
            flags.apply(replace(job, flags=kept), added, for_windows=is_windows)[0]
            if written
            else job
        )
