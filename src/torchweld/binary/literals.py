"""Find a string literal that an optimiser has turned into operands of instructions."""

from torchweld.binary.instructions import InstructionSet

_REACH = 160


def spelt_in_code(code: bytes, text: bytes, isa: InstructionSet) -> bool:
    """Short strings are stored eight, four, two and one bytes at a time, by nearby instructions."""
    width = _widest(len(text))
    return bool(text) and any(
        holds_rest(code[max(at - _REACH, 0) : at + _REACH], text, width, isa)
        for at in isa.operands(code, text[:width])
    )


def holds_rest(code: bytes, text: bytes, done: int, isa: InstructionSet) -> bool:
    """Whether `code` stores what follows the first `done` bytes of `text`."""
    left = len(text) - done
    # The last store may overlap the one before, or take in the closing zero.
    ends = (
        end[-width:]
        for end in (text, text + b"\0")
        for width in (8, 4, 2)
        if len(end) - done <= width <= len(end)
    )
    if left <= 0 or any(_holds(code, each, isa) for each in ends):
        return True
    width = _widest(left)
    return _holds(code, text[done : done + width], isa) and holds_rest(
        code, text, done + width, isa
    )


def _holds(code: bytes, value: bytes, isa: InstructionSet) -> bool:
    return next(isa.operands(code, value), None) is not None


def _widest(size: int) -> int:
    return next((width for width in (8, 4, 2) if width <= size), 1)
