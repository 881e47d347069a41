"""The actions that make a binary or a static library of objects."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torchweld.base import cache
from torchweld.base.changes import changed_since
from torchweld.base.findings import Finding
from torchweld.engine.action import Action
from torchweld.engine.context import BuildContext
from torchweld.engine.result import Result, ToolFailed, succeeded
from torchweld.link import library_files, own_libraries, static_torch
from torchweld.link.own_libraries import Binary
from torchweld.toolchain import linking, select
from torchweld.toolchain.linking import Link


@dataclass(frozen=True)
class LinkBinary(Action):
    link: Link
    # Where relative paths in its flags start.
    root: Path
    # What messages call each object.
    labels: Mapping[Path, str]
    # The project's shared libraries that it links, and all that has been built.
    shared: Sequence[Binary]
    built: Mapping[str, Binary]

    def key(self, ctx: BuildContext) -> object:
        kit, program = ctx.kit, self.link.program
        tools = kit.compiler, kit.host_compiler, program and cache.stamp(program)
        return tools, self.root, repr(static_torch.linked_whole(self.link, kit))

    def run(self, ctx: BuildContext) -> Result:
        from torchweld.link import repairs

        link, notes, started = self.link, list[Finding](), time.time_ns()
        own_libraries.refuse_double_registration(self.shared, self.built)
        ordered = replace(
            link, libraries=(*own_libraries.in_link_order(link.libraries, self.shared),)
        )
        repaired = repairs.repair(ordered, ctx, self.root, self.labels, notes)
        with cache.scratch() as folder:
            with ctx.scheduler.slot(f"linking {link.name}"):
                done, read = select.tools_for(ctx.kit).link(repaired, folder, self.root)
            if not done.ok:
                raise ToolFailed(self._relabelled(done.output))
            made = (
                path for path in sorted(folder.iterdir()) if path.suffix not in (".rsp", ".exp")
            )
            outputs = {path.name: cache.store(path.read_bytes()) for path in made}
        whole = static_torch.linked_whole(link, ctx.kit)
        record = ctx.inputs.of_files(
            stamped=library_files.inputs(whole, read, self.root, ctx.kit.platform)
        )
        # So a link that writes a file of the project's, such as a map, is always run.
        ours = str(cache.build_dir())
        present = (e for e, stamp in record["stamps"].items() if stamp and not e.startswith(ours))
        inputs = None if any(changed_since(each, started) for each in present) else [record]
        return Result(outputs, inputs, None, self._relabelled(done.output).strip(), notes)

    def _relabelled(self, output: str) -> str:
        """A linker's messages, with sources in place of the store's names for their objects."""
        store = re.escape(cache.build_dir("store").as_posix()).replace("/", r"[/\\]")
        by_digest = {path.name: label for path, label in self.labels.items()}
        pattern = rf"(?:(?:Z:)?{store}[/\\])?\b([0-9a-f]{{32}})\b\.?"
        return re.sub(pattern, lambda match: by_digest.get(match[1], match[0]), output)


@dataclass(frozen=True)
class Archive(Action):
    name: str
    objects: Sequence[Path]
    labels: Mapping[Path, str]

    def key(self, ctx: BuildContext) -> object:
        return self.name, self.objects, [*self.labels.values()]

    def run(self, ctx: BuildContext) -> Result:
        from torchweld.link.repairs.objects import ordered

        suffix, members = ctx.kit.platform.system.object_suffix, []
        with cache.scratch() as folder:
            for index, path in enumerate(ordered(self.objects, self.labels)):
                member = Path(self.labels.get(path, "precompiled")).name + suffix
                members.append(cache.write(folder / str(index) / member, path.read_bytes()))
            succeeded(linking.archive(members, folder / self.name), "ar")
            return Result({self.name: cache.store((folder / self.name).read_bytes())})
