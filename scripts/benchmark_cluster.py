"""Time a cluster's overhead on loopback, and simulate flash-attn on larger ones.

python scripts/benchmark_cluster.py --torch 2.14.1 --cuda 13.0
"""

import argparse
import heapq
import logging
import os
import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

import corpus
import distributed
from benchmark_parts.cases import Bench

from torchweld.compile import objects
from torchweld.engine.cluster import client
from torchweld.engine.context import BuildContext
from torchweld.kit.model import KitRequest
from torchweld.project.description import describe
from torchweld.toolchain import device_tools
from torchweld.toolchain.nvcc import Nvcc
from torchweld.workflow import native, projects

# One file stands for all 24 of its kind, and one architecture for flash-attn's four.
SAMPLE = [f"flash_{kind}_hdim128_fp16_sm80.cu" for kind in ("fwd", "fwd_split", "bwd")]
FILES_OF_A_KIND, ARCHITECTURES, CLIENT_CORES = 24, 4, 8


def child_seconds():
    return sum(os.times()[2:4])


def measure(job, ctx):
    """The seconds of CPU that stay on the client, and each device tool's command and seconds."""
    steps, run = [], device_tools.run

    def timed(command, *others):
        before, outcome = child_seconds(), run(command, *others)
        steps.append((command, child_seconds() - before))
        return outcome

    before = child_seconds()
    with mock.patch.object(device_tools, "run", timed):
        route = objects.make(job, ctx).result.data["route"]
    local = child_seconds() - before - sum(seconds for _, seconds in steps)
    tools = ", ".join(f"{command.program} {seconds:.0f} s" for command, seconds in steps)
    print(f"{job.source.name}, route {route}: the client {local:.1f} s, {tools}", flush=True)
    return local, steps


def overhead(command, nvcc):
    """What sending adds to a command. With --version, the tool only starts."""
    command = command._replace(program="ptxas", arguments=("--version",))
    toolkit = device_tools.Toolkit(nvcc.release, device_tools.identity(nvcc.cuda.nvcc))

    def median(work):
        def once():
            started = time.perf_counter()
            assert work().done.ok
            return time.perf_counter() - started

        return statistics.median(once() for _ in range(15))

    # The client outlives its scheduler here, and would report that at length.
    logging.disable()
    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as own:
        cluster = client.connect(own.scheduler_address)
        there = median(lambda: cluster.run(toolkit, command, 1, lambda: None))
    return there - median(lambda: device_tools.run(command, nvcc.cuda.nvcc, nvcc.run_step))


def simulated(passes, workers):
    """Each pass is prepared on a core of the client's, and then takes the first free worker."""
    cores, free, end = [0.0] * CLIENT_CORES, [0.0] * workers, 0.0
    for local, remote in sorted(passes, key=lambda each: -each[1]):
        heapq.heappush(cores, ready := heapq.heappop(cores) + local)
        heapq.heappush(free, done := max(ready, heapq.heappop(free)) + remote)
        end = max(end, done)
    return end


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--torch", help="as for `torchweld build`")
    parser.add_argument("--cuda", help="as for `torchweld build`")
    arguments, source = parser.parse_args(), corpus.source_of("flash-attn", "2.8.3")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(Bench(Path(folder)).env | corpus.FORCE_BUILD)
        request = KitRequest(torch=arguments.torch, cuda=arguments.cuda, cuda_architectures="8.0")
        project, kit, _ = projects.read(describe(source), request)
        ctx = BuildContext(kit, project.root, 1)
        jobs = [job for each in native.plan_project(project, ctx).values() for job in each]
        files = [measure(job, ctx) for job in jobs if job.source.name in SAMPLE]
        commands = [command for _, steps in files for command, _ in steps]
        largest = max(commands, key=lambda each: sum(map(len, each.inputs.values())))
        small = overhead(largest._replace(inputs={}), Nvcc(kit))
        large = overhead(largest, Nvcc(kit))
    size = sum(map(len, largest.inputs.values())) / 1e6
    print(f"overhead of an action: {small:.3f} s, and {large:.3f} s with {size:.0f} MB of input")
    passes = [(local, sum(seconds + large for _, seconds in steps)) for local, steps in files]
    passes *= FILES_OF_A_KIND * ARCHITECTURES
    print(f"{len(passes)} passes, {sum(map(sum, passes)) / 60:.0f} minutes of CPU")
    for workers in (4, 16, 64):
        print(f"{workers} workers, simulated: {simulated(passes, workers) / 60:.1f} minutes")
    print(f"the longest pass: {max(map(sum, passes)) / 60:.1f} minutes")


if __name__ == "__main__":
    main()
