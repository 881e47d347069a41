"""Link with lld-link, or with link.exe when cl.exe is the compiler."""

import os
import re
import subprocess
from pathlib import Path

from torchweld.base import process
from torchweld.kit import llvm
from torchweld.kit.model import Kit
from torchweld.kit.runner import Runner, runner_for
from torchweld.toolchain import case_overlay
from torchweld.toolchain.linking import OVERRIDDEN, Link
from torchweld.toolchain.msvc import run_tool

# What the kit already does, or what means nothing on the other platform.
_GCC_ONLY = re.compile(
    r"-(s|g\d?|O\w?|shared|pthread|rdynamic|f.*|m.*|std=.*|static-lib.*|l(m|dl|rt|pthread|gomp|omp|stdc\+\+))"
    r"|-Wl,(-rpath.*|-R.*|--.*|-z,.*|-s|-O\d|-B.*|-soname.*)"
)
_LLD_LOG = re.compile(rb"lld-link: (?!error|warning)|Command line: ")


def run(link: Link, kit: Kit, folder: Path, cwd: Path) -> tuple[process.Completed, list[str]]:
    assert kit.msvc is not None
    response = folder / "arguments.rsp"
    if kit.compiler == "msvc":
        runner = runner_for(kit.platform)
        arguments = ["/verbose:lib", *_arguments(link, kit, folder, runner)]
        response.write_text(subprocess.list2cmdline(arguments), "utf-16")
        done = run_tool(kit, [str(kit.msvc.bin_dir / "link.exe"), f"@{runner.path(response)}"], cwd)
        # Its words are in the user's language, but each library has a line that starts with spaces.
        read = re.findall(r"(?im)^ {4}.*?([^\\/\s][^\\/\n]*\.lib)\W*$", done.output)
        said = [line for line in done.raw.splitlines(True) if re.search(rb"LNK\d|[?\"]", line)]
        names = [*read, *(each.rpartition(" ")[2] for each in read)]
        return process.Completed(done.status, b"".join(said)), names
    overlays = [f"/vfsoverlay:{path}" for path in case_overlay.overlays(kit.msvc.lib_dirs)]
    arguments = ["/lldignoreenv", "/verbose", *overlays, *_arguments(link, kit, folder, Runner())]
    response.write_text(subprocess.list2cmdline(arguments), "utf-8")
    done = process.run([*llvm.tool("lld-link"), "--rsp-quoting=windows", f"@{response}"], cwd=cwd)
    read = [*map(os.fsdecode, re.findall(rb"(?m)^lld-link: Reading (.*[^)\s])\r?$", done.raw))]
    said = [line for line in done.raw.splitlines(True) if not _LLD_LOG.match(line)]
    return process.Completed(done.status, b"".join(said)), read


def _arguments(link: Link, kit: Kit, folder: Path, runner: Runner) -> list[str]:
    assert kit.msvc is not None
    path = runner.path
    has_openmp = (kit.torch.lib_dir / "libiomp5md.dll").is_file()
    # Every DLL that includes torch's headers exports some of torch's symbols too.
    of_torch = {kit.torch.link_dirs[0] / f"{name}.lib" for name in ("c10", "torch_cpu")}
    libraries = sorted((*link.libraries, *link.on_demand), key=lambda each: each not in of_torch)
    return [
        *("/nologo", "/machine:x64", "/incremental:no", "/Brepro", "/opt:ref", "/opt:noicf"),
        *(["/dll"] if link.kind == "shared" else []),
        *(["/debug", "/pdbaltpath:%_PDB%"] if link.debug else []),
        f"/out:{path(folder / link.name)}",
        # link.exe would add .obj to a name that has no dot, as those in the cache's store have.
        *(path(each) + "." * (kit.compiler == "msvc" and not each.suffix) for each in link.objects),
        *(f"/wholearchive:{path(each)}" for each in link.whole_archives),
        *(f"/libpath:{path(each)}" for each in (*link.library_dirs, *kit.msvc.lib_dirs)),
        *(path(each) if isinstance(each, Path) else windows_library(each) for each in libraries),
        # Torch's own OpenMP runtime takes their place.
        *(f"/nodefaultlib:{name}.lib" for name in ("vcomp", "libomp") if has_openmp),
        *(f"/export:{symbol}" for symbol in link.exports),
        *(
            _for_windows(flag)
            for flag in link.flags
            if not (_GCC_ONLY.fullmatch(flag) or OVERRIDDEN.fullmatch(flag))
        ),
    ]


def windows_library(name: str) -> str:
    return name if name.lower().endswith(".lib") else f"{name}.lib"


def _for_windows(flag: str) -> str:
    if flag.startswith("-L") and not flag.upper().startswith("-LIBPATH:"):
        return f"/libpath:{flag[2:]}"
    return windows_library(flag[2:]) if re.fullmatch(r"-l[\w.+-]+", flag) else flag
