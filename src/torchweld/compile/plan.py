"""Turn a target into compile jobs. Nothing is run or written here."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from torchweld.causes import failure
from torchweld.compile import environment
from torchweld.kit import gcc as gccs
from torchweld.kit.model import Kit, numbers
from torchweld.project.model import Target
from torchweld.toolchain import flags, select
from torchweld.toolchain.model import Compile, Language

_LANGUAGES: dict[str, Language] = {
    ".c": "c",
    **dict.fromkeys((".cpp", ".cc", ".cxx", ".c++", ".C"), "c++"),
    ".cu": "cuda",
    ".S": "assembly",
    ".s": "assembly",
    ".rc": "resource",
}
# torch.utils.cpp_extension gives these to every kernel, and kernels are written for them.
_FOR_TORCHS_KERNELS = (
    "-D__CUDA_NO_HALF_OPERATORS__",
    "-D__CUDA_NO_HALF_CONVERSIONS__",
    "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "-D__CUDA_NO_HALF2_OPERATORS__",
)


def language_of(source: Path) -> Language:
    if language := _LANGUAGES.get(source.suffix) or _LANGUAGES.get(source.suffix.lower()):
        return language
    fix = f"Take it out of the sources, which may end in {', '.join(_LANGUAGES)}."
    raise failure(
        "bad-project", f"{source} is not a C, C++, CUDA, assembly or resource file.", fix=fix
    )


def compile_jobs(target: Target, root: Path, kit: Kit) -> tuple[list[Compile], list[str]]:
    """A job for each source, and the flags that were refused."""
    jobs, refused = [], []
    for source, command in zip_longest(target.sources, target.commands):
        language = language_of(source.with_suffix((command and command.as_suffix) or source.suffix))
        if language == "resource" and not kit.platform.is_windows:
            continue
        before, after = environment.compile_flags(language, kit, command)
        written = [
            *(_recorded_defaults(language) if command else _defaults(language, target)),
            *(f"-D{define}" for define in (*_defines(target, kit), *target.defines)),
            *before,
            *(command.flags if command else ()),
            *(f"-I{folder}" for folder in target.include_dirs if command),
            *(target.cuda_flags if language == "cuda" else target.flags),
            *after,
        ]
        folders = system_dirs(kit, uses_torch=target.uses_torch, uses_cuda=target.uses_cuda)
        folders += command.behind_torch if command else ()
        own = () if command else target.include_dirs
        job = Compile(source, language, root, own, system_dirs=folders)
        if command and kit.gcc and language != "cuda":
            job = replace(job, program=gccs.other_than_default(command.program, kit.gcc))
        job, bad = with_flags(job, written, kit)
        jobs.append(job)
        refused += bad
    return jobs, refused


def with_flags(job: Compile, written: Iterable[str], kit: Kit) -> tuple[Compile, list[str]]:
    """The job as those flags complete it, and the ones that were refused."""
    job, refused = flags.apply(job, written, for_windows=kit.platform.is_windows)
    if job.language == "cuda" and kit.gcc:
        from torchweld.toolchain.nvcc import host_compiler

        job = replace(job, program=host_compiler(job, kit))
    if job.language in ("c++", "cuda"):
        # Torch's own standard by default; a pinned one is raised only as far as torch needs.
        uses_torch = kit.torch.include_dir in job.system_dirs
        standard = job.standard or (f"c++{kit.torch.cxx_standard}" if uses_torch else "gnu++17")
        oldest = select.tools_for(kit).oldest_standard(uses_torch=uses_torch)
        job = replace(job, standard=flags.at_least(standard, oldest))
    return job, refused


def kernel_flags(*, uses_torch: bool) -> list[str]:
    return ["--expt-relaxed-constexpr", *(_FOR_TORCHS_KERNELS if uses_torch else ())]


def system_dirs(kit: Kit, *, uses_torch: bool, uses_cuda: bool) -> tuple[Path, ...]:
    return (
        *(kit.torch.include_dirs if uses_torch else ()),
        # conda leaves the headers of torch's third parties in the package.
        *([kit.torch.root / "include"] if uses_torch and kit.torch.prefix else ()),
        kit.python.include_dir,
        *(kit.cuda.include_dirs if kit.cuda and uses_cuda else ()),
    )


def kit_defines(kit: Kit, *, uses_torch: bool) -> list[str]:
    bindings = (f'PYBIND11_{name}="{value}"' for name, value in kit.torch.pybind_abi if uses_torch)
    return [*select.tools_for(kit).defines(uses_torch=uses_torch), *bindings]


def _defaults(language: Language, target: Target) -> list[str]:
    # As with stock torch, assertions stay on in kernels.
    own = kernel_flags(uses_torch=target.uses_torch) if language == "cuda" else ["-DNDEBUG"]
    return ["-O3", *own]


def _recorded_defaults(language: Language) -> list[str]:
    """torch leaves the host's half of a kernel's file unoptimised, which changes no result."""
    return ["-O3"] if language == "cuda" else []


def _defines(target: Target, kit: Kit) -> Iterable[str]:
    yield from kit_defines(kit, uses_torch=target.uses_torch)
    if target.abi3 and not target.commands:
        yield "Py_LIMITED_API=0x{:02x}{:02x}0000".format(*numbers(target.abi3))
    if target.stable_abi:
        yield "TORCH_TARGET_VERSION=0x{:02x}{:02x}000000000000".format(*numbers(target.stable_abi))
