"""The objects that one command has given, each with the inputs that it had then."""

import json
import platform
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from torchweld import __version__
from torchweld.base import cache
from torchweld.build import remote
from torchweld.build.inputs import Record
from torchweld.build.workshop import Workshop
from torchweld.toolchain import select
from torchweld.toolchain.model import Compile

_VARIANTS_KEPT = 8


@dataclass(frozen=True)
class Object:
    job: Compile
    # Files in the cache's store, which are named by their content.
    path: Path
    # What a precompiled header brings to the link.
    companion: Path | None
    inputs: Record
    # False when an input changed while it was compiled, or it holds the time of day.
    is_reusable: bool = True


class _Variant(TypedDict):
    inputs: Record
    # The object, then its companion if it has one.
    outputs: list[str]


class Manifest:
    def __init__(self, job: Compile, shop: Workshop) -> None:
        self.job, self.shop = job, shop
        compiler = select.first_choice(job, shop.kit)
        command = compiler.compile(job, Path("output"))
        if job.language == "cuda" and shop.kit.platform.is_cross:
            # In Wine's spelling, each Python's copy of torch would look like another torch.
            command = [each.replace("Z:\\", "/").replace("\\", "/") for each in command]
        portable = [
            shop.inputs.portable(each) for each in command if not each.startswith("-ivfsoverlay")
        ]
        self.path = cache.build_dir(
            "objects", cache.key(__version__, compiler.identity, portable, _unspoken(job))
        )

    def find(self) -> Object | None:
        variants: list[_Variant] = cache.load(self.path) or []
        for variant in variants:
            if self.shop.inputs.holds(variant["inputs"]):
                path, *companions = map(cache.stored, variant["outputs"])
                if path and all(companions):
                    return Object(self.job, path, next(iter(companions), None), variant["inputs"])
        return None

    def find_remotely(self) -> Object | None:
        for variant in self._remote_variants():
            inputs = variant["inputs"]
            if (
                all(map(remote.fetch_into_store, inputs["sets"]))
                and self.shop.inputs.holds(inputs)
                and all(map(remote.fetch_into_store, variant["outputs"]))
            ):
                self._save(variant)
                return self.find()
        return None

    def add(self, made: Object) -> None:
        outputs = [path.name for path in (made.path, made.companion) if path]
        variant = _Variant(inputs=made.inputs, outputs=outputs)
        self._save(variant)
        if remote.is_set_up():
            for digest in {*outputs, *made.inputs["sets"]} - self.shop.shared:
                self.shop.shared.add(digest)
                remote.put(digest, cache.build_dir("store", digest))
            listed = [variant, *self._remote_variants()][:_VARIANTS_KEPT]
            remote.put(self.path.name, cache.store(json.dumps(listed).encode()))

    def _save(self, variant: _Variant) -> None:
        others = [each for each in cache.load(self.path) or [] if each != variant]
        cache.save(self.path, [variant, *others][:_VARIANTS_KEPT])

    def _remote_variants(self) -> list[_Variant]:
        import msgspec

        if remote.is_set_up() and (listed := remote.get(self.path.name)):
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(listed, type=list[_Variant])
        return []


def _unspoken(job: Compile) -> list[object]:
    """What decides the output, though neither the command nor the list of headers shows it."""
    # A flag may name a file, such as a profile.
    named = (job.root / flag.lstrip("@").rpartition("=")[2] for flag in job.flags if "." in flag)
    # Unlike a path to search, a path in a macro's value ends up in the object.
    facts: list[object] = [job.defines, job.flags, *(cache.stamp(path) for path in named)]
    if job.debug:
        facts += [job.root, job.system_dirs]
    if any(flag.endswith("=native") for flag in job.flags):
        cpu = Path("/proc/cpuinfo")
        lines = cpu.read_text().splitlines() if cpu.exists() else []
        facts.append(next((each for each in lines if each.startswith("flags")), platform.node()))
    return facts
