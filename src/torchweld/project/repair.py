"""A change that makes aged code build again with the meaning that it had."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from torchweld.base.findings import Finding
from torchweld.causes import finding

Replacement = str | Callable[[re.Match[str]], str]


@dataclass(frozen=True)
class Repair:
    # What it does, as the note and the patch say it: "AT_CHECK is now TORCH_CHECK".
    title: str
    # A pattern for the failure. The repair is made only after a tool has printed it.
    sign: str
    # Patterns with their replacements, for the project's own text.
    edits: Sequence[tuple[str, Replacement]] = ()
    # Headers that a file needs once it has been edited, or if it matches `needs_them`.
    headers: Sequence[str] = ()
    needs_them: str | None = None
    # Put below those headers.
    declarations: str = ""
    # For C++ and CUDA files, and for CUDA files alone. "!FLAG" takes one from a C++ file.
    flags: Sequence[str] = ()
    cuda_flags: Sequence[str] = ()
    # Where no pattern will do. It gets the text, and the same without comments and literals.
    rewrite: Callable[[str, str], str] | None = None
    # For setup.py.
    requirement: str | None = None
    only_on: str | None = None

    def answers(self, output: str, platform: str) -> bool:
        return self.only_on in (None, platform) and re.search(self.sign, output) is not None


def note(titles: Iterable[str]) -> Finding:
    message = "The project does not build as it is, so these repairs were made in a copy."
    return finding("sources-repaired", message, evidence=titles, severity="note")
