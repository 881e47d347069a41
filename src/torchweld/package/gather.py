"""Follow what each binary needs, and place each library where the loader will look."""

import posixpath
from pathlib import Path

from torchweld.base.findings import TorchweldError
from torchweld.binary import files
from torchweld.binary.images import Image
from torchweld.loader import known
from torchweld.package import rewrite, run_paths, unique_names, vc_runtime
from torchweld.package.finder import Finder
from torchweld.package.order import Bundled, Order


def gather(order: Order) -> Bundled:
    return _Gathering(order).run()


class _Gathering:
    def __init__(self, order: Order) -> None:
        self.order, self.finder = order, Finder(order)
        self.is_windows = order.kit.platform.is_windows
        self.spell = order.kit.platform.system.fold
        self.files = dict(order.files)
        self.images: dict[str, Image] = {}
        self.of_torch: set[str] = set()
        self.third_party: set[str] = set()
        self.outside: dict[Path, None] = {}
        self.lacking_runtime: str | None = None
        # For each binary, the folders of the package in which its libraries are.
        self.needs: dict[str, dict[str, None]] = {}
        self.in_programs: set[str] = set()
        # Libraries that inherit the way to torch's from the extension that loads them.
        self.led_to_torch: set[str] = set()

    def run(self) -> Bundled:
        for name, path in {**self.order.shipped_libraries, **self.order.files}.items():
            if files.is_image(files.head_of(path)):
                self._read(name, path)
        needed = {name.lower() for image in self.images.values() for name in image.needed}

        def turn(name: str) -> tuple[bool, bool]:
            return not self.images[name].is_executable, posixpath.basename(name).lower() in needed

        for name in sorted(self.images, key=turn):
            if name in self.files and name not in self.needs:
                self._follow(name)
        names = self._new_names() if self.order.is_wheel else {}
        for name in self.needs:
            if name not in self.of_torch:
                self._rewrite(name, names)
        return Bundled(
            self.files,
            frozenset(self.of_torch),
            tuple(self.outside),
            self.lacking_runtime,
            None if self.finder.not_found else tuple(each.path for each in self.images.values()),
        )

    def _read(self, name: str, path: Path) -> None:
        try:
            image = self.finder.search.image(path)
        except TorchweldError:
            # The audit reports it, under its name in the package.
            return
        if image.platform is self.order.kit.platform:
            self.images[name] = image

    def _follow(self, first: str) -> None:
        """All that loading `first` loads."""
        folder = posixpath.dirname(first)
        in_program = self.images[first].is_executable and not self.order.is_wheel
        loaded = [first]
        for user in loaded:
            image, needs = self.images[user], self.needs.setdefault(user, {})
            for name in (*image.needed, *image.delay_loaded, *self.finder.opened_by(image)):
                if place := self._place(name, image, folder, in_program):
                    needs[posixpath.dirname(place)] = None
                    loaded += [] if place in loaded else [place]
        if run_paths.from_origin(folder, "torch/lib") in self.images[first].rpath:
            self.led_to_torch.update(each for each in loaded if not self.images[each].runpath)
        if in_program:
            self.in_programs.update(loaded)
            if self.is_windows:
                self._add_vc_runtime([self.images[each] for each in loaded], folder)

    def _place(self, name: str, user: Image, folder: str, in_program: bool) -> str | None:
        """The library's path in the package, where it is added if need be."""
        if "/" in name or "\\" in name:
            return None
        spell = self.spell
        present = [e for e in self.images if spell(posixpath.basename(e)) == spell(name)]
        if near := [each for each in present if posixpath.dirname(each) == folder]:
            return near[0]
        if present and not self.is_windows:
            return present[0]
        # Windows looks beside the first binary of a chain, and nowhere else in the package.
        image = self.images[present[0]] if present else self.finder.find(name, user)
        if image is None:
            return None
        if not present and self.finder.stays_outside(image, in_program=in_program):
            self.outside[image.path.parent] = None
            return None
        place = posixpath.join(
            folder, posixpath.basename(present[0] if present else image.path.name)
        )
        self.files[place], self.images[place] = image.path, image
        if self.finder.is_torchs(image):
            self.of_torch.add(place)
        elif not present or present[0] in self.third_party:
            self.third_party.add(place)
        return place

    def _add_vc_runtime(self, images: list[Image], folder: str) -> None:
        assert self.order.kit.msvc is not None
        given = {
            posixpath.basename(e).lower() for e in self.files if posixpath.dirname(e) == folder
        }
        wanted = {n.lower() for e in images for n in e.needed if known.VC_RUNTIME.fullmatch(n)}
        if wanted <= given:
            return
        version = vc_runtime.oldest_allowed(self.order.kit.msvc, images)
        copies = vc_runtime.redistributable(self.order.kit.msvc, version, wanted - given)
        self.files |= {posixpath.join(folder, each.name): each for each in copies}
        if not copies:
            self.lacking_runtime = "{}.{}".format(*version)

    def _new_names(self) -> dict[str, str]:
        opened = [name for each in self.images.values() for name in each.delay_loaded]
        for image in self.images.values():
            parts = self.finder.opened_by(image)
            opened += [image.path.name, *parts] if parts else []
        return unique_names.choose((self.images[each] for each in self.third_party), opened)

    def _rewrite(self, name: str, names: dict[str, str]) -> None:
        folders = None if self.is_windows else self._run_paths(name)
        path = rewrite.rewritten(self.images[name], names, folders)
        folder, file = posixpath.split(name)
        self.files.pop(name, None)
        if name in self.third_party:
            file = names.get(self.spell(file), file)
        self.files[posixpath.join(folder, file)] = path

    def _run_paths(self, name: str) -> list[str] | None:
        image, folder = self.images[name], posixpath.dirname(name)
        in_program = name in self.in_programs
        if in_program and not (image.is_executable or image.runpath or image.rpath):
            # The program's RPATH serves it.
            return None
        wanted = [run_paths.from_origin(folder, each) for each in self.needs[name]]
        needs_torch = any(map(known.TORCH.fullmatch, image.needed))
        if self.order.is_wheel and needs_torch and name not in self.led_to_torch:
            wanted.append(run_paths.from_origin(folder, "torch/lib"))
        if in_program and image.is_executable:
            others = (posixpath.dirname(each) for each in sorted(self.in_programs))
            wanted += (run_paths.from_origin(folder, each) for each in others)
        # Another package's library, or one that is left out, may be found only by such a path.
        keep = [str(each) for each in self.outside if each not in self.finder.torch_dirs]
        return run_paths.corrected(image, wanted, keep)
