"""Record what went into an output, and tell later whether all of it is still the same.

Content decides, never a date. The project's files are hashed on each build. The kit's thousands of
headers are hashed again only when the stamp of one of them has changed. Paths are recorded from
named roots, so a record holds in another checkout, environment or machine.
"""

import array
import functools
import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from torchweld.base import cache
from torchweld.base.changes import changed_since
from torchweld.target.platform import Platform

_UNREPEATABLE = r"\b__(?:DATE|TIME|TIMESTAMP)__\b|\.incbin\b|\.include\s*\\?\""
# Searched before the system's own folder, and often absent.
_LOCAL_INCLUDE = "/usr/local/include"


class Record(TypedDict):
    # Size and dates by path, of binaries that are too large to hash; None for one that is absent.
    stamps: dict[str, list[int] | None]
    # Digest by path; None for a header that `__has_include` did not find.
    files: dict[str, str | None]
    # The project's real folder, if ".." may have led out of it to files that differ elsewhere.
    home: str | None
    # Digest of the content by the name of a stored list of the kit's headers.
    sets: dict[str, str]
    # A new file in one of these folders, by a name that was included, could be found first.
    folders: list[str]
    names: list[str]
    found: list[str]


class HeaderSet:
    def __init__(self, listing: bytes) -> None:
        # Each line is a search folder, a tab, and the name under which it is included.
        pairs = [line.split("\t") for line in os.fsdecode(listing).splitlines()]
        self.by_folder: dict[str, list[str]] = defaultdict(list)
        for folder, name in pairs:
            self.by_folder[folder].append(name)

    @functools.cached_property
    def by_first_part(self) -> dict[str, list[str]]:
        grouped = defaultdict(list)
        for names in self.by_folder.values():
            for name in names:
                grouped[name.partition("/")[0].lower()].append(name)
        return grouped


