"""Each case times torchweld and its peers, and yields (what, seconds) pairs."""

import importlib
import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import corpus
import psutil
from benchmark_parts import projects

from torchweld.base import cache
from torchweld.kit import llvm
from torchweld.toolchain import openmp

EXAMPLES = Path(__file__).parents[2] / "examples"
TORCHWELD = [sys.executable, "-m", "torchweld"]
STOCK = [sys.executable, "setup.py", "-q", "bdist_wheel"]

_INLINE = """
import sys, time, torch
started = time.perf_counter()
from {module} import load_inline
source = "torch::Tensor shifted(torch::Tensor x) {{ return x.sin() + %s; }}" % sys.argv[1]
assert load_inline("timed", source, functions=["shifted"]).shifted(torch.zeros(1)) == int(sys.argv[1])
print(time.perf_counter() - started)
"""
_INLINE_CUDA = """
import os, sys, time, torch
os.environ["TORCH_CUDA_ARCH_LIST"] = "8.6"
started = time.perf_counter()
from {module} import load_inline
kernel = "__global__ void shift(float* x) {{ x[threadIdx.x] += %s; }}" % sys.argv[1]
kernel += "void shifted(torch::Tensor x) {{ shift<<<1, x.numel()>>>(x.data_ptr<float>()); }}"
assert load_inline("timed", "void shifted(torch::Tensor x);", kernel, functions=["shifted"]).shifted
print(time.perf_counter() - started)
"""
_OP_TIMING = """
import sys, timeit, torch
sys.path.insert(0, sys.argv[1])
import generated
values = torch.randn(int(sys.argv[2]))
print(min(timeit.repeat(lambda: generated.op(values, 2.0), number=200, repeat=25)) / 200)
"""


class Bench:
    """A scratch folder with a cache of its own, which shares only the user's downloads."""

    def __init__(self, folder):
        self.folder, self.made = folder, 0
        self.cache = folder / "cache"
        self.cache.mkdir()
        cache.downloads_dir().mkdir(parents=True, exist_ok=True)
        (self.cache / cache.downloads_dir().name).symlink_to(cache.downloads_dir())
        self.env = {
            **os.environ,
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
            "TORCHWELD_CACHE": str(self.cache),
            "TORCH_EXTENSIONS_DIR": str(self.cache / "build/stock"),
        }

    def empty_caches(self):
        shutil.rmtree(self.cache / "build", ignore_errors=True)

    def fresh(self, name):
        self.made += 1
        return projects.create(name, self.folder / f"project-{self.made}")

    def output(self, command, cwd=None):
        done = subprocess.run(command, cwd=cwd or self.folder, env=self.env, capture_output=True)
        if done.returncode:
            sys.exit(f"{command} failed:\n{(done.stdout + done.stderr).decode()[-4000:]}")
        return done.stdout

    def time(self, command, cwd=None, repeats=1):
        def once():
            started = time.perf_counter()
            self.output(command, cwd)
            return time.perf_counter() - started

        return statistics.median(once() for _ in range(repeats))


def _rebuilds(bench, name, label, command):
    folder = bench.fresh(name)
    yield f"{label} cold", bench.time(command, folder)
    projects.edit(next(each for each in projects.sources(folder) if each.suffix == ".cpp"))
    yield f"{label} edit", bench.time(command, folder)
    yield f"{label} nothing", bench.time(command, folder, repeats=3)


def stock(bench, name):
    yield from _rebuilds(bench, name, "stock", STOCK)


def torchweld(bench, name):
    bench.empty_caches()
    peak, has_ended = [0], threading.Event()

    def watch_memory():
        while not has_ended.wait(0.5):
            with suppress(psutil.Error):
                family = psutil.Process().children(recursive=True)
                peak.append(sum(each.memory_info().rss for each in family))

    threading.Thread(target=watch_memory, daemon=True).start()
    yield from _rebuilds(bench, name, "torchweld", [*TORCHWELD, "build"])
    has_ended.set()
    yield "torchweld warm", bench.time([*TORCHWELD, "build"], bench.fresh(name))
    yield "torchweld peak GiB", max(peak) / (1 << 30)


