"""Made-up machines: folders laid out like real installations, and programs with set answers."""

import json
from dataclasses import replace
from pathlib import Path

from support import write_files

from torchweld.kit.machine import Machine
from torchweld.kit.model import Torch, numbers
from torchweld.target.platform import Platform

# For each CUDA: the first _MSC_VER that it refuses, the last GCC it accepts, its architectures.
CUDA = {
    "11.8": (1940, 11, (35, 50, 60, 70, 75, 80, 86, 89, 90)),
    "12.1": (1940, 12, (50, 60, 70, 75, 80, 86, 89, 90)),
    "12.4": (1950, 13, (50, 60, 70, 75, 80, 86, 89, 90)),
    "12.6": (1950, 13, (50, 60, 70, 75, 80, 86, 89, 90)),
    "12.8": (1950, 14, (50, 60, 70, 75, 80, 86, 89, 90, 100, 120)),
    "13.0": (1950, 15, (75, 80, 86, 89, 90, 100, 103, 120, 121)),
}
HOST_CONFIG = """
    #if !defined(__HOST_CONFIG_H__)
    #define __HOST_CONFIG_H__
    #if defined(__CUDACC__)
    #if !__NV_NO_HOST_COMPILER_CHECK
    #if defined(__GNUC__)
    #if __GNUC__ > {gcc}
    #error -- this message says that gcc 5 is the last
    #endif /* __GNUC__ > 5 */
    #endif
    #if defined(_WIN32)
    #if _MSC_VER < 1910 || _MSC_VER >= {msvc}
    #error -- this message says that 2017 is the last
    #elif _MSC_VER >= 1910 && _MSC_VER < 1910
    #pragma message("deprecated")
    #endif /* _MSC_VER >= 1920 */
    #endif
    #endif
    #endif
    #endif
"""
STL_CHECKS = """
    #if _STL_COMPILER_PREPROCESSOR
    #ifndef _ALLOW_COMPILER_AND_STL_VERSION_MISMATCH
    #if defined(__CUDACC__) && defined(__CUDACC_VER_MAJOR__)
    #if __CUDACC_VER_MAJOR__ < {0} \\
        || (__CUDACC_VER_MAJOR__ == {0} && __CUDACC_VER_MINOR__ < {1})
    _EMIT_STL_ERROR(STL1002, "old CUDA");
    #endif // old CUDA
    #elif defined(__clang__)
    #if __clang_major__ < {clang}
    _EMIT_STL_ERROR(STL1000, "old Clang");
    #endif
    #endif
    #endif
    #endif
"""
MATH_HEADERS = ("cublas_v2.h", "cusparse.h", "cusolverDn.h")


def toolset_files(version, *, cl=True, arch="x64", clang=19):
    oldest_cuda = (12, 4) if numbers(version) >= (14, 40) else (11, 6)
    files = {
        "include/vcruntime.h": "",
        "include/yvals_core.h": STL_CHECKS.format(*oldest_cuda, clang=clang),
        f"lib/{arch}/msvcrt.lib": "",
        **({f"bin/Hostx64/{arch}/cl.exe": ""} if cl else {}),
    }
    return {f"VC/Tools/MSVC/{version}/{name}": text for name, text in files.items()}


