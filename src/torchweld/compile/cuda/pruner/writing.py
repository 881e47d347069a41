"""Write what stays of a block, with each declaration on the line that it came from."""

import re
from collections.abc import Iterator

from torchweld.compile.cuda.pruner import pieces
from torchweld.compile.cuda.pruner.blocks import LINE_MARKER, Block

# Is called in place of a host function's body, so that device code shows it if it reaches one.
MARKER = "__torchweld_pruned"
# The others belong to the declaration or the statement below them, or only quieten warnings.
_LASTING_PRAGMA = re.compile(
    r"#[ \t]*pragma[ \t]+(?!nv_exec|hd_warn|unroll|omp|GCC (?:diag|unroll)|once|warning|loop).*"
    rf"|(?=__pragma\s*\(\s*(?:pack|nv_diag)){pieces.PRAGMA_OPERATOR}"
)


def written(block: Block) -> str:
    if block.is_whole:
        return block.text
    text, parts, at = block.text, [], 0
    for start, end, replacement in _merged(_cuts(block)):
        parts += [text[at:start], replacement]
        if text.find("pragma", start, end) >= 0:
            parts += (f"\n{each}\n" for each in _LASTING_PRAGMA.findall(text, start, end))
        if block.kept:
            parts.append(_marker_at(text, end))
        at = end
    return "".join([*parts, text[at:]])


def _cuts(block: Block) -> Iterator[tuple[int, int, str]]:
    for piece in block.pieces:
        if piece[0] not in block.kept:
            yield piece[0], piece[1], ""
        elif members := block.kept[piece[0]]:
            yield from _cuts(members)
        elif block.loses_body(piece):
            # A constructor loses its initialisers too, and is then only declared.
            yield piece[2], piece[1], f"{{{MARKER}();}}" if block.text[piece[2]] == "{" else ";"


def _merged(cuts: Iterator[tuple[int, int, str]]) -> list[tuple[int, int, str]]:
    merged: list[tuple[int, int, str]] = []
    for cut in cuts:
        if merged and merged[-1][1] == cut[0]:
            merged[-1] = merged[-1][0], cut[1], merged[-1][2] + cut[2]
        else:
            merged.append(cut)
    return merged


def _marker_at(text: str, position: int) -> str:
    at = position
    while (at := text.rfind("#", 0, at)) >= 0:
        if marker := LINE_MARKER.match(text, max(text.rfind("\n", 0, at), 0)):
            line = int(marker[1]) + text.count("\n", marker.end(), position) - 1
            keyword = "#line" if "#line" in marker[0][:40] else "#"
            return f"\n{keyword} {max(line, 1)} {marker[2]}{marker[3]}\n"
    return "\n"