def after_others(bench, name):
    """With the headers that the other real projects have left in the cache."""
    bench.empty_caches()
    for other in (each for each in corpus.PROJECTS if each != name):
        bench.output([*TORCHWELD, "build"], bench.fresh(other))
    yield "after others", bench.time([*TORCHWELD, "build"], bench.fresh(name))


def windows(bench, name):
    # Fetches the torch and Python, and sets Wine up.
    bench.output([*TORCHWELD, "run", "--platform", "windows", "--", "python", "-V"])
    bench.empty_caches()
    yield (
        "windows cold",
        bench.time([*TORCHWELD, "build", "--platform", "windows"], bench.fresh(name)),
    )


def cmake(bench, name, label="cmake", use_clang=False):
    folder = bench.fresh(name)
    kit = projects.write_cmake(folder)
    compiler = kit.gcc.cxx
    if use_clang:
        options = [
            "--driver-mode=g++",
            "--target=x86_64-linux-gnu",
            "-resource-dir",
            llvm.resource_dir(),
        ]
        options += [
            "-idirafter",
            openmp.header_dir(),
            "-idirafter",
            kit.gcc.install_dir / "include",
        ]
        compiler = llvm.script("clang++", [*llvm.tool("clang"), *map(str, options)])
    configure = ["cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_CXX_COMPILER={compiler}"]
    yield (
        f"{label} cold",
        bench.time(configure, folder) + bench.time(["ninja", "-C", "build"], folder),
    )


def cmake_clang(bench, name):
    yield from cmake(bench, name, "cmake-clang", use_clang=True)


def inline(bench, script=_INLINE):
    def seconds(module, number):
        return float(
            bench.output([sys.executable, "-c", script.format(module=module), str(number)])
        )

    bench.empty_caches()
    yield "stock cold", seconds("torch.utils.cpp_extension", 1)
    for label, number in (("cold", 1), ("warm", 2), ("nothing", 2)):
        yield f"torchweld {label}", seconds("torchweld", number)


def inline_cuda(bench):
    """Needs a CUDA torch and a toolkit, but no GPU."""
    if importlib.import_module("torch").version.cuda:
        yield from inline(bench, _INLINE_CUDA)


def startup(bench):
    yield "torchweld --help", bench.time([*TORCHWELD, "--help"], repeats=9)


def matrix(bench):
    for version in ("3.11", "3.12"):
        bench.output(
            [*TORCHWELD, "run", "--platform", "windows", "--python", version, "--", "python", "-V"]
        )
    for kind, example in (("pybind11", "extension"), ("op library", "ops")):
        folder = shutil.copytree(EXAMPLES / example, bench.folder / example)
        bench.empty_caches()
        for label, version in (("first", "3.11"), ("further", "3.12")):
            command = [*TORCHWELD, "build", "--platform", "windows", "--python", version]
            yield f"{kind}, {label} Python", bench.time(command, folder)


def run_time(bench):
    unpacked = {}
    for label, command in (("stock", STOCK), ("torchweld", [*TORCHWELD, "build"])):
        folder = bench.fresh("generated-1")
        bench.output(command, folder)
        with zipfile.ZipFile(next(folder.glob("dist/*.whl"))) as wheel:
            wheel.extractall(unpacked.setdefault(label, folder / "unpacked"))
    for size in (16, 1 << 20):
        times = {label: [] for label in unpacked}
        # In turns, since the machine's own speed drifts by more than the difference.
        for label, folder in [*unpacked.items()] * 5:
            command = [sys.executable, "-c", _OP_TIMING, folder, str(size)]
            times[label].append(float(bench.output(command)))
        for label, seconds in times.items():
            yield f"{label} µs for {size} elements", min(seconds) * 1e6


PEERS = {
    "torchweld": torchweld,
    "stock": stock,
    "after-others": after_others,
    "cmake": cmake,
    "cmake-clang": cmake_clang,
    "windows": windows,
}
OTHERS = {
    "inline": inline,
    "inline-cuda": inline_cuda,
    "startup": startup,
    "matrix": matrix,
    "run-time": run_time,
}
