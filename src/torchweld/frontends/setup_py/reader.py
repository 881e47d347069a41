"""Turn the commands that a setup.py would have run into a project."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from torchweld.frontends.setup_py import repairs
from torchweld.frontends.setup_py.evaluate import Setup, evaluate
from torchweld.kit import shell, unsupported
from torchweld.project.model import Command, Distribution, Project, Target

_TORCH_LIBRARIES = frozenset({"c10", "torch", "torch_cpu", "torch_python", "sleef"})
_CUDA_LIBRARIES = frozenset({"cudart", "c10_cuda", "torch_cuda"})
# Where the object and the list of headers go is torchweld's own business.
_BOOKKEEPING = re.compile(r"-c|-M?MD|/showIncludes|--generate-dependencies-with-compile|/[Ff]o.*")
_BOOKKEEPING_PAIRS = ("-o", "-MF", "--dependency-output")
# What setuptools gives every link for Windows. The kit has its own.
_OF_SETUPTOOLS = re.compile(
    r"/(nologo|INCREMENTAL:NO|LTCG|DLL|MANIFEST:EMBED,ID=2|MANIFESTUAC:NO|IMPLIB:.*)|-shared"
)
_SUFFIXES = {"c": ".c", "c++": ".cpp", "cu": ".cu"}


def read(setup: Setup) -> Project:
    evaluation = evaluate(setup)
    # A script that runs build_ext twice has recorded each extension twice.
    latest = {(recorded["kind"], recorded["name"]): recorded for recorded in evaluation.targets}
    targets = tuple(_target(setup, each, evaluation.awaits_binaries) for each in latest.values())
    project = Project(
        setup.root,
        targets,
        awaits_binaries=evaluation.awaits_binaries,
        published_wheels=tuple(evaluation.published_wheels),
        repairs=tuple(evaluation.repairs),
    )
    if project.awaits_binaries:
        return project
    files: dict[str, Path | bytes] = {
        re.sub(r"^[^/]+(\.dist-info/|\.data/)", r"\1", name): path
        for name, path in evaluation.files.items()
    }
    metadata = files.pop(".dist-info/METADATA")
    assert isinstance(metadata, Path)
    text = metadata.read_text("utf-8")
    if setup.may_repair and repairs.TRITON.answers(text, setup.torch.platform.system.name):
        text = repairs.applied(text, [repairs.TRITON])
        project = replace(project, repairs=(*project.repairs, repairs.TRITON.title))
    return replace(project, distribution=Distribution(text, files))


def _target(setup: Setup, recorded: dict[str, Any], is_early: bool) -> Target:
    """One that `is_early` has no wheel yet, and is built for where setuptools would put it."""
    device_links = [each for each in recorded["compiles"] if "-dlink" in each["words"]]
    compiles = [each for each in recorded["compiles"] if each not in device_links]
    sources = tuple(_path(setup, each["source"]) for each in compiles)
    unsupported.refuse_kernels({each.suffix.lower() for each in sources}, setup.torch)
    supplied, headers = _supplied_dirs(setup), f"-I{setup.torch.root / 'include'}"
    commands = tuple(_compile_command(setup, each, supplied) for each in compiles)
    limited = re.fullmatch(r"cp3(\d+)", recorded.get("limited_api") or "")
    place = recorded.get("in_package", "").replace("\\", "/")
    target = Target(
        name=recorded["name"],
        kind=recorded["kind"],
        sources=sources,
        commands=commands,
        uses_torch=any(headers in each["words"] for each in compiles),
        uses_cuda=any(
            (command.as_suffix or source.suffix.lower()) == ".cu"
            for source, command in zip(sources, commands, strict=True)
        ),
        abi3=f"3.{limited[1]}" if limited else None,
        wheel_paths=tuple(recorded.get("wheel_paths", [place] * bool(place and is_early))),
        file_name=place.rpartition("/")[2],
        device_link_flags=tuple(flag for each in device_links for flag in _flags(each)),
        is_optional=recorded.get("is_optional", False),
    )
    return _with_link(setup, target, recorded, supplied) if place else target


def _compile_command(setup: Setup, recorded: dict[str, Any], supplied: set[Path]) -> Command:
    words, source = recorded["words"], recorded["source"]
    program = _program(words)
    suffix = Path(source).suffix.lower()
    if "nvcc" in Path(program).name:
        as_suffix = ".cu"
    elif setup.python.platform.is_windows:
        is_cxx = "/TP" in words or f"/Tp{source}" in words
        as_suffix = "" if suffix != ".c" else ".cpp" if is_cxx else ".c"
    else:
        as_suffix = ".cpp" if suffix == ".c" and "++" in Path(program).name else ""
    flags: list[str] = []
    behind_torch, is_behind = [], False
    remaining = _flags(recorded)
    for flag in remaining:
        if flag in ("-I", "/I", "-isystem") or (flag == "-x" and as_suffix != ".cu"):
            flag += next(remaining, "")
        if flag.startswith("-x") and as_suffix != ".cu":
            # It applies to the files that follow it.
            is_before = source not in words[: words.index("-x" if "-x" in words else flag)]
            as_suffix = _SUFFIXES.get(flag[2:], as_suffix) if is_before else as_suffix
        elif not (include := re.fullmatch(r"([-/]I|-isystem)(.+)", flag)):
            flags.append(flag)
        elif (folder := _path(setup, include[2])) in supplied or shell.is_of_msvc(folder):
            is_behind |= folder == setup.torch.tree / "include"
        elif (is_behind or include[1] == "-isystem") and setup.torch.has_headers_like(folder):
            behind_torch.append(folder)
        elif folder.is_dir() or folder.is_relative_to(setup.root):
            flags.append(f"{include[1]}{folder}")
    if suffix == ".rc":
        flags = [flag for flag in flags if flag[1:2] in "DUI"]
    variables = tuple(recorded["variables"].items())
    return Command(program, _without_pythons_own(flags), variables, as_suffix, tuple(behind_torch))


def _with_link(
    setup: Setup, target: Target, recorded: dict[str, Any], supplied: set[Path]
) -> Target:
    """Between the objects and the output, setuptools lists libraries. The rest are flags."""
    words, output = recorded["link"]["words"], recorded["output"]
    is_windows = setup.python.platform.is_windows
    start = len([*_program_words(words)])
    end = words.index(f"/OUT:{output}" if is_windows else output)
    links, folders, flags = [], [], []
    for at, word in [*enumerate(words)][start:]:
        is_listed = at < end and (is_windows or at >= recorded["objects_at"])
        if at == end or word == "-o" or _OF_SETUPTOOLS.fullmatch(word):
            continue
        if at < end and (folder := re.fullmatch(r"(?:-L|/LIBPATH:)(.+)", word)):
            folders.append(_path(setup, folder[1]))
        elif is_listed and (named := re.fullmatch(r"-l(.+)|([^/\\]+)\.lib", word)):
            is_file = named[2] and (setup.root / word).is_file()
            links.append(str(setup.root / word) if is_file else named[1] or named[2])
        elif is_listed and not re.match(r"-|/[A-Za-z]+(:|$)", word):
            links.append(str(_path(setup, word)))
        elif word != f"/EXPORT:PyInit_{target.name.rpartition('.')[2]}":
            flags.append(word)
    own = (each for each in folders if each not in supplied and not shell.is_of_msvc(each))
    python = re.compile(r"python3\d*t?" if is_windows else "")
    return replace(
        target,
        links=tuple(
            each
            for each in links
            if each not in _TORCH_LIBRARIES | _CUDA_LIBRARIES and not python.fullmatch(each)
        ),
        library_dirs=tuple(dict.fromkeys(filter(Path.is_dir, own))),
        link_flags=_without_pythons_own(flags),
        link_command=Command(_program(words), (), tuple(recorded["link"]["variables"].items())),
        uses_torch=target.uses_torch or "torch" in links,
        uses_cuda=target.uses_cuda or "cudart" in links,
    )


def _program_words(words: Iterable[str]) -> Iterator[str]:
    """The compiler, after any launcher such as ccache."""
    for word in words:
        yield word
        name = re.split(r"[/\\]", word)[-1].lower().removesuffix(".exe")
        if name not in (*shell.LAUNCHERS, "env") and not re.match(r"\w+=", word):
            return


def _program(words: Iterable[str]) -> str:
    return [*_program_words(words)][-1]


def _flags(recorded: dict[str, Any]) -> Iterator[str]:
    source, words = recorded["source"], recorded["words"]
    remaining = iter(words[len([*_program_words(words)]) :])
    for word in remaining:
        if word in _BOOKKEEPING_PAIRS:
            next(remaining, None)
        elif not (_BOOKKEEPING.fullmatch(word) or word in (source, f"/Tc{source}", f"/Tp{source}")):
            yield word


def _without_pythons_own(flags: list[str]) -> tuple[str, ...]:
    """Debug information that nobody asked for, and link-time code that nothing could audit."""
    for at, (flag, following) in enumerate(pairwise(flags)):
        if (flag, following) in (("-g", "-fwrapv"), ("/GL", "/DNDEBUG")):
            return (*flags[:at], *flags[at + 1 :])
    return tuple(flags)


def _path(setup: Setup, spelt: str) -> Path:
    if setup.python.platform.needs_wine:
        spelt = spelt.replace("\\", "/")
    return Path(os.path.normpath(setup.root / spelt.strip('"')))


def _supplied_dirs(setup: Setup) -> set[Path]:
    """Those that the kit supplies. Without them, equal projects share compiled output."""
    python, cuda = setup.python, setup.variables.get("CUDA_HOME")
    include = setup.torch.tree / "include"
    supplied = {
        *(include / each for each in ("", "torch/csrc/api/include", "TH", "THC")),
        *(setup.torch.root / "include", *setup.torch.link_dirs, python.include_dir),
        # On Linux that is also where conda keeps every other library.
        *((python.lib_dir, python.lib_dir.parent) if python.platform.is_windows else ()),
    }
    if cuda:
        home = Path(cuda.removeprefix("Z:").replace("\\", "/"))
        supplied |= {home / each for each in ("include", "lib", "lib64", "lib/x64")}
    return supplied
