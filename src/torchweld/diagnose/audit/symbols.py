"""Symbols that a binary imports and that nothing loaded with it exports."""

import re
from collections.abc import Iterator

from torchweld.base.findings import Finding
from torchweld.binary import names
from torchweld.binary.images import Image
from torchweld.causes import finding
from torchweld.diagnose.audit import provenance, torch_symbols
from torchweld.diagnose.audit.loader import Library, Process
from torchweld.diagnose.audit.torch_symbols import counted, listed
from torchweld.loader import known

_PYTHON_SYMBOL = re.compile(r"_?Py[A-Z_]")
_SANITISER_SYMBOL = re.compile(r"__(asan|ubsan|tsan|msan|lsan|sanitizer)_")


def check(process: Process, library: Library, image: Image) -> Iterator[Finding]:
    return (_windows if image.platform.is_windows else _linux)(process, library, image)


def _windows(process: Process, library: Library, image: Image) -> Iterator[Finding]:
    """Each import names its DLL."""
    label, of_torch = process.label(library), []
    for name, wanted in image.imports_by_library.items():
        provider = library.needs[name].image
        missing = [each for each in wanted if each not in provider.exports] if provider else []
        if not provider or not missing:
            continue
        if known.TORCH.fullmatch(name):
            of_torch += missing
            continue
        cause, fix = "symbol-missing", f"Use the {name} that {label} was linked against."
        if known.VC_RUNTIME.fullmatch(name):
            cause, fix = (
                "vc-runtime-too-old",
                f"Delete or update {process.bundle.label(provider.path)}.",
            )
        elif known.PYTHON.fullmatch(name):
            cause, fix = "built-for-other-python", "Update this Python, or rebuild for it."
        where = process.bundle.label(provider.path)
        message = f"{label} needs {counted(missing)} that {where} does not export."
        yield finding(cause, message, evidence=listed(missing, [provider]), fix=fix)
    yield from _of_torch(process, library, image, of_torch)


def _linux(process: Process, library: Library, image: Image) -> Iterator[Finding]:
    """Any library in scope may define any symbol."""
    scope = list(dict.fromkeys([*process.libraries, *process.shared_scope]))
    missing = sorted(image.imports)
    for each in scope:
        if each.image and missing:
            exports = each.image.exports
            missing = [symbol for symbol in missing if symbol not in exports]
    unread = [
        each.name
        for each in process.libraries
        if not each.image and not known.PYTHON.fullmatch(each.name)
    ]
    of_torch = [each for each in missing if known.is_torch_symbol(each)]
    rest = sorted(set(missing) - set(of_torch))
    label = process.label(library)
    if of_torch and process.torch_dir and not any(map(known.TORCH.fullmatch, unread)):
        yield from _unlinked(process, library, image, of_torch)
    if process.is_hosted:
        of_python = [each for each in rest if _PYTHON_SYMBOL.match(each)]
        rest = sorted(set(rest) - set(of_python))
        interpreter = [e.image for e in scope if e.image and "Py_Initialize" in e.image.exports]
        if of_python and interpreter and process.setting.python:
            version = process.setting.python.version
            message = f"{label} needs {counted(of_python)} that Python {version} does not export."
            yield finding(
                "built-for-other-python", message, evidence=listed(of_python, interpreter)
            )
    if all(map(known.is_driver, unread)):
        rest = [
            each for each in rest if not (unread and re.match(r"(cu|cl|vk|ze|nvml)[A-Z]|Nv", each))
        ]
        if rest:
            yield _undefined(process, label, rest)


def _unlinked(
    process: Process, library: Library, image: Image, symbols: list[str]
) -> Iterator[Finding]:
    for provider in process.setting.torch_images(process.torch_dir):
        if found := [each for each in symbols if each in provider.exports]:
            symbols = sorted(set(symbols) - set(found))
            name = provider.path.name
            yield finding(
                "torch-python-not-linked" if "python" in name else "torch-libs-not-linked",
                f"{process.label(library)} uses {counted(found)} of {name} without linking it.",
                evidence=[f"missing: {names.readable(each)}" for each in found[:10]],
                fix=f"Link with -l{name[3:-3]}, or build with `torchweld build`.",
                severity="warning" if _shares_symbols(process) else "error",
            )
    yield from _of_torch(process, library, image, symbols)


def _of_torch(
    process: Process, library: Library, image: Image, symbols: list[str]
) -> Iterator[Finding]:
    if symbols:
        origin = provenance.built_for(process.bundle, image)
        yield from torch_symbols.explain(
            process.label(library),
            symbols,
            process.setting,
            process.torch_dir,
            origin and f"It was built for {origin}.",
        )


def _shares_symbols(process: Process) -> bool:
    """Its Python code may load other libraries so that this one can use their symbols."""
    return process.bundle.mentions(rb"RTLD_GLOBAL|setdlopenflags")


def _undefined(process: Process, label: str, symbols: list[str]) -> Finding:
    needs_preload = all(map(_SANITISER_SYMBOL.match, symbols))
    fix = None
    if needs_preload:
        fix = "Run it with the sanitiser's runtime in LD_PRELOAD."
    elif all(re.match(r"GOMP_|omp_|__kmpc_", each) for each in symbols):
        fix = "Link with -fopenmp too, or build with `torchweld build`."
    return finding(
        "symbol-missing",
        f"{label} needs {counted(symbols)} that no library loaded with it defines.",
        evidence=listed(symbols, [image for _, image in process.own]),
        fix=fix,
        severity="warning" if needs_preload or _shares_symbols(process) else "error",
    )
