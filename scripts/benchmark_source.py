"""Time a fixed sample of PyTorch's own files: stock, with its precompiled header, and with clang.

torchweld source CHECKOUT --libtorch --target cmake_object_order_depends_target_torch_cpu
python scripts/benchmark_source.py CHECKOUT/build_libtorch

The first command configures, and generates the sources. Times are CPU seconds.
"""

import argparse
import json
import re
import resource
import shlex
import subprocess
import tempfile
from pathlib import Path

from torchweld.kit import compilers
from torchweld.kit.machine import Machine
from torchweld.kit.model import KitRequest
from torchweld.kit.select import Needs
from torchweld.target.platform import Platform
from torchweld.toolchain import linux
from torchweld.torch_source import launcher

# PyTorch compiles these without its header.
WITHOUT_OWN_HEADER = re.compile(r"AVX(2|512)|MapAllocator")


def timed(command, folder):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a configured build folder")
    parser.add_argument("--files", type=int, default=40)
    arguments = parser.parse_args()
    folder, host = arguments.folder.absolute(), Platform.host()
    entries = json.loads((folder / "compile_commands.json").read_text())
    commands = {
        each["file"]: shlex.split(each["command"])[:-4]
        for each in entries
        if "torch_cpu.dir" in each["command"] and each["file"].endswith((".cpp", ".cc"))
    }
    names = sorted(commands)
    sample = [
        names[(2 * n + 1) * len(names) // (2 * arguments.files)] for n in range(arguments.files)
    ]
    gcc = compilers.choose_for(KitRequest(), Needs(host, compiler="gcc"), Machine.current()).gcc
    with tempfile.TemporaryDirectory() as scratch:
        launch = launcher.script(Path(scratch), linux.clang_driver(gcc, host))
        own = Path(scratch, "own.h")
        own.write_text("#include <ATen/core/ATen_pch.h>\n")
        usual = max(commands.values(), key=[*commands.values()].count)
        own_header = timed([*usual, "-x", "c++-header", own, "-o", f"{own}.gch"], folder)[0]
        rows, our_headers = [], 0
        for name in sample:
            output = f"{scratch}/file.o"
            files = ["-MD", "-MT", output, "-MF", f"{output}.d", "-o", output, "-c", name]
            stock = with_own = timed([*commands[name], *files], folder)[0]
            if not WITHOUT_OWN_HEADER.search(name):
                with_own = timed([*commands[name], "-include", own, *files], folder)[0]
            known = {*Path(scratch).glob("*/*.pch")}
            ours, said = timed([launch, *commands[name], *files], folder)
            if known != {*Path(scratch).glob("*/*.pch")}:
                with_header, ours = ours, timed([launch, *commands[name], *files], folder)[0]
                our_headers += with_header - ours
            rows.append((stock, with_own, ours))
            print(
                f"{stock:7.1f}{with_own:7.1f}{ours:7.1f}", Path(name).name, said.strip(), flush=True
            )
    totals = [sum(column) for column in zip(*rows, strict=True)]
    print(f"{len(sample)} of {len(names)} files")
    titles = ("stock", "PyTorch's header", "clang and our headers")
    for title, total, headers in zip(titles, totals, (0, own_header, our_headers), strict=True):
        print(f"{title:22}{total:7.0f} ({totals[0] / total:.2f}x), and {headers:.0f} for headers")


if __name__ == "__main__":
    main()
