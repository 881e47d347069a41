"""Split a command line as Windows programs do."""

import re

_WINDOWS_PIECE = re.compile(r'(\\*)"|[ \t]+|\\+|[^\\" \t]+')


def split_windows(line: str) -> list[str]:
    """As the C runtime does: backslashes escape only when a quote follows them."""
    words: list[str] = []
    in_quotes, in_word = False, False
    for piece in _WINDOWS_PIECE.finditer(line):
        text = piece[0]
        if text[0] in " \t" and not in_quotes:
            in_word = False
            continue
        if piece[1] is not None:
            backslashes, is_escaped = divmod(len(piece[1]), 2)
            text = "\\" * backslashes + '"' * is_escaped
            in_quotes ^= not is_escaped
        if not in_word:
            words.append("")
        words[-1] += text
        in_word = True
    return words
