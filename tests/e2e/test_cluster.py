"""Builds with a real Dask scheduler and real workers, all on loopback."""

import functools
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from cuda_support import CPU_TORCH, ONE_GPU, on_linux
from support import finding_ids, torchweld_json, wait_until, write_files

from torchweld.base import cache
from torchweld.engine.cluster import worker
from torchweld.kit import assemble
from torchweld.kit.model import KitRequest
from torchweld.toolchain import device_tools
from torchweld.toolchain.nvcc import Nvcc

pytestmark = on_linux
PROJECT = (
    '[tool.torchweld.targets.k]\nkind = "shared"\nsources = ["*.cu"]\ncuda-flags = ["-lineinfo"]\n'
)
# It keeps cicc busy for about a second.
KERNEL = "__global__ void k(float* x) {\n#pragma unroll\nfor (int i = 0; i < 150; i++) x[i] = sinf(x[i]); }\n"


class Cluster:
    def __init__(self, folder, scheme="tcp", tls=()):
        self.folder, self.tls, self.started = folder, tls, []
        listing = folder / "scheduler.json"
        self.scheduler = self.start(
            "scheduler", "--port", "0", "--protocol", scheme, "--scheduler-file", listing
        )
        assert wait_until(lambda: listing.exists() and listing.read_text().endswith("}"))
        self.address = json.loads(listing.read_text())["address"]

    def start(self, *arguments):
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        command = [sys.executable, "-m", "dask", *arguments, *local, *self.tls]
        log = self.folder / f"{len(self.started)}.log"
        with log.open("w") as file:
            self.started.append(psutil.Popen(command, cwd=self.folder, stdout=file, stderr=file))
        assert arguments[0] != "worker" or wait_until(lambda: "Registered to" in log.read_text())
        return self.started[-1]

    def add_worker(self, memory="8GiB"):
        return self.start(
            "worker", self.address, "--no-nanny", "--nthreads", "1", "--memory-limit", memory
        )


@pytest.fixture
def start_cluster(tmp_path_factory):
    clusters = []
    yield (
        lambda *how: (
            clusters.append(Cluster(tmp_path_factory.mktemp("cluster"), *how)) or clusters[-1]
        )
    )
    for process in (process for each in clusters for process in each.started):
        with suppress(psutil.Error):
            process.kill()
        process.wait()


def start_build(project, address, **variables):
    # The tests share a cache, so each has a kernel of its own.
    own = KERNEL.replace("void k", f"void k{cache.key(str(project))}")
    write_files(project, {} if any(project.glob("*.cu")) else {"k.cu": own})
    write_files(project, {"pyproject.toml": PROJECT})
    command = [sys.executable, "-m", "torchweld", "build", "-v", "--json", *CPU_TORCH, *ONE_GPU]
    env = {**os.environ, "TORCHWELD_CLUSTER": address, **variables}
    # A shell starts a background job, such as this suite may be, with Ctrl-C ignored.
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(
        command, cwd=project, env=env, stdout=-1, stderr=-1, text=True, preexec_fn=heed
    )


def finished(build, status=0):
    report, printed = build.communicate(timeout=300)
    assert build.returncode == status, report + printed
    return json.loads(report), printed


def tools_of(process):
    with suppress(psutil.Error):
        return [each for each in process.children() if each.name() in ("cicc", "ptxas")]
    return []


def test_workers_over_tls_give_the_bytes_and_the_errors_of_a_local_build(tmp_path, start_cluster):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    openssl = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=dask"]
    subprocess.run([*openssl, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    cluster = start_cluster(
        "tls", ("--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key)
    )
    cluster.add_worker()
    files = {"CA_FILE": certificate, "CLIENT__CERT": certificate, "CLIENT__KEY": key}
    tls = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(path) for name, path in files.items()}
    assert finding_ids(finished(start_build(tmp_path, cluster.address), 1)[0]) == [
        "cluster-unreachable"
    ]
    report, printed = finished(start_build(tmp_path, cluster.address, **tls))
    assert printed.count("ran 'on the cluster'") == 2
    library = Path(report["artifacts"][0]["path"])
    remote = (tmp_path / library).read_bytes()
    cache.remove(cache.build_dir("actions"))
    assert "on the cluster" not in finished(start_build(tmp_path, ""))[1]
    assert (tmp_path / library).read_bytes() == remote
    write_files(tmp_path, {"k.cu": '__global__ void k() { asm("no_such_instruction;"); }'})
    reports = [finished(start_build(tmp_path, each, **tls), 1)[0] for each in (cluster.address, "")]
    assert reports[0] == reports[1]
    assert "no_such_instruction" in str(reports[0])


@pytest.mark.parametrize(
    "fate",
    [
        "worker dies",
        "out of memory",
        "scheduler dies",
        pytest.param("worker hangs", marks=pytest.mark.slow),
    ],
)
def test_the_build_finishes_here_when_the_cluster_fails(tmp_path, start_cluster, fate):
    cluster = start_cluster()
    own, build = cluster.add_worker(), start_build(tmp_path, cluster.address)
    assert wait_until(lambda: tools_of(own), 120)
    victim = {"out of memory": tools_of(own)[0], "scheduler dies": cluster.scheduler}.get(fate, own)
    victim.send_signal(signal.SIGSTOP if fate == "worker hangs" else signal.SIGKILL)
    report, printed = finished(build)
    assert printed.count("cicc failed 'on the cluster'") == 1
    assert report["cuda_routes"] == {"pruned": 1}


def test_an_interrupt_stops_the_worker_and_the_next_build_resumes(tmp_path, start_cluster):
    cluster = start_cluster()
    small, own = cluster.add_worker(memory="1GiB"), cluster.add_worker()
    build = start_build(tmp_path, cluster.address)
    assert wait_until(lambda: [each for each in tools_of(own) if each.name() == "ptxas"], 120)
    # So that only a kill can end it.
    tools_of(own)[0].suspend()
    build.send_signal(signal.SIGINT)
    build.communicate(timeout=30)
    assert wait_until(lambda: not tools_of(own))
    printed = finished(start_build(tmp_path, cluster.address))[1]
    assert ("cicc ran" in printed, "ptxas ran" in printed) == (False, True)
    assert not small.children()


def test_an_address_that_is_unsafe_or_dead_is_an_error(tmp_path):
    write_files(tmp_path, {"pyproject.toml": PROJECT, "k.cu": KERNEL})
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        dead = f"localhost:{unused.getsockname()[1]}"
        # The first is refused by its spelling, before any look-up.
        for address, status, cause in (
            ("tcp://scheduler.invalid:8786", 1, "cluster-not-private"),
            ("127.0.0.1", 2, "bad-usage"),
            (dead, 1, "cluster-unreachable"),
        ):
            report = torchweld_json(
                "build", tmp_path, *CPU_TORCH, *ONE_GPU, "--cluster", address, status=status
            )
            assert finding_ids(report) == [cause]


@pytest.mark.slow
def test_a_bare_worker_fetches_the_same_toolkit_and_refuses_another(monkeypatch):
    request = KitRequest(torch="2.13.0+cpu", cuda_architectures="8.6")
    nvcc = Nvcc(assemble.assemble(request, *assemble.runtime(request), needs_cuda=True)[0])
    monkeypatch.setattr(worker, "installed_toolkits", lambda host: [])
    wanted = device_tools.Toolkit(nvcc.release, device_tools.identity(nvcc.cuda.nvcc))
    assert worker._find_or_fetch(wanted).is_relative_to(cache.downloads_dir())
    assert "differs" in worker._find_or_fetch(wanted._replace(identity="another"))
