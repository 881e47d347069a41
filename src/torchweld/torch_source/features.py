"""Report each requested feature that hook.cmake found turned off, with CMake's reason."""

import re

from torchweld.base.findings import Finding
from torchweld.causes import finding

_DROPPED = re.compile(r"^-- torchweld: dropped (\w+): asked for (.*), got (.*)", re.MULTILINE)
# A warning with its indented text, or a single line.
_MESSAGE = re.compile(r"^CMake Warning.*\n(?:(?:  .*)?\n)*|^.+", re.MULTILINE)
_NEGATIVE = re.compile(
    r"(?i)\b(not|no|cannot|can't|couldn't|without|missing|unable|requires?|disabl\w+|turn\w+|"
    r"default\w+|fall\w+|unsupported|too old)\b"
)
_FIXES = {
    "USE_CUDNN": "Give --cudnn a cuDNN that CMake accepts, or build with --no-cudnn.",
    "USE_CUDA": "Mend what CMake reports, choose another toolkit with --cuda, or use --cuda cpu.",
    "CUDA_VERSION": "Take the other toolkit off PATH, or choose it with --cuda.",
    "BLAS": "Mend what CMake reports, or choose another with --blas.",
}


def dropped(output: str) -> list[Finding]:
    messages = [text for text in _MESSAGE.findall(output) if not text.startswith("-- torchweld")]
    return [
        finding(
            "feature-dropped",
            f"{name} was to be {wanted}, but CMake made it {got}. Nothing was compiled.",
            evidence=_reasons(messages, name, wanted) or ["CMake gave no reason."],
            fix=_FIXES.get(name, f"Supply what it needs, or build without it: -D {name}=0."),
        )
        for name, wanted, got in _DROPPED.findall(output)
    ]


def _reasons(messages: list[str], name: str, wanted: str) -> list[str]:
    subject = re.sub(r"^(USE|BUILD)_|_VERSION$", "", name)
    words = [subject, wanted] if name == "BLAS" else [subject]
    about = re.compile(rf"(?i)(?<![a-z])({'|'.join(map(re.escape, words))})(?![a-z])")
    reasons = []
    for message in messages:
        place, _, body = message.partition("\n")
        text = " ".join((body or place).removeprefix("-- ").split())
        is_complaint = body or _NEGATIVE.search(text)
        if is_complaint and about.search(text) and "Left out of the build" not in text:
            reasons.append(text[:400])
    return list(dict.fromkeys(reasons))[:5]
