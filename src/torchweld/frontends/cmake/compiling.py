"""Read a compile step of CMake's as a job for the fast path."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from torchweld.compile import environment, plan, review
from torchweld.engine.context import BuildContext
from torchweld.frontends.cmake.ninja_file import Step
from torchweld.toolchain.model import Compile, Language

_RULE = re.compile(r"(C|CXX|CUDA|ASM)_COMPILER__")
_LANGUAGES: dict[str, Language] = {"C": "c", "CXX": "c++", "CUDA": "cuda", "ASM": "assembly"}
_INCLUDE = re.compile(r"(-isystem=?|[-/]imsvc|[-/]external:I|[-/]I)(.*)", re.DOTALL)
# CMake's own precompiled header stays a forced include, which torchweld precompiles its own way.
_BOOKKEEPING = re.compile(
    r"-Winvalid-pch|[-/](Y[cu]|F[pd]).*|-forward-unknown-to-host-compiler|-Xcompiler=[-/](MD|F[dS].*)"
)
_RELOCATABLE = re.compile(r" -(rdc=true|dc) ")
_WARNINGS_ARE_ERRORS = re.compile(r"-Werror.*|[-/]WX")


def is_compile(step: Step) -> bool:
    """It makes an object, not GPU code in a file of its own."""
    return bool(_RULE.match(step.rule)) and step.outputs[0].suffix in (".o", ".obj", ".gch")


def is_precompiled_header(step: Step) -> bool:
    return is_compile(step) and step.outputs[0].suffix == ".gch"


def job_of(step: Step, root: Path, ctx: BuildContext, module: str | None) -> Compile:
    """`module` is the name of the Python module that the object goes into, if it does."""
    kit, source = ctx.kit, step.inputs[0]
    includes, words = _take_includes(step.words("DEFINES", "INCLUDES", "FLAGS"), root)
    of_torch = [each for each in includes if each.is_relative_to(kit.torch.tree / "include")]
    supplied = {
        *(
            kit.torch.tree / each.relative_to(kit.torch.include_dir.parent)
            for each in kit.torch.include_dirs
        ),
        kit.python.include_dir,
    }
    of_cuda = [each for each in includes if kit.cuda and each.is_relative_to(kit.cuda.root)]
    own = [each for each in includes if each not in supplied and each not in of_cuda]
    # As system headers they would be part of a precompiled header's identity, and none be shared.
    is_strict = any(map(_WARNINGS_ARE_ERRORS.fullmatch, words))
    order = [*includes]
    behind = order[order.index(of_torch[0]) :] if of_torch else []
    hidden = [each for each in own if each in behind and kit.torch.has_headers_like(each)]
    own = [each for each in own if each not in hidden]
    quiet = [each for each in own if includes[each] and is_strict]
    # CMake, not the file's name, says what language it is.
    language = _LANGUAGES[step.rule.partition("_")[0]]
    uses_torch, is_cuda = bool(of_torch), language == "cuda"
    before, after = environment.compile_flags(language, kit, None)
    defines = plan.kit_defines(kit, uses_torch=uses_torch)
    written = [
        *(plan.kernel_flags(uses_torch=uses_torch) if is_cuda else ()),
        *(
            f"-D{each}"
            for each in (*defines, *([f"TORCH_EXTENSION_NAME={module}"] if module else ()))
        ),
        *before,
        *(each.removeprefix("-clang:") for each in words if not _BOOKKEEPING.fullmatch(each)),
        *(["-rdc=true"] if is_cuda and _RELOCATABLE.search(step.get("command")) else []),
        *after,
    ]
    of_kit = plan.system_dirs(kit, uses_torch=uses_torch, uses_cuda=bool(of_cuda) or is_cuda)
    folders = tuple(each for each in own if each not in quiet)
    job = Compile(source, language, root, folders, system_dirs=(*quiet, *of_kit, *hidden))
    job, refused = plan.with_flags(job, written, kit)
    return review.reviewed(source.name, [job], refused, ctx)[0]


def _take_includes(words: Iterable[str], root: Path) -> tuple[dict[Path, bool], list[str]]:
    """Whether each include folder is a system one, in search order, and the other flags."""
    includes: dict[Path, bool] = {}
    rest = []
    remaining: Iterator[str] = iter(words)
    for word in remaining:
        if found := _INCLUDE.fullmatch(word):
            folder = Path(os.path.normpath(root / (found[2] or next(remaining, ""))))
            includes[folder] = includes.get(folder, False) or found[1][1:] != "I"
        else:
            rest.append(word)
    return dict(sorted(includes.items(), key=lambda each: each[1])), rest
