"""Build and run programs, with torchweld and as a plain linker would."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support import EXAMPLES, torchweld_json, write_files

from torchweld.kit.model import KitRequest
from torchweld.kit.runner import runner_for
from torchweld.link import kit_libraries
from torchweld.project.description import describe
from torchweld.target.platform import Platform
from torchweld.toolchain import linking, select
from torchweld.workflow.build import compile_project
from torchweld.workflow.options import BuildOptions

TOOLCHAINS = [
    "linux-clang",
    "windows-clang",
    pytest.param("windows-msvc", marks=pytest.mark.slow),
    pytest.param("linux-gcc", marks=pytest.mark.slow),
]
ON_WINDOWS = TOOLCHAINS[1:3]
# The same first lines everywhere, so that all tests share one precompiled header.
ATEN = "#include <ATen/ATen.h>\n#include <torch/library.h>\n"


class Bench:
    """A folder in which projects are built with one toolchain."""

    def __init__(self, request, toolchain):
        name, self.compiler = toolchain.split("-")
        self.platform = Platform(name)
        self.is_windows = self.platform.is_windows
        if self.is_windows:
            request.getfixturevalue("msvc")
            request.getfixturevalue("wine")
        elif self.platform.is_cross:
            pytest.skip("Linux binaries cannot be built on Windows")
        self.folder = request.getfixturevalue("tmp_path")
        self.output = self.folder / "dist"
        # Each program folder holds a copy of torch.
        request.addfinalizer(lambda: shutil.rmtree(self.folder, ignore_errors=True))

    def example(self, name):
        ignored = shutil.ignore_patterns("build", "dist")
        return shutil.copytree(EXAMPLES / name, self.folder / name, ignore=ignored)

    def project(self, files, name="my projé"):
        return write_files(self.folder / name, files)

    def build(self, project, *options, **keywords):
        chosen = ("--platform", self.platform.value, "--compiler", self.compiler)
        return torchweld_json("build", project, *chosen, "-o", self.output, *options, **keywords)

    def run(self, program, *arguments, libraries=None):
        """`libraries` is a folder to search, for a program that does not stand on its own."""
        variables = {"LD_LIBRARY_PATH": str(libraries or "")}
        return runner_for(self.platform).run(
            [program, *arguments],
            cwd=self.folder,
            variables=variables,
            search_first=filter(None, [libraries]),
            timeout=180,
        )

    def run_moved(self, program, *arguments):
        moved = program.parent.rename(self.folder / f"moved {program.name}")
        return self.run(moved / program.name, *arguments)

    def plain_linker(self, project):
        return PlainLinker(self, project)


class PlainLinker:
    """Links a project's objects as they are given, without any repair."""

    def __init__(self, bench, project):
        request = KitRequest(platform=bench.platform, compiler=bench.compiler)
        options = BuildOptions(project, request, write_compile_commands=False)
        _, built, self.ctx = compile_project(describe(project), options)
        self.kit, self.folder = self.ctx.kit, bench.folder / "plain"
        self.objects = {each.job.source.name: each for each in built.objects}
        self.folder.mkdir()

    def link(self, name, kind, sources, *libraries):
        compiled = [self.objects[each] for each in sources]
        parts = (*(e.companion for e in compiled if e.companion), *(e.path for e in compiled))
        torch = kit_libraries.libraries(
            self.kit, uses_torch=True, uses_python=False, uses_cuda=False
        )
        link = linking.Link(
            kind,
            name,
            tuple(dict.fromkeys(parts)),
            (*libraries, *torch),
            tuple(kit_libraries.library_dirs(self.kit, uses_cuda=False)),
            run_paths=("$ORIGIN",),
        )
        return select.tools_for(self.kit).link(link, self.folder, self.folder)[0]

    def job_without_defines(self, source, suffix):
        job = self.objects[source].job
        return replace(job, defines=tuple(e for e in job.defines if not e[0].endswith(suffix)))


def artifact(report, kind, name=""):
    """The one artifact of that kind whose file name holds `name`."""
    paths = [Path(each["path"]) for each in report["artifacts"] if each["kind"] == kind]
    (path,) = (each for each in paths if name in each.name)
    return path


def target(name, kind, sources, **keys):
    """A target's table, as TOML."""
    entries = {"kind": kind, "sources": sources, **keys}
    lines = (f"{key.replace('_', '-')} = {value!r}" for key, value in entries.items())
    return f'[tool.torchweld.targets."{name}"]\n' + "\n".join(lines) + "\n"
