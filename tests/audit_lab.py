"""Tiny binaries, made by the bundled clang and lld without torch's headers."""

import functools
import os
import subprocess
import textwrap
import zipfile
from pathlib import Path

import pytest

from torchweld.kit import llvm
from torchweld.kit.assemble import runtime
from torchweld.kit.model import KitRequest
from torchweld.target.platform import Platform
from torchweld.toolchain.case_overlay import overlays

# Functions that every supported torch exports, declared by hand.
USES_TORCH = """
namespace c10 { enum class DeviceType : signed char; IMPORT bool isValidDeviceType(DeviceType); }
extern "C" EXPORT bool valid() { return c10::isValidDeviceType({}); }
"""
USES_STABLE_TORCH = """
extern "C" IMPORT int aoti_torch_device_type_cpu();
extern "C" EXPORT int cpu() { return aoti_torch_device_type_cpu(); }
"""


def entry_point(name):
    return f'extern "C" EXPORT void* PyInit_{name}() {{ return nullptr; }}\n'


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def wheel(path, members, metadata=""):
    name, version = path.name.split("-")[:2]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}"
        archive.writestr(f"{name}-{version}.dist-info/METADATA", text)
        for member, content in members.items():
            archive.writestr(member, content if isinstance(content, str) else content.read_bytes())
    return path


def ids(findings, severity="error"):
    return [each.id for each in findings if each.severity == severity]


def text(findings):
    return "\n".join("\n".join([each.message, *each.evidence, each.fix]) for each in findings)


class Lab:
    def __init__(self, folder, platform, torch=None):
        self.folder, self.torch = folder, torch
        self.platform, self.is_windows = Platform(platform), platform == "windows"
        self.module_suffix = ".pyd" if self.is_windows else ".abi3.so"
        self.count = 0

    def compile(self, source, *flags, name=None, target=None, runtime="dll", compiler=None):
        self.count += 1
        path = self.folder / f"{name or f'unit{self.count}'}.cpp"
        attributes = (
            ("__declspec(dllexport)", "__declspec(dllimport)") if self.is_windows else ("", "")
        )
        header = "#define EXPORT {}\n#define IMPORT {}\n".format(*attributes)
        path.write_text(header + textwrap.dedent(source), encoding="utf-8")
        output = path.with_suffix(self.platform.system.object_suffix)
        target = target or self.platform.triple
        clang = [*llvm.tool("clang"), "--driver-mode=g++", f"--target={target}"]
        clang += ["-resource-dir", llvm.resource_dir()]
        if target.endswith("msvc"):
            root = os.environ.get("TORCHWELD_MSVC_ROOT")
            clang += [
                f"-fms-runtime-lib={runtime}",
                *(["-Xmicrosoft-windows-sys-root", root] if root else []),
            ]
        position = [] if self.is_windows else ["-fPIC"]
        run(
            *([compiler] if compiler else clang),
            "-std=c++20",
            *position,
            *flags,
            "-c",
            path,
            "-o",
            output,
        )
        return output

    def torch_libraries(self, *names):
        spelt = (f"{each}.lib" if self.is_windows else f"lib{each}.so" for each in names)
        return [self.torch.lib_dir / each for each in spelt]

    def link(self, name, *inputs, flags=(), is_program=False):
        """Inputs are source text, objects, archives or libraries that this made."""
        output = self.folder / name
        output.parent.mkdir(parents=True, exist_ok=True)
        files = [self.compile(each) if isinstance(each, str) else each for each in inputs]
        if self.is_windows:
            files = [e.with_suffix(".lib") if e.suffix in (".dll", ".pyd") else e for e in files]
            kind = [] if is_program else ["/dll"]
            run(
                *llvm.tool("lld-link"),
                *kind,
                *self._windows_libraries(),
                *flags,
                *files,
                f"/out:{output}",
            )
        else:
            kind = [] if is_program else ["-shared", f"-Wl,-soname,{output.name}"]
            run("g++", *kind, "-Wl,--as-needed", *flags, *files, "-o", output)
        return output

    def library(self, name, *inputs, **options):
        folder, _, stem = name.rpartition("/")
        return self.link(
            os.path.join(folder, self.platform.shared_library(stem)), *inputs, **options
        )

    def module(self, name, *inputs, **options):
        stem = name.rpartition("/")[2]
        return self.link(name + self.module_suffix, entry_point(stem), *inputs, **options)

    def program(self, name, *inputs, **options):
        return self.link(self.platform.executable(name), *inputs, is_program=True, **options)

    def archive(self, name, *objects, thin=False):
        output = self.folder / self.platform.static_library(name)
        if self.is_windows and not thin:
            run(*llvm.tool("lib"), f"/out:{output}", *objects)
        else:
            run(*llvm.tool("ar"), "qcsT" if thin else "qcs", output, *objects)
        return output

    def stand_in(self, name, source):
        """A library to link against and then leave behind: another torch's, or a vendor's."""
        stem = name.partition(".")[0]
        return self.link(f"elsewhere/{stem}{self.count}/{name}", source)

    def _windows_libraries(self):
        root = os.environ.get("TORCHWELD_MSVC_ROOT")
        if not root or os.name == "nt":
            return [f"/winsysroot:{root}"] if root else []
        folders = (
            *Path(root).glob("Windows Kits/10/Lib/*/um/x64"),
            *Path(root).glob("VC/Tools/MSVC/*/lib/x64"),
        )
        return [f"/winsysroot:{root}", *(f"/vfsoverlay:{each}" for each in overlays(folders))]


@functools.cache
def torch_for(platform):
    return runtime(KitRequest(platform=Platform(platform)))[0]


def lab_for(request, platform):
    """Nothing is run, so Windows needs no Wine."""
    if platform == "windows":
        request.getfixturevalue("msvc")
    elif os.name == "nt":
        pytest.skip("Linux binaries cannot be built on Windows")
    return Lab(request.getfixturevalue("tmp_path"), platform, torch_for(platform))


def defines(name):
    return f'extern "C" EXPORT int {name}() {{ return 1; }}\n'


def calls(name, caller="caller"):
    return f'extern "C" {{ IMPORT int {name}(); EXPORT int {caller}() {{ return {name}(); }} }}\n'


def sound_module(lab, name="demo/_C", *more, **options):
    return lab.module(name, USES_TORCH, *more, *lab.torch_libraries("c10"), **options)


def wheel_of(lab, *files, version="1.0", init="", metadata=""):
    members = {each.relative_to(lab.folder).as_posix(): each for each in files}
    path = lab.folder / f"demo-{version}-cp310-abi3-{lab.platform.wheel_tag}.whl"
    return wheel(path, {"demo/__init__.py": init, **members}, metadata)
