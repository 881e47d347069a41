"""A wrong order of static initialisers in files that are already linked."""

from collections.abc import Iterator
from contextlib import nullcontext

from torchweld.base import progress
from torchweld.base.findings import Finding
from torchweld.binary import files
from torchweld.binary.images import Image
from torchweld.diagnose.audit.loader import Process
from torchweld.loader import known
from torchweld.registration import class_uses, init_order, linked_class_uses
from torchweld.registration.class_uses import Effects


def check(label: str, image: Image, *, also_static: bool) -> Iterator[Finding]:
    """Tracing a program that holds all of torch takes long, so `also_static` is a choice."""
    is_dynamic = linked_class_uses.defines_classes(image)
    if not is_dynamic and not (also_static and _holds_torch(image)):
        return
    with nullcontext() if is_dynamic else progress.activity(f"tracing the initialisers of {label}"):
        found = linked_class_uses.initialisers(image)
    for need in class_uses.needs([effects for _, effects in found], Effects()):
        if need.definers[0] > need.user:
            user, definer = f"In {label}, {found[need.user][0]}", found[need.definers[0]][0]
            yield init_order.too_early(
                user, definer, need, f"Link the file that defines {need.class_name} first"
            )


def _holds_torch(image: Image) -> bool:
    with files.mapped(image.path) as data:
        return image.is_executable and data.find(b"_ZN5torch6detail10class_baseC") >= 0


def check_libraries(process: Process) -> Iterator[Finding]:
    """Only where the order is certain: among libraries that nothing but the first file needs."""
    own = [(e, image) for e, image in process.own if not known.TORCH.fullmatch(e.name)]
    deeper = {needed for each, _ in own[1:] for needed in each.needs.values()}
    if not any(linked_class_uses.defines_classes(image) for _, image in own) or len(own) < 2:
        return
    # Windows starts them in the order in which they are named, and Linux in the reverse.
    free = [each for each in own[1:] if each[0] not in deeper]
    running = [*(free if process.platform.is_windows else reversed(free)), own[0]]
    given = Effects()
    for library, image in own[1:]:
        if library in deeper:
            given.add(linked_class_uses.effects(image))
    units = [linked_class_uses.effects(image) for _, image in running]
    for need in class_uses.needs(units, given):
        if need.definers[0] > need.user:
            user, definer = (process.label(running[e][0]) for e in (need.user, need.definers[0]))
            fix = (
                f"Link {user} to the library that defines the class, so that that one starts first"
            )
            yield init_order.too_early(user, definer, need, fix)
