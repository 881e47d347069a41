"""How a package was built, kept in its .dist-info so that it can be built again the same way."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any

from torchweld.install import wanted
from torchweld.install.environment import Environment
from torchweld.install.wanted import Wanted
from torchweld.package import built_for
from torchweld.workflow.options import BuildOptions
from torchweld.workflow.origin import address_in

NAME = "torchweld-options.json"
_OF_REQUEST = ("compiler", "cuda_architectures", "plain", "no_kernels", "no_repair")


def written(options: BuildOptions, architectures: str | None) -> bytes:
    """`architectures` is the user's list, whether an option or a variable gave it."""
    fields = {
        **{name: getattr(options.request, name) for name in _OF_REQUEST},
        "cuda_architectures": options.request.cuda_architectures or architectures,
        "prefixes": [*map(str, options.request.prefixes)],
        "conda_packages": options.request.conda_packages,
        "debug": options.debug,
    }
    return json.dumps(fields).encode()


def broken(environment: Environment, how: BuildOptions) -> Iterator[tuple[Wanted, BuildOptions]]:
    """Each package built for another torch, with its recorded options unless `how` sets them."""
    torch = environment.torch
    for each, _ in built_for.outdated(environment.sites, torch.version, torch.flavour):
        yield _source_of(each), _options_of(each, how)


def _source_of(package: Distribution) -> Wanted:
    origin = _json(package, "direct_url.json")
    if origin.get("url") and not origin["url"].endswith(".whl"):
        is_editable = bool(origin.get("dir_info", {}).get("editable"))
        return Wanted(url=address_in(origin), editable=is_editable)
    # A wheel of someone else's, such as torchvision's, may need another release for this torch.
    is_ours = package.read_text(built_for.RECORD_NAME) is not None
    return wanted.parse_requirement(
        package.name + f"=={package.version.partition('+')[0]}" * is_ours
    )


def _options_of(package: Distribution, how: BuildOptions) -> BuildOptions:
    kept = _json(package, NAME)
    request = {
        name: getattr(how.request, name) or kept[name] for name in _OF_REQUEST if name in kept
    }
    request["prefixes"] = how.request.prefixes or tuple(map(Path, kept.get("prefixes", ())))
    request["conda_packages"] = how.request.conda_packages or tuple(kept.get("conda_packages", ()))
    debug = how.debug or bool(kept.get("debug"))
    return replace(how, request=replace(how.request, **request), debug=debug)


def _json(package: Distribution, name: str) -> dict[str, Any]:
    with suppress(ValueError):
        return dict(json.loads(package.read_text(name) or "{}"))
    return {}
