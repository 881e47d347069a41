"""Change a link so that what it makes starts: registrations kept and in order, symbols exported."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from torchweld.base.findings import Finding
from torchweld.engine.context import BuildContext
from torchweld.link import static_torch
from torchweld.link.repairs import exports, libraries, objects, reporter, shared
from torchweld.toolchain.linking import Link

_WHOLE_IN_FLAGS = re.compile(r"(?i)whole-?archive")


def repair(
    link: Link, ctx: BuildContext, root: Path, labels: Mapping[Path, str], notes: list[Finding]
) -> Link:
    """Relative paths in flags start at `root`. `labels` are what findings call the objects.

    What could not be repaired is added to `notes`.
    """
    link = static_torch.linked_whole(link, ctx.kit)
    link, found = libraries.resolve(link, root, ctx.kit)
    # Where the flags name whole archives, taking members out of them would link those twice.
    is_by_hand = any(map(_WHOLE_IN_FLAGS.search, link.flags))
    archives = [
        each.path
        for each in found
        if each.is_archive and not each.is_on_demand and not (each.is_in_flags and is_by_hand)
    ]
    parts = objects.in_starting_order(link, archives, labels)
    link = replace(link, objects=parts, whole_archives=())
    if ctx.kit.platform.is_windows:
        exports.check_data_imports(link, found, labels)
        link = reporter.added(exports.added(link), ctx)
    else:
        link = replace(link, collects_sections=not any(map(objects.has_own_section, link.objects)))
    return shared.kept(link, found, root, ctx, notes)
