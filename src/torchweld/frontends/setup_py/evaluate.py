"""Run setup.py in the target's Python, and keep its answer for as long as it holds."""

import json
import os
import re
import shlex
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchweld.base import cache, progress
from torchweld.frontends.setup_py import observations, repairs, requirements
from torchweld.kit import third_party
from torchweld.kit.model import Gcc, Python, Torch
from torchweld.kit.runner import runner_for
from torchweld.project.repair import Repair
from torchweld.target import gpus

_DRIVER = Path(__file__).with_name("driver")
_NEEDS_REAL_TORCH = 86
_TIME_LIMIT = 3600
# Failures that the real torch would not mend.
_IS_FINAL = re.compile("CUDA_HOME environment variable|torchweld refuses")
_KINDS_SEEN = ("opened", "listed", "probed", "dated", "written")
# A word that is, or ends in, a whole path of Windows; but not a macro, whose value stays as it is.
_WINDOWS_PATH = re.compile(r"(?![-/]D(?!EF:))(|[-/]\w+:?)([A-Z]:\\.*)")
_BOOTSTRAP = (
    "import runpy, sys; sys.path[:] = [sys.argv.pop(1), *filter(None, sys.path)];"
    "import driver; del sys.path[0];"
    "runpy.run_module('driver', run_name='__main__')"
)


class SetupFailed(Exception):
    """setup.py itself failed; the argument is its output."""


@dataclass(frozen=True)
class Evaluation:
    # As the driver recorded them, with this machine's spelling of paths.
    targets: list[dict[str, Any]]
    # The wheel without compiled files: a project file or a generated one for each member.
    files: dict[str, Path]
    # It stopped, before there was a wheel, because it needs what the targets so far build.
    awaits_binaries: bool = False
    # The addresses of finished wheels that it would have taken in place of building.
    published_wheels: Sequence[str] = ()
    # The titles of the repairs that it needed.
    repairs: Sequence[str] = ()


@dataclass(frozen=True)
class Setup:
    root: Path
    pyproject: dict[str, Any]
    torch: Torch
    python: Python
    variables: Mapping[str, str]
    tool_dirs: tuple[Path, ...] = ()
    gcc: Gcc | None = None
    # By target, the files in the cache's store that setup.py gets in place of placeholders.
    # None for an optional one that failed.
    binaries: Mapping[str, Path | None] = field(default_factory=dict)
    is_plain: bool = False
    # The GPUs that it sees: 86 for compute capability 8.6.
    gpus: tuple[int, ...] = ()
    # As pip's isolated build does, for a project that does not ask for torch.
    hides_torch: bool = False
    may_repair: bool = True
    prefixes: tuple[Path, ...] = ()


def evaluate(setup: Setup) -> Evaluation:
    torch = (setup.torch.root, cache.stamp(setup.torch.root / "version.py"))
    given = (dict(setup.variables), setup.gcc, dict(setup.binaries), os.environ.get("PYTHONPATH"))
    shown = (setup.python.executable, torch, setup.gpus, setup.hides_torch, setup.may_repair)
    record = cache.build_dir("setup", cache.key(setup.root, given, shown, setup.prefixes))
    if not setup.is_plain and (kept := _reusable(record, setup.root)):
        return kept
    # A setup.py may write into its project, so one runs there at a time.
    with cache.locked(setup.root), cache.scratch() as scratch:
        results = scratch / "r"
        if not setup.is_plain and (kept := _reusable(record, setup.root)):
            return kept
        with progress.activity("reading setup.py"):
            report, started = _run(setup, results)
        return _keep(record, setup, results, report, started)


def _reusable(record: Path, root: Path) -> Evaluation | None:
    kept = cache.load(record)
    if kept is None or kept["state"] != observations.state(root, kept["seen"]):
        return None
    files = {name: Path(path) for name, path in kept["copied"].items()}
    for name, digest in kept["generated"].items():
        if (stored := cache.stored(digest)) is None:
            return None
        files[name] = stored
    return Evaluation(kept["targets"], files, *kept["facts"])


