"""The build back end (PEP 517 and 660) for pip, uv and `python -m build`."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from torchweld.base import cache, progress
from torchweld.base.findings import TorchweldError, as_text
from torchweld.base.text import did_you_mean, is_true
from torchweld.causes import failure, finding
from torchweld.kit import python as pythons
from torchweld.kit import unsupported
from torchweld.kit.model import CompilerName, KitRequest
from torchweld.project.description import describe
from torchweld.workflow import frontend, local_wheel, sdist, system_errors
from torchweld.workflow.options import BuildOptions

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

ConfigSettings = Mapping[str, Any] | None

# Each is also read from TORCHWELD_<NAME>, which reaches builds that no option does.
_KEYS = (
    "torch",
    "python",
    "cuda",
    "compiler",
    "cuda-architectures",
    "jobs",
    *("debug", "plain", "no-repair", "no-kernels"),
)


def build_wheel(
    wheel_directory: str,
    config_settings: ConfigSettings = None,
    metadata_directory: str | None = None,
) -> str:
    with _reporting():
        return _build(wheel_directory, _settings(config_settings), editable=False)


def build_editable(
    wheel_directory: str,
    config_settings: ConfigSettings = None,
    metadata_directory: str | None = None,
) -> str:
    with _reporting():
        return _build(wheel_directory, _settings(config_settings), editable=True)


def build_sdist(sdist_directory: str, config_settings: ConfigSettings = None) -> str:
    with _reporting():
        settings = _settings(config_settings)
        return sdist.build_sdist(Path(), Path(sdist_directory), lambda: _request(settings)).name


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: ConfigSettings = None
) -> str:
    from torchweld.package.sdist import stem

    with _reporting():
        settings = _settings(config_settings)
        metadata = sdist.distribution(describe(Path()), lambda: _request(settings)).metadata
        name = f"{stem(metadata)}.dist-info"
        cache.write(Path(metadata_directory, name, "METADATA"), metadata)
        return name


prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel


def _build(output: str, settings: dict[str, str], *, editable: bool) -> str:
    jobs = settings.get("jobs") or os.environ.get("MAX_JOBS") or "0"
    if not jobs.isdecimal():
        raise failure("bad-usage", f"jobs is {jobs}, not a number.", fix="Pass -C jobs=4.")
    options = BuildOptions(
        Path(),
        _request(settings),
        Path(output),
        int(jobs) or None,
        # pip refuses a wheel whose version differs from its sdist's.
        local_version=False,
        debug=is_true(settings.get("debug", "")),
    )
    rebuild = f'pip install -e "{Path.cwd()}"' if editable else ""
    wheel, findings = local_wheel.build_wheel(options, editable=editable, rebuild=rebuild)
    for each in findings:
        progress.say(as_text(each))
    return wheel.name


def _settings(given: ConfigSettings) -> dict[str, str]:
    settings = {key: os.environ.get(f"TORCHWELD_{key.upper().replace('-', '_')}") for key in _KEYS}
    for key, value in (given or {}).items():
        if key not in _KEYS:
            # Not an error: uv gives the same settings to every package that it builds.
            message = f"The setting '{key}' is ignored.{did_you_mean(key, _KEYS)}"
            fix = f"Use one of {', '.join(_KEYS)}."
            progress.say(as_text(finding("bad-usage", message, fix=fix, severity="warning")))
        settings[key] = str(value[-1] if isinstance(value, list) else value)
    return {key: value for key, value in settings.items() if value}


def _request(settings: dict[str, str]) -> KitRequest:
    unsupported.refuse_host()
    compiler = settings.get("compiler")
    if compiler not in (None, "clang", "gcc", "msvc"):
        fix = "Choose clang, gcc or msvc."
        raise failure("bad-usage", f"There is no compiler '{compiler}'.", fix=fix)
    torch = settings.get("torch")
    if not torch and "python" in settings:
        named = pythons.find(settings["python"], pythons.active().platform)
        if not (folder := pythons.torch_folder(named)):
            message = f"{named.executable} has no torch."
            raise failure("torch-not-installed", message, fix="Install torch there first.")
        torch = str(folder)
    torch = torch or str(frontend.users_torch())
    progress.say(f"building for torch {torch}")
    frontend.reveal_to_children(torch)
    return KitRequest(
        torch=torch,
        # The wheel is for the Python that the front end chose.
        python=sys.executable,
        cuda=settings.get("cuda"),
        compiler=cast("CompilerName | None", compiler),
        cuda_architectures=settings.get("cuda-architectures"),
        plain=is_true(settings.get("plain", "")),
        no_kernels=is_true(settings.get("no-kernels", "")),
        no_repair=is_true(settings.get("no-repair", "")),
    )


class _Log(progress.Listener):
    def said(self, text: str) -> None:
        sys.stderr.write(text + "\n")
        sys.stderr.flush()

    def started(self, activity: str) -> None:
        self.said(activity)


@contextmanager
def _reporting() -> Iterator[None]:
    """The front end shows what a failed hook printed, so a finding is all that is printed."""
    try:
        with progress.listening(_Log()):
            yield
    except TorchweldError as error:
        raise SystemExit(str(error)) from None
    except OSError as error:
        raise SystemExit(as_text(system_errors.explained(error))) from None
