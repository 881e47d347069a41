"""A log as classified lines."""

import functools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from torchweld.causes.catalogue import catalogue
from torchweld.causes.cause import Cause
from torchweld.causes.signs import Sign
from torchweld.diagnose.explain import facts, kinds
from torchweld.diagnose.explain.kinds import Kind
from torchweld.diagnose.explain.matcher import Matcher, all_named, as_bytes, named, search
from torchweld.diagnose.explain.reading import excerpt
from torchweld.diagnose.explain.tidying import tidy_lines

_PLACE = re.compile(
    r"\s*(?P<file>(?:[A-Za-z]:)?[^:\t]+?)(?:\((?P<msvc>\d+)(?:,\s?\d+)?\)\s?"
    r"|:(?P<gnu>\d+)(?::\d+)?):"
)
# Of one kind. Demangling is the costly step, and so many symbols say all that more would.
_MOST_FACTS = 2000


@dataclass(frozen=True)
class Line:
    index: int
    text: str
    kind: Kind
    facts: tuple[str, ...]
    # The patterns that match it, each with the text or fact that it matches.
    matched: dict[str, bytes]

    @property
    def unlinked(self) -> str | None:
        """The name of the symbol that a linker misses here."""
        return next((fact.split(" ")[1] for fact in self.facts if fact.startswith("@link ")), None)

    @property
    def place(self) -> tuple[str, int] | None:
        match = _PLACE.match(self.text[:600])
        return match and (match["file"], int((match["msvc"] or match["gnu"])[:9]))


@functools.cache
def signs_by_pattern() -> dict[str, list[tuple[Cause, Sign]]]:
    table: dict[str, list[tuple[Cause, Sign]]] = {}
    for cause in catalogue().values():
        for sign in cause.signs:
            table.setdefault(sign.pattern, []).append((cause, sign))
    return table


@functools.cache
def _matcher() -> Matcher:
    return Matcher([*signs_by_pattern(), *kinds.PATTERNS, *facts.READERS])


class Log:
    def __init__(self, chunks: Iterable[str], *, by_torchweld: bool = False) -> None:
        kept = excerpt(chunks, _matcher())
        self.errors_left_out = kept.errors_left_out
        self._times_read: Counter[str] = Counter()
        texts = [text for block in kept.blocks for text in tidy_lines(block)]
        self.lines: list[Line] = []
        for index, text in enumerate(texts):
            self.lines.append(self._read(index, text, is_last=index == len(texts) - 1))
        everything = [text for line in self.lines for text in (line.text, *line.facts)]
        self._data = as_bytes("\n".join(everything + ["@torchweld"] * by_torchweld))
        self._held: dict[str, bool] = {}

    def holds(self, pattern: str) -> bool:
        if pattern not in self._held:
            self._held[pattern] = bool(search(pattern, self._data))
        return self._held[pattern]

    def first(self, pattern: str) -> str:
        """What the pattern's group `name` first matches."""
        return named(pattern, self._data) if self.holds(pattern) else ""

    def every(self, pattern: str) -> list[str]:
        return list(dict.fromkeys(all_named(pattern, self._data)))

    def _read(self, index: int, text: str, is_last: bool) -> Line:
        data = as_bytes(text.strip())
        found = _matcher().found_in(data)
        kind = kinds.kind_of(data, found) if found else Kind.OTHER
        if "collect2" in text[:200] and self.lines and self.lines[-1].kind is Kind.PROBE:
            kind = Kind.PROBE
        matched = dict.fromkeys(found, data)
        readers = [each for each in facts.READERS if each in found]
        self._times_read.update(readers)
        read = facts.facts_of(
            text, [each for each in readers if self._times_read[each] < _MOST_FACTS]
        )
        if is_last:
            read.append(f"@last {text.strip()}")
        for fact in map(as_bytes, read):
            about_facts = (each for each in _matcher().found_in(fact) if each.startswith("^@"))
            matched.update(dict.fromkeys(about_facts, fact))
        return Line(index, text, kind, tuple(read), matched)
