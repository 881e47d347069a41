"""Objects and archives: will what is linked from them load?"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from torchweld.base.findings import Finding, TorchweldError
from torchweld.binary import names, objects
from torchweld.binary.objects import ObjectFile, Source
from torchweld.causes import finding
from torchweld.diagnose.audit import toolchain, torch_symbols
from torchweld.diagnose.audit.setting import Setting
from torchweld.loader import known
from torchweld.registration import init_order
from torchweld.target.platform import Platform


def _read(path: Path) -> Iterator[tuple[Source, ObjectFile]]:
    for source in objects.sources_in(path):
        with objects.opened(source) as data:
            if source == path or objects.is_object(data):
                yield source, objects.parse_object(data, str(source))


def _torch_needs(unit: ObjectFile) -> list[str]:
    symbols = (each.removeprefix(names.IMPORT_PREFIX) for each in unit.undefined)
    return sorted(filter(known.is_torch_symbol, symbols))


def platform_and_need(paths: Sequence[Path]) -> tuple[Platform, bool]:
    """Their platform, and whether any of them uses torch."""
    platform = Platform.host()
    try:
        for _, unit in (each for path in paths for each in _read(path)):
            platform = unit.platform or platform
            if _torch_needs(unit):
                return platform, True
    except TorchweldError:
        pass  # `check` meets it again, and reports it.
    return platform, False


def check(paths: Sequence[Path], setting: Setting, *, in_order: bool) -> Iterator[Finding]:
    by_path: dict[Path, list[ObjectFile]] = {}
    sources: list[list[Source]] = []
    for path in paths:
        try:
            read = [each for each in _read(path) if not each[1].imported_from]
        except TorchweldError as error:
            yield from error.findings
        else:
            by_path[path] = [unit for _, unit in read]
            sources.append([source for source, _ in read])
    units = [unit for each in by_path.values() for unit in each]
    if opaque := [each.name for each in units if each.is_opaque]:
        message = "Objects made for link-time optimisation (/GL, -flto) hold no code to check."
        fix = "Audit what is linked from them."
        yield finding("not-checked", message, evidence=opaque[:5], fix=fix, severity="warning")
    defined = frozenset().union(*(each.defined for each in units))
    for path, members in by_path.items():
        yield from _check_file(str(path), members, defined, setting)
    yield from _check_c_runtimes(units, setting)
    for link in [[each for group in sources for each in group]] if in_order else sources:
        yield from init_order.check(link)


def _check_file(
    label: str, units: list[ObjectFile], defined: frozenset[str], setting: Setting
) -> Iterator[Finding]:
    needs = {symbol for each in units for symbol in _torch_needs(each)} - defined
    torch, on_windows = setting.torch, any(each.platform is Platform.WINDOWS for each in units)
    if torch and needs and on_windows != torch.platform.is_windows:
        message = f"{label} is not for {torch.platform.value}, as this torch is."
        yield finding("wrong-binary-format", message, fix="Compile it for the same platform.")
        return
    for machine in {each.machine for each in units}:
        if wrong := toolchain.wrong_machine(label, machine, setting):
            yield wrong
            return
    if on_windows and (gcc_names := sorted(each for each in needs if each.startswith("_Z"))):
        yield toolchain.mingw(label, [f"It needs {gcc_names[0]}, a GCC name."])
        return
    libraries = setting.torch_images(setting.torch_dir)
    missing = [each for each in needs if not any(each in e.exports for e in libraries)]
    if libraries and missing:
        # Projects put functions of their own into torch's namespaces, to define them elsewhere.
        imported = {name for each in units for name in each.undefined}
        is_sure = any(names.IMPORT_PREFIX + each in imported for each in missing)
        yield from torch_symbols.explain(
            label, missing, setting, setting.torch_dir, is_sure=is_sure
        )


def _c_runtime(unit: ObjectFile) -> str | None:
    """The compiler's option: "/MD", "/MDd", "/MT" or "/MTd"."""
    for value in unit.directive_values("failifmismatch"):
        if value.startswith("RuntimeLibrary="):
            return "/" + value.removeprefix("RuntimeLibrary=").partition("_")[0]
    options = {"msvcrt": "/MD", "msvcrtd": "/MDd", "libcmt": "/MT", "libcmtd": "/MTd"}
    libraries = (each.lower().removesuffix(".lib") for each in unit.directive_values("defaultlib"))
    return next(filter(None, map(options.get, libraries)), None)


def _check_c_runtimes(units: list[ObjectFile], setting: Setting) -> Iterator[Finding]:
    groups: dict[str, list[ObjectFile]] = {}
    for unit in units:
        if option := _c_runtime(unit):
            groups.setdefault(option, []).append(unit)
    torchs = "/MDd" if toolchain.is_debug(toolchain.torch_core(setting)) else "/MD"
    evidence = [
        f"{option}: {group[0].name}" + (f" and {len(group) - 1} more" if group[1:] else "")
        for option, group in groups.items()
    ]
    fix = f"Compile them all with {torchs}, as torch is."
    if len(groups) > 1:
        # The linker refuses only C++ objects. For C it warns, and picks one runtime.
        refused = [
            g for g in groups.values() if any(e.directive_values("failifmismatch") for e in g)
        ]
        message = f"These objects were compiled for different C runtimes: {' and '.join(groups)}."
        yield finding(
            "msvc-runtime-mix",
            message,
            evidence=evidence,
            fix=fix,
            severity="error" if len(refused) > 1 else "warning",
        )
    for option, group in groups.items():
        user = (
            next((each for each in group if _torch_needs(each)), None) if option != torchs else None
        )
        if user:
            garbles = option.endswith("d") != torchs.endswith("d")
            message = f"{user.name} was compiled with {option}, and torch with {torchs}."
            yield finding(
                "msvc-runtime-mix", message, fix=fix, severity="error" if garbles else "warning"
            )
