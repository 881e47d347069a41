"""Link through g++, with lld where it can."""

import os
import re
from pathlib import Path

from torchweld.base import process
from torchweld.kit import llvm, sysroot
from torchweld.kit.model import Kit
from torchweld.toolchain import depfile
from torchweld.toolchain.linking import OVERRIDDEN, Link

_MSVC_OPTION = re.compile(
    r"(?i)[-/](dll|debug|ltcg|opt|incremental|nologo|ignore|manifest\w*|machine|openmp)(:.*)?"
)


def run(link: Link, kit: Kit, folder: Path, cwd: Path) -> tuple[process.Completed, list[str]]:
    assert kit.gcc is not None
    flags = [
        flag
        for flag in link.flags
        if not (_MSVC_OPTION.fullmatch(flag) or OVERRIDDEN.fullmatch(flag))
    ]
    collecting = ["-Wl,--gc-sections"] * (link.collects_sections and not kit.is_plain)
    kept = ["-Wl,--push-state,--no-as-needed", *map(_library, link.kept), "-Wl,--pop-state"]
    # torch exports some of the same by accident, which its next release may not.
    is_static = any(flag in ("-static", "-static-libstdc++", "-nostdlib") for flag in flags)
    private_runtime = [f"-l{sysroot.NONSHARED}"] if kit.gcc.sysroot and not is_static else []
    arguments = [
        *(["-shared", f"-Wl,-soname,{link.name}"] if link.kind == "shared" else []),
        *("-o", str(folder / link.name), "-pthread", *collecting),
        *map(str, link.objects),
        *("-Wl,--whole-archive", *map(str, link.whole_archives), "-Wl,--no-whole-archive"),
        # The compiler's own libstdc++ comes before one that a prefix has.
        *(f"-L{path}" for path in (kit.gcc.install_dir, *link.library_dirs)),
        *flags,
        *kept,
        *("-Wl,--start-group", *["-Wl,--as-needed"] * link.drops_unused),
        *private_runtime,
        *map(_library, link.libraries),
        *("-Wl,--as-needed", *map(_library, link.on_demand), "-Wl,--end-group"),
        # Unlike a RUNPATH, an RPATH also serves the libraries that lie beside the binary.
        *(["-Wl,--disable-new-dtags"] if "$ORIGIN" in link.run_paths else []),
        *(part for path in link.run_paths for part in ("-Xlinker", f"-rpath={path}")),
    ]
    response, listing = folder / "arguments.rsp", folder / "read.rsp"
    quoted = (re.sub(r"([\s\\'\"])", r"\\\1", argument) for argument in arguments)
    response.write_text("\n".join(quoted), "utf-8", "surrogateescape")
    command = [str(link.program or kit.gcc.cxx), f"@{response}"]
    if not kit.is_plain:
        lld = llvm.script("ld.lld", llvm.tool("ld.lld"))
        # Unlike GNU ld, lld would drop a section that is found only by its __start_ symbol.
        options = ["-fuse-ld=lld", f"-B{lld.parent}", "-Wl,-z,nostart-stop-gc"]
        done = process.run(
            [*command, *options, "-Xlinker", f"--dependency-file={listing}"], cwd=cwd
        )
        if done.ok or "undefined" in done.output:
            return done, depfile.read(listing, cwd) if done.ok else []
    # The system's linker knows options, and reads objects, that lld does not.
    done = process.run([*command, "-Wl,--trace"], cwd=cwd, split_errors=True)
    traced = os.fsdecode(done.raw).splitlines()
    # Before binutils 2.33, a library's line is "-lNAME (PATH)".
    read = [re.sub(r"^-l\S+ \((.*)\)$", r"\1", line) for line in traced]
    return process.Completed(done.status, done.raw_errors), read


def _library(library: Path | str) -> str:
    return str(library) if isinstance(library, Path) else f"-l{library}"
