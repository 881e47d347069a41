"""Preprocessed text as blocks of declarations, each read once and then found by its digest."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from torchweld.compile.cuda.pruner import pieces
from torchweld.compile.cuda.pruner.pieces import Piece

# Its groups are the line, the file, and GCC's flags other than those for entering and leaving.
LINE_MARKER = re.compile(r'\n[ \t]*#(?:line)? (\d+) ("[^"\n]*")(?: [12])?(.*)')


class Index:
    """What has been read of any file's headers, as values that `marshal` can store."""

    def __init__(self, entries: dict[bytes, Any]) -> None:
        self.entries, self.used, self.has_grown = entries, dict[bytes, Any](), False

    def of(self, text: str, read: Callable[[str], Any]) -> Any:
        content = (read.__name__ + text).encode("latin-1")
        key = hashlib.sha1(content, usedforsecurity=False).digest()
        if key not in self.entries:
            self.entries[key], self.has_grown = read(pieces.masked(text)), True
        self.used[key] = self.entries[key]
        return self.entries[key]


@dataclass(eq=False)
class Block:
    """A run of whole declarations, or the members of one class among them."""

    text: str
    pieces: list[Piece]
    # By where a piece starts: the names that it uses, and the members of a class.
    details: dict[int, Any]
    # It stays as it is, whatever is called for.
    is_whole: bool = False
    # Its host functions may launch kernels, so their bodies stay.
    may_launch: bool = False
    # By where each piece that stays starts: its members, if it is a class.
    kept: dict[int, "Block | None"] = field(default_factory=dict)

    def loses_body(self, piece: Piece) -> bool:
        return piece[4] == pieces.HOST_FUNCTION and not self.may_launch

    def keep(self, piece: Piece, index: Index) -> tuple[list[str], "Block | None"]:
        """The names that it uses, and its members."""
        start, end, body, body_end, role, keys, *_ = piece
        slot = -1 - start if self.loses_body(piece) else start
        if slot not in self.details:
            code, members = pieces.masked(self.text[start : body if slot < 0 else end]), None
            if role == pieces.CLASS:
                name, inside = (keys or ("",))[0].lstrip(":."), (body - start + 1, body_end - start)
                members = [
                    (*(at + start for at in each[:4]), *each[4:])
                    for each in pieces.of_class(code, *inside, name)
                ]
                code = code[: inside[0]] + code[inside[1] :]
            used = pieces.needs(code, piece, has_body=slot >= 0 and body < end)
            self.details[slot], index.has_grown = ([*used], members, {}), True
        used, members, details = self.details[slot]
        if start not in self.kept:
            self.kept[start] = members and Block(
                self.text, members, details, False, self.may_launch
            )
        return used, self.kept[start]


def stretches(text: str, index: Index) -> Iterator[tuple[str, list[str]]]:
    """Each shortest run of whole declarations that ends where a file does, and its files."""
    starts, last = [], None
    for marker in LINE_MARKER.finditer(text):
        if marker[2] != last:
            starts.append((marker.start(), last := marker[2]))
    begin, depth, files, is_open = 0, 0, [], False
    for (start, file), (end, _) in zip(starts, [*starts[1:], (len(text), "")], strict=True):
        files.append(file[1:-1])
        change, ending = index.of(text[start:end], _balance)
        depth, is_open = depth + change, ending not in ";}" if ending else is_open
        if not (depth or is_open) or end == len(text):
            yield text[begin:end], files
            begin, files = end, []


def _balance(code: str) -> tuple[int, str]:
    return code.count("{") - code.count("}"), code.rstrip()[-1:]
