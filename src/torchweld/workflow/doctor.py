"""`torchweld doctor`: examine the environment and, if asked, prove it with a build."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from torchweld.base import cache, progress
from torchweld.base.findings import Finding, Result, TorchweldError, UsageError, has_error
from torchweld.binary import zips
from torchweld.causes import failure, finding
from torchweld.diagnose.audit.examine import root_first
from torchweld.diagnose.doctor import Environment, Row, examine
from torchweld.engine.resources import BYTES_PER_JOB, available_memory
from torchweld.kit import assemble
from torchweld.kit import python as pythons
from torchweld.kit import torch as torches
from torchweld.kit.machine import Machine
from torchweld.kit.model import KitRequest, Python, Torch
from torchweld.kit.runner import qemu_program, runner_for, wine_program
from torchweld.package import built_for
from torchweld.target.platform import Platform

_PROBE = {
    "pyproject.toml": """
[project]
name = "torchweld-probe"
version = "1"
[tool.torchweld.targets.torchweld_probe]
sources = ["op.cpp", "kernel.cu"]
cuda = "optional"
""",
    "op.cpp": """
#include <ATen/core/Tensor.h>
#include <torch/library.h>
extern "C" int launch_kernel();
at::Tensor twice(const at::Tensor& x) {
  TORCH_CHECK(x.dim() == 1, "thrown across the boundary");
  return x.add(x);
}
TORCH_LIBRARY(torchweld_probe, m) {
  m.def("twice", &twice);
#ifdef WITH_CUDA
  m.def("launch", []() -> int64_t { return launch_kernel(); });
#endif
}
""",
    "kernel.cu": """
__global__ void nothing() {}
extern "C" int launch_kernel() {
  nothing<<<1, 1>>>();
  const cudaError_t launched = cudaGetLastError();
  return launched ? launched : cudaDeviceSynchronize();
}
""",
}
_TRIAL = """
import sys
sys.path[:0] = sys.argv[1:]
import torch, torchweld_probe
ops = torch.ops.torchweld_probe
assert ops.twice(torch.tensor([1.0, 2.0])).tolist() == [2.0, 4.0], "the op gave a wrong result"
try:
    ops.twice(torch.tensor(1.0))
    sys.exit("the op's exception was lost")
except RuntimeError as error:
    assert "across the boundary" in str(error), error
if torch.cuda.is_available():
    status = ops.launch()
    assert status == 0, f"the kernel failed with CUDA error {status}"
    print("launched")
