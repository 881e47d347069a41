"""Find, describe or fetch the torch that a build is for, without importing it."""

import mmap
import re
from dataclasses import replace
from pathlib import Path

from torchweld.base import cache, progress
from torchweld.base.findings import Finding, TorchweldError, UsageError
from torchweld.binary.platforms import platform_of
from torchweld.causes import failure, finding
from torchweld.kit import flavours, pypi
from torchweld.kit import python as pythons
from torchweld.kit.model import Python, Torch, numbers
from torchweld.target import gpus, systems
from torchweld.target.platform import Platform

OLDEST_SUPPORTED = (1, 13)
_VERSION_HEADER = "include/torch/csrc/api/include/torch/version.h"
_CORE_LIBRARIES = (
    *("lib/libtorch_cpu.so", "lib/torch_cpu.dll", "bin/torch_cpu.dll"),
    *("lib/libtorch_cpu.a", "lib/torch_cpu.lib"),
)
# Before pybind11 3 its registry is named after the compiler, which ours would spell otherwise.
_PYBIND_MACROS = ("COMPILER_TYPE", "STDLIB", "BUILD_ABI")
_PYBIND_ID = rb"__pybind11_internals_v[45](_gcc|_msvc)(_libstdcpp)?(_cxxabi\d+|_mscver\d+)?__"
_NO_SUCH_WHEEL = "No solution found"
_FLAVOUR_INDEX = "https://download.pytorch.org/whl/"


def is_version(wanted: str) -> bool:
    return re.fullmatch(r"\d+\.\d+[\w.]*(\+\w+)?", wanted) is not None


def find(wanted: str | None, cuda: str | None, python: Python) -> Torch:
    """The torch that `wanted` names for `python`: a version, a folder, or the installed one."""
    if wanted is not None and not is_version(wanted):
        return describe(Path(wanted))
    if cuda is not None and not re.fullmatch(r"cpu|\d+\.\d", cuda):
        raise UsageError(finding("bad-usage", f"--cuda takes cpu or MAJOR.MINOR, not {cuda}."))
    version, flavour = _version_and_flavour(wanted, cuda)
    own = installed(python)
    if own and _is_release(own, version) and flavour in ("", own.flavour):
        return own
    if not version and (example := own or installed(pythons.active())):
        version = example.version
        if not flavour and example.platform is python.platform:
            return _fetch(version, example.flavour, python, or_default=True)
    return _fetch(version, flavour, python)


def is_published(wanted: str, cuda: str | None, platform: Platform, python_version: str) -> bool:
    """Ask the index, fetching nothing."""
    requirement, options = _source(*_version_and_flavour(wanted, cuda), platform, python_version)
    done = pypi.resolve(requirement, platform, python_version, options)
    if not done.ok and _NO_SUCH_WHEEL not in done.output:
        raise failure(
            "download-failed", f"Could not look up {requirement}.", evidence=[done.output]
        )
    return done.ok


def _version_and_flavour(wanted: str | None, cuda: str | None) -> tuple[str, str]:
    version, _, flavour = (wanted or "").partition("+")
    if cuda and not flavour:
        flavour = "cpu" if cuda == "cpu" else flavours.flavour_of(cuda)
    return version, flavour


def installed(python: Python) -> Torch | None:
    folder = pythons.torch_folder(python)
    return describe(folder) if folder else None


def python_version(torch: Torch) -> str | None:
    """The Python that a torch package is for."""
    for module in torch.root.glob("_C.*"):
        if tag := re.search(r"\.cp(?:ython-)?3(\d+)", module.name):
            return f"3.{tag[1]}"
    return None


def support_findings(torch: Torch) -> list[Finding]:
    if torch.release >= OLDEST_SUPPORTED:
        return []
    message = f"torch {torch.version} is older than 1.13, the oldest release that is tested."
    return [finding("torch-too-old", message, severity="warning")]