def _run(setup: Setup, results: Path) -> tuple[dict[str, Any], int]:
    """The driver's report, and when the run that gave it began."""
    runner = runner_for(setup.python.platform)
    own = [*setup.python.import_path]
    torch_site = [setup.torch.site] if setup.torch.site and setup.torch.site not in own else []
    needed, order = requirements.declared(setup.pyproject), _order(setup)
    request, has_asked = Path(f"{results}.requires"), False
    made: list[Repair] = []
    while True:
        cache.remove(results)
        (results / "egg").mkdir(parents=True)
        # An sdist's list of files decides its package data.
        for info in [*setup.root.glob("*.egg-info"), *setup.root.glob("src/*.egg-info")]:
            shutil.copytree(info, results / "egg" / info.name, dirs_exist_ok=True)
        sites = [*requirements.site_for(needed, setup.python, [*torch_site, *own]), *torch_site]
        is_cross = setup.python.platform.is_cross
        inherited = [] if is_cross else os.environ.get("PYTHONPATH", "").split(os.pathsep)
        sites += map(Path, filter(None, inherited))
        order["sites"] = [runner.path(each.absolute()) for each in sites]
        (results / "order.json").write_text(json.dumps(order))
        variables = {
            **setup.variables,
            **_search_variables(setup),
            "PYTHONPATH": runner.path_list(sites),
            "PYTHONUTF8": "1",
            # Cython trusts dates.
            "CYTHON_FORCE_REGEN": "1",
        }
        arguments, started = [runner.path(_DRIVER.parent), runner.path(results)], time.time_ns()
        done = runner.run(
            [setup.python.executable, "-X", "utf8", "-c", _BOOTSTRAP, *arguments],
            cwd=setup.root,
            variables=variables,
            search_first=(
                *setup.tool_dirs,
                *([] if setup.python.platform.needs_wine else _ninja_dirs()),
            ),
            timeout=_TIME_LIMIT,
        )
        written = results / "report.json"
        report = json.loads(written.read_bytes()) if done.ok and written.is_file() else {}
        if report.get("unrecorded"):
            progress.say(f"setup.py uses the objects of {report['unrecorded']}, so it builds them")
            order["unrecorded"].append(report["unrecorded"])
            continue
        if report.get("awaits_binaries") or (report and any(results.glob("dist/*.whl"))):
            return report | {"repairs": [each.title for each in made]}, started
        missing = (
            None
            if done.status == _NEEDS_REAL_TORCH
            else requirements.for_missing_module(done.output)
        )
        if request.exists() and not has_asked:
            needed, has_asked = [*needed, *json.loads(request.read_bytes())], True
        elif missing and missing not in needed:
            needed.append(missing)
        elif order["light_torch"] and not _IS_FINAL.search(done.output):
            order["light_torch"] = None
        elif repair := _repair_for(done.output, setup, made):
            made.append(repair)
            needed += filter(None, [repair.requirement])
            order["script"] = repairs.applied(script_of(setup.root), made)
        else:
            raise SetupFailed(done.output or "error: setup.py made no wheel")


def _search_variables(setup: Setup) -> dict[str, str]:
    """They lead a script's own searches and trial compiles to the prefixes."""
    platform, libraries = setup.python.platform, third_party.library_dirs(setup.prefixes)
    shared = (each / "share" for each in setup.prefixes)
    folders = {
        "CMAKE_PREFIX_PATH": setup.prefixes,
        "PKG_CONFIG_PATH": [each / "pkgconfig" for each in (*libraries, *shared)],
        "INCLUDE" if platform.is_windows else "CPATH": third_party.include_dirs(setup.prefixes),
        "LIB" if platform.is_windows else "LIBRARY_PATH": libraries,
    }
    before = {**({} if platform.is_cross else os.environ), **setup.variables}
    listed, join = runner_for(platform).path_list, (";" if platform.is_windows else ":").join
    return {
        name: join(filter(None, [listed(first), before.get(name)]))
        for name, first in folders.items()
        if first
    }


def script_of(root: Path) -> str:
    """A character for each byte, so that its own encoding survives an edit."""
    return (root / "setup.py").read_bytes().decode("latin-1")


def _repair_for(output: str, setup: Setup, made: list[Repair]) -> Repair | None:
    platform = setup.python.platform.system.name
    untried = (each for each in repairs.REPAIRS if setup.may_repair and each not in made)
    return next((each for each in untried if each.answers(output, platform)), None)


def _order(setup: Setup) -> dict[str, Any]:
    torch, runner = setup.torch, runner_for(setup.python.platform)
    native = {
        "_GLIBCXX_USE_CXX11_ABI": torch.cxx11_abi and not torch.platform.is_windows,
        **{f"_PYBIND11_{name}": value for name, value in torch.pybind_abi},
    }
    vendors = (gpus.of_extension_class(e.extension_class, torch.flavour) for e in gpus.VENDORS)
    return {
        "light_torch": None if setup.is_plain else native,
        "compilers": setup.gcc and [shlex.quote(str(e)) for e in (setup.gcc.cc, setup.gcc.cxx)],
        "binaries": {name: path and runner.path(path) for name, path in setup.binaries.items()},
        "unrecorded": [],
        "gpus": setup.gpus,
        "include_dirs": [*map(runner.path, third_party.include_dirs(setup.prefixes))],
        "library_dirs": [*map(runner.path, third_party.library_dirs(setup.prefixes))],
        "hides_torch": setup.hides_torch,
        "script": None,
        "refused": [each.extension_class for each in vendors if not each.is_supported],
    }


def _ninja_dirs() -> list[Path]:
    """For a script that does some compiling itself."""
    if shutil.which("ninja"):
        return []
    import ninja

    return [Path(ninja.BIN_DIR)]


