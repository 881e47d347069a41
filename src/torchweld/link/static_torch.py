"""Link a static LibTorch: its registering archives whole, then all that they need."""

import re
from dataclasses import replace
from pathlib import Path

import msgspec

from torchweld.causes import failure
from torchweld.kit.model import Kit
from torchweld.link.kit_libraries import torch_library
from torchweld.toolchain.linking import Link

# In the order in which they start when they are shared.
_WHOLE = (
    *("c10", "torch_cpu", "c10_cuda", "torch_cuda_cpp", "torch_cuda_cu", "torch_cuda"),
    *("c10_xpu", "torch_xpu", "torch"),
)
_NOT_FOR_PROGRAMS = re.compile(r"(lib)?(protoc|gtest|gmock|benchmark|torch_python).*")
_LINUX = ("gomp", "pthread", "dl", "rt", "m")
_WINDOWS = ("dbghelp", "ws2_32", "psapi", "advapi32", "shell32", "ole32", "user32")
# Written by `torchweld source --static`: the libraries that CMake resolved.
_RECORD = "share/torchweld/static-link.json"


class _Record(msgspec.Struct):
    libraries: list[str]


def linked_whole(link: Link, kit: Kit) -> Link:
    given = (*link.libraries, *link.on_demand, *link.whole_archives)
    if not (kit.torch.is_static and {torch_library("torch_cpu", kit), "torch_cpu"} & {*given}):
        return link
    whole = [path for name in _WHOLE if (path := torch_library(name, kit)).is_file()]
    rest, flags = _recorded(kit) or (_guessed(kit), [])
    return replace(
        link,
        whole_archives=tuple(dict.fromkeys((*whole, *link.whole_archives))),
        libraries=tuple(each for each in link.libraries if each not in whole),
        on_demand=tuple(each for each in (*link.on_demand, *rest) if each not in whole),
        flags=(*link.flags, *flags),
    )


def _recorded(kit: Kit) -> tuple[list[Path | str], list[str]] | None:
    record = kit.torch.root / _RECORD
    if not record.is_file():
        return None
    try:
        entries = msgspec.json.decode(record.read_bytes(), type=_Record).libraries
    except msgspec.DecodeError as error:
        fix = "Delete it, or run `torchweld source --static` again."
        raise failure("torch-not-found", f"{record} cannot be read: {error}.", fix=fix) from None
    libraries: list[Path | str] = []
    flags = []
    for entry in entries:
        if entry.startswith(("lib/", "lib64/")) or Path(entry).is_absolute():
            libraries.append(kit.torch.root / entry)
        elif entry.startswith("-") and not re.fullmatch(r"-l[\w.+-]+", entry):
            flags.append(entry)
        else:
            libraries.append(entry.removeprefix("-l"))
    return libraries, flags


def _guessed(kit: Kit) -> list[Path | str]:
    pattern = kit.platform.static_library("*")
    found = [e for name in ("lib", "lib64") for e in sorted((kit.torch.root / name).glob(pattern))]
    names = {each.name for each in found}
    return [
        *(
            each
            for each in found
            if not _NOT_FOR_PROGRAMS.fullmatch(each.name)
            and not ("protobuf-lite" in each.name and each.name.replace("-lite", "") in names)
        ),
        *(_WINDOWS if kit.platform.is_windows else _LINUX),
    ]
