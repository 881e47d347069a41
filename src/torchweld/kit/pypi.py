"""Fetch wheels for any platform with uv, from the indexes that the user has given pip."""

import ast
import functools
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from torchweld.base import cache, process, progress
from torchweld.base.findings import UsageError
from torchweld.causes import failure, finding
from torchweld.kit import network
from torchweld.kit.model import Python
from torchweld.target import manylinux
from torchweld.target.platform import Platform

_LIST_OPTIONS = {
    "find-links": "--find-links",
    "trusted-host": "--allow-insecure-host",
}
_EXCLUDES = "--excludes="
_EXTRA = "--extra-index-url="
_VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
}


def parse_pip_settings(listing: str) -> dict[str, str]:
    """The settings in force for `pip install`, from the output of `pip config list`."""
    settings = {}
    for section in ("global.", "install.", ":env:."):
        for line in listing.splitlines():
            if line.startswith(section):
                name, _, value = line.removeprefix(section).partition("=")
                settings[name] = ast.literal_eval(value)
    return settings


@functools.cache
def pip_settings() -> dict[str, str]:
    listing = process.run([sys.executable, "-m", "pip", "config", "list"], split_errors=True)
    return parse_pip_settings(listing.output)


def uv_pip(*arguments: str | Path) -> process.Completed:
    """Run `uv pip ARGUMENTS` with pip's index settings."""
    import uv

    settings = pip_settings()
    options = ["--index-strategy", "unsafe-best-match", "--color", "never"]
    for name, option in _LIST_OPTIONS.items():
        options += [f"{option}={value}" for value in settings.get(name, "").split()]
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        options.append("--no-index")
    env = {variable: settings[name] for name, variable in _VARIABLES.items() if name in settings}
    env |= network.variables(settings)
    if extra := settings.get("extra-index-url"):
        # Variables, since indexes often hold passwords and any user can see arguments.
        added = [each.partition("=")[2] for each in map(str, arguments) if each.startswith(_EXTRA)]
        arguments = tuple(each for each in arguments if not str(each).startswith(_EXTRA))
        env["UV_EXTRA_INDEX_URL"] = " ".join([*extra.split(), *added])
    env |= {"UV_CACHE_DIR": str(cache.downloads_dir("uv")), "UV_HTTP_TIMEOUT": "180"}
    return process.run([uv.find_uv_bin(), "pip", *arguments, *options], env={**env, **os.environ})


def target_options(platform: Platform, python_version: str) -> list[str]:
    options = ["--python", sys.executable, "--python-version", python_version]
    if platform.is_cross:
        linux = f"{platform.processor.name}-manylinux_{manylinux.OLDEST}"
        return [*options, "--python-platform", "windows" if platform.is_windows else linux]
    return options


def resolve(
    requirement: str, platform: Platform, python_version: str, options: Sequence[str] = ()
) -> process.Completed:
    """List what installing `requirement` would fetch, as "+ name==version" lines."""
    target = [
        "--target",
        str(cache.downloads_dir("sites", "empty")),
        *target_options(platform, python_version),
    ]
    return uv_pip("install", "--dry-run", *target, *options, requirement)


def install_into(
    folder: Path,
    requirements: Sequence[str],
    platform: Platform,
    python_version: str,
    options: Sequence[str] = (),
) -> None:
    """Unpack `requirements` and their dependencies into `folder`, as in a site-packages."""
    what = f"{', '.join(requirements)} for {platform.value}, Python {python_version}"
    with progress.activity(f"fetching {what}"):
        target = target_options(platform, python_version)
        done = uv_pip("install", "--target", folder, *target, *options, *requirements)
        if not (done.ok or done.raw):
            done = _install_with_pip(folder, requirements, python_version, options)
    if not done.ok:
        raise failure("download-failed", f"Could not fetch {what}.", evidence=[done.output[-1500:]])


def _install_with_pip(
    folder: Path, requirements: Sequence[str], python_version: str, options: Sequence[str]
) -> process.Completed:
    """For this machine's platform, where uv.exe ends without a word, as it does under Wine 8."""
    plain = [each for each in options if not each.startswith(_EXCLUDES)]
    if python_version != "{}.{}".format(*sys.version_info):
        plain += ["--python-version", python_version, "--only-binary", ":all:"]
    command = [sys.executable, "-m", "pip", "install", "--no-compile", "--target", str(folder)]
    done = process.run([*command, *plain, *requirements])
    if any(each.startswith(_EXCLUDES) for each in options):
        for path in (folder / "torch", *folder.glob("torch-*.dist-info")):
            cache.remove(path)
    return done


def site(
    requirements: Sequence[str],
    platform: Platform,
    python_version: str,
    options: Sequence[str] = (),
) -> Path:
    """A cached folder that holds `requirements`, fetched on first use."""
    name = cache.key(sorted(requirements), platform, python_version, options)
    # What an address gives may change, so it is fetched each time, to where leftovers are cleared.
    may_change = any("@" in each for each in requirements)
    return cache.fetched(
        cache.build_dir("tmp", os.urandom(6).hex())
        if may_change
        else cache.downloads_dir("sites", name),
        lambda folder: install_into(folder, requirements, platform, python_version, options),
    )


def site_for(requirements: Sequence[str], python: Python, present: Sequence[Path]) -> list[Path]:
    """A folder with the `requirements` that the `present` folders lack, if any. Never torch."""
    from importlib.metadata import distributions

    from packaging.requirements import InvalidRequirement, Requirement

    markers = {
        **python.platform.system.markers,
        "platform_machine": python.platform.machine,
        "python_version": python.version,
        "extra": "",
    }
    try:
        parsed = [Requirement(each) for each in requirements]
    except InvalidRequirement as error:
        fix = "Write a name with optional bounds, such as 'numpy>=2', or the path of a wheel."
        raise UsageError(finding("bad-usage", f"Not a requirement: {error}", fix=fix)) from None
    applicable = [
        each
        for each in parsed
        if each.name.lower() != "torch" and (each.marker is None or each.marker.evaluate(markers))
    ]
    lacking = set()
    for each in applicable:
        found = next(iter(distributions(name=each.name, path=[*map(str, present)])), None)
        if (
            found is None
            or each.url
            or each.extras
            or not each.specifier.contains(found.version, prereleases=True)
        ):
            lacking.add(each.name)
    if not lacking:
        return []
    no_torch = cache.write(cache.downloads_dir("sites", "no-torch.txt"), "torch\n")
    wanted = [str(each) for each in applicable if each.name in lacking]
    return [site(wanted, python.platform, python.version, [_EXCLUDES + no_torch.as_uri()])]
