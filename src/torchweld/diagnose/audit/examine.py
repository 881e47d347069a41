"""Run every check that applies, and put the root causes first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from torchweld.base.findings import Finding, TorchweldError
from torchweld.binary.images import Image
from torchweld.causes import finding
from torchweld.diagnose.audit import libraries, modules, provenance, symbols, toolchain
from torchweld.diagnose.audit.loader import Library, Process
from torchweld.diagnose.audit.setting import Setting
from torchweld.loader import known, torch_use
from torchweld.loader.bundles import Bundle

# Each of these can be the reason for those after it.
_ROOT_FIRST = (
    "corrupt-binary",
    "x86-toolchain",
    "wrong-binary-format",
    "mingw-toolchain",
    "built-for-other-python",
    "msvc-runtime-mix",
    "cpu-only-torch",
    "cxx11-abi-mismatch",
    "built-for-other-torch",
    "torch-libs-not-on-loader-path",
    "libomp-dll-missing",
    "library-missing",
    "linker-dropped-library",
    "static-needs-whole-archive",
)


def examine(
    bundles: Sequence[Bundle], setting: Setting, model: Path | None = None
) -> list[Finding]:
    findings: list[Finding] = []
    processes: list[Process] = []
    for bundle in bundles:
        try:
            findings.extend(_examine_bundle(bundle, setting, processes))
        except TorchweldError as error:
            findings += error.findings
    try:
        findings.extend(_examine_together(bundles, processes, setting, model))
    except TorchweldError as error:
        findings += error.findings
    return root_first(findings)


def _examine_together(
    bundles: Sequence[Bundle], processes: list[Process], setting: Setting, model: Path | None
) -> Iterator[Finding]:
    inputs = [path for bundle in bundles for path in bundle.link_inputs]
    if inputs:
        from torchweld.diagnose.audit import link_inputs

        for bundle in bundles:
            # A folder does not say in which order its files are linked.
            yield from link_inputs.check(
                bundle.link_inputs, setting, in_order=bundle.kind == "files"
            )
    programs = [each for each in processes if not each.is_hosted and not each.bundle.is_package]
    if not (programs or model or inputs):
        return
    from torchweld.diagnose.audit import registrations

    named = [each.image for each in processes if each.is_hosted and each.bundle.kind == "files"]
    of_model = list(registrations.check_model(model, processes, named)) if model else []
    yield from of_model
    reported = {each.fix for each in of_model}
    yield from (e for e in registrations.check_dropped(programs, named) if e.fix not in reported)
    if linked := programs or processes:
        yield from registrations.check_archives(linked[0], inputs)


def root_first(findings: Sequence[Finding]) -> list[Finding]:
    def rank(each: Finding) -> tuple[int, int]:
        place = _ROOT_FIRST.index(each.id) if each.id in _ROOT_FIRST else len(_ROOT_FIRST)
        return ("error", "warning", "note").index(each.severity), place

    merged: dict[Finding, dict[str, None]] = {}
    for each in findings:
        merged.setdefault(replace(each, evidence=()), {}).update(dict.fromkeys(each.evidence))
    return sorted((replace(each, evidence=(*lines,)) for each, lines in merged.items()), key=rank)


def read_images(bundle: Bundle, setting: Setting) -> tuple[list[Image], list[Finding]]:
    images, problems = [], []
    for path in bundle.images:
        try:
            images.append(setting.image(path))
        except TorchweldError as error:
            label = (
                str(bundle.given)
                if bundle.kind == "files"
                else f"{bundle.relative(path)} in {bundle.given}"
            )
            problems += [
                replace(e, message=e.message.replace(str(path), label)) for e in error.findings
            ]
    return images, problems


def is_essential(bundle: Bundle, image: Image) -> bool:
    """Packages also carry tools, plug-ins and files for other platforms, which may never load."""
    if bundle.kind == "files":
        return True
    if image.is_executable:
        return not bundle.is_package
    return modules.is_module(image) or torch_use.uses_torch(image)


def _examine_bundle(
    bundle: Bundle, setting: Setting, processes: list[Process]
) -> Iterator[Finding]:
    images, problems = read_images(bundle, setting)
    yield from problems
    needed = {name.lower() for image in images for name in image.needed}

    def is_linked_to(image: Image) -> bool:
        return (image.soname or image.path.name).lower() in needed

    # A library may rely on what its user loads, so users go first and take it along.
    images.sort(key=lambda each: (is_linked_to(each), not is_essential(bundle, each)))
    checked: set[Path] = set()
    for image in images:
        essential = is_essential(bundle, image)
        if misfit := _misfit(bundle, image, images, setting):
            # A folder of 64-bit programs may hold a 32-bit tool too, such as an uninstaller.
            is_tool = image.is_executable and not torch_use.uses_torch(image)
            has_peers = any(e.is_executable and e.machine != image.machine for e in images)
            if essential and not (is_tool and has_peers):
                yield misfit
            continue
        if not image.is_executable:
            yield from modules.check_entry_point(bundle, image, is_linked_to=is_linked_to(image))
            yield from modules.check_abi3(bundle, image)
        if image.path.resolve() in checked and not modules.is_module(image):
            continue
        process = Process(
            image, bundle, setting, in_python=bundle.is_package or modules.is_module(image)
        )
        processes.append(process)
        for each in _examine_process(process, checked):
            yield (
                each if essential or each.severity != "error" else replace(each, severity="warning")
            )
    if setting.torch:
        yield from provenance.check(bundle, images, setting.torch)


def _misfit(bundle: Bundle, image: Image, images: list[Image], setting: Setting) -> Finding | None:
    """A fault that makes all else about the file beside the point."""
    label, torch = bundle.label(image.path), setting.torch
    if torch and image.platform is not torch.platform:
        has_twin = any(e.platform is torch.platform and is_essential(bundle, e) for e in images)
        return finding(
            "wrong-binary-format",
            f"{label} is for {image.platform.value}, and this torch is for {torch.platform.value}.",
            fix=f"Rebuild it with `torchweld build --platform {torch.platform.value}`.",
            severity="note" if has_twin else "error",
        )
    return (
        toolchain.wrong_machine(label, image.machine, setting)
        or toolchain.check_mingw(label, image)
        or (
            modules.check_python(bundle, image, setting.python)
            if modules.is_module(image)
            else None
        )
    )


def _examine_process(process: Process, checked: set[Path]) -> Iterator[Finding]:
    yield from libraries.check(process)
    yield from libraries.check_portable(process)
    yield from toolchain.check_openmp(process)
    yield from toolchain.check_vc_runtime(process)
    fresh = []
    for library, image in process.own:
        if image.path.resolve() in checked:
            continue
        checked.add(image.path.resolve())
        if built_with_mingw := toolchain.check_mingw(process.label(library), image):
            yield built_with_mingw
            continue
        yield from toolchain.check(process, library, image)
        too_old = list(libraries.check_versions(process, library, image))
        yield from too_old or symbols.check(process, library, image)
        fresh.append((library, image))
    yield from _examine_startup(process, fresh)


def _examine_startup(process: Process, fresh: list[tuple[Library, Image]]) -> Iterator[Finding]:
    also_static = process.setting.is_thorough and not (process.is_hosted or process.in_python)
    candidates = [each for each in fresh if not known.TORCH.fullmatch(each[0].name)]
    if also_static or any("class_base" in name for _, e in candidates for name in e.imports):
        from torchweld.diagnose.audit import startup

        for library, image in candidates:
            yield from startup.check(process.label(library), image, also_static=also_static)
        yield from startup.check_libraries(process)