class FakeMachine:
    """Each method installs something and gives the machine back, so that they chain."""

    def __init__(self, root, host):
        self.root, self.host = root, Platform(host)
        self.programs = root / "Program Files"
        self.programs_x86 = root / "Program Files (x86)"
        self.site = root / "env/lib/python3.11/site-packages"
        self.environment = {}
        self.answers = {}
        self.instances = []
        self.path = [root / "usr/bin"]
        self.fields = {}
        if self.host.is_windows:
            self.set(**{"ProgramFiles": self.programs, "ProgramFiles(x86)": self.programs_x86})

    def set(self, **variables):
        """`{}` in a value stands for the machine's root."""
        for name, value in variables.items():
            name = name.upper() if self.host.is_windows else name
            self.environment[name] = str(value).replace("{}", str(self.root))
        return self

    def files(self, files):
        write_files(self.root, files)
        return self

    def program(self, path, answers=None):
        write_files(self.root, {path: ""})
        self.answers[self.root / path] = answers or {}
        return self

    def on_path(self, folder):
        self.path.insert(0, self.root / folder)
        return self

    def tree(self, folder, *toolsets, **options):
        for version in toolsets:
            write_files(self.root / folder, toolset_files(version, **options))
        return self

    def studio(self, name, version, *toolsets, preview=False, **options):
        """An installation in a folder of the user's choice, which only vswhere knows."""
        self.instances.append(
            {
                "installationPath": str(self.root / name),
                "installationVersion": version,
                "isPrerelease": preview,
            }
        )
        vswhere = self.programs_x86 / "Microsoft Visual Studio/Installer/vswhere.exe"
        self.program(vswhere, {"-all": json.dumps(self.instances, ensure_ascii=False)})
        return self.tree(name, *toolsets, **options)

    def sdk(self, version="10.0.26100.0", tree=None, libraries=True):
        names = [f"Include/{version}/{each}" for each in ("ucrt/stdio.h", "um/Windows.h")]
        names.append(f"Include/{version}/shared/winerror.h")
        if libraries:
            names += [f"Lib/{version}/ucrt/x64/ucrt.lib", f"Lib/{version}/um/x64/kernel32.Lib"]
        kits = (self.root / tree if tree else self.programs_x86) / "Windows Kits/10"
        write_files(kits, dict.fromkeys(names, ""))
        return self

    def gcc(self, version, name="g++"):
        answers = {
            "--version": "g++\nCopyright (C) Free Software Foundation, Inc.",
            "-dumpmachine": "x86_64-linux-gnu",
            "-dumpfullversion": version,
            "-print-libgcc-file-name": f"/usr/lib/gcc/{version}/libgcc.a",
        }
        return self.program(f"usr/bin/{name}", answers)

    def cuda(self, version, folder=None, *, nvcc=True, math=True, layout="installer", target=None):
        target = Platform(target) if target else self.host
        usual = f"usr/local/cuda-{version}"
        if self.host.is_windows:
            usual = f"Program Files/NVIDIA GPU Computing Toolkit/CUDA/v{version}"
        root = self.root / (folder or usual)
        msvc, gcc, known = CUDA[version]
        major, minor = numbers(version)
        files = {
            "include/cuda_runtime_api.h": f"#define CUDART_VERSION  {major * 1000 + minor * 10}\n",
            "include/crt/host_config.h": HOST_CONFIG.format(msvc=msvc, gcc=gcc),
            **{f"include/{name}": "" for name in MATH_HEADERS if math},
        }
        if target.is_windows:
            files |= {"lib/x64/cudart.lib": "", "lib/x64/cudart_static.lib": ""}
        else:
            lib = "lib64" if layout == "installer" else "lib"
            files |= {f"{lib}/libcudart.so.{major}": "", f"{lib}/libcudart_static.a": ""}
            files |= {} if layout == "wheels" else {f"{lib}/libcudart.so": ""}
        write_files(root / "targets/x86_64-linux" if layout == "conda" else root, files)
        if nvcc:
            listing = "".join(f"compute_{each}\n" for each in known)
            self.program(root / "bin" / target.executable("nvcc"), {"--list-gpu-arch": listing})
        return self

    def gpu(self, capability, driver="580.65.06"):
        query = "--query-gpu=name,compute_cap,driver_version"
        name = self.host.executable("usr/bin/nvidia-smi")
        return self.program(name, {query: f"NVIDIA Made-up 1000, {capability}, {driver}\r\n"})

    def having(self, **fields):
        self.fields |= fields
        return self

    def torch(self, cuda=None, version="2.13.0", platform=None):
        root = self.site / "torch"
        write_files(root, {"__init__.py": ""})
        platform = Platform(platform) if platform else self.host
        standard = 20 if numbers(version) >= (2, 13) else 17
        return Torch(root, platform, version, cuda, True, root / "include", cxx_standard=standard)

    @property
    def machine(self):
        path = (";" if self.host.is_windows else ":").join(map(str, self.path))
        machine = Machine(
            host=self.host,
            environment={**self.environment, "PATH": path},
            ask=lambda command, _: self.answers.get(Path(command[0]), {}).get(command[1], ""),
            root=self.root,
            downloads=self.root / "cache/downloads",
        )
        return replace(machine, **self.fields)
