"""Notes all that setup.py looks at, so that its answer can be reused until one of those changes."""

import importlib
import os
import platform
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

STARTS_A_PROGRAM = frozenset(
    {"subprocess.Popen", "_winapi.CreateProcess", "os.startfile"}
    | {f"os.{name}" for name in ("system", "exec", "spawn", "posix_spawn", "fork", "forkpty")}
)
_READS_UNSEEN = STARTS_A_PROGRAM | {"socket.connect", "sqlite3.connect"}
# The place among its arguments of the path that each changes.
_CHANGES = {"os.rename": 1, "os.link": 1, "os.symlink": 1, "os.remove": 0, "os.mkdir": 0}
_BYTECODE = re.compile(r"__pycache__[/\\]([^./\\]+)\..*")
# Functions of the standard library that use os.stat only to learn what kind of file it is, or,
# in importlib.metadata, whether to list a folder again.
_ASKS_FOR_THE_KIND = re.compile(r"l?exists|is_?(file|dir|link|symlink)|\w*realpath|resolve|mtime")
_STANDARD = sys.stdlib_module_names | {"importlib_metadata"}


class Observer:
    def __init__(self) -> None:
        kinds = ("opened", "listed", "probed", "dated", "written")
        self.seen: dict[str, set[str]] = {kind: set() for kind in kinds}
        self.variables: set[str] = set()
        self.repeatable = True
        self.watching = True
        self.on_stat: Callable[[Any], None] = lambda path: None
        # What was in each file that setup.py looked at and later wrote.
        self._before: dict[str, bytes | None] = {}

    def install(self) -> None:
        # On Windows this runs `ver` once, which would count as a program that setup.py ran.
        platform.uname()
        sys.addaudithook(self._on_event)
        # So that the folders in which a module is looked for are listed again, in sight.
        importlib.invalidate_caches()
        for owner, names in (
            (os, ("stat", "lstat", "access", "readlink")),
            (os.path, ("exists", "lexists", "isfile", "isdir", "islink", "realpath")),
        ):
            for name in names:
                setattr(owner, name, self._probing(getattr(owner, name)))
        environ: Any = type(os.environ)
        get, iterate = environ.__getitem__, environ.__iter__

        def noted_get(mapping: Any, name: Any) -> Any:
            self.variables.add(os.fsdecode(name))
            return get(mapping, name)

        def noted_iterate(mapping: Any) -> Any:
            self.variables.add("*")
            return iterate(mapping)

        environ.__getitem__, environ.__iter__ = noted_get, noted_iterate

    @contextmanager
    def looking_away(self) -> Iterator[None]:
        before, self.watching = self.watching, False
        try:
            yield
        finally:
            self.watching = before

    def report(self) -> dict[str, Any]:
        self.watching = False
        seen = {kind: sorted(paths) for kind, paths in self.seen.items()}
        # A second run would see something else in these than this one did.
        rewritten = [path for path, content in self._before.items() if _content(path) != content]
        facts = {"variables": sorted(self.variables), "repeatable": self.repeatable}
        return {**seen, **facts, "rewritten": rewritten}

    def note_written(self, path: Any, *, is_read_too: bool = False) -> None:
        if (whole := self._whole(path)) and whole not in self.seen["written"]:
            if is_read_too or any(whole in paths for paths in self.seen.values()):
                with self.looking_away():
                    self._before[whole] = _content(whole)
            self.seen["written"].add(whole)

    def _note(self, kind: str, path: Any) -> None:
        # torch reads what its own process has loaded.
        if (whole := self._whole(path)) and whole != "/proc/self/maps":
            self.seen[kind].add(whole)

    def _whole(self, path: Any) -> str | None:
        if self.watching and (path is None or isinstance(path, str | bytes | os.PathLike)):
            return os.path.abspath(os.fsdecode(path or "."))
        return None

    def _probing(self, function: Callable[..., Any]) -> Callable[..., Any]:
        observer, name = self, function.__name__

        # Not a function: Python 3.10's pathlib keeps os.stat in a class, which would bind it.
        class Probe:
            def __call__(self, path: Any, *arguments: Any, **options: Any) -> Any:
                observer._note("probed", path)
                if observer.watching and name in ("stat", "lstat") and not _asks_for_the_kind():
                    observer._note("dated", path)
                    observer.on_stat(path)
                return function(path, *arguments, **options)

        probe = Probe()
        for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if function in supported:
                supported.add(probe)
        return probe

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, flags = arguments[0], arguments[2]
            if flags & (os.O_WRONLY | os.O_RDWR):
                self.note_written(path, is_read_too=not flags & (os.O_TRUNC | os.O_EXCL))
            else:
                # A module counts by its source, also when only its bytecode is read.
                self._note(
                    "opened", _BYTECODE.sub(r"\1.py", path) if isinstance(path, str) else path
                )
        elif event in ("os.listdir", "os.scandir"):
            self._note("listed", arguments[0])
        elif event in _CHANGES:
            self.note_written(arguments[_CHANGES[event]])
        elif self.watching and (
            event in _READS_UNSEEN
            # Its way to start a process is not audited.
            or (event == "import" and arguments[0].startswith("multiprocessing.popen_"))
        ):
            # A CUDA torch looks for its libraries with ldconfig, which says nothing of the project.
            torch = getattr(sys.modules.get("torch"), "__spec__", None)
            self.repeatable &= getattr(torch, "_initializing", False)


def _asks_for_the_kind() -> bool:
    frame: Any = sys._getframe(2)
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _STANDARD:
        if _ASKS_FOR_THE_KIND.fullmatch(frame.f_code.co_name):
            return True
        frame = frame.f_back
    return False


def _content(path: str) -> bytes | None:
    with suppress(OSError), open(path, "rb") as file:
        return file.read()
    return b"" if os.path.lexists(path) else None
