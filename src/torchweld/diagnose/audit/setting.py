"""What the audited files are held against, and what has been read of the disk so far."""

from collections.abc import Sequence
from pathlib import Path

from torchweld.kit.model import Python, Torch
from torchweld.loader.search import Search


class Setting(Search):
    def __init__(
        self,
        torch: Torch | None,
        python: Python | None = None,
        search_dirs: Sequence[Path] = (),
        *,
        is_thorough: bool = False,
    ) -> None:
        super().__init__()
        # Whether checks that take seconds are wanted, which a build has made needless.
        self.is_thorough = is_thorough
        self.torch, self.python = torch, python
        self.search_dirs = [folder.resolve() for folder in search_dirs]
        self.torch_dir = torch.lib_dir.resolve() if torch and not torch.is_static else None

    def describe_torch(self, folder: Path | None) -> str:
        if self.torch and folder in (None, self.torch_dir):
            return f"torch {self.torch.version}+{self.torch.flavour}"
        return f"the torch in {folder}" if folder else "torch"