def describe(folder: Path) -> Torch:
    """Read a torch package, a folder that holds one, or an unpacked or installed LibTorch."""
    folder = folder.absolute()
    for root in (folder, folder / "torch", folder / "libtorch"):
        prefix = _conda_prefix(root)
        tree = prefix or root
        header = tree / _VERSION_HEADER
        cores = [path for name in _CORE_LIBRARIES if (path := tree / name).is_file()]
        if cores and header.is_file():
            break
    else:
        raise UsageError(
            finding(
                "torch-not-found",
                f"{folder} is neither a torch version nor a folder with torch's include and lib.",
            )
        )
    core = cores[0]
    platform = Platform.WINDOWS
    if core.name.startswith("lib"):
        # A damaged one is for the doctor to report.
        platform = platform_of(core) or Platform.of(systems.LINUX, Platform.host().processor.name)
    version, cuda, other_gpu = _versions(root, header)
    # An installed LibTorch has its DLLs in bin/ too.
    prefix = tree if core.parent.name == "bin" else prefix
    return Torch(
        root=root,
        platform=platform,
        version=version,
        cuda=cuda,
        other_gpu=other_gpu,
        cxx11_abi=platform.is_windows
        or not _search(core.parent, "libc10.*", rb"_ZN3c106DeviceC1ERKSs"),
        include_dir=tree / "include",
        prefix=prefix,
        is_static=core.suffix in (".a", ".lib"),
        cxx_standard=_cxx_standard(tree, version),
        pybind_abi=tuple(
            zip(
                _PYBIND_MACROS,
                _search(core.parent, "*torch_python.[sd]*", _PYBIND_ID)[1:],
                strict=False,
            )
        ),
    )


def _conda_prefix(root: Path) -> Path | None:
    """conda-forge's package has its headers there. Older builds link them back, less pybind11's."""
    if root.parent.name != "site-packages" or not (root / "__init__.py").is_file():
        return None
    own = root / _VERSION_HEADER
    for home in root.parents[2:4]:
        for prefix in (home, home / "Library"):
            header = prefix / _VERSION_HEADER
            if header.is_file() and (not own.is_file() or own.resolve() == header.resolve()):
                return prefix
    return None


def _versions(root: Path, header: Path) -> tuple[str, str | None, str | None]:
    """Of torch and of its CUDA, and its flavour if that is for another maker's GPUs."""
    if (root / "version.py").is_file():
        text = (root / "version.py").read_text(encoding="utf-8")
        values = dict(re.findall(r"^(\w+)\b[^=\n]*= *['\"](.*)['\"]", text, re.MULTILINE))
        rocm = values.get("hip") and "rocm" + ".".join(values["hip"].split(".")[:2])
        is_xpu = values.get("xpu") or values["__version__"].endswith("+xpu")
        other = rocm or ("xpu" if is_xpu else None)
        return values["__version__"].partition("+")[0], values.get("cuda"), other
    headers = (header, root / "include/torch/headeronly/version.h")
    text = "".join(path.read_text(encoding="utf-8") for path in headers if path.is_file())
    parts = re.findall(r"#define TORCH_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", text)
    vendors = (each for each in gpus.VENDORS if each is not gpus.NVIDIA)
    others = (e.flavour for e in vendors if any(root.glob(f"lib/*torch_{e.library}.*")))
    return ".".join(parts[:3]), _libtorch_cuda(root), next(others, None)


def _libtorch_cuda(root: Path) -> str | None:
    if not any((root / "lib").glob("*torch_cuda.*")):
        return None
    sources = (root / "build-version", root / "include/caffe2/core/macros.h")
    text = "".join(path.read_text(encoding="utf-8") for path in sources if path.is_file())
    named = re.search(r'\+cu(\d+)(\d)\b|"CUDA_VERSION", *"(\d+)\.(\d+)', text)
    if named is None:
        raise failure(
            "torch-not-found",
            f"{root} has CUDA libraries but does not say for which CUDA.",
            fix=f"Write its version, such as 2.13.0+cu130, into {root / 'build-version'}.",
        )
    return ".".join(filter(None, named.groups()))


def _cxx_standard(root: Path, version: str) -> int:
    config = root / "share/cmake/Torch/TorchConfig.cmake"
    stated = re.search(rb"CXX_STANDARD (\d+)", config.read_bytes()) if config.is_file() else None
    return max(int(stated[1]) if stated else 20 if numbers(version) >= (2, 13) else 17, 17)


