"""The machine on which compilers are looked for. It is a value, so that a test can make one up."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchweld.base import cache, process, progress
from torchweld.target.platform import Platform

_MICROSOFT_CHANNEL = "https://aka.ms/vs/17/release/channel"
_KITS_KEY = r"SOFTWARE\Microsoft\Windows Kits\Installed Roots"
_terminal = threading.Lock()

# Takes a command and the files that its answer depends on, or None if it may change at any time.
# Gives its standard output, or nothing if it failed.
Ask = Callable[[process.Command, Sequence[Path] | None], str]


@dataclass(frozen=True)
class Machine:
    host: Platform
    # With names in upper case on Windows, as in `os.environ`.
    environment: Mapping[str, str]
    ask: Ask
    # Holds usr/ and opt/.
    root: Path
    # Where torchweld's earlier downloads are.
    downloads: Path
    # Python environments, which conda may have given a CUDA toolkit.
    prefixes: tuple[Path, ...] = ()
    # Windows SDK folders that the registry names.
    registered_sdks: tuple[Path, ...] = ()
    # Where Microsoft's tools can be had. A made-up machine has nowhere unless it says so.
    msvc_channel: str | None = None
    # Puts a yes-or-no question to the user. None when nobody is there.
    confirm: Callable[[str], bool] | None = None

    @staticmethod
    def current() -> "Machine":
        attended = all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
        return Machine(
            host=Platform.host(),
            environment=os.environ,
            ask=_ask,
            root=Path("/"),
            downloads=cache.downloads_dir(),
            prefixes=(Path(sys.prefix),),
            registered_sdks=_registered_sdks(),
            msvc_channel=os.environ.get("TORCHWELD_MSVC_CHANNEL") or _MICROSOFT_CHANNEL,
            confirm=_confirm if attended else None,
        )

    def variable(self, name: str) -> str:
        return self.environment.get(name.upper() if self.host.is_windows else name, "").strip()

    def folder(self, name: str) -> Path | None:
        """The path in a variable. cmd's `set X="..."` leaves its quotes in the value."""
        value = self.variable(name).strip('"')
        return Path(value).absolute() if value else None

    def folders(self, name: str = "PATH") -> list[Path]:
        entries = self.variable(name).split(";" if self.host.is_windows else ":")
        return [Path(entry.strip('"')).absolute() for entry in entries if entry]

    def on_path(self, name: str) -> Iterator[Path]:
        """Each program that `name` can mean, starting with the one that a shell would run."""
        suffixes = ("", ".exe", ".cmd", ".bat") if self.host.is_windows else ("",)
        for folder in [Path.cwd()] if os.path.dirname(name) else self.folders():
            for suffix in suffixes:
                if os.path.isfile(program := folder / f"{name}{suffix}"):
                    yield program


def _ask(command: process.Command, depends_on: Sequence[Path] | None) -> str:
    def answer() -> str:
        from torchweld.kit.runner import runner_for

        is_windows = Path(command[0]).suffix == ".exe"
        runner = runner_for(Platform.WINDOWS if is_windows else Platform.host())
        done = process.run(
            runner.command(command), env=runner.environment(), timeout=60, split_errors=True
        )
        if not done.ok:
            raise ChildProcessError
        return done.raw.decode(errors="replace")

    try:
        if depends_on is None:
            return answer()
        stamps = [cache.stamp(path) for path in (command[0], *depends_on)]
        return cache.remembered("answer", (list(command), stamps), answer)
    except OSError:
        return ""


def _confirm(question: str) -> bool:
    """Builds of a matrix may all ask at once, and the user answers once."""
    with _terminal:
        return _answer(question)


@functools.cache
def _answer(question: str) -> bool:
    progress.listener.pause()
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _registered_sdks() -> tuple[Path, ...]:
    found: list[Path] = []
    if sys.platform == "win32":
        import winreg
        from contextlib import suppress

        for view in (winreg.KEY_WOW64_32KEY, winreg.KEY_WOW64_64KEY):
            access = winreg.KEY_READ | view
            with (
                suppress(OSError),
                winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, _KITS_KEY, 0, access) as key,
            ):
                found.append(Path(winreg.QueryValueEx(key, "KitsRoot10")[0]))
    return tuple(found)