"""


def doctor(request: KitRequest, *, build: bool) -> tuple[list[Row], Result]:
    proof, failures = [], []
    if build:
        # First, so that the table shows what the build fetched.
        try:
            proof = [Row("test build", "passed", "", _prove(request))]
        except UsageError:
            raise
        except TorchweldError as error:
            proof, failures = [Row("test build", "failed")], [*error.findings]
    machine = Machine.current()
    with cache.without_fetching():
        torch, python, platform, findings = _runtime(request)
        memory = BYTES_PER_JOB["nvcc" if torch and torch.cuda else request.compiler or "clang"]
        environment = Environment(
            machine, request, platform, python, torch, available_memory(), memory
        )
        rows, more = examine(environment)
    findings += [*more, *_outdated(environment, more)]
    seen = {each.id for each in findings if each.severity == "error"}
    findings += [each for each in failures if each.severity == "error" and each.id not in seen]
    if platform.needs_wine:
        rows.append(Row("Wine", "used" if (wine := wine_program()) else "missing", "", wine or ""))
        findings += [] if wine else [_no_wine()]
    elif platform.is_cross:
        rows.append(
            Row("qemu", "used" if (qemu := qemu_program(platform)) else "to fetch", "", qemu or "")
        )
    rows = [*_runtime_rows(environment), *rows, Row("cache", "used", "", str(cache.root())), *proof]
    extra = {"platform": platform.value, "kit": [row._asdict() for row in rows]}
    return rows, Result(findings=root_first(findings), extra=dict(extra))


def _outdated(environment: Environment, known: list[Finding]) -> Iterator[Finding]:
    """By what they record, which needs no time and also covers editable installs."""
    torch, python = environment.torch, environment.python
    if not (torch and python and torch.site in python.import_path):
        return
    for package, label in built_for.outdated(python.import_path, torch.version, torch.flavour):
        start = f"The installed {package.name.replace('-', '_')}"
        if not any(each.message.startswith(f"{start}:") for each in known):
            message = f"{start} is for torch {label.release}, and this is {torch.version}."
            fix = "Run `torchweld install --rebuild`."
            yield finding("built-for-other-torch", message, fix=fix, severity="warning")


def _no_wine() -> Finding:
    message = "Without Wine, Windows builds cannot use a setup.py or CUDA, and cannot be run."
    return finding("wine-not-found", message, severity="warning")


def _runtime(request: KitRequest) -> tuple[Torch | None, Python | None, Platform, list[Finding]]:
    """As much of the torch and Python of a build as is here already."""
    try:
        torch, python = assemble.runtime(request)
        return torch, python, torch.platform, torches.support_findings(torch)
    except cache.NotFetched:
        pass
    except UsageError as error:
        if request.torch or error.findings[0].id != "torch-not-found":
            raise
        # The installed torch has lost files, which is for the doctor to report.
        damaged = replace(
            error.findings[0], fix="Reinstall it: `pip install --force-reinstall torch`."
        )
        platform = Platform.host()
        return None, pythons.find(request.python, platform), platform, [damaged]
    given = None
    if request.torch and not torches.is_version(request.torch):
        given = torches.describe(Path(request.torch))
    platform = given.platform if given else request.platform or Platform.host()
    try:
        found = None if given else pythons.find(request.python, platform)
    except cache.NotFetched:
        found = None
    return given, found, platform, _absent_torch(request, found)


def _absent_torch(request: KitRequest, python: Python | None) -> list[Finding]:
    if python is None or python.platform.is_cross or request.torch:
        return []
    own = torches.installed(python)
    if own is None:
        message = f"{python.executable} has no torch, so builds are for one that is fetched."
        fix = "Run `pip install torch`, or name another environment with --python."
        return [finding("torch-not-found", message, fix=fix, severity="warning")]
    message = f"The installed torch is {own.flavour}, so --cuda {request.cuda} fetches another."
    cause = "cuda-version-mismatch" if own.cuda else "cpu-only-torch"
    fix = "To load what is built, install that flavour of torch: https://pytorch.org/get-started."
    return [finding(cause, message, fix=fix, severity="warning")]


def _runtime_rows(environment: Environment) -> list[Row]:
    python, torch, request = environment.python, environment.torch, environment.request
    return [
        Row("Python", "used", python.version, str(python.executable))
        if python
        else Row("Python", "to fetch", request.python or "", f"for {environment.platform.value}"),
        Row("torch", "used", f"{torch.version}+{torch.flavour}", str(torch.root))
        if torch
        else Row("torch", "to fetch", request.torch or "", f"for {environment.platform.value}"),
    ]


def _prove(request: KitRequest) -> str:
    """Build a tiny op as any project is built, and call it in another process."""
    from torchweld.diagnose.explain import explain_text
    from torchweld.workflow.build import build
    from torchweld.workflow.options import BuildOptions

    torch, python = assemble.runtime(request)
    if torch.site is None:
        message = f"--build loads its op into Python, and {torch.root} is a LibTorch."
        raise UsageError(finding("bad-usage", message, fix="Give --torch a torch package."))
    runner = runner_for(torch.platform)
    with cache.scratch() as folder:
        for name, text in _PROBE.items():
            cache.write(folder / name, text)
        built = build(BuildOptions(folder, request, folder / "dist", write_compile_commands=False))
        if has_error(built.findings):
            raise TorchweldError(*built.findings)
        zips.unpack(built.artifacts[0].path, folder / "site")
        sites = map(runner.path, (folder / "site", torch.site))
        with progress.activity("loading the op"):
            done = runner.run([python.executable, "-c", _TRIAL, *sites], cwd=folder, timeout=600)
    if not done.ok and done.output.strip():
        raise TorchweldError(*explain_text(done.output, failed=True))
    if not done.ok:
        message = f"Python ended with status {done.status:#x} and no message when it loaded the op."
        raise failure("unrecognised", message)
    kernel = "launched" if "launched" in done.output else "compiled, with no GPU to launch it on"
    return "an op was built, loaded and called" + (f"; a kernel was {kernel}" if torch.cuda else "")
