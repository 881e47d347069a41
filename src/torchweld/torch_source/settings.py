"""The user's own CMake settings, from `-D` and from the variables that PyTorch's build reads."""

import re
from collections.abc import Mapping
from dataclasses import replace

from torchweld.base.findings import Finding
from torchweld.base.text import did_you_mean
from torchweld.causes import finding
from torchweld.torch_source.checkout import Checkout
from torchweld.torch_source.request import SourceRequest, misuse

_SETTING = re.compile(r"([A-Za-z_]\w*)(?::[A-Z]+)?=([^\r\n]*)", re.ASCII)
_INHERITED = ("BLAS", "CMAKE_BUILD_TYPE")
# Variables that torchweld sets itself, each with the option to use instead.
_RESERVED = {
    "BUILD_SHARED_LIBS": "--static",
    "BUILD_PYTHON": "--libtorch",
    "CMAKE_INSTALL_PREFIX": "--prefix",
    "CMAKE_GENERATOR": "--generator",
    "CMAKE_PROJECT_INCLUDE": "-D CMAKE_PROJECT_INCLUDE_BEFORE=FILE",
}
_BLAS = {"mkl": "MKL", "openblas": "OpenBLAS", "eigen": "Eigen"}


def is_on(value: str | None) -> bool:
    """As CMake's `if()` judges a variable."""
    text = (value or "").upper()
    false = ("", "0", "OFF", "NO", "FALSE", "N", "IGNORE", "NOTFOUND")
    return text not in false and not text.endswith("-NOTFOUND")


def is_switch(name: str) -> bool:
    return name.startswith(("USE_", "BUILD_"))


def parse(setting: str) -> tuple[str, str]:
    parts = _SETTING.fullmatch(setting)
    if parts is None:
        message = f"-D takes NAME=VALUE on one line, not {setting!r}."
        raise misuse(message, "Write it like -D USE_DISTRIBUTED=0.")
    return parts[1], parts[2]


def resolve(
    request: SourceRequest, checkout: Checkout, environment: Mapping[str, str]
) -> tuple[SourceRequest, dict[str, str]]:
    """The request, updated by settings that mean an option (as USE_CUDA does), and the others.

    An option overrides the environment, but may not contradict a `-D`.
    """
    given = dict(map(parse, request.settings))
    implied = _implied(request)
    for name, value in given.items():
        if name in implied and not _same(name, value, implied[name]):
            message = f"-D {name}={value} contradicts the options, which mean {implied[name]}."
            option = _RESERVED.get(name)
            raise misuse(message, f"Leave it out{f', and see {option}' if option else ''}.")
        if name in _RESERVED and name not in implied:
            raise misuse(f"torchweld sets {name} itself.", f"Use {_RESERVED[name]} in its place.")
    inherited = {
        name: value
        for name, value in environment.items()
        if (name in checkout.setting_names or name in _INHERITED)
        and name not in implied
        and _SETTING.fullmatch(f"{name}={value}")
        and value
    }
    settings = {**inherited, **given}
    cuda, cudnn = settings.pop("USE_CUDA", None), settings.pop("USE_CUDNN", None)
    if cuda is not None and request.cuda is None:
        request = replace(request, cuda="auto" if is_on(cuda) else "cpu")
    if cudnn is not None and not is_on(cudnn):
        request = replace(request, no_cudnn=True)
    elif "USE_CUDNN" in given and request.cuda is None:
        request = replace(request, cuda="auto")
    blas = settings.pop("BLAS", request.blas)
    build_type = settings.pop("CMAKE_BUILD_TYPE", request.build_type)
    return replace(
        request,
        blas=blas and _BLAS.get(blas.lower(), blas),
        build_type=build_type or _build_type_of(environment),
    ), {name: value for name, value in settings.items() if name not in _RESERVED}


def findings(settings: Mapping[str, str], checkout: Checkout) -> list[Finding]:
    known = checkout.setting_names
    return [
        finding(
            "unknown-setting",
            f"PyTorch's own build files never mention {name}.{did_you_mean(name, sorted(known))}",
            severity="warning",
        )
        for name in settings
        if is_switch(name) and name not in known
    ]


def _implied(request: SourceRequest) -> dict[str, str]:
    values = {
        "BUILD_SHARED_LIBS": "OFF" if request.static else "ON",
        "BUILD_PYTHON": "OFF" if request.is_libtorch else "ON",
        "USE_CUDA": "ON" if request.asks_for_cuda else request.cuda and "OFF",
        "USE_CUDNN": "OFF" if request.no_cudnn or request.cuda == "cpu" else request.cudnn and "ON",
        "BLAS": request.blas,
        "CMAKE_BUILD_TYPE": request.build_type,
    }
    return {name: str(value) for name, value in values.items() if value}


def _same(name: str, one: str, other: str) -> bool:
    return is_on(one) == is_on(other) if is_switch(name) else one.lower() == other.lower()


def _build_type_of(environment: Mapping[str, str]) -> str:
    for name, build_type in (("DEBUG", "Debug"), ("REL_WITH_DEB_INFO", "RelWithDebInfo")):
        if environment.get(name, "").upper() in ("1", "ON", "YES", "TRUE", "Y"):
            return build_type
    return "Release"
