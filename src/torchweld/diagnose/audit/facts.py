"""What a binary shows of how it was built, whether or not anything is wrong with it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torchweld.base.findings import Finding
from torchweld.binary import names
from torchweld.binary.images import Image
from torchweld.causes import finding
from torchweld.diagnose.audit import modules, provenance
from torchweld.loader import known, torch_use
from torchweld.loader.bundles import Bundle
from torchweld.registration import registrars


class Facts(NamedTuple):
    path: str
    platform: str
    machine: str
    # "extension", "executable" or "shared".
    kind: str
    python: str | None
    built_for: str | None
    uses_cuda: bool
    registers: bool
    # None when it imports nothing of torch's.
    stable_abi: bool | None
    # A few of the imports that are outside the stable ABI.
    unstable_imports: list[str]


def of(bundle: Bundle, image: Image) -> Facts:
    is_torchs = known.TORCH.fullmatch(image.path.name) is not None
    uses_torch = not is_torchs and bool(torch_use.torch_imports(image))
    unstable = torch_use.unstable_imports(image) if uses_torch else []
    kind = "extension" if modules.has_entry_point(image) else "shared"
    return Facts(
        path=bundle.label(image.path),
        platform=image.platform.value,
        machine=image.machine,
        kind="executable" if image.is_executable else kind,
        python=modules.python_of(image),
        built_for=(provenance.built_for(bundle, image) if uses_torch else "") or None,
        uses_cuda=any(
            known.TORCH_CUDA.match(e) or known.CUDA_TOOLKIT.match(e) for e in image.needed
        ),
        registers=registrars.image_registers(image),
        stable_abi=not unstable if uses_torch else None,
        unstable_imports=list(dict.fromkeys(map(names.qualified_name, unstable[:12])))[:3],
    )


def notes(described: Sequence[Facts]) -> Iterator[Finding]:
    for each in described:
        if each.stable_abi is None:
            continue
        what = {"extension": "extension module", "executable": "program"}.get(each.kind)
        what = what or ("op library" if each.registers else "library")
        device = "CUDA" if each.uses_cuda else "CPU"
        abi = (
            "keeps to torch's stable ABI, which later releases keep too"
            if each.stable_abi
            else "uses torch's C++ ABI, which holds for one release"
        )
        evidence = [f"Built for {each.built_for}."] if each.built_for else []
        if each.unstable_imports:
            evidence.append(
                f"Outside the stable ABI, among others: {', '.join(each.unstable_imports)}."
            )
        message = f"{each.path}, a {each.platform.capitalize()} {device} {what}, {abi}."
        yield finding("binary-facts", message, evidence=evidence, severity="note")
