"""Look for a library in folders as a system's loader does, reading each file once."""

import functools
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from torchweld.base.findings import TorchweldError
from torchweld.binary.images import Image, read_image
from torchweld.loader import known
from torchweld.target.platform import Platform


def run_path_dirs(image: Image, entries: Iterable[str] | None = None) -> list[Path]:
    """The folders that its run paths name, or just these `entries` of them."""
    written = filter(None, (*image.rpath, *image.runpath) if entries is None else entries)
    origin = str(image.path.parent)
    return [
        Path(os.path.normpath(re.sub(r"\$ORIGIN|\$\{ORIGIN\}", lambda _: origin, e)))
        for e in written
    ]


class Search:
    def __init__(self) -> None:
        self._images: dict[Path, Image] = {}
        self._listings: dict[Path, dict[str, str]] = {}

    def files(self, name: str, folders: Iterable[Path], platform: Platform) -> Iterator[Path]:
        """Each file that has the name. Windows ignores its case, also on a Linux disk."""
        is_folded = platform.needs_wine
        for folder in folders:
            path = folder / (self.listing(folder).get(name.lower(), name) if is_folded else name)
            if os.path.isfile(path):
                yield path

    def first(self, name: str, folders: Iterable[Path], user: Image) -> Image | None:
        """The first that `user` could load."""
        for path in self.files(name, folders, user.platform):
            with suppress(TorchweldError):
                if user.can_load(image := self.image(path)):
                    return image
        return None

    def image(self, path: Path) -> Image:
        if path not in self._images:
            self._images[path] = read_image(path)
        return self._images[path]

    def listing(self, folder: Path) -> dict[str, str]:
        """The names in a folder, by their lower case."""
        if folder not in self._listings:
            try:
                entries = sorted(os.listdir(folder))
            except OSError:
                entries = []
            self._listings[folder] = {entry.lower(): entry for entry in entries}
        return self._listings[folder]

    def torch_images(self, folder: Path | None) -> list[Image]:
        entries = self.listing(folder).values() if folder else ()
        return [self.image(folder / e) for e in entries if folder and known.TORCH.fullmatch(e)]

    def environment_dirs(self, platform: Platform) -> list[Path]:
        """Where the environment sends the loader."""
        value = "" if platform.is_cross else os.environ.get(platform.system.loader_variable, "")
        return [Path(entry) for entry in value.split(os.pathsep) if entry]

    def system_dirs(self, name: str, platform: Platform) -> Iterable[Path]:
        if platform.is_cross:
            return ()
        if platform.is_windows:
            return [Path(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")]
        usual = (f"/lib/{platform.triple}", f"/usr/lib/{platform.triple}", "/lib64", "/usr/lib64")
        return map(Path, (*self._ldconfig.get(name, ()), *usual, "/usr/lib"))

    @functools.cached_property
    def _ldconfig(self) -> dict[str, list[str]]:
        """The folders of each library in the loader's cache."""
        index = Path("/etc/ld.so.cache")
        folders: dict[str, list[str]] = {}
        if index.is_file():
            text = os.fsdecode(index.read_bytes())
            for folder, name in re.findall(r"(?<=\0)(/[^\0]*)/([^\0/]+)", text):
                folders.setdefault(name, []).append(folder)
        return folders
