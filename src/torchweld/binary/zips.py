"""Open wheels and models, which are zip files from anywhere."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from torchweld.causes import failure

# Machine code packs about four to one. Small files may pack as well as they like.
_ALWAYS_ALLOWED = 256 << 20
_LARGEST_RATIO = 50
_LARGEST = 16 << 30
LARGEST_TEXT = 256 << 20


@contextmanager
def opened(path: Path) -> Iterator[zipfile.ZipFile]:
    with unzipping(path), zipfile.ZipFile(path) as archive:
        yield archive


def unpack(path: Path, folder: Path) -> Path:
    """All of it. What could be run still can."""
    with opened(path) as archive:
        for member in archive.infolist():
            made = Path(archive.extract(member, folder))
            if member.external_attr >> 16 & 0o100:
                made.chmod(0o755)
    return folder


@contextmanager
def unzipping(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        reason = str(error) or "it ends too soon"
        raise failure("corrupt-binary", f"{path} is truncated or corrupt: {reason}.") from None


def check_size(path: Path, members: Sequence[zipfile.ZipInfo], largest: int = _LARGEST) -> None:
    """Refuse before unpacking. No member yields more than the size that it declares."""
    if any(
        each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members
    ):
        raise ValueError("it is packed with a method other than deflate")
    if any(each.header_offset < 0 for each in members):
        raise ValueError("a member starts before the file does")
    unpacked, packed = sum(each.file_size for each in members), path.stat().st_size
    limit = min(largest, max(_ALWAYS_ALLOWED, _LARGEST_RATIO * packed))
    if unpacked > limit:
        raise failure(
            "archive-too-large",
            f"{path} has {packed:,} bytes and would unpack to {unpacked:,}; "
            f"the limit is {limit:,}.",
        )


def read_all(
    path: Path, archive: zipfile.ZipFile, members: Sequence[zipfile.ZipInfo]
) -> dict[str, bytes]:
    with unzipping(path):
        check_size(path, members, LARGEST_TEXT)
        # With no size given, zipfile inflates a member that lies about its size in one piece.
        return {each.filename: archive.open(each).read(each.file_size + 1) for each in members}
