"""What a log tells of the build beside its errors: the package, the torch and the system."""

import re
from dataclasses import dataclass

from torchweld.causes.patterns import BY_TORCHWELD, MACOS, OWN_BUILD
from torchweld.diagnose.explain.log import Log
from torchweld.kit import flavours
from torchweld.kit.model import Kit, numbers

_BEYOND_TORCHWELD = rf"{MACOS}|(?i:rocm|hipcc|aarch64|riscv|ppc64)"
_FAILED_PACKAGE = (
    r"(?:Failed building (?:wheel|editable) for|Failed to build|Building wheel for) "
    r"[`']?(?P<name>[A-Za-z][\w.-]*\w)(?:$|[`'=]|\s\(.*error)"
)
_REPOSITORY = r"^\s*Collecting\s(?:\S+ @ )?(?P<name>git\+https://[\w.-]+/[\w./@#=-]+)"
_FOLDER = r"^\s*(?:Processing\s|Obtaining\sfile://)(?P<name>(?:\.|/?[A-Za-z]:|/)[\w./\\-]*)$"
# By import name. Others are not guessed, since a package of that name may be a stranger's.
_PUBLISHED = {
    "flash_attn": "flash-attn",
    "causal_conv1d": "causal-conv1d",
    "mamba_ssm": "mamba-ssm",
    "torch_scatter": "torch-scatter",
    "torch_sparse": "torch-sparse",
    "torch_cluster": "torch-cluster",
    "torchvision": "torchvision",
    "torchaudio": "torchaudio",
    "xformers": "xformers",
    "mmcv": "mmcv",
    "detectron2": "git+https://github.com/facebookresearch/detectron2.git",
    "pytorch3d": "git+https://github.com/facebookresearch/pytorch3d.git",
}
_TORCH = (
    r"(?:\btorch(?:\.__version__)? (?:==?|-|\s) |you have\s|satisfied: torch\s.*\()"
    r"(?P<name>\d\.\d+\.\d+(?:\+\w+)?)"
)
_TORCH_CUDA = r"used to compile\s*PyTorch \((?P<name>\d+\.\d)\)"


@dataclass(frozen=True)
class Particulars:
    """An empty text is something that the log does not tell."""

    # What pip or `torchweld install` takes for it.
    package: str
    torch: str
    torch_cuda: str
    # One of torchweld's commands ran the tool; and it was a build, whose tools torchweld chose.
    by_torchweld: bool
    is_own_build: bool
    # The system, GPU and torch are ones that torchweld builds for.
    is_supported: bool

    @property
    def cuda_flavour(self) -> str:
        """One that exists for this torch."""
        cuda = flavours.cuda_for(self.torch)
        return flavours.flavour_of(cuda) if cuda else ""


def heading(kit: Kit, *, is_released: bool) -> str:
    """The line that opens the log of torchweld's own build, and tells what is known of it."""
    system = kit.platform.wheel_tag
    torch = f"{kit.torch.version}+{kit.torch.flavour}"
    return f"[torchweld] {system} torch {torch}{' sdist' * is_released}\n\n"


def _package(log: Log, failure: str) -> str:
    name = log.first(_FAILED_PACKAGE)
    spelt = re.sub(r"[-_.]", "[-_.]", name)
    if name and log.holds(rf"(?i)(?:Collecting\s|pip-install-\w+[\\/]+){spelt}(?:$|[\s=<>_\\/])"):
        return name
    for pattern in (_REPOSITORY, _FOLDER):
        # Of several, any might be the one that failed.
        if len(found := log.every(pattern)) == 1 and not found[0].endswith((".whl", ".gz")):
            return re.sub(r"^/(?=[A-Za-z]:)", "", found[0])
    if log.holds(r"python[\d.]*\ssetup\.py\s(?:install|develop|build)\w*$"):
        return "."
    about = f"{name.replace('-', '_')} {failure}".lower()
    return next((package for module, package in _PUBLISHED.items() if module in about), "")


def particulars_of(log: Log, failure: str) -> Particulars:
    """`failure` is the line that shows the cause."""
    torch, _, flavour = log.first(_TORCH).partition("+")
    cuda = re.fullmatch(r"cu(\d+)(\d)", flavour)
    is_recent = not torch or numbers(torch) >= (2, 4)
    return Particulars(
        package=_package(log, failure),
        torch=torch,
        torch_cuda=log.first(_TORCH_CUDA) or (f"{cuda[1]}.{cuda[2]}" if cuda else ""),
        by_torchweld=log.holds(BY_TORCHWELD),
        is_own_build=log.holds(OWN_BUILD),
        is_supported=is_recent and not log.holds(_BEYOND_TORCHWELD),
    )
