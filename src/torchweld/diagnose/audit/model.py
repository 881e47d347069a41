"""The custom ops and classes that a TorchScript file names. It is neither unpickled nor run."""

import re
from pathlib import Path
from typing import NamedTuple

from torchweld.binary import files, zips
from torchweld.causes import failure
from torchweld.registration.class_uses import SCHEMA_CLASS

# Part of the language, and not registered by any library.
_BUILT_IN = (b"aten", b"prim")
# The end is optional, so that a string with no end is not searched again from each quote in it.
_STRING = re.compile(rb'"(?:[^"\\\n]+|\\.)*"?')
_OP = re.compile(rb"(?<![\w.])(?:torch\.)?ops\.(\w+)\.(\w+)[(.]")
# The GLOBAL opcode of a pickle: a module and a name, a line each.
_PICKLED_CLASS = re.compile(rb"c__torch__\.torch\.classes\.(\w+)\n(\w+)\n")


class Custom(NamedTuple):
    is_class: bool
    namespace: bytes
    name: bytes

    def __str__(self) -> str:
        namespace, name = files.as_text(self.namespace), files.as_text(self.name)
        return f"class {namespace}.{name}" if self.is_class else f"op {namespace}::{name}"


def customs(path: Path) -> list[Custom]:
    not_scripted = failure(
        "corrupt-binary",
        f"{path} is not a TorchScript model: it holds no code, so torch::jit::load cannot read it.",
        fix="Save it with torch.jit.script(model).save(PATH), not with torch.save.",
    )
    if files.format_of(files.head_of(path)) != "zip":
        raise not_scripted
    with zips.opened(path) as archive:
        members = archive.infolist()
        code = [each for each in members if re.fullmatch(r"[^/]*/code/.*\.py", each.filename)]
        if not code:
            raise not_scripted
        pickles = [e for e in members if re.fullmatch(r"[^/]*/(data|constants)\.pkl", e.filename)]
        found = set()
        for text in zips.read_all(path, archive, code).values():
            text = _STRING.sub(b'""', text)
            found |= {
                Custom(False, *each) for each in _OP.findall(text) if each[0] not in _BUILT_IN
            }
            found |= {Custom(True, *each) for each in SCHEMA_CLASS.findall(text)}
        small = [each for each in pickles if each.file_size < zips.LARGEST_TEXT // 2]
        for text in zips.read_all(path, archive, small[:2]).values():
            found |= {Custom(True, *each) for each in _PICKLED_CLASS.findall(text)}
    return sorted(found)
