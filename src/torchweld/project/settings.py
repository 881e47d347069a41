"""The `[tool.torchweld]` table of pyproject.toml, read and validated."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
import tomli

from torchweld.base.findings import TorchweldError
from torchweld.base.text import did_you_mean, read_text
from torchweld.causes import failure
from torchweld.project.model import TargetKind
from torchweld.target.manylinux import Glibc

MAX_BYTES = 1 << 20

Release = Annotated[str, msgspec.Meta(pattern=r"^\d+\.\d+$")]
Define = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z_]\w*(\([\w, .]*\))?(=[^\r\n]*)?$")]


class _Table(msgspec.Struct, rename="kebab", forbid_unknown_fields=True, kw_only=True):
    pass


class Inputs(_Table):
    """The keys that a target's `linux` and `windows` tables can add to."""

    sources: tuple[str, ...] = ()
    include_dirs: tuple[str, ...] = ()
    defines: tuple[Define, ...] = ()
    flags: tuple[str, ...] = ()
    cuda_flags: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    library_dirs: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()


class TargetSettings(Inputs):
    kind: TargetKind = "extension"
    headers: tuple[str, ...] = ()
    cuda: Literal["required", "optional"] = "required"
    openmp: bool = True
    abi3: Release | None = None
    stable_abi: Release | None = None
    linux: Inputs = msgspec.field(default_factory=Inputs)
    windows: Inputs = msgspec.field(default_factory=Inputs)


class Matrix(_Table):
    platform: tuple[Literal["linux", "linux-aarch64", "windows"], ...] = ()
    torch: tuple[str, ...] = ()
    python: tuple[str, ...] = ()
    cuda: tuple[str, ...] = ()


class Settings(_Table):
    targets: dict[str, TargetSettings] = msgspec.field(default_factory=dict)
    packages: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    local_version: bool = True
    manylinux: Glibc | None = None
    conda_packages: tuple[str, ...] = ()
    external_libraries: tuple[str, ...] = ()
    matrix: Matrix = msgspec.field(default_factory=Matrix)


def read_pyproject(root: Path) -> dict[str, Any]:
    """The whole file, or nothing when there is none."""
    path = root / "pyproject.toml"
    if not path.is_file():
        return {}
    if path.stat().st_size > MAX_BYTES:
        raise mistake(root, "the file is larger than the limit of 1 MiB.")
    try:
        text = read_text(path)
        pyproject = tomli.loads(text)
    except (tomli.TOMLDecodeError, RecursionError) as error:
        fix = "Correct the TOML there. In a path, write / for \\."
        raise mistake(root, f"not valid TOML: {error}", fix) from None
    # Which code page it is cannot be told from a few words, and a wrong guess would be published.
    if guessed := re.search(r"[^\x00-\x7f]+", str(pyproject)):
        data = path.read_bytes()
        if b"\0" not in data and text.encode() not in data.replace(b"\r\n", b"\n"):
            line = text[: text.find(guessed[0])].count("\n") + 1
            message = f"line {line} has letters in a code page, which cannot be read for sure."
            raise mistake(root, message, "Save the file as UTF-8.")
    return pyproject


def read_settings(root: Path, pyproject: dict[str, Any]) -> Settings:
    tools = pyproject.get("tool", {})
    table = tools.get("torchweld", {}) if isinstance(tools, dict) else {}
    targets = table.get("targets") if isinstance(table, dict) else None
    # One at a time, so that a message can name its target.
    for name, target in targets.items() if isinstance(targets, dict) else ():
        _convert(root, target, TargetSettings, f'tool.torchweld.targets."{name}"')
    settings: Settings = _convert(root, table, Settings, "tool.torchweld")
    return settings


def mistake(root: Path, message: str, fix: str | None = None) -> TorchweldError:
    return failure("bad-project", f"{root / 'pyproject.toml'}: {message}", fix=fix)


def _convert(root: Path, table: Any, model: type[_Table], where: str) -> Any:
    try:
        return msgspec.convert(table, model)
    except msgspec.ValidationError as error:
        problem, _, inner = str(error).partition(" - at `$")
    inner = inner.rstrip("`")
    if unknown := re.search(r"unknown field `(.*)`", problem):
        owner: Any = {".linux": Inputs, ".windows": Inputs, ".matrix": Matrix}.get(inner, model)
        keys = [field.encode_name for field in msgspec.structs.fields(owner)]
        fix = f"Use one of these keys: {', '.join(keys)}."
        if model is TargetSettings and not inner and isinstance(table[unknown[1]], dict):
            fix += f' A name with a dot needs quotes: [{where[:-1]}.{unknown[1]}"].'
        message = f"[{where}{inner}] has no key '{unknown[1]}'.{did_you_mean(unknown[1], keys)}"
        raise mistake(root, message, fix)
    if inner == ".kind":
        kinds = ["extension", "shared", "static", "executable"]
        problem += f"; the kinds are {', '.join(kinds)}.{did_you_mean(str(table['kind']), kinds)}"
    if inner == ".manylinux":
        problem += f"; write one of {', '.join(map(repr, get_args(Glibc)))}."
    raise mistake(root, f"{where}{inner}: {problem}")
