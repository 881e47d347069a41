"""Find sources that are not in UTF-8."""

import re
from contextlib import suppress
from pathlib import Path

from torchweld.cxx import includes, lexer
from torchweld.toolchain.model import Compile

_UTF_16 = ("\xff\xfe", "\xfe\xff")


def texts_of(job: Compile) -> dict[Path, str]:
    """Of the source and the project's headers that it may include; a character for each byte."""
    texts = {}

    def includes_of(path: str) -> list[tuple[str, str]]:
        with suppress(OSError):
            texts[Path(path)] = lexer.read(path)
        return includes.INCLUDE.findall(texts.get(Path(path), "").replace("\0", ""))

    includes.reached(job.first_files(job.include_dirs), job.include_dirs, includes_of)
    return texts


def is_utf_16(text: str) -> bool:
    return text.startswith(_UTF_16)


def needs_code_page(text: str) -> bool:
    """Whether it is not UTF-8, and that can matter. In a comment it mostly cannot."""
    if is_utf_16(text) or _is_utf_8(text):
        return False
    # The second byte of a Japanese or Chinese letter may be that of a backslash.
    return bool(re.search(r"[\x80-\xff]\\\n", text)) or not _is_utf_8(lexer.without_comments(text))


def _is_utf_8(text: str) -> bool:
    data = text.encode("latin-1")
    return data.decode(errors="ignore").encode() == data
