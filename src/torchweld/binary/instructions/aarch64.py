"""64-bit Arm instructions. None holds a whole address or constant, so registers are followed."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class _Opcode:
    def __init__(self, mask: int, bits: int) -> None:
        self.mask, self.bits = mask, bits

    def __contains__(self, word: int) -> bool:
        return word & self.mask == self.bits


_B, _BL = _Opcode(0xFC000000, 0x14000000), _Opcode(0xFC000000, 0x94000000)
_BR, _BLR = _Opcode(0xFFFFFC1F, 0xD61F0000), _Opcode(0xFFFFFC1F, 0xD63F0000)
_RET = _Opcode(0xFFFFF01F, 0xD65F0000)
_B_COND, _CBZ = _Opcode(0xFF000000, 0x54000000), _Opcode(0x7E000000, 0x34000000)
_TBZ = _Opcode(0x7E000000, 0x36000000)
_ADR, _ADRP = _Opcode(0x9F000000, 0x10000000), _Opcode(0x9F000000, 0x90000000)
_ADD, _MOV = _Opcode(0xFFC00000, 0x91000000), _Opcode(0xFFE0FFE0, 0xAA0003E0)
_MOVZ, _MOVK = _Opcode(0x7FFFFFE0, 0x52800000), _Opcode(0x7FFFFFE0, 0x72800000)
# With an unsigned offset: of a pointer, of a 16-byte vector, and of anything else.
_LDR_X, _LDR_Q = _Opcode(0xFFC00000, 0xF9400000), _Opcode(0xFFC00000, 0x3DC00000)
_LDR = _Opcode(0x3BC00000, 0x39400000)
# Arithmetic on constants, arithmetic on registers, and loads. The lowest bits name the result.
_WRITING = (
    _Opcode(0x1C000000, 0x10000000),
    _Opcode(0x0E000000, 0x0A000000),
    _Opcode(0x0E400000, 0x08400000),
)
_LDP = _Opcode(0x3E400000, 0x28400000)
_BTI = 0xD503245F
# Those below it do not survive a call.
_FIRST_SAVED = 19
# How many bytes may lie between two instructions that make one value.
_REACH = 256


class _Value(NamedTuple):
    # Where the instruction is that began it.
    origin: int
    address: int
    # The register holds what lies at `address`.
    is_loaded: bool = False


def is_call(code: bytes, offset: int) -> bool:
    first, *later = _words(code[offset : offset + _REACH]) or [0]
    if first not in _LDR_X:
        return first in _B or first in _BL
    # With -fno-plt, a function's address is loaded and then jumped to.
    for word in later:
        if (word in _BR or word in _BLR) and word >> 5 & 31 == first & 31:
            return True
        if first & 31 in _written(word):
            break
    return False


def targets(code: bytes, start: int) -> Iterator[tuple[int, int, bool]]:
    registers: dict[int, _Value] = {}
    # By address, the registers of a branch that leads there.
    arriving: dict[int, dict[int, _Value]] = {}
    for index, word in enumerate(_words(code)):
        at, source = start + 4 * index, registers.get(word >> 5 & 31)
        made = _made(word, at, registers)
        if made and word not in _ADRP and word not in _MOV:
            yield made.origin, made.address, False
        elif (word in _BR or word in _BLR) and source:
            yield source.origin, source.address, True
        elif (distance := _branch(word)) is not None:
            if word in _BL or not 0 <= at + distance - start < len(code):
                yield at, at + distance, True
            elif distance > 0:
                arriving.setdefault(at + distance, dict(registers))
        for register in _written(word):
            registers.pop(register, None)
            registers.update({register: made} if made else {})
        if word in _B or word in _BR or word in _RET:
            registers = arriving.get(at + 4, registers)


def thunk(code: bytes, start: int) -> tuple[int, bool] | None:
    registers: dict[int, _Value] = {}
    for index, word in enumerate(_words(code)):
        at = start + 4 * index
        if word in _B and not registers:
            return at + (_branch(word) or 0), False
        if word in _BR and (value := registers.get(word >> 5 & 31)):
            return value.address, value.is_loaded
        # Linkers use only these two registers.
        if (made := _made(word, at, registers)) and word & 31 in (16, 17):
            registers[word & 31] = made
        elif word != _BTI:
            break
    return None


def operands(code: bytes, value: bytes) -> Iterator[int]:
    """A movz of the first two bytes, and a movk of each further two into the same register."""
    low, *rest = (int.from_bytes(value[at : at + 2], "little") for at in range(0, len(value), 2))
    first = _MOVZ.bits | low << 5
    wanted = {_MOVK.bits | place << 21 | half << 5 for place, half in enumerate(rest, 1) if half}
    # The two middle bytes are the same for each register and width.
    middle = first.to_bytes(4, "little")[1:3]
    at = code.find(middle, 1) - 1
    while at >= 0:
        word, *later = _words(code[at : at + _REACH]) or [0]
        same = (each & _MOVK.mask for each in later if each & 31 == word & 31)
        if word & _MOVZ.mask == first and wanted.issubset(same):
            yield at
        at = code.find(middle, at + 2) - 1


def _words(code: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{len(code) // 4}I", code)


def _made(word: int, at: int, registers: dict[int, _Value]) -> _Value | None:
    """The address that an instruction works out, or loads from."""
    if word in _ADR or word in _ADRP:
        distance = _signed(word >> 5, 19) << 2 | word >> 29 & 3
        return _Value(at, at + distance if word in _ADR else (at & ~0xFFF) + (distance << 12))
    if word in _MOV:
        return registers.get(word >> 16 & 31)
    base, offset = registers.get(word >> 5 & 31), word >> 10 & 0xFFF
    if base is None or base.is_loaded:
        return None
    if word in _ADD:
        return _Value(base.origin, base.address + offset)
    if word in _LDR or word in _LDR_Q:
        scale = 4 if word in _LDR_Q else word >> 30
        return _Value(base.origin, base.address + (offset << scale), is_loaded=True)
    return None


def _branch(word: int) -> int | None:
    """How far it leads."""
    if word in _B or word in _BL:
        return 4 * _signed(word, 26)
    if word in _B_COND or word in _CBZ:
        return 4 * _signed(word >> 5, 19)
    return 4 * _signed(word >> 5, 14) if word in _TBZ else None


def _written(word: int) -> Sequence[int]:
    """The general registers that lose their values."""
    if word in _BL or word in _BLR:
        return range(_FIRST_SAVED)
    if word in _LDP:
        return word & 31, word >> 10 & 31
    return (word & 31,) if any(word in each for each in _WRITING) else ()


def _signed(field: int, bits: int) -> int:
    return (field & (1 << bits - 1) - 1) - (field & 1 << bits - 1)
