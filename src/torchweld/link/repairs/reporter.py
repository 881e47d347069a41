"""Make an uncaught C++ exception print its message on Windows, as it does on Linux."""

from dataclasses import replace

from torchweld.engine.context import BuildContext
from torchweld.link import runtime_objects
from torchweld.project.targets import macro_name
from torchweld.registration.registrars import registers
from torchweld.toolchain.linking import Link
from torchweld.toolchain.openmp import RUNTIME_SOURCES

ANCHOR = "torchweld_anchor"
_SOURCE = RUNTIME_SOURCES / "report_errors.c"


def added(link: Link, ctx: BuildContext) -> Link:
    if any(flag[1:].lower().startswith(("entry:", "noentry")) for flag in link.flags):
        return link
    if link.kind == "executable":
        handler = runtime_objects.compiled(_SOURCE, ctx, ("FOR_PROGRAM", "1"))
        return replace(link, objects=(*link.objects, handler))
    if not (link.export_all or any(map(registers, link.objects))):
        return link
    # A name of its own, for those who keep the DLL linked with /INCLUDE.
    anchor = f"{ANCHOR}_{macro_name(link.name.rpartition('.')[0])}={ANCHOR}"
    return replace(
        link,
        objects=(*link.objects, runtime_objects.compiled(_SOURCE, ctx)),
        exports=(*link.exports, *([ANCHOR, anchor] if link.export_all else [])),
        flags=(*link.flags, "/entry:torchweld_dll_entry"),
    )
