"""Run a target platform's programs: directly, through Wine, or through qemu."""

import atexit
import functools
import os
import shutil
import subprocess
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from torchweld.base import cache, process, progress
from torchweld.binary.platforms import platform_of
from torchweld.causes import failure
from torchweld.kit import conda, sysroot
from torchweld.target.platform import Platform

# Python 3.12 and later ask WMI (wbemprox) for the system's version, which crashes Wine 8.
# Wine's own versions lack functions that torch calls, so Microsoft's are preferred.
_RUNTIME = ("ucrtbase", "msvcp140*", "vcruntime140*", "concrt140", "vcomp140")
_OVERRIDES = (
    "ucrtbase,msvcp140,msvcp140_atomic_wait,vcruntime140,vcruntime140_1,concrt140,vcomp140=n,b;"
    "mscoree,mshtml,wbemprox,winemenubuilder.exe=d"
)
# The host's values of these would mislead a Windows program.
_HOST_ONLY = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "CC", "CXX", "CUDA_HOME")


class Runner:
    """Runs programs of this machine's own platform."""

    def path(self, path: Path) -> str:
        """How the program spells `path`."""
        return str(path)

    def local(self, spelt: str) -> Path:
        """The reverse of `path`."""
        return Path(spelt)

    def path_list(self, paths: Iterable[Path]) -> str:
        return os.pathsep.join(map(self.path, paths))

    def command(self, command: process.Command) -> process.Command:
        return command

    def environment(
        self, variables: Mapping[str, str] | None = None, search_first: Iterable[Path] = ()
    ) -> dict[str, str]:
        """The whole environment, with `search_first` at the front of the program's PATH."""
        search = filter(None, [self.path_list(search_first), os.environ.get("PATH")])
        return {**os.environ, "PATH": os.pathsep.join(search), **(variables or {})}

    def run(
        self,
        command: process.Command,
        *,
        cwd: Path | None = None,
        variables: Mapping[str, str] | None = None,
        search_first: Iterable[Path] = (),
        timeout: float | None = None,
    ) -> process.Completed:
        env = self.environment(variables, search_first)
        return process.run(self.command(command), cwd=cwd, env=env, timeout=timeout)


class Wine(Runner):
    """Runs Windows programs in a Wine prefix of torchweld's own, made on first use."""

    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        self._lock = threading.Lock()
        self._keeper: subprocess.Popen[bytes] | None = None

    def path(self, path: Path) -> str:
        return ("Z:" if path.is_absolute() else "") + str(path).replace("/", "\\")

    def local(self, spelt: str) -> Path:
        forward = spelt.replace("\\", "/")
        if forward[1:2] != ":":
            return Path(forward)
        drive = forward[:2].lower()
        return (
            Path(forward[2:]) if drive == "z:" else self.prefix / "dosdevices" / drive / forward[3:]
        )

    def path_list(self, paths: Iterable[Path]) -> str:
        return ";".join(map(self.path, paths))

    def command(self, command: process.Command) -> process.Command:
        self.start()
        return [*_wine(), *command]

    def environment(
        self, variables: Mapping[str, str] | None = None, search_first: Iterable[Path] = ()
    ) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if name not in _HOST_ONLY}
        return {
            "WINEDEBUG": "-all",
            **inherited,
            # Wine reads file names in the locale's encoding.
            "LC_ALL": "C.UTF-8",
            "WINEPREFIX": str(self.prefix),
            "WINEDLLOVERRIDES": _OVERRIDES,
            "WINEPATH": self.path_list(search_first),
            # Wine 8 lacks the NUMA call that Intel's OpenMP makes at start-up.
            "KMP_AFFINITY": "disabled",
            **(variables or {}),
        }

    def start(self) -> None:
        """Keep Wine's services up, away from our pipes, until this process ends."""
        with self._lock:
            if self._keeper is not None:
                return
            cache.fetched(self.prefix, self._create)
            # cmd.exe ends with its input, so also when this process is killed.
            self._keeper = keeper = subprocess.Popen(
                [*_wine(), "cmd", "/q", "/k", "echo ready"],
                env=self.environment(),
                cwd="/",
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            assert keeper.stdout is not None and keeper.stdin is not None
            keeper.stdout.readline()
            atexit.register(keeper.stdin.close)

    def _create(self, prefix: Path) -> None:
        wine = _wine()
        runtime = conda.prefix(["vc14_runtime", "ucrt"], Platform.WINDOWS)
        env = self.environment({"WINEPREFIX": str(prefix), "WINEDLLOVERRIDES": "mscoree,mshtml=d"})
        prefix.mkdir()
        # The second setting keeps a crashed program from waiting on a dialog that nobody sees.
        settings = [
            (r"HKCU\Software\Wine", "Version", "REG_SZ", "win10"),
            (r"HKCU\Software\Wine\WineDbg", "ShowCrashDialog", "REG_DWORD", "0"),
        ]
        with progress.activity("setting up Wine"):
            for name, value, kind, data in settings:
                command = [*wine, "reg", "add", name, "/v", value, "/t", kind, "/d", data, "/f"]
                # The pipe closes only when Wine's services have stopped and saved the registry.
                done = process.run(command, env=env, timeout=300)
                if not done.ok:
                    message = "Wine could not set up its prefix."
                    raise failure("wine-not-found", message, evidence=[done.output])
            if server := shutil.which("wineserver"):
                process.run([server, "-w"], env=env, timeout=60)
        for pattern in _RUNTIME:
            for library in runtime.glob(f"{pattern}.dll"):
                target = prefix / "drive_c/windows/system32" / library.name
                target.unlink(missing_ok=True)
                shutil.copyfile(library, target)


class Qemu(Runner):
    """Runs Linux programs for another processor, on the oldest glibc that torch supports."""

    def __init__(self, platform: Platform) -> None:
        self.platform = platform

    def command(self, command: process.Command) -> process.Command:
        # Compilers and scripts are this machine's own.
        if platform_of(Path(command[0])) is not self.platform:
            return command
        name = self.platform.processor.name
        qemu = qemu_program(self.platform) or Path(
            conda.prefix([f"qemu-execve-{name}"], Platform.host()), "bin", f"qemu-execve-{name}"
        )
        # As a variable, it also reaches the qemu that the kernel may start for a child process.
        root = sysroot.system(self.platform)
        return ["env", f"QEMU_LD_PREFIX={root}", qemu, *command]


def qemu_program(platform: Platform) -> str | None:
    name = f"qemu-{platform.processor.name}"
    return shutil.which(f"{name}-static") or shutil.which(name)


def wine_program() -> str | None:
    return shutil.which("wine") or shutil.which("wine64")


@functools.cache
def _fixed_addresses() -> list[str]:
    """Without Wine's preloader, as on Debian, a heap at a random address now and then lies where
    Windows needs its shared page, and the program does not start. Containers may forbid this."""
    setarch = shutil.which("setarch")
    command = [setarch, "x86_64", "-R"] if setarch else []
    return command if command and process.run([*command, "true"]).ok else []


def _wine() -> list[str]:
    if program := wine_program():
        return [*_fixed_addresses(), program]
    raise failure("wine-not-found", "Running Windows programs on Linux needs Wine.")


@functools.cache
def _wine_runner(prefix: Path) -> Wine:
    return Wine(prefix)


def runner_for(platform: Platform) -> Runner:
    if platform.needs_wine:
        return _wine_runner(cache.downloads_dir("wine"))
    return Qemu(platform) if platform.is_cross else Runner()
