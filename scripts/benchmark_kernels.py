"""Time a CUDA package beside stock nvcc, and compare their machine code. Run nothing else meanwhile.

python scripts/benchmark_kernels.py --torch 2.14.1 --cuda 13.0 mmcv path/to/checkout
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import corpus
from benchmark_parts import machine_code
from benchmark_parts.cases import TORCHWELD, Bench

from torchweld.compile import objects
from torchweld.engine import resources
from torchweld.engine.context import BuildContext
from torchweld.engine.scheduler import Task
from torchweld.kit.model import KitRequest
from torchweld.project.description import describe
from torchweld.toolchain import select
from torchweld.workflow.build import compile_project
from torchweld.workflow.options import BuildOptions


@contextmanager
def timed(title):
    """Yields a list, which then gets the seconds by the clock and of the processors."""
    seconds, before, started = [], sum(os.times()[:4]), time.perf_counter()
    yield seconds
    seconds += time.perf_counter() - started, sum(os.times()[:4]) - before
    print("  {:56}{:8.1f} s, {:8.1f} s of CPU".format(title, *seconds), flush=True)


def evenly(found, count):
    """A sample of the objects, in the order of their sources' names."""
    found = sorted(found, key=lambda each: each.job.source)
    count = min(count, len(found))
    return [found[(2 * n + 1) * len(found) // (2 * count)] for n in range(count)]


def stock(sample, kit, folder):
    """The same files and flags, with g++ and nvcc as they are, on all cores."""

    def run(numbered):
        job, output = numbered[1].job, folder / f"{numbered[0]}{kit.platform.system.object_suffix}"
        # torch leaves the host's half unoptimised.
        job = replace(job, optimisation="0") if job.language == "cuda" else job
        compiler = select.first_choice(job, replace(kit, compiler=kit.platform.system.own_compiler))
        done = compiler.run(compiler.compile(job, output), job.root)
        assert done.ok, done.output
        return output

    with ThreadPoolExecutor(resources.cores()) as executor:
        return [*executor.map(run, enumerate(sample))]


def build(bench, project, options):
    command = [*TORCHWELD, "build", "-v", "--json", project, *options]
    done = subprocess.run(command, cwd=bench.folder, env=bench.env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout)
    return json.loads(done.stdout), done.stderr.splitlines()


def count(lines, program):
    return sum(line.startswith("$ ") and f"/{program} " in line[:300] for line in lines)


def measure(source, arguments, bench):
    project = shutil.copytree(source, bench.folder / source.name, symlinks=True)
    kit = {name: getattr(arguments, name) for name in ("torch", "cuda")}
    options = [word for name, value in kit.items() if value for word in (f"--{name}", value)]
    with timed("the whole package, to a wheel") as whole:
        report, lines = build(bench, project, [*options, "--cuda-architectures", "8.6"])
    headers = sum("precompiling" in line and "layer 1 " in line for line in lines)
    print(f"  routes: {report['cuda_routes']}; precompiled headers made: {headers}")
    for line in lines:
        if " goes to nvcc:" in line or " is not pruned:" in line:
            print("   ", *shlex.split(line)[2:])
    request = KitRequest(**kit, cuda_architectures="8.6")
    _, built, ctx = compile_project(describe(project), BuildOptions(project, request))
    kernels = [each for each in built.objects if each.job.language == "cuda"]
    others = [each for each in built.objects if each.job.language != "cuda"]
    sample, few = evenly(kernels, arguments.sample), evenly(others, arguments.sample // 2)
    with timed(f"stock, {len(few)} of {len(others)} C++ files") as of_others:
        stock(few, ctx.kit, bench.folder)
    with timed(f"stock, {len(sample)} of {len(kernels)} .cu files") as of_kernels:
        theirs = stock(sample, ctx.kit, bench.folder)
    with timed("torchweld, those .cu files with warm headers") as warm:
        # A macro that nothing uses makes each a new file.
        jobs = [replace(e.job, defines=(*e.job.defines, ("AGAIN_", "1"))) for e in sample]
        again = BuildContext(ctx.kit, project)
        again.scheduler.run([Task(lambda job=job: objects.make(job, again)) for job in jobs])
    estimate = of_kernels[1] * len(kernels) / len(sample) + of_others[1] * len(others) / max(
        len(few), 1
    )
    # A package of few files waits for its longest.
    clock = max(estimate / resources.cores(), of_kernels[0])
    print(
        f"  warm: {of_kernels[0] / warm[0]:.1f}x by the clock, {of_kernels[1] / warm[1]:.1f}x in CPU time"
    )
    print(
        f"  whole: {clock / whole[0]:.1f}x by the clock, {estimate / whole[1]:.1f}x in CPU time, of an estimated {estimate:.0f} s of CPU"
    )
    pairs = [
        (machine_code.of(a), machine_code.of(b.path)) for a, b in zip(theirs, sample, strict=True)
    ]
    differing = [
        key for a, b in pairs for key in a if a[key] != b.get(key) and "EmptyKernel" not in key[1]
    ]
    print(
        f"  {len(differing)} of {sum(len(a) for a, _ in pairs)} kernels differ from stock's",
        *differing[:5],
    )
    if arguments.changes:
        edited = project / sample[0].job.spell(sample[0].job.source)
        with edited.open("a") as file:
            file.write("\nint edited_on_the_host() { return 1; }\n")
        with timed(f"an edit of host code in {edited.name}, to a wheel"):
            lines = build(bench, project, [*options, "--cuda-architectures", "8.6"])[1]
        with timed("stock, that file alone"):
            stock(sample[:1], ctx.kit, bench.folder)
        print(f"  ptxas ran {count(lines, 'ptxas')} times")
        with timed("one more architecture"):
            lines = build(bench, project, [*options, "--cuda-architectures", "8.6;9.0"])[1]
        hosts = sum("-emit-llvm" in line for line in lines) + count(lines, "cudafe++")
        print(
            f"  for {len(kernels)} files, cicc ran {count(lines, 'cicc')} times and the host's pass {hosts}"
        )
    return not differing


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "packages", nargs="+", help=f"a folder, or one of {', '.join(corpus.WITH_KERNELS)}"
    )
    parser.add_argument("--torch", help="as for `torchweld build`")
    parser.add_argument("--cuda", help="as for `torchweld build`")
    parser.add_argument("--sample", type=int, default=4, help="how many .cu files stock compiles")
    parser.add_argument("--changes", action="store_true", help="also an edit, and a further GPU")
    parser.add_argument("--keep-headers", action="store_true", help="empty the cache only once")
    arguments, results = parser.parse_args(), []
    sources = [
        corpus.source_of(each, corpus.WITH_KERNELS[each])
        if each in corpus.WITH_KERNELS
        else Path(each)
        for each in arguments.packages
    ]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(corpus.FORCE_BUILD)
        bench = Bench(Path(folder))
        os.environ.update(bench.env)
        for source in sources:
            if not arguments.keep_headers:
                bench.empty_caches()
            print(source.name, flush=True)
            results.append(measure(source, arguments, bench))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
