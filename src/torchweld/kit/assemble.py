"""Turn what the user asked for into a kit."""

from dataclasses import replace
from pathlib import Path

from torchweld.base.findings import Finding, UsageError
from torchweld.causes import finding
from torchweld.kit import compilers, third_party, unsupported
from torchweld.kit import python as pythons
from torchweld.kit import torch as torches
from torchweld.kit.model import Kit, KitRequest, Python, Torch
from torchweld.target.platform import Platform


def runtime(request: KitRequest) -> tuple[Torch, Python]:
    """The torch and Python of a request, which is all that running or reading a project needs."""
    unsupported.refuse_host()
    platform, wanted_python = request.platform, request.python
    if request.torch and not torches.is_version(request.torch):
        given = torches.describe(Path(request.torch))
        if platform not in (None, given.platform):
            message = f"{given.root} is a torch for {given.platform.value}."
            raise UsageError(finding("bad-usage", message, fix="Leave out --platform."))
        platform, wanted_python = given.platform, wanted_python or torches.python_version(given)
    platform = platform or Platform.host()
    if Platform.host().is_windows and not platform.is_windows:
        message = "Linux binaries cannot be built or run on Windows."
        raise UsageError(finding("platform-not-supported", message))
    python = pythons.find(wanted_python, platform)
    return torches.find(request.torch, request.cuda, python), python


def assemble(
    request: KitRequest, torch: Torch, python: Python, *, needs_cuda: bool = False
) -> tuple[Kit, list[Finding]]:
    """Add compilers to a runtime. The findings say what was corrected or passed over."""
    own = torch.platform.system.own_compiler
    if (foreign := request.compiler) not in (None, "clang", own):
        cause = "mingw-toolchain" if foreign == "gcc" else "bad-usage"
        message = (
            f"--compiler {foreign} cannot make binaries that {torch.platform.value} torch loads."
        )
        raise UsageError(finding(cause, message, fix="Leave out --compiler."))
    if request.plain:
        if request.compiler == "clang":
            message = "--plain builds with the platform's own compiler, not with clang."
            raise UsageError(finding("bad-usage", message, fix="Leave out --compiler."))
        request = replace(request, compiler=own)
    chosen = compilers.choose(request, torch, needs_cuda=needs_cuda)
    kit = Kit(
        platform=torch.platform,
        torch=torch,
        python=pythons.with_development_files(python),
        compiler=request.compiler or "clang",
        msvc=chosen.msvc,
        gcc=chosen.gcc,
        cuda=chosen.cuda,
        is_plain=request.plain,
        manylinux=request.manylinux if chosen.gcc else None,
        cluster=request.cluster,
        prefixes=third_party.prefixes(request.prefixes, request.conda_packages, torch.platform),
    )
    return kit, [*torches.support_findings(torch), *chosen.findings]