class Inputs:
    """One build's view of the files. It reads each once, so it must not outlive the build."""

    def __init__(self, roots: Mapping[str, Path]) -> None:
        self.roots = {f"<{name}>": str(path) for name, path in roots.items()}
        self._longest_first = sorted(self.roots.items(), key=lambda root: -len(root[1]))
        self._lock = threading.Lock()
        self._contents: dict[str, str | None] = {}
        self._sets: dict[str, HeaderSet] = {}
        self._listing = functools.cache(_listing)

    def portable(self, text: str) -> str:
        """`text`, a path or an argument, with each root replaced by its name."""
        for name, root in self._longest_first:
            if root in text:
                text = re.sub(re.escape(root) + r"(?![^/\\=])", name, text)
        return text

    def local(self, portable: str) -> str:
        name, bracket, rest = portable.partition(">")
        return self.roots.get(name + bracket, name + bracket) + rest

    def paths(self, record: Record) -> list[str]:
        """Every file of the record."""
        in_sets = [path for name in record["sets"] for path in self._set_paths(name)]
        return [*self.own_paths(record), *in_sets]

    def own_paths(self, record: Record) -> list[str]:
        """Those that are not among the kit's headers."""
        return [self.local(path) for path, digest in record["files"].items() if digest]

    def roots_used(self, record: Record) -> dict[str, str]:
        sets = filter(None, map(self.header_set, record["sets"]))
        starts = [*record["files"], *(folder for each in sets for folder in each.by_folder)]
        used = {path.partition(">")[0] + ">" for path in starts}
        return {name: root for name, root in self.roots.items() if name in used}

    def record(
        self,
        paths: Iterable[str],
        *,
        kit_dirs: Sequence[Path],
        search_dirs: Sequence[Path],
        since_ns: int,
        on_top_of: Sequence[Record] = (),
        macros: str = "",
    ) -> Record | None:
        """Of the text that a compiler has read. `macros` are the command's own, as directives.

        None if a file changed after `since_ns`, or reads what no compiler reports.
        """
        from torchweld.cxx import includes

        known = {path for each in on_top_of for path in self.paths(each)}
        # Headers that torchweld writes are named by their content, which commands show.
        own = os.path.join(cache.build_dir("headers"), "")
        prefixes = sorted((os.path.join(each, "") for each in kit_dirs), key=len, reverse=True)
        spelt = {prefix: self.portable(prefix[:-1]) for prefix in prefixes}
        files = {path: digest for each in on_top_of for path, digest in each["files"].items()}
        lines, texts = [], [macros.encode(errors="replace")]
        names = {name for each in on_top_of for name in each["names"]}
        folders, is_trusted = {str(each) for each in search_dirs}, True
        for path in sorted(each for each in set(paths) - known if not each.startswith(own)):
            if prefix := next((each for each in prefixes if path.startswith(each)), None):
                lines.append(f"{spelt[prefix]}\t{path[len(prefix) :].replace(os.sep, '/')}\n")
                continue
            texts.append(_read(path) or b"")
            is_trusted &= not changed_since(path, since_ns)
            files[self.portable(path)] = cache.digest(texts[-1])
            folders.add(os.path.dirname(path))
            # A name that a macro made shows only in where it led.
            names.update(_names_of(path, search_dirs))
        text = os.fsdecode(b"\n".join(texts))
        optional = includes.tested_names(text)
        is_trusted &= optional is not None and not re.search(_UNREPEATABLE, text)
        names.update(includes.names(text), optional or ())
        leaves = any(".." in name for name in names) and any(
            not each.startswith("<project>") for each in files
        )
        system_dirs = [*map(str, kit_dirs)]
        if "/usr/include" in system_dirs:
            system_dirs += [_LOCAL_INCLUDE, f"/usr/include/{Platform.host().triple}"]
            folders.add(_LOCAL_INCLUDE)
        for path in (f"{folder}/{name}" for folder in system_dirs for name in optional or ()):
            if not path.startswith(own):
                files[self.portable(path)] = self._digest(self.portable(path))
        sets = {name: digest for each in on_top_of for name, digest in each["sets"].items()}
        if lines:
            name = cache.store(os.fsencode("".join(lines))).name
            sets[name] = self._content(name) or ""
        portable_folders = sorted(map(self.portable, folders))
        # As they are now, not as when this build first looked.
        found = self._found(portable_folders, names, sets, _listing)
        is_trusted &= not any(changed_since(self.local(path), since_ns) for path in found)
        record = Record(
            stamps={},
            files=files,
            home=self.roots["<project>"] if leaves else None,
            sets=sets,
            folders=portable_folders,
            names=sorted(names),
            found=found,
        )
        return record if is_trusted else None

    def of_files(self, *, stamped: Iterable[Path] = (), hashed: Iterable[Path] = ()) -> Record:
        """Of files that include nothing, as they are now."""
        stamps = {str(path): cache.lasting_stamp(str(path)) for path in stamped}
        files = {name: self._digest(name) for name in map(self.portable, map(str, hashed))}
        return Record(
            stamps=stamps, files=files, home=None, sets={}, folders=[], names=[], found=[]
        )

    def forget(self) -> None:
        """After a command that may have changed files."""
        self._contents, self._listing = {}, functools.cache(_listing)

    def holds(self, record: Record) -> bool:
        return (
            record["home"] in (None, self.roots["<project>"])
            and all(cache.lasting_stamp(path) == stamp for path, stamp in record["stamps"].items())
            and all(self._digest(path) == digest for path, digest in record["files"].items())
            and all(self._content(name) == digest for name, digest in record["sets"].items())
            and self._found(record["folders"], record["names"], record["sets"]) == record["found"]
        )

    def overrides(self, folder: Path, record: Record) -> bool:
        """Whether `folder` has a file that would be included in place of one of the record's."""
        return bool(self._found([str(folder)], (), record["sets"]))

    def _found(
        self,
        folders: Iterable[str],
        names: Iterable[str],
        sets: Iterable[str],
        listing: Callable[[str], frozenset[str]] | None = None,
    ) -> list[str]:
        found = []
        first_parts = {name: re.split(r"[/\\]", name.lower())[0] for name in names}
        for portable in folders:
            folder = self.local(portable)
            entries = (listing or self._listing)(folder)
            wanted = {name for name, first in first_parts.items() if first in entries}
            for headers in filter(None, map(self.header_set, sets)):
                for entry in entries & headers.by_first_part.keys():
                    wanted.update(headers.by_first_part[entry])
            present = (name for name in sorted(wanted) if os.path.isfile(f"{folder}/{name}"))
            found += [f"{portable}/{name}" for name in present]
        return found

    def _digest(self, portable: str) -> str | None:
        if portable not in (contents := self._contents):
            content = _read(self.local(portable))
            contents[portable] = None if content is None else cache.digest(content)
        return contents[portable]

    def header_set(self, name: str) -> HeaderSet | None:
        if name not in self._sets and (listing := cache.stored(name)):
            self._sets[name] = HeaderSet(listing.read_bytes())
        return self._sets.get(name)

    def _set_paths(self, name: str) -> list[str]:
        headers, paths = self.header_set(name), []
        for folder, names in headers.by_folder.items() if headers else ():
            prefix = os.path.join(self.local(folder), "")
            paths += [prefix + name.replace("/", os.sep) for name in names]
        return paths

    def _content(self, name: str) -> str | None:
        with self._lock:
            if name not in (contents := self._contents) and self.header_set(name):
                contents[name] = _content_of(self._set_paths(name))
            return contents.get(name)


def _content_of(paths: list[str]) -> str | None:
    stamps = array.array("q")
    try:
        for status in map(os.stat, paths):
            stamps.extend((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError:
        return None
    identity = cache.digest(stamps.tobytes() + os.fsencode("".join(paths)))
    return cache.remembered(
        "content", identity, lambda: cache.key([cache.digest(_read(path) or b"") for path in paths])
    )


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def _names_of(path: str, search_dirs: Iterable[Path]) -> Iterable[str]:
    for prefix in (os.path.join(each, "") for each in search_dirs):
        if path.startswith(prefix):
            yield path[len(prefix) :].replace(os.sep, "/")


def _listing(folder: str) -> frozenset[str]:
    try:
        return frozenset({".", "..", *(name.lower() for name in os.listdir(folder))})
    except OSError:
        return frozenset()
