"""Registrations that never happen, because the linker left out what makes them."""

import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from torchweld.base.findings import Finding, TorchweldError
from torchweld.binary import files, literals, objects
from torchweld.binary.images import Image
from torchweld.binary.instructions import BY_MACHINE
from torchweld.causes import finding
from torchweld.diagnose.audit import modules
from torchweld.diagnose.audit.loader import Process
from torchweld.diagnose.audit.model import Custom, customs
from torchweld.loader import known, torch_use
from torchweld.loader.bundles import LIBRARY_NAME
from torchweld.registration import registrars

_SCHEMA = re.compile(rb"(?<=\0)[\w:.]+\([ -~]*\) -> [ -~]+(?=\0)")
# Those in which torch registers ops and classes whose names do not repeat the namespace.
_TORCH_NAMESPACES = re.compile(
    rb"_?(quantized|sparse|prepacked|xnnpack|mkldnn|mkl|onednn|c10d|profiler|nnapi|rnn|cuda|dist_)\w*"
)
_SOURCE_FILE = re.compile(rb"[\w.-]+\.(?:cpp|cc|cxx|cu)(?=\0)")


class Literals:
    """The strings of a linked file."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self.constants = b"\0" + image.constants()

    @functools.cached_property
    def _code(self) -> bytes:
        # torch's own schemas are too long to be inlined, and its code too large to search.
        return b"" if known.TORCH.fullmatch(self._image.path.name) else self._image.code()

    def has_name(self, name: bytes) -> bool:
        """As a string of its own, or at the start of a schema. Linkers merge strings' ends."""
        for match in re.finditer(re.escape(name) + rb"[\0(.]", self.constants):
            is_inside_a_word = re.match(rb"\w", self.constants[match.start() - 1 : match.start()])
            if not is_inside_a_word or (match[0][-1] == 0 and not self._image.platform.is_windows):
                return True
        if not (isa := BY_MACHINE.get(self._image.machine)):
            return False
        if len(name) > 16 and name[:16] in self.constants:
            return literals.holds_rest(self._code, name, 16, isa)
        return len(name) < 2 or literals.spelt_in_code(self._code, name, isa)

    def registers(self, custom: Custom) -> bool:
        qualified = re.escape(custom.namespace + b"::" + custom.name) + rb"[\0(.]"
        if not custom.is_class and re.search(qualified, self.constants):
            return True
        if known.TORCH.fullmatch(self._image.path.name) and not _TORCH_NAMESPACES.fullmatch(
            custom.namespace
        ):
            # Its million strings hold any short word.
            return False
        # Conv2dPackedParamsBase is put together from a template's argument.
        stem = re.sub(rb"\dd", b"", custom.name)
        if custom.is_class and stem != custom.name and stem in self.constants:
            return True
        return self.has_name(custom.name) and self.has_name(custom.namespace)


def _loaded(processes: Sequence[Process]) -> list[Image]:
    images = (each.image for process in processes for each in process.libraries)
    return list(dict.fromkeys(filter(None, images)))


def _unloaded(process: Process, loaded: set[str], named: Sequence[Image]) -> list[Image]:
    """Registering libraries that lie with a program, and that no program here loads."""
    program, setting = process.image, process.setting
    folders = [program.path.parent, *setting.search_dirs]
    if process.bundle.kind == "files":
        folders += (image.path.parent for _, image in process.own)
    paths = [
        folder / name
        for folder in dict.fromkeys(folders)
        if folder != setting.torch_dir
        for name in setting.listing(folder).values()
    ]
    found = []
    for path in dict.fromkeys([*paths, *process.bundle.images, *(each.path for each in named)]):
        if path.name.lower() in loaded or not LIBRARY_NAME.fullmatch(path.name):
            continue
        with suppress(TorchweldError, OSError):
            image = setting.image(path.resolve())
            is_loaded = (image.soname or image.path.name).lower() in loaded
            if is_loaded or image.platform is not program.platform or modules.is_module(image):
                continue
            is_back_end = re.fullmatch(r"(lib)?torch_(cuda|hip|xpu)\.\w+", path.name)
            is_torchs = known.TORCH.fullmatch(path.name) or _is_torchs_test(path.name)
            if is_back_end or (not is_torchs and registrars.image_registers(image)):
                found.append(image)
    return list(dict.fromkeys(found))


def _is_torchs_test(name: str) -> bool:
    """Libraries of PyTorch's tests, which come along when all of its lib folder is copied."""
    return bool(
        re.match(
            r"(lib)?(torchbind_test|jitbackend_test|backend_with_compiler|aoti_custom_ops)\.", name
        )
    )


def _keep(library: Image) -> str:
    if not library.platform.is_windows:
        return f"Link with -Wl,--no-as-needed before {library.path.name}"
    exported = sorted(library.exports, key=lambda each: ("_typeMetaData" in each, len(each)))
    return f"Link with /INCLUDE:__imp_{exported[0]}" if exported else "Load it with LoadLibrary"


