"""x86-64 instructions, whose bytes are matched and not decoded."""

import re
from collections.abc import Iterator

# call, jmp, a conditional jump, and call or jmp through a pointer.
_BEFORE_CALL = re.compile(rb"(?s)(?:[\xe8\xe9]|\x0f[\x80-\x8f]|\xff[\x15\x25])\Z")
# Each ends where four bytes of distance start. The last group is a lea or a load.
_RELATIVE = re.compile(
    rb"[\xe8\xe9]|\xff[\x15\x25]|([\x48\x4c][\x8b\x8d]|\x0f[\x10\x16\x28\x6f\x7e])[\x05\x0d\x15\x1d\x25\x2d\x35\x3d]"
)
_SHORT_TAIL_CALL = re.compile(rb"(?s)\xeb(.)(?=\x90|\x66[\x90\x0f\x2e\x66]|\x0f\x1f|\xcc|\Z)")
_THUNK = re.compile(rb"(?s)(?:\xf3\x0f\x1e\xfa)?[\xf2\x48]?(\xff\x25|\xe9)(.{4})")
# The addressing bytes of `mov [place], value`.
_PLACE = (
    rb"(?:[\x00-\x03\x06\x07]|[\x04\x40-\x43\x45-\x47].|\x44.."
    rb"|[\x05\x80-\x83\x85-\x87].{4}|\x84.{5})"
)
# What comes just before an operand of each width.
_MOVES = {
    8: re.compile(rb"(?s)[\x48\x49][\xb8-\xbf]\Z"),
    4: re.compile(rb"(?s)(?:[\xb8-\xbf]|\xc7%b)\Z" % _PLACE),
    2: re.compile(rb"(?s)(?:[\xb8-\xbf]|\xc7%b)\Z" % _PLACE),
    1: re.compile(rb"(?s)(?:[\xb8-\xbf]|[\xc6\xc7]%b)\Z" % _PLACE),
}


def is_call(code: bytes, offset: int) -> bool:
    return _BEFORE_CALL.search(code[max(offset - 2, 0) : offset]) is not None


def targets(code: bytes, start: int) -> Iterator[tuple[int, int, bool]]:
    for match in _RELATIVE.finditer(code):
        end = match.end()
        yield start + end, start + end + 4 + _signed(code[end : end + 4]), not match[1]
    for match in _SHORT_TAIL_CALL.finditer(code):
        yield start + match.start(1), start + match.end() + _signed(match[1]), True


def thunk(code: bytes, start: int) -> tuple[int, bool] | None:
    jump = _THUNK.match(code)
    return (start + jump.end() + _signed(jump[2]), jump[1] != b"\xe9") if jump else None


def operands(code: bytes, value: bytes) -> Iterator[int]:
    at = code.find(value, 1)
    while at > 0:
        if _MOVES[len(value)].search(code[max(at - 8, 0) : at]):
            yield at
        at = code.find(value, at + 1)


def _signed(distance: bytes) -> int:
    return int.from_bytes(distance, "little", signed=True)
