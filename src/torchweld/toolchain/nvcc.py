"""nvcc, run directly or through Wine."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from torchweld.base import cache, files, process
from torchweld.causes import failure
from torchweld.kit import gcc as gccs
from torchweld.kit import msvc, version_checks
from torchweld.kit.machine import Machine
from torchweld.kit.model import Cuda, Kit
from torchweld.kit.runner import runner_for
from torchweld.toolchain import depfile, dialects, flags, nvcc_flags, nvcc_steps
from torchweld.toolchain.ascii_paths import AsciiPaths
from torchweld.toolchain.gnu import Gcc
from torchweld.toolchain.model import Compile, Compiler, Precompiled
from torchweld.toolchain.msvc import character_set, included, preprocessor
from torchweld.toolchain.nvcc_flags import whole

_TORCHS_OWN_WARNINGS = (4068, 4244, 4251, 4267, 4275)
_CL = (
    "/MD",
    "/EHsc",
    "/bigobj",
    "/Zc:__cplusplus",
    *(f"/wd{each}" for each in _TORCHS_OWN_WARNINGS),
)
# Remarks on the DLL interfaces of torch's classes.
_QUIET_ON_WINDOWS = "--diag-suppress=1388,1390,1391,1394"
# Planning turns these into arguments, where the cache sees them.
_CLEARED = dict.fromkeys(("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CL", "_CL_"), "")
_PLAIN_VALUE = re.compile(r"[\w.+-]*", re.ASCII)
_SHELL_SYNTAX = re.compile(r'[`$"\n]')
# A crashed program can spin for ever under Wine.
_WINE_TIME_LIMIT = 4 * 3600


class Nvcc(Compiler):
    name = "nvcc"

    def __init__(self, kit: Kit) -> None:
        assert kit.cuda is not None
        self.kit = kit
        self.cuda: Cuda = kit.cuda
        self.runner = runner_for(kit.platform)
        self.spelling = AsciiPaths(self.runner) if kit.platform.is_windows else self.runner

    @property
    def identity(self) -> object:
        host = self.kit.msvc.version if self.kit.msvc else Gcc(self.kit).identity
        return [self.cuda.version, cache.stamp(self.cuda.nvcc), host]

    @property
    def release(self) -> str:
        """With its third number: "13.0.88"."""
        printed = re.search(
            r"\bV([\d.]+)", Machine.current().ask([self.cuda.nvcc, "--version"], ())
        )
        return printed[1] if printed else self.cuda.version

    @property
    def builtin_dirs(self) -> tuple[Path, ...]:
        return *self.kit.host_compiler.include_dirs, *self.cuda.real_include_dirs

    def compile(self, job: Compile, output: Path, using: Precompiled | None = None) -> list[str]:
        path = self._path
        own = nvcc_flags.read(job.flags, self.cuda)
        defines, header = self._defines(job)
        includes = [*header, *job.forced_includes]

        def near(each: Path) -> str:
            # nvcc works out the whole path too, so that has to suit it as well.
            return path(job.spell(each) if path(each) == self.runner.path(each) else each)

        return [
            *self._driver(job, own),
            *(["-rdc=true"] if own.relocatable else []),
            # nvcc has no GNU dialects, and nothing after C++20.
            f"-std=c++{min(flags.standard_year(job.standard or 'c++17'), 20)}",
            *own.other,
            *defines,
            *(f"-I{whole(near(folder))}" for folder in job.include_dirs),
            *(part for folder in job.system_dirs for part in ("-isystem", whole(path(folder)))),
            *(part for each in includes for part in ("-include", whole(path(each)))),
            *("-MD", "-MF", f"{path(output)}.d"),
            *("-c", near(job.source), "-o", path(output)),
        ]

    def device_link(self, job: Compile, objects: Sequence[Path], output: Path) -> list[str]:
        """The command that links the device code of `objects`, with the flags of `job`."""
        own = nvcc_flags.read(job.flags, self.cuda)
        # With the project's own -dlink, they are all meant for this step.
        wanted = (each for each in own.other if each == "-dlto" or "-dlink" in own.other)
        driver = [*self._driver(job, own), *(each for each in wanted if each != "-dlink")]
        folders = [f"-L{whole(self._path(each))}" for each in self.cuda.lib_dirs]
        return [*driver, "-dlink", *folders, *map(self._path, objects), "-o", self._path(output)]

    def dependencies(self, job: Compile, output: Path) -> list[str]:
        names = depfile.parse(os.fsdecode(Path(f"{output}.d").read_bytes()))
        read = {files.tidy(str(job.root / self.spelling.local(name))) for name in names}
        return job.as_searched(sorted(read))

    def untranslated(self, job: Compile) -> list[str]:
        own = nvcc_flags.read(job.flags, self.cuda)
        return [*own.left_out, *self._host_flags(job, own)[1]]

    def run(self, command: list[str], cwd: Path) -> process.Completed:
        # In the temporary folder its files would have random names, and outlive a kill.
        folder = self._path(self.spelling.local(command[-1]).parent)
        command = [*command, "--keep", "--keep-dir", folder]
        if not self.kit.msvc:
            return self.run_step(command, cwd)
        # Two architectures at a time fit in the memory that is set aside for one nvcc.
        done = self.run_step([*command, "--threads=2"], cwd, {"TMP": folder, "TEMP": folder})
        if not done.ok and re.search(rb"nvcc fatal|C1083", done.raw):
            _refuse_other_than_ascii(command)
        return done

    def steps(self, job: Compile, output: Path) -> tuple[nvcc_steps.Steps | None, str]:
        """What it would run, with its files beside `output`, and what it says of the command."""
        keep = ["--keep", "--keep-dir", self._path(output.parent), "--dryrun"]
        done = self.run_step([*self.compile(job, output), *keep], job.root)
        text = os.fsdecode(done.raw)
        steps = nvcc_steps.parse(text, for_windows=self.kit.platform.is_windows)
        return steps if done.ok else None, re.sub(r"(?m)^#\$ .*\n?", "", text)

    def preprocess(
        self, command: list[str], job: Compile, output: Path
    ) -> tuple[process.Completed, list[str]]:
        """Run the first step of a pass. Also returns the files that it read."""
        listing = output.with_suffix(".d")
        if not self.kit.msvc:
            done = self.run_step([*command, "-o", output, "-MD", "-MF", listing], job.root)
            return done, job.as_searched(depfile.read(listing, job.root)) if done.ok else []
        words = [str(self.kit.msvc.bin_dir / "cl.exe"), *(e for e in command[1:] if e != "-E")]
        files = ["/P", f"/Fi{self._path(output)}", "/sourceDependencies", self._path(listing)]
        done = self.run_step([*words, *files], job.root)
        return done, [str(job.source), *included(listing, self.spelling)] if done.ok else []

    def run_step(
        self, command: process.Command, cwd: Path, variables: Mapping[str, str] | None = None
    ) -> process.Completed:
        """Run nvcc or one of its programs."""
        variables = {**(variables or {}), **_CLEARED}
        if not self.kit.msvc:
            return self.runner.run(command, cwd=cwd, variables=variables)
        done = self.runner.run(
            command,
            cwd=cwd,
            variables={**msvc.environment(self.kit.msvc, self.spelling), **variables},
            search_first=self.kit.msvc.program_dirs,
            timeout=_WINE_TIME_LIMIT if self.kit.platform.is_cross else None,
        )
        # cl prints the name of each file that it reads.
        name = re.compile(rb"[^:]+\.(cu|cudafe1\.cpp|stub)\s*")
        lines = (line for line in done.raw.splitlines(True) if not name.fullmatch(line))
        return process.Completed(done.status, b"".join(lines))

    def _driver(self, job: Compile, own: nvcc_flags.Flags) -> list[str]:
        if self.kit.msvc:
            host = ["-ccbin", self._path(self.kit.msvc.bin_dir), "--use-local-env"]
            host.append(_QUIET_ON_WINDOWS)
        else:
            assert self.kit.gcc is not None
            host = ["-ccbin", self._path(job.program or self.kit.gcc.cxx)]
        passed_on = (f"-Xcompiler={whole(flag)}" for flag in self._host_flags(job, own)[0])
        return [self._path(self.cuda.nvcc), *host, *passed_on, *own.targets]

    def _host_flags(self, job: Compile, own: nvcc_flags.Flags) -> tuple[list[str], list[str]]:
        """The host compiler's flags, and those that it cannot be given."""
        is_windows = self.kit.platform.is_windows
        bare = Compile(job.source, "c++", job.root, optimisation=job.optimisation)
        host, refused = flags.apply(bare, own.host, for_windows=is_windows)
        openmp, debug = job.openmp or host.openmp, job.debug or host.debug
        if is_windows:
            spelt, unknown = dialects.for_msvc(host.flags)
            level = "/Od" if host.optimisation == "0" else "/O2"
            fixed = [
                *_CL,
                *character_set(job, spelt),
                *preprocessor(self.cuda),
                level,
                *["/openmp:llvm"] * openmp,
                *["/Z7"] * debug,
            ]
        else:
            spelt, unknown = dialects.for_gnu(host.flags, for_windows=False)
            fixed = ["-fPIC", f"-O{host.optimisation}", *["-fopenmp"] * openmp, *["-g"] * debug]
        fixed += [
            flag for flag in own.host if re.match(r"[-/][DUI].", flag) and flag not in refused
        ]
        return [*fixed, *spelt], [*refused, *unknown]

    def _defines(self, job: Compile) -> tuple[list[str], list[Path]]:
        """nvcc passes a value through a shell, so one that would not survive goes in a header."""
        arguments, lines = [], []
        for name, value in job.defines:
            if value is None:
                arguments.append(f"-U{name}")
            elif _PLAIN_VALUE.fullmatch(name + value):
                arguments.append(f"-D{name}={value}")
            else:
                lines.append(f"#define {name} {value}\n")
        text = "".join(lines)
        header = cache.build_dir("headers", f"defines-{cache.key(text)}.h")
        return arguments, [cache.write(header, text)] if text else []

    def _path(self, path: Path) -> str:
        spelt = self.spelling.path(path)
        if not self.kit.platform.is_windows and (found := _SHELL_SYNTAX.search(spelt)):
            raise failure(
                "bad-project",
                f"nvcc hands paths to a shell, which would misread the {found[0]!r} in {spelt}.",
                fix="Rename that file or folder.",
            )
        return spelt


def _refuse_other_than_ascii(command: list[str]) -> None:
    if odd := [each for each in command if not each.isascii()]:
        raise failure(
            "file-not-accessible",
            "nvcc.exe cannot open paths with letters outside ASCII, and these have no other name.",
            evidence=odd[:3],
            fix=r"Rename them. If they are in the cache, set TORCHWELD_CACHE to, say, C:\tw.",
        )


def host_compiler(job: Compile, kit: Kit) -> Path | None:
    """The one that the job's -ccbin names, unless it is absent or this nvcc would refuse it."""
    assert kit.cuda is not None and kit.gcc is not None
    named = nvcc_flags.read(job.flags, kit.cuda).host_compiler
    if named and os.path.isdir(named):
        named = os.path.join(named, "gcc")
    program = gccs.other_than_default(named, kit.gcc) if named else None
    gcc = gccs.describe(program, Machine.current()) if program else None
    if gcc is None or any("allow-unsupported-compiler" in flag for flag in job.flags):
        return program
    macros = version_checks.nvcc_macros(kit.cuda.version) | version_checks.gcc_macros(gcc.version)
    is_refused = version_checks.refusal(kit.cuda.include_dirs[0] / "crt/host_config.h", macros)
    return None if is_refused else program
