"""Files that stand for what is not built yet, and a watch for anything that needs the real ones."""

import os
import sys
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any, NoReturn

from .observer import STARTS_A_PROGRAM, Observer

_PREFIX = b"torchweld placeholder "
_PACKAGING = ("setuptools", "distutils", "wheel")


class Placeholders:
    def __init__(self, observer: Observer, stop: Callable[[str | None], NoReturn]) -> None:
        """`stop` gets the name of a target whose objects are needed, or None for the binaries."""
        self.observer, self.stop = observer, stop
        # The target that each belongs to.
        self.objects: dict[str, str] = {}
        self.binaries: list[str] = []
        sys.addaudithook(self._on_event)
        observer.on_stat = self._on_use

    def write_object(self, path: str, target: str) -> None:
        self._write(path, "object")
        self.objects[os.path.abspath(path)] = target

    def write_binary(self, path: str) -> str:
        content = self._write(path, str(len(self.binaries)))
        self.binaries.append(os.path.abspath(path))
        return content

    def check_command(self, words: Iterable[object]) -> None:
        """Of a program that is really run."""
        line = " ".join(map(str, words))
        for path, target in self.objects.items():
            if path in line:
                self.stop(target)
        if self.binaries:
            self.stop(None)

    def _write(self, path: str, name: str) -> str:
        with self.observer.looking_away():
            os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
            with open(path, "wb") as file:
                file.write(_PREFIX + name.encode())
        return _PREFIX.decode() + name

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not (self.observer.watching and (self.objects or self.binaries)):
            return
        if event in STARTS_A_PROGRAM:
            self.check_command(e for each in arguments for e in _listed(each))
        elif event in ("open", "ctypes.dlopen", "import"):
            self._on_use(arguments[event == "import"])

    def _on_use(self, path: Any) -> None:
        is_path = isinstance(path, str | bytes | os.PathLike)
        if not (is_path and (self.objects or self.binaries)) or _is_packaging(sys._getframe()):
            return
        with self.observer.looking_away():
            if not os.path.isfile(path) or os.path.getsize(path) > 2 * len(_PREFIX):
                return
            with open(path, "rb") as file:
                if file.read().startswith(_PREFIX):
                    self.stop(self.objects.get(os.path.abspath(os.fsdecode(path))))


def _listed(value: Any) -> Iterable[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _is_packaging(frame: FrameType | None) -> bool:
    """Whether setuptools asks, directly or through the standard library. It only copies files."""
    library = os.path.dirname(os.__file__)
    while frame:
        package, path = (
            frame.f_globals.get("__name__", "").partition(".")[0],
            frame.f_code.co_filename,
        )
        is_standard = path.startswith((library, "<")) and "-packages" not in path
        if not is_standard and os.path.dirname(path) != os.path.dirname(__file__):
            return package in _PACKAGING
        frame = frame.f_back
    return True
