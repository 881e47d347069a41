"""Read a setup.py project as it would be read on a machine with the GPUs that the build is for."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from torchweld.base import progress
from torchweld.base.findings import TorchweldError, UsageError, as_text
from torchweld.causes import failure, finding
from torchweld.frontends.setup_py import reader
from torchweld.frontends.setup_py.evaluate import Setup, SetupFailed
from torchweld.kit import assemble, unsupported
from torchweld.kit.model import Kit, KitRequest, Python, Torch
from torchweld.kit.runner import runner_for
from torchweld.project import missing
from torchweld.project.model import Project
from torchweld.project.own_files import has_kernels
from torchweld.target import gpus

_NEEDS_A_GPU = re.compile(
    r"Found no NVIDIA driver|No CUDA GPUs are available|nvidia-smi|libcuda\.so|NVML|nvcuda\.dll"
)


def read(
    root: Path,
    pyproject: dict[str, Any],
    request: KitRequest,
    runtime: tuple[Torch, Python],
    binaries: Mapping[str, Path | None],
) -> Project:
    torch, python = runtime
    if torch.site is None:
        message = f"A setup.py imports torch, and {torch.root} is a LibTorch."
        fix = "Give --torch a version or a torch package."
        raise UsageError(finding("torch-not-found", message, fix=fix))

    def setup_for(*, with_cuda: bool) -> Setup:
        kit, _ = assemble.assemble(request, torch, python, needs_cuda=with_cuda)
        listed = kit.cuda.architectures if kit.cuda else ()
        return Setup(
            root,
            pyproject,
            torch,
            kit.python,
            _variables(kit),
            kit.msvc.program_dirs if kit.msvc else (),
            kit.gcc,
            binaries,
            is_plain=kit.is_plain,
            gpus=tuple(dict.fromkeys(int(re.sub(r"\D", "", each)) for each in listed)),
            may_repair=not request.no_repair,
            prefixes=kit.prefixes,
        )

    leaves_out = bool(torch.cuda and request.no_kernels)
    if leaves_out and (project := _in_cpu_mode(setup_for(with_cuda=False), "With --no-kernels,")):
        return _without_kernels(project)
    setup = setup_for(with_cuda=torch.cuda is not None and has_kernels(root))
    try:
        try:
            project = reader.read(setup)
        except SetupFailed as error:
            if not (torch.cuda and not setup.gpus and "CUDA_HOME" in str(error)):
                raise
            project = reader.read(setup := setup_for(with_cuda=True))
    except SetupFailed as error:
        return _after_failure(setup, str(error))
    project = _complete(project, setup)
    if leaves_out:
        return _without_kernels(project)
    if setup.gpus or torch.other_gpu:
        from torchweld.frontends.setup_py import kernels

        if not project.findings and (warning := kernels.left_out(project)):
            progress.say(as_text(warning))
            return replace(project, findings=(warning,))
    return project


def _variables(kit: Kit) -> dict[str, str]:
    runner = runner_for(kit.platform)
    variables: dict[str, str] = {}
    if kit.msvc:
        from torchweld.kit import msvc

        variables |= msvc.environment(kit.msvc, runner)
    if kit.cuda:
        variables["CUDA_HOME"] = runner.path(kit.cuda.root)
        variables["FORCE_CUDA"] = os.environ.get("FORCE_CUDA", "1")
        if kit.cuda.architectures_requested:
            variables["TORCH_CUDA_ARCH_LIST"] = ";".join(kit.cuda.architectures)
    return variables


def _in_cpu_mode(setup: Setup, why: str) -> Project | None:
    from torchweld.frontends.setup_py import cpu_build

    if not (found := cpu_build.attempt(setup)):
        return None
    message = f"{why} setup.py was run {found[1]}. The build is for the CPU only."
    cause, fix = (
        "cpu-only-torch",
        "For the GPU kernels, install a CUDA build of torch and build again.",
    )
    if setup.torch.cuda:
        cause, fix = "cuda-file-not-compiled", "For the GPU kernels, leave out --no-kernels."
    note = finding(cause, message, fix=fix, severity="note")
    return replace(_complete(found[0], setup), findings=(note,))


def _without_kernels(project: Project) -> Project:
    """An extension that has kernels cannot be linked without them."""
    names = [each.name for each in project.targets if each.uses_cuda]
    if not names:
        return project
    message = f"setup.py has no CPU mode for {', '.join(names)}, so --no-kernels leaves them out."
    fix = "If the package imports them, leave out --no-kernels."
    warning = finding("cuda-file-not-compiled", message, fix=fix, severity="warning")
    kept = tuple(each for each in project.targets if not each.uses_cuda)
    return replace(project, targets=kept, findings=(warning,))


def _complete(project: Project, setup: Setup) -> Project:
    """`project`, if it has all its sources."""
    required = (each for each in project.targets if not each.is_optional)
    absent = next((path for each in required for path in each.sources if not path.exists()), None)
    if absent is None:
        return project
    declared = " ".join(setup.pyproject.get("build-system", {}).get("requires", []))
    if (setup.root / "PKG-INFO").is_file() and not re.search(r"\btorch\b", declared):
        try:
            isolated = reader.read(replace(setup, hides_torch=True))
        except SetupFailed:
            raise missing.explained(setup.root, absent) from None
        if all(path.exists() for each in isolated.targets for path in each.sources):
            (lack,) = missing.explained(setup.root, absent).findings
            message = f"{lack.message} It is built as pip builds it, without its torch extensions."
            return replace(isolated, findings=(replace(lack, message=message, severity="warning"),))
    raise missing.explained(setup.root, absent)


def _after_failure(setup: Setup, output: str) -> Project:
    from torchweld.diagnose.explain import explain_text

    torch, last = setup.torch, output.strip().splitlines()[-1:]
    if refused := re.search(r"torchweld refuses (\w+Extension)", output):
        raise unsupported.kernels(gpus.of_extension_class(refused[1], torch.flavour), torch)
    if torch.cuda is None and "CUDA_HOME" in output:
        if project := _in_cpu_mode(setup, "This torch has no CUDA, so"):
            return project
        message = "setup.py builds CUDA code, but this torch is a CPU build."
        fix = "Install a CUDA build of torch, or name one with --cuda."
        raise failure("cpu-only-torch", message, evidence=last, fix=fix)
    if setup.gpus and _NEEDS_A_GPU.search(output[-2000:]):
        message = "setup.py uses a GPU or its driver, and not only what torch says of one."
        fix = "Build on a machine that has a GPU, or add --no-kernels."
        raise failure("no-gpu-visible-at-build", message, evidence=last, fix=fix)
    for folder in missing.empty_submodules(setup.root):
        if folder.relative_to(setup.root).as_posix() in output[-2000:].replace("\\", "/"):
            raise missing.explained(setup.root, folder)
    absent = re.search(
        r"No such file or directory: '([^']+)'|'([^']+)' doesn't match any", "".join(last)
    )
    if absent and (setup.root / "PKG-INFO").is_file():
        raise missing.explained(setup.root, setup.root / (absent[1] or absent[2]))
    raise TorchweldError(*explain_text(output, failed=True))