def _search(folder: Path, library: str, pattern: bytes) -> list[str]:
    """The first match of `pattern` in one of torch's libraries, then its groups."""

    def search() -> list[str]:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            match = re.search(pattern, data)
            return [part.decode() for part in (match[0], *match.groups(b""))] if match else []

    for path in folder.glob(library):
        if path.stat().st_size:
            return cache.remembered("torch", (path, cache.stamp(path), pattern), search)
    return []


def _is_release(torch: Torch, version: str) -> bool:
    """The version 2.13 names 2.13.0 and 2.13.1, but not 2.1.3."""
    return torch.release[: len(numbers(version))] == numbers(version)


def _fetch(version: str, flavour: str, python: Python, *, or_default: bool = False) -> Torch:
    name = f"{version or 'latest'}-{flavour or 'default'}-{python.platform.value}-{python.abi_tag}"

    name += "-or-default" * or_default

    def fill(folder: Path) -> None:
        try:
            install(folder, flavour)
        except TorchweldError:
            if not or_default:
                raise
            progress.say(f"torch {version}+{flavour} cannot be fetched, so the index's default is")
            install(folder, "")

    def install(folder: Path, flavour: str) -> None:
        requirement, options = _source(version, flavour, python.platform, python.version)
        # An old torch names no limit, but fails with what came out after it.
        release = numbers(version) or (99,)
        numpy, tools = "<2" * (release < (2, 4, 1)), "<70" * (release < (2, 2))
        requirements = [requirement, f"numpy{numpy}", f"setuptools{tools}"]
        try:
            pypi.install_into(folder, requirements, python.platform, python.version, options)
        except TorchweldError as error:
            evidence = error.findings[0].evidence
            if _NO_SUCH_WHEEL not in "".join(evidence):
                raise
            message = f"{requirement} is not published for {python.platform.value}"
            other = flavours.cuda_for(version)
            is_help = other and flavour.startswith("cu") and flavour != flavours.flavour_of(other)
            raise failure(
                "torch-not-published",
                f"{message} and Python {python.version}.",
                evidence=evidence,
                fix=f"Use --cuda {other}, which torch {version} has." if is_help else None,
            ) from None

    return _with_shared_headers(describe(cache.fetched(cache.downloads_dir("torch", name), fill)))


def _source(version: str, flavour: str, platform: Platform, python: str) -> tuple[str, list[str]]:
    """The requirement and uv's options for a flavour, preferring the user's own indexes."""
    options = ["--only-binary", ":all:"]
    whole = len(numbers(version)) > 2
    plain = f"torch=={version}{'' if whole else '.*'}" if version else "torch"
    if not flavour:
        return plain, options
    offered = pypi.resolve(plain, platform, python, options).output
    release = re.search(r"\+ torch==([^+\s]+)(?:\+(\w+))?", offered)
    runtime = re.search(r"\+ nvidia-cuda-runtime[\w-]*==(\d+)\.(\d+)", offered)
    if release is None or flavour == (
        release[2] or (f"cu{runtime[1]}{runtime[2]}" if runtime else "cpu")
    ):
        return plain, options
    exact = f"torch=={release[1]}+{flavour}"
    if pypi.resolve(exact, platform, python, options).ok:
        return exact, options
    return exact, [*options, f"--extra-index-url={_FLAVOUR_INDEX}{flavour}"]


def _with_shared_headers(torch: Torch) -> Torch:
    """Each Python's wheel has the same headers. At one path, they share precompiled headers."""
    record = next(torch.root.parent.glob("torch-*.dist-info/RECORD"))

    def identity() -> str:
        lines = record.read_bytes().splitlines()
        return cache.key(sorted(line for line in lines if line.startswith(b"torch/include/")))

    def claim(folder: Path) -> None:
        folder.mkdir()
        (folder / "path").write_text(torch.root.parent.name, encoding="utf-8")

    name = cache.remembered("headers", (record, cache.stamp(record)), identity)
    first = cache.fetched(cache.downloads_dir("torch", f"headers-{name}"), claim) / "path"
    shared = cache.downloads_dir("torch", first.read_text(encoding="utf-8"), "torch", "include")
    return replace(torch, include_dir=shared) if shared.is_dir() else torch
