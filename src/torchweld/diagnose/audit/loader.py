"""Which files a process would load, found in the order that the platform's loader uses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from torchweld.base.findings import TorchweldError
from torchweld.binary.images import Image
from torchweld.diagnose.audit.setting import Setting
from torchweld.loader import known, search
from torchweld.loader.bundles import Bundle

# "own" libraries are audited. "trusted" ones are torch's, Python's or the system's: they are only
# asked what they export. "assumed" ones will be there but cannot be read here.
Standing = Literal["own", "trusted", "assumed", "missing"]


@dataclass(eq=False)
class Library:
    name: str
    standing: Standing
    image: Image | None = None
    # The library that first asked for it.
    parent: "Library | None" = None
    needs: dict[str, "Library"] = field(default_factory=dict)
    # The loader would not find it. It was taken from elsewhere so that the audit can go on.
    is_off_path: bool = False
    # Why a file of this name that the loader would find is of no use.
    rejected: str = ""

    def ancestry(self) -> list["Library"]:
        chain = [self]
        while chain[-1].parent:
            chain.append(chain[-1].parent)
        return chain

    def closure(self) -> list["Library"]:
        """Itself and all that it needs, breadth first."""
        found, seen = [self], {self}
        for library in found:
            fresh = [each for each in dict.fromkeys(library.needs.values()) if each not in seen]
            found += fresh
            seen.update(fresh)
        return found


class Process:
    """A program, or a library loaded into a process that has loaded torch."""

    def __init__(self, image: Image, bundle: Bundle, setting: Setting, *, in_python: bool) -> None:
        self.bundle, self.setting, self.platform = bundle, setting, image.platform
        self.in_python, self.is_hosted = in_python, not image.is_executable
        self.image = image
        self._loaded: dict[str, Library] = {}
        self._interpreter: Library | None = None
        # Linux: libraries whose symbols every later one can use without linking them.
        self.shared_scope: list[Library] = []
        self.torch_dir = self._choose_torch_dir()
        if self.is_hosted and not self.platform.is_windows:
            self._start_host()
        self.root = self._load(image, "own")
        self.libraries = self.root.closure()
        core = self._loaded.get(known.core_library(self.platform))
        if core and core.image:
            self.torch_dir = core.image.path.parent.resolve()

    @property
    def own(self) -> list[tuple[Library, Image]]:
        return [(e, e.image) for e in self.libraries if e.standing == "own" and e.image]

    @property
    def name(self) -> str:
        return self.label(self.root)

    @property
    def has_given_torch(self) -> bool:
        return self.torch_dir == self.setting.torch_dir

    @property
    def torch_name(self) -> str:
        return self.setting.describe_torch(self.torch_dir)

    def label(self, library: Library) -> str:
        is_own = library.image and library.standing == "own"
        return self.bundle.label(library.image.path) if library.image and is_own else library.name

    def chain(self, library: Library, needed: str) -> str:
        return " -> ".join([*map(self.label, reversed(library.ancestry())), needed])

    def _choose_torch_dir(self) -> Path | None:
        """A program brings its own torch, and so does torch. Python has loaded the given one."""
        name = known.core_library(self.platform)
        core = self.bundle.by_name.get(name) or next(
            self.setting.files(name, [self.image.path.parent], self.platform), None
        )
        if core and (not self.in_python or core.parts[-3:-1] == ("torch", "lib")):
            return core.parent
        torch = self.setting.torch
        return self.setting.torch_dir if torch and torch.platform is self.platform else None

    def _start_host(self) -> None:
        """`import torch` shares the symbols of libtorch_global_deps.so, and none of its own."""
        python = self.setting.python
        if python and python.platform is self.platform and not self.platform.is_cross:
            self._interpreter = self._preload(python.executable.resolve())
        shared = (
            self._preload(self.torch_dir / "libtorch_global_deps.so") if self.torch_dir else None
        )
        for library in filter(None, (self._interpreter, shared)):
            self.shared_scope += library.closure()
        if not self._interpreter:
            # Every Python has the C and maths libraries.
            maths = self._find("libm.so.6", Library("python", "trusted", self.image))
            self.shared_scope += self._load(maths.image, "trusted").closure() if maths.image else []
        rest = self._preload(self.torch_dir / "libtorch.so") if self.torch_dir else None
        if rest and self.image.path.parent == self.torch_dir:
            # torch's libraries are loaded as one, and some rely on it.
            self.shared_scope += rest.closure()

    def _preload(self, path: Path) -> Library | None:
        try:
            return self._load(self.setting.image(path), "trusted")
        except (OSError, TorchweldError):
            return None

    def _load(self, image: Image, standing: Standing) -> Library:
        first = Library(image.path.name, standing, image)
        self._loaded[self.platform.system.fold(image.soname or first.name)] = first
        queue = [first]
        for library in queue:
            for name in library.image.needed if library.image else ():
                key = self.platform.system.fold(name)
                if key not in self._loaded:
                    self._loaded[key] = self._find(name, library)
                    queue.append(self._loaded[key])
                library.needs[name] = self._loaded[key]
        return first

    def _find(self, name: str, parent: Library) -> Library:
        is_system = known.is_system(name, self.platform)
        if is_system and self.platform.is_windows:
            return Library(name, "assumed", parent=parent)
        if self.is_hosted and parent.standing == "own" and known.PYTHON.fullmatch(name):
            return self._python(name, parent)
        if self.in_python and known.VC_RUNTIME.fullmatch(name):
            # Python or torch has loaded one, whatever copy the package brings.
            return Library(name, "assumed", parent=parent)
        found = Library(name, "missing", parent=parent)
        own_dirs = self._windows_dirs() if self.platform.is_windows else self._linux_dirs(parent)
        if self._take(found, own_dirs, parent.standing):
            if is_system and found.image and not self._holds(found.image.path):
                found.standing = "trusted"
        elif known.VC_RUNTIME.fullmatch(name) or known.DEBUG_RUNTIME.fullmatch(name):
            found.standing = "assumed"
        elif not self._take(found, self.setting.system_dirs(name, self.platform), "trusted"):
            self._find_off_path(found, parent)
        return found

    def _find_off_path(self, found: Library, parent: Library) -> None:
        name = found.name
        unknown_torch = self.is_hosted and not self.torch_dir and known.TORCH.fullmatch(name)
        if (
            parent.standing != "own"
            or unknown_torch
            or known.is_driver(name)
            or known.is_system(name, self.platform)
        ):
            found.standing = "assumed"
        elif not found.rejected:
            elsewhere = self.bundle.by_name.get(name.lower())
            folders = [elsewhere.parent] if elsewhere else []
            folders += filter(None, (self.torch_dir, self.setting.torch_dir))
            if self.bundle.is_package and self.bundle.kind == "files":
                folders += sorted(self.bundle.root.glob("*.libs"))
            found.is_off_path = self._take(found, folders, "own")

    def _python(self, name: str, parent: Library) -> Library:
        python = self.setting.python
        found = Library(name, "assumed", parent=parent)
        # python3.dll only forwards, and a DLL of another version is reported as such.
        if python and name.lower() == f"python{python.abi_tag[2:]}.dll":
            self._take(found, [python.executable.parent, python.lib_dir.parent], "trusted")
        return found

    def _take(self, library: Library, folders: Iterable[Path], standing: Standing) -> bool:
        for path in self.setting.files(library.name, folders, self.platform):
            path = path.parent.resolve() / path.name
            try:
                image = self.setting.image(path)
            except (TorchweldError, OSError) as error:
                reason = error.findings[0].message if isinstance(error, TorchweldError) else error
                library.rejected = str(reason).replace(str(path), self.bundle.label(path))
                return False
            if not self.image.can_load(image):
                if standing == "own":
                    library.rejected = (
                        f"{self.bundle.label(path)} is for {image.machine} {image.platform.value}."
                    )
                continue
            library.image, library.rejected = image, ""
            is_torchs = path.parent == self.setting.torch_dir and not self._holds(path)
            library.standing = "trusted" if is_torchs else standing
            return True
        return False

    def _holds(self, path: Path) -> bool:
        return self.bundle.by_name.get(path.name.lower()) == path

    def _windows_dirs(self) -> Iterator[Path]:
        """Dependencies are looked for beside the first file, and not beside each other."""
        if self.is_hosted and self.torch_dir:
            yield self.torch_dir
        yield self.image.path.parent
        yield from self.setting.search_dirs
        python = self.setting.python
        if not self.in_python:
            yield from self.setting.environment_dirs(self.platform)
        elif python and not self.platform.is_cross:
            # Python ignores PATH. torch adds these.
            for home in (
                python.executable.parent,
                python.lib_dir.parent,
                python.executable.parent.parent,
            ):
                yield from (home, home / "Library/bin", home / "bin")

    def _linux_dirs(self, parent: Library) -> Iterator[Path]:
        assert parent.image is not None
        if self.is_hosted and self.torch_dir and self._follows_torch(parent):
            yield self.torch_dir
        if not parent.image.runpath:
            for library in (*parent.ancestry(), self._interpreter):
                if library and library.image:
                    yield from self._expand(library.image, library.image.rpath)
        yield from self.setting.environment_dirs(self.platform)
        yield from self._expand(parent.image, parent.image.runpath)
        yield from self.setting.search_dirs

    def _follows_torch(self, parent: Library) -> bool:
        """Only the interpreter, and what it needs, is loaded before torch."""
        first = parent.ancestry()[-1].image
        return not (first and first.is_executable)

    def _expand(self, image: Image, entries: Iterable[str]) -> Iterator[Path]:
        for folder in search.run_path_dirs(image, entries):
            yield folder
            # Installed, a wheel lies beside torch and the other packages.
            torch = self.setting.torch
            if self.bundle.kind == "wheel" and torch and folder.is_relative_to(self.bundle.root):
                yield torch.root.parent / folder.relative_to(self.bundle.root)
