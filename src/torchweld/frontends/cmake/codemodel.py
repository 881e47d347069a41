"""What CMake's file API says of a configured project."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torchweld.base import cache

_API = ".cmake/api/v1"
_CLIENT = "client-torchweld"
_BINARIES = ("EXECUTABLE", "STATIC_LIBRARY", "SHARED_LIBRARY", "MODULE_LIBRARY")


@dataclass(frozen=True)
class Product:
    """A target that is linked or archived."""

    name: str
    # As CMake calls it: "SHARED_LIBRARY".
    type: str
    file: Path
    # The folder of its CMakeLists.txt.
    folder: Path
    sources: tuple[Path, ...]
    # Sources that no enabled language compiles, such as headers.
    passed_over: tuple[Path, ...]
    include_dirs: tuple[Path, ...]
    # It belongs to the top project, not to one that this adds as a subdirectory.
    is_top: bool


@dataclass(frozen=True)
class Model:
    name: str
    version: str
    install_prefix: Path
    has_install_rules: bool
    has_cuda: bool
    products: tuple[Product, ...]
    # The files that CMake read, apart from its own.
    inputs: tuple[Path, ...]


def ask(tree: Path) -> None:
    """Have the next configure step answer."""
    for kind in ("codemodel-v2", "cmakeFiles-v1"):
        cache.write(tree / _API / "query" / _CLIENT / kind, "")


def read(tree: Path, root: Path) -> Model:
    replies = tree / _API / "reply"

    def load(reference: dict[str, str]) -> Any:
        return json.loads((replies / reference["jsonFile"]).read_bytes())

    def at(base: Path, path: str) -> Path:
        return Path(os.path.normpath(base / path))

    index = json.loads(max(replies.glob("index-*.json")).read_bytes())["reply"][_CLIENT]
    (configuration,) = load(index["codemodel-v2"])["configurations"]
    products, languages = [], set()
    for reference in configuration["targets"]:
        target = load(reference)
        groups = target.get("compileGroups", [])
        languages |= {group["language"] for group in groups}
        if target["type"] in _BINARIES:
            sources = [(at(root, each["path"]), each) for each in target["sources"]]
            includes = (each["path"] for group in groups for each in group.get("includes", []))
            product = Product(
                name=target["name"],
                type=target["type"],
                file=at(tree, target["artifacts"][0]["path"]),
                folder=at(root, target["paths"]["source"]),
                sources=tuple(path for path, _ in sources),
                passed_over=tuple(
                    path for path, each in sources if "compileGroupIndex" not in each
                ),
                include_dirs=tuple(dict.fromkeys(at(root, path) for path in includes)),
                is_top=reference["projectIndex"] == 0,
            )
            products.append(product)
    inputs = load(index["cmakeFiles-v1"])["inputs"]
    prefix, _, version = (tree / "torchweld.txt").read_text("utf-8").partition("\n")
    return Model(
        name=configuration["projects"][0]["name"],
        version=version,
        install_prefix=at(tree, prefix),
        has_install_rules=configuration["directories"][0].get("hasInstallRule", False),
        has_cuda="CUDA" in languages,
        products=tuple(products),
        inputs=tuple(
            dict.fromkeys(
                at(root, each["path"])
                for each in inputs
                if not (each.get("isCMake") or each.get("isGenerated"))
            )
        ),
    )