def check_dropped(programs: Sequence[Process], named: Sequence[Image]) -> Iterator[Finding]:
    loaded = {each.name.lower() for process in programs for each in process.libraries}
    for process in programs:
        if not any(torch_use.uses_torch(image) for _, image in process.own):
            continue
        for library in _unloaded(process, loaded, named):
            loaded.add(library.path.name.lower())
            if not _is_opened_by_name(process, library):
                yield finding(
                    "linker-dropped-library",
                    f"{process.name} does not load {library.path.name}, so what that "
                    "registers with torch will be missing. "
                    "Linkers drop a library that nothing calls.",
                    fix=f"{_keep(library)}, or build with `torchweld build`.",
                    severity="warning",
                )


def _is_opened_by_name(process: Process, library: Image) -> bool:
    name = library.path.name
    spellings = (files.as_bytes(name), name.encode("utf-16-le", "replace"))
    own = (image for _, image in process.own if not known.TORCH.fullmatch(image.path.name))
    return any(each in text for text in (image.constants() for image in own) for each in spellings)


def check_archives(process: Process, archives: Sequence[Path]) -> Iterator[Finding]:
    """A member that was linked has left its schemas in the program."""
    linked = b"\0".join(image.constants() for _, image in process.own)
    for archive in archives:
        left_out = []
        for member in objects.sources_in(archive):
            marks = _marks(member) if member != archive and registrars.registers(member) else []
            if marks and not any(each in linked for each in marks):
                left_out.append(str(member))
        if left_out:
            whole = (
                f"/WHOLEARCHIVE:{archive.name}"
                if process.platform.is_windows
                else f"-Wl,--whole-archive {archive.name} -Wl,--no-whole-archive"
            )
            yield finding(
                "static-needs-whole-archive",
                f"{process.name} lacks members of {archive.name} that register "
                "with torch. Linkers leave out a member that nothing calls.",
                evidence=left_out[:20],
                fix=f"Link with {whole}, or build with `torchweld build`.",
            )


def _marks(member: objects.Source) -> list[bytes]:
    """Its schemas or, failing those, the file name that TORCH_LIBRARY records."""
    with objects.opened(member) as data:
        layout = objects.layout_of(data)
        sections = enumerate(layout.sections) if layout else ()
        chosen = [index for index, each in sections if each.name.startswith((".rodata", ".rdata"))]
        text = b"\0" + b"\0".join(layout.content(index) for index in chosen if layout)
    return _SCHEMA.findall(text) or _SOURCE_FILE.findall(text)


def check_model(
    model: Path, processes: Sequence[Process], named: Sequence[Image]
) -> Iterator[Finding]:
    wanted = customs(model)
    programs = [each for each in processes if not each.is_hosted and not each.bundle.is_package]
    users = [each for each in programs if any(torch_use.uses_torch(e) for _, e in each.own)]
    # Libraries alone are judged together, as Python would load them all.
    for group in [[each] for each in users or programs] or [list(processes)]:
        if not group:
            message = (
                f"{model} was not checked: no program or library was given that could load it."
            )
            yield finding("not-checked", message, severity="warning", fix="Name the program.")
            continue
        first = group[0]
        images = [
            *_loaded(group),
            *first.setting.torch_images(first.torch_dir if first.is_hosted else None),
        ]
        missing = _unregistered(wanted, images)
        label = first.name if len(group) == 1 else str(first.bundle.given)
        loaded = {each.name.lower() for each in first.libraries}
        for library in _unloaded(first, loaded, named) if missing and programs else ():
            rest = _unregistered(missing, [library])
            if rest != missing and not _is_opened_by_name(first, library):
                yield finding(
                    "linker-dropped-library",
                    f"{label} cannot load {model.name}: it does not load {library.path.name}, "
                    "which registers what the model needs. "
                    "Linkers drop a library that nothing calls.",
                    evidence=[f"not registered: {each}" for each in missing if each not in rest],
                    fix=f"{_keep(library)}, or build with `torchweld build`.",
                )
            missing = rest
        if missing:
            unread = [
                e.name
                for p in group
                for e in p.libraries
                if known.TORCH.fullmatch(e.name) and not e.image
            ]
            yield finding(
                "op-not-registered",
                f"{label} cannot load {model.name}: "
                "the model needs what neither it nor its libraries register.",
                evidence=[f"not registered: {each}" for each in missing]
                + [f"{name} could not be read, and may register some." for name in unread[:1]],
                severity="warning" if unread else "error",
            )


def _unregistered(wanted: Sequence[Custom], images: Sequence[Image]) -> list[Custom]:
    missing = list(wanted)
    # torch's own libraries come last, since they are large.
    for image in sorted(
        dict.fromkeys(images), key=lambda e: bool(known.TORCH.fullmatch(e.path.name))
    ):
        is_core = re.fullmatch(r"(lib)?torch_(cpu|cuda)\.\w+", image.path.name)
        is_static = image.is_executable and not torch_use.uses_torch(image)
        if missing and (is_core or is_static or registrars.image_registers(image)):
            strings = Literals(image)
            missing = [each for each in missing if not strings.registers(each)]
    return missing
