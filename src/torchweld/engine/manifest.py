"""The results that one action has given, each with the inputs that it had then."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any, TypedDict

from torchweld.base import cache
from torchweld.base.findings import Finding
from torchweld.engine import remote_storage
from torchweld.engine.inputs import Inputs, Record
from torchweld.engine.result import Result

_KEPT_REMOTELY = 8


class _Entry(TypedDict):
    outputs: dict[str, str]
    inputs: list[Record]
    data: Any
    warnings: str
    notes: list[dict[str, Any]]


class Manifest:
    def __init__(self, key: str, inputs: Inputs) -> None:
        self.path, self._inputs = cache.build_dir("actions", key), inputs

    def current(self, *, remotely: bool) -> Iterator[Result]:
        """Those whose inputs are unchanged and whose outputs are still there, the newest first."""
        yield from filter(None, map(self._opened, self._entries()))
        for entry in self._remote_entries() if remotely else ():
            if (
                all(map(remote_storage.fetch_into_store, _header_sets(entry)))
                and all(map(self._inputs.holds, entry["inputs"]))
                and all(map(remote_storage.fetch_into_store, entry["outputs"].values()))
            ):
                self._save(entry)
                yield from filter(None, [self._opened(entry)])

    def add(self, result: Result, *, remotely: bool) -> None:
        if result.inputs is None:
            return
        entry = _Entry(
            outputs={name: path.name for name, path in result.outputs.items()},
            inputs=[*result.inputs],
            data=result.data,
            warnings=result.warnings,
            notes=[*map(asdict, result.notes)],
        )
        self._save(entry)
        if remotely and remote_storage.is_set_up():
            for digest in {*entry["outputs"].values(), *_header_sets(entry)}:
                remote_storage.put_from_store(digest)
            listed = [entry, *self._remote_entries()][:_KEPT_REMOTELY]
            remote_storage.put(self.path.name, cache.store(json.dumps(listed).encode()))

    def keep_only(self, count: int) -> None:
        if len(entries := self._entries()) > count:
            cache.save(self.path, entries[:count])

    def _opened(self, entry: _Entry) -> Result | None:
        if not all(map(self._inputs.holds, entry["inputs"])):
            return None
        files = {name: path for name, e in entry["outputs"].items() if (path := cache.stored(e))}
        notes = [*map(Finding.from_json, entry["notes"])]
        result = Result(files, entry["inputs"], entry["data"], entry["warnings"], notes)
        return result if len(files) == len(entry["outputs"]) else None

    def _save(self, entry: _Entry) -> None:
        cache.save(self.path, [entry, *self._entries()])

    def _entries(self) -> list[_Entry]:
        return cache.load(self.path) or []

    def _remote_entries(self) -> list[_Entry]:
        if remote_storage.is_set_up() and (listed := remote_storage.get(self.path.name)):
            import msgspec

            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(listed, type=list[_Entry])
        return []


def _header_sets(entry: _Entry) -> list[str]:
    return [name for record in entry["inputs"] for name in record["sets"]]