def _keep(
    record: Path, setup: Setup, results: Path, report: dict[str, Any], started: int
) -> Evaluation:
    runner = runner_for(setup.python.platform)

    def local(spelt: str) -> Path:
        return Path(os.path.normpath(setup.root / runner.local(spelt)))

    def local_word(word: str) -> str:
        found = _WINDOWS_PATH.fullmatch(word)
        return found[1] + str(local(found[2])) if found else word

    targets = report["targets"]
    if setup.python.platform.needs_wine:
        _respell(targets, local_word)
        for variables in (command["variables"] for command in _commands(targets)):
            for name in variables.keys() & {"INCLUDE", "LIB"}:
                folders = map(local, filter(None, variables[name].split(";")))
                variables[name] = os.pathsep.join(map(str, folders))
    generates = _move_generated_files(targets, results)

    own = tuple(os.path.join(each, "") for each in cache.own_dirs())
    seen = {
        kind: [
            str(path)
            for path in map(local, report[kind])
            if "__pycache__" not in path.parts
            and path.parts[1:2] != ("dev",)
            and (
                not os.path.join(path, "").startswith(own)
                or (cache.is_own(setup.root) and path.is_relative_to(setup.root))
            )
        ]
        for kind in (*_KINDS_SEEN, "rewritten")
    }
    awaits_binaries = bool(report.get("awaits_binaries"))
    facts = (awaits_binaries, report["published_wheels"], report["repairs"])
    origins = {local(target): local(source) for target, source in report["copies"].items()}
    copied, generated = (
        ({}, {}) if awaits_binaries else _sort_members(results, targets, origins, setup)
    )
    # A file that was copied and then changed, or copied elsewhere, is an input like any other.
    others = {str(path) for path in origins.values() if not path.is_relative_to(results)}
    seen["opened"] += sorted(others - set(copied.values()))
    seen["probed"] += copied.values()
    seen["variables"] = report["variables"]
    is_repeatable = report["repeatable"] and not (generates or seen.pop("rewritten"))
    if is_repeatable and not observations.asks_the_clock(setup.root, seen["opened"]):
        outcome = {
            "targets": targets,
            "copied": copied,
            "generated": {name: path.name for name, path in generated.items()},
            "facts": facts,
            "seen": seen,
            "state": observations.state(setup.root, seen),
        }
        if not (setup.is_plain or observations.changed_meanwhile(setup.root, seen, started)):
            cache.save(record, outcome)
    files = {name: Path(path) for name, path in copied.items()} | generated
    return Evaluation(targets, files, *facts)


def _commands(targets: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [command for target in targets for command in (*target["compiles"], target["link"])]


def _respell(targets: list[dict[str, Any]], change: Callable[[str], str]) -> None:
    for each in (*targets, *_commands(targets)):
        each.update({key: change(each[key]) for key in each.keys() & {"source", "output"}})
        each.update({key: [*map(change, each[key])] for key in each.keys() & {"words"}})


def _move_generated_files(targets: list[dict[str, Any]], results: Path) -> bool:
    """What setup.py made in its build folder must outlive it. True if targets use any of it."""
    outputs = {each.get("output") for each in (*targets, *_commands(targets))}
    words = {word for command in _commands(targets) for word in command["words"]} - outputs
    # An option that names a file which the tool would write, such as /IMPLIB, matches nothing.
    used = {Path(word[at:]) for word in words if (at := word.find(str(results))) >= 0}
    made = [path for name in ("b", "lib") for path in (results / name).rglob("*") if used]
    contents = {
        path: content
        for path in made
        if path.is_file() and path.name != "build.ninja"
        if not (content := path.read_bytes()).startswith(b"torchweld placeholder")
    }
    generates = any(path.is_relative_to(each) for path in contents for each in used)
    kept = {path.relative_to(results): each for path, each in contents.items() if generates}
    # Named by its content, so that no build changes what another is compiling.
    lasting = cache.build_dir(
        "setup", cache.key(sorted((str(name), cache.digest(each)) for name, each in kept.items()))
    )
    for name, content in kept.items():
        cache.write(lasting / name, content)
    _respell(targets, lambda word: word.replace(str(results), str(lasting)))
    return generates


def _sort_members(
    results: Path, targets: list[dict[str, Any]], origins: dict[Path, Path], setup: Setup
) -> tuple[dict[str, str], dict[str, Path]]:
    """The wheel's members as copies of project files and as generated ones, less placeholders."""
    placeholders = {each["placeholder"].encode(): each for each in targets if "placeholder" in each}
    given = {path.read_bytes(): e for e in targets if (path := setup.binaries.get(e["name"]))}
    by_content = placeholders | given
    by_place = {each.get("in_package", "").replace("\\", "/"): each for each in targets}
    copied, generated = {}, {}
    from torchweld.binary import zips

    with zips.opened(next(results.glob("dist/*.whl"))) as wheel:
        for member in wheel.namelist():
            content, origin = wheel.read(member), origins.get(results / "lib" / member)
            if target := by_content.get(content) or by_place.get(member):
                target.setdefault("wheel_paths", []).append(member)
            if content in placeholders:
                continue
            if origin and not origin.is_relative_to(results) and origin.read_bytes() == content:
                copied[member] = str(origin)
            elif not member.endswith(("/", ".dist-info/RECORD", ".dist-info/WHEEL")):
                generated[member] = cache.store(content)
    return copied, generated
