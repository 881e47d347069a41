"""Keep each declaration that kept text may refer to, until no more are called for."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from torchweld.compile.cuda.pruner import pieces
from torchweld.compile.cuda.pruner.blocks import Block, Index
from torchweld.compile.cuda.pruner.pieces import Piece

# The language uses these without naming them.
_IMPLICIT = (
    *("std", "::initializer_list", "type_info", "::align_val_t", "::source_location"),
    *(".begin", ".end", "::tuple_size", "::tuple_element", "::get", ".value", ".type"),
    *("::strong_ordering", "::weak_ordering", "::partial_ordering"),
    *(".less", ".equal", ".equivalent", ".greater", ".unordered"),
)


def keep_reachable(blocks: Sequence[Block], own_code: str, types: set[str], index: Index) -> None:
    """`types` are the names of all classes and namespaces in the blocks."""
    roots = (*pieces.uses(own_code), *_IMPLICIT)
    _Closure(types, pieces.calls(own_code), index, is_for_entities=False).run(blocks, roots)
    # Unused variables stay too, since they decide the addresses in the machine code. They are
    # followed apart, or the namespaces that they open would answer to the file's names.
    _Closure(types, set(), index, is_for_entities=True).run(blocks, ["std"])


class _Closure:
    def __init__(
        self, types: set[str], called: set[str], index: Index, *, is_for_entities: bool
    ) -> None:
        self._types, self._called = types, called
        self._index, self._is_for_entities = index, is_for_entities
        self._names: set[str] = set()
        self._new: list[str] = []
        self._waiting: dict[str, list[tuple[Block, Piece]]] = defaultdict(list)
        self._done: set[tuple[Block, int]] = set()

    def run(self, blocks: Sequence[Block], roots: Iterable[str]) -> None:
        self._use(roots)
        for block in blocks:
            self._offer(block)
        while self._new:
            for block, piece in self._waiting.pop(self._new.pop(), ()):
                self._consider(block, piece)

    def _use(self, names: Iterable[str]) -> None:
        known = self._names
        for name in names:
            if name not in known:
                bare = name.lstrip(":.")
                new = {name, f".{bare}", f"::{bare}" if name == bare else name} - known
                known |= new
                self._new += new

    def _offer(self, block: Block) -> None:
        names, waiting = self._names, self._waiting
        for piece in block.pieces:
            keys = piece[5]
            if self._is_for_entities and piece[4] >= pieces.OPERATOR:
                if piece[4] == pieces.OPERATOR:
                    continue
                self._use(piece[6])
                keys = None
            if keys is None or not names.isdisjoint(keys):
                self._consider(block, piece)
            else:
                for key in keys:
                    waiting[key].append((block, piece))

    def _consider(self, block: Block, piece: Piece) -> None:
        if (block, piece[0]) in self._done:
            return
        is_called = piece[8] and piece[5] and piece[5][0].lstrip(":.") in self._called
        every = piece[6] if is_called else piece[6] + piece[8]
        lacking = [name for name in every if name not in self._names and name in self._types][:1]
        if not lacking and self._names.isdisjoint(some := self._types.intersection(piece[7])):
            lacking = [*some]
        for name in lacking:
            self._waiting[name].append((block, piece))
        if not lacking:
            self._done.add((block, piece[0]))
            used, members = block.keep(piece, self._index)
            self._use(used)
            if members:
                self._offer(members)
