"""Whether Python can import an extension. A library of ops is only loaded, and need not be one."""

import ast
import re
import warnings
from collections.abc import Iterator

from torchweld.base.findings import Finding, Severity
from torchweld.binary.images import Image
from torchweld.causes import finding
from torchweld.kit.model import Python
from torchweld.loader import known
from torchweld.loader.bundles import MODULE_NAME, Bundle
from torchweld.registration import registrars

_ENTRY_POINTS = ("PyInit_", "PyModExport_")


def _stem(image: Image) -> str:
    stem = image.path.name.partition(".")[0]
    return image.path.parent.name if stem == "__init__" else stem


def has_entry_point(image: Image) -> bool:
    stem = _stem(image)
    if not stem.isascii():
        return any(name.startswith(("PyInitU_", "PyModExportU_")) for name in image.exports)
    return any(prefix + stem in image.exports for prefix in _ENTRY_POINTS)


def is_module(image: Image) -> bool:
    return MODULE_NAME.fullmatch(image.path.name) is not None or has_entry_point(image)


def python_of(image: Image) -> str | None:
    """The one Python that can import it: "3.11", or "3.13t" for a free-threaded one."""
    if tag := re.search(r"\.cp(?:ython-)?3(\d+)(t?)m?-", image.path.name):
        return f"3.{tag[1]}{tag[2]}"
    for library in filter(None, map(known.PYTHON.fullmatch, image.needed)):
        if minor := library[1] or library[3]:
            return f"3.{minor}{library[2] or library[4] or ''}"
    return None


def check_python(bundle: Bundle, image: Image, python: Python | None) -> Finding | None:
    """Against the given Python or, without one, the Python that the wheel's name promises."""
    if python:
        wanted, whose = python.version + ("t" if python.free_threaded else ""), "this is"
    elif tag := re.search(r"-cp3(\d+t?)m?-[^-]+\.whl$", bundle.given.name):
        wanted, whose = f"3.{tag[1]}", "its wheel is for"
    else:
        return None
    twin = f"{_stem(image)}.cp{{}}{wanted.replace('.', '')}-"
    twins = tuple(twin.format(each).lower() for each in ("", "ython-"))
    if any(
        name.startswith(twins) and path != image.path and path.parent == image.path.parent
        for name, path in bundle.by_name.items()
    ):
        return None
    libraries = filter(None, map(known.PYTHON.fullmatch, image.needed))
    linked = [f"3.{each[1]}{each[2]}" for each in libraries if each[1]]
    for version in filter(None, (python_of(image), *linked)):
        if version != wanted:
            return finding(
                "built-for-other-python",
                f"{bundle.label(image.path)} was built for Python {version}, "
                f"and {whose} Python {wanted}.",
                fix=f"Rebuild it with `torchweld build --python {wanted.rstrip('t')}`.",
            )
    return None


def check_abi3(bundle: Bundle, image: Image) -> Iterator[Finding]:
    if "-abi3-" not in bundle.given.name and ".abi3." not in image.path.name:
        return
    for name in image.needed:
        versioned = known.PYTHON.fullmatch(name)
        if "torch_python" in name or (versioned and (versioned[1] or versioned[3])):
            yield finding(
                "built-for-other-python",
                f"{bundle.label(image.path)} is marked abi3, for any Python, "
                f"and needs {name}, which is built for one.",
                fix=f"Do not link {name}, or drop py_limited_api.",
                severity="warning",
            )


def check_entry_point(bundle: Bundle, image: Image, *, is_linked_to: bool) -> Iterator[Finding]:
    name, stem, label = image.path.name, _stem(image), bundle.label(image.path)
    named_as_module = MODULE_NAME.fullmatch(name) is not None
    if not (named_as_module or name == f"{stem}.so") or has_entry_point(image):
        return
    importer, is_guarded = _importer(bundle, bundle.relative(image.path).rpartition("/")[0], stem)
    if not importer and not named_as_module:
        return
    others = [each for each in image.exports if each.startswith(_ENTRY_POINTS)]
    registers = registrars.image_registers(image)
    severity: Severity = "warning" if is_guarded else "error"
    if not importer:
        if registers or is_linked_to or bundle.mentions(rb"ctypes|cffi|load_library"):
            return
        has_c_functions = any(re.fullmatch(r"(?!PyInit_)[A-Za-z]\w*", e) for e in image.exports)
        severity = "warning" if has_c_functions and not others else "error"
    fix = f"Add PYBIND11_MODULE({stem}, m) {{}} to one of its source files."
    if others:
        fix = "Declare it with PYBIND11_MODULE(TORCH_EXTENSION_NAME, m), and keep the file's name."
    elif registers:
        fix = f"Load it with torch.ops.load_library(), or add PYBIND11_MODULE({stem}, m) {{}}."
    evidence = [f"It exports {each}." for each in others]
    evidence += [f"{importer} imports it."] if importer else []
    message = f"{label} cannot be imported: it does not export PyInit_{stem}."
    yield finding("pyinit-missing", message, evidence=evidence, fix=fix, severity=severity)


def _importer(bundle: Bundle, folder: str, stem: str) -> tuple[str, bool]:
    """The place that imports the module, and whether the import may be skipped or caught."""
    path = f"{folder}/{stem}".lstrip("/")
    if f"{path}/__init__.py" in bundle.sources:
        return "", False
    module, best = path.replace("/", "."), ("", False)
    statement = re.compile(
        rb"(?:import|from)\b[^#]{0,400}?\b%s\b" % re.escape(stem.encode(errors="replace"))
    )
    for name, text in bundle.sources.items():
        tree = _parse(text) if statement.search(text) else None
        for node in ast.walk(tree) if tree else ():
            if isinstance(node, ast.Import | ast.ImportFrom) and module in _imported(node, name):
                # What does not run whenever its package is imported might never run.
                is_certain = tree is not None and node in tree.body
                if is_certain:
                    return f"{name}:{node.lineno}", False
                best = f"{name}:{node.lineno}", True
    return best


def _parse(text: bytes) -> ast.Module | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def _imported(node: ast.Import | ast.ImportFrom, file: str) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    package = file.split("/")[: -node.level] if node.level else []
    base = ".".join([*package, *filter(None, [node.module])])
    return [base, *(f"{base}.{alias.name}" for alias in node.names)]
