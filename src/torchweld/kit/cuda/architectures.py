"""Choose the GPU architectures to compile for, spelt as in TORCH_CUDA_ARCH_LIST."""

import mmap
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from torchweld.base import cache
from torchweld.base.findings import Finding, UsageError
from torchweld.base.text import did_you_mean
from torchweld.causes import failure, finding
from torchweld.kit.machine import Machine
from torchweld.kit.model import Torch
from torchweld.target.platform import Platform

VARIABLE = "TORCH_CUDA_ARCH_LIST"

THIS_MACHINE = "this machine's GPU"

# For a LibTorch. A torch package has its own table, which differs between releases.
_NAMED = {
    "Pascal": "6.0;6.1+PTX",
    "Volta": "7.0+PTX",
    "Turing": "7.5+PTX",
    "Ampere": "8.0;8.6+PTX",
    "Ada": "8.9+PTX",
    "Hopper": "9.0+PTX",
    "Blackwell": "10.0;10.3;12.0;12.1+PTX",
}
_SPELLING = re.compile(r"(?:sm_)?([1-9]\d?)\.?(\d)([af]?)(\+PTX)?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True, order=True)
class Architecture:
    # 86 for 8.6.
    number: int
    # "a" or "f", for features that later GPUs lack.
    variant: str = ""
    ptx: bool = False

    def __str__(self) -> str:
        return f"{self.number // 10}.{self.number % 10}{self.variant}{'+PTX' * self.ptx}"


@dataclass(frozen=True)
class Wanted:
    architectures: list[Architecture]
    origin: str
    is_named: bool = False


@dataclass(frozen=True)
class Gpu:
    name: str
    architecture: Architecture
    driver: str


def parse(text: str, torch: Torch | None = None) -> list[Architecture]:
    found, named = [], _names_of(torch) if re.search("[A-Z][a-z]", text) else {}
    for word in re.findall(r"""[^\s;,"']+""", text):
        for each in named.get(word, word).split(";"):
            if not (spelt := _SPELLING.fullmatch(each)):
                message = f"'{word}' is not a GPU architecture.{did_you_mean(word, named)}"
                fix = "Write compute capabilities, such as '8.6;9.0+PTX'."
                raise UsageError(finding("gpu-arch-unsupported", message, fix=fix))
            found.append(Architecture(int(spelt[1] + spelt[2]), spelt[3].lower(), bool(spelt[4])))
    return _merged(found)


def _names_of(torch: Torch | None) -> dict[str, str]:
    builder = torch.root / "utils/cpp_extension.py" if torch else None
    text = builder.read_text("utf-8") if builder and builder.is_file() else ""
    table = text.partition("named_arches = ")[2].partition("])")[0]
    return dict(re.findall(r"""\(['"]([\w+]+)['"], *['"]([\w.;+]+)['"]\)""", table)) or _NAMED


def gpus(machine: Machine) -> list[Gpu]:
    program = next(machine.on_path("nvidia-smi"), None)
    if program is None or machine.environment.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return []
    query = ["--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    rows = re.findall(r"(.+), (\d+)\.(\d), ([\d.]+)", machine.ask([program, *query], None))
    return [Gpu(name, Architecture(int(a + b)), driver) for name, a, b, driver in rows]


def wanted(option: str | None, platform: Platform, torch: Torch | None, machine: Machine) -> Wanted:
    """No architectures means those that nvcc knows."""
    text = option or machine.variable(VARIABLE)
    if text != "native" and (named := parse(text, torch)):
        return Wanted(named, "--cuda-architectures" if option else VARIABLE, True)
    # This machine's GPU says nothing of the machines that a cross build is for.
    if (platform is machine.host or text == "native") and (present := gpus(machine)):
        return Wanted(
            _with_ptx([gpu.architecture for gpu in present]), THIS_MACHINE, text == "native"
        )
    if torch and torch.cuda and (own := of_torch(torch)):
        return Wanted(own, "torch's own list")
    return Wanted([], "nvcc's own list")


def of_torch(torch: Torch) -> list[Architecture]:
    """What `torch.cuda.get_arch_list()` gives, read from the libraries."""
    markers = {
        "torch_python": (b"\0sm_", rb"\0((?:(?:sm|compute)_\d+[af]? ?){2,})\0"),
        "torch_cuda": (b"-gencode;arch=", rb"((?:-gencode;arch=\w+,code=\w+;?)+)"),
    }
    for name, (start, pattern) in markers.items():
        library = torch.lib_dir / torch.platform.shared_library(name)
        if text := _remembered_search(library, start, pattern):
            codes = re.findall(r"(?<!arch=)\b(sm|compute)_(\d+)([af]?)", text)
            return _merged(Architecture(int(n), v, kind == "compute") for kind, n, v in codes)
    return []


def known_to(nvcc: Path, machine: Machine) -> list[int]:
    listing = machine.ask([nvcc, "--list-gpu-arch"], ())
    if known := sorted(set(map(int, re.findall(r"compute_(\d+)", listing)))):
        return known
    raise failure(
        "cuda-toolkit-not-found",
        f"{nvcc} does not run.",
        fix=f"Run `{nvcc} --version` to see why, then repair or remove that toolkit.",
    )


def cut(asked: Wanted, known: list[int], version: str) -> tuple[list[Architecture], list[Finding]]:
    """Leave out what nvcc does not know. PTX, which the driver compiles, serves newer GPUs."""
    if not asked.architectures:
        return _with_ptx(Architecture(n) for n in known if n % 10 == 0 or n == known[0]), []
    kept = [each for each in asked.architectures if each.number in known]
    unknown = [each for each in asked.architectures if each.number not in known]
    for each in unknown:
        older = [n for n in known if n < each.number]
        if older and not each.variant:
            # The newest of those that are compiled anyway will do, if it is of the same family.
            near = [other.number for other in kept if other.number // 10 == older[-1] // 10]
            number = max((n for n in near if n in older), default=older[-1])
            kept.append(Architecture(number, ptx=True))
    if not unknown:
        return kept, []
    message = f"CUDA {version} cannot compile for {spelt(unknown)}, from {asked.origin}"
    evidence = [f"its nvcc knows {spelt(map(Architecture, known))}"]
    fix = "Choose from those with --cuda-architectures, or another CUDA with --cuda."
    if not kept:
        raise failure("gpu-arch-unsupported", f"{message}.", evidence=evidence, fix=fix)
    kept = _merged(kept)
    message += f", so the build is for {spelt(kept)}."
    return kept, [
        finding("gpu-arch-unsupported", message, evidence=evidence, fix=fix, severity="warning")
    ]


def spelt(architectures: Iterable[Architecture]) -> str:
    return ";".join(map(str, architectures))


def _merged(architectures: Iterable[Architecture]) -> list[Architecture]:
    """In order and once each, with PTX if any mention has it."""
    return list({(each.number, each.variant): each for each in sorted(architectures)}.values())


def _with_ptx(architectures: Iterable[Architecture]) -> list[Architecture]:
    *older, newest = _merged(architectures)
    return [*older, replace(newest, ptx=True)]


def _remembered_search(library: Path, start: bytes, pattern: bytes) -> str:
    def search() -> str:
        with (
            library.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            at = -1
            while (at := data.find(start, at + 1)) >= 0:
                if found := re.match(pattern, data[at : at + 4096]):
                    return found[1].decode()
        return ""

    stamp = cache.stamp(library)
    return cache.remembered("architectures", (library, stamp), search) if stamp and stamp[0] else ""
