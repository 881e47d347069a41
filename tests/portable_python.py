"""A Windows Python like that of ComfyUI's portable build, with torch and torchweld, under Wine."""

import os
import shutil

import tomli
from support import REPOSITORY

from torchweld.base import cache, files
from torchweld.kit import assemble, pypi
from torchweld.kit.model import KitRequest
from torchweld.kit.runner import runner_for
from torchweld.target.platform import Platform


class PortablePython:
    """It has a ._pth file, and neither Python.h nor an import library."""

    def __init__(self, root):
        self.runner = runner_for(Platform.WINDOWS)
        self.torch, self.whole = assemble.runtime(KitRequest(Platform.WINDOWS, "2.13.0", "3.11"))
        self.home, self.cache = root / "python_embeded", root / "cache"
        self.executable, self.site = self.home / "python.exe", self.home / "Lib/site-packages"
        left_out = shutil.ignore_patterns("include", "libs", "site-packages", "conda-meta", "*.pdb")
        shutil.copytree(self.whole.executable.parent, self.home, ignore=left_out, symlinks=True)
        # The embeddable package has OpenSSL and the like beside python.exe.
        for library in (self.home / "Library/bin").glob("*.dll"):
            shutil.copyfile(library, self.home / library.name)
        (self.home / "python311._pth").write_text("Lib\nDLLs\n.\nimport site\n")
        wanted = tomli.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
        self.site.mkdir()
        for site in (self.torch.site, pypi.site(wanted, Platform.WINDOWS, "3.11")):
            for entry in site.iterdir():
                if not (self.site / entry.name).exists():
                    files.link(entry, self.site / entry.name)
        shutil.copytree(REPOSITORY / "src/torchweld", self.site / "torchweld")

    def share_downloads(self):
        """Only the Python that has the headers, which the solver cannot fetch under Wine 8."""
        folder = self.cache / cache.downloads_dir().name / "conda"
        folder.mkdir(parents=True)
        files.link(self.whole.executable.parent, folder / self.whole.executable.parent.name)
        return self

    def run(self, *arguments, status=0, cwd=None, **variables):
        """What it prints, in a shell that knows nothing of MSVC but TORCHWELD_MSVC_ROOT."""
        path = self.runner.path
        root = os.environ.get("TORCHWELD_MSVC_ROOT")
        usual = {
            "TORCHWELD_CACHE": path(self.cache),
            "TORCHWELD_MSVC_ROOT": path(REPOSITORY / root) if root else "",
            "TORCHINDUCTOR_CACHE_DIR": path(self.cache.with_name("Ada Lovelace")),
        }
        words = [each if isinstance(each, str) else path(each) for each in arguments]
        done = self.runner.run(
            [self.executable, *words], cwd=cwd, variables=usual | variables, timeout=1500
        )
        assert done.status == status, done.output
        return done.output

    def torchweld(self, *arguments, **options):
        return self.run("-m", "torchweld", *arguments, **options)
