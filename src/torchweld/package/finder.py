"""Where a library that a binary needs is on this machine, and whether it may be shipped."""

import fnmatch
import functools
import re
from pathlib import Path

from torchweld.binary.images import Image
from torchweld.loader import known
from torchweld.loader.search import Search, run_path_dirs
from torchweld.package.order import Order

# Beyond the C and C++ runtime, what manylinux counts on every system to have.
_DESKTOP = re.compile(
    r"lib(X11|Xext|Xrender|ICE|SM|GL|gobject-2\.0|gthread-2\.0|glib-2\.0|expat)\.so\.\d"
)
# These only find a GPU's driver, so a copy from a prefix works wherever the system's would.
_DRIVER_LOADER = re.compile(r"(?i)(lib)?(opencl|vulkan|ze_loader)\b.*")
# What a library opens while it runs, from its own folder, so that no table of imports shows it.
_OPENED = {
    r"(lib)?torch_cuda\..*": r"(lib)?(torch_cuda_linalg|caffe2_nvrtc)\.(so|dll)",
    r"libcudnn\.so.*|cudnn64_\d+\.dll": r"libcudnn_\w+\.so\.\d+|cudnn_\w+\.dll",
    r"(lib)?nvrtc(64_\w+)?[.-](?!builtins).*": r"(lib)?nvrtc-builtins(?!.*\.alt\.).*",
    r"(lib)?mkl_(core|rt)\..*": r"(lib)?mkl_(core|def|mc3|avx\w*|vml_\w+|sequential|intel_\w+"
    r"|gnu_thread)(\.so\.\d+|\.\d+\.dll)",
}


class Finder:
    def __init__(self, order: Order) -> None:
        self.order, self.platform, self.torch = order, order.kit.platform, order.kit.torch
        self.search = Search()
        self.not_found: set[str] = set()

    def find(self, name: str, user: Image) -> Image | None:
        """None for what the system, Python or a driver supplies, and for what is not found."""
        if known.is_system(name, self.platform):
            return self._newer_runtime(name, user)
        is_driver = known.is_driver(name)
        if (
            _DESKTOP.fullmatch(name)
            or known.VC_RUNTIME.fullmatch(name)
            or known.DEBUG_RUNTIME.fullmatch(name)
            or (is_driver and not _DRIVER_LOADER.fullmatch(name))
            or (self.order.is_wheel and known.PYTHON.fullmatch(name))
        ):
            return None
        system = [*self.search.system_dirs(name, self.platform)]
        folders = [*self.torch_dirs, *_near(user), *self.order.search_dirs]
        folders += [*self.search.environment_dirs(self.platform), *system]
        folders += self.torch.mkl_dirs if name.startswith("mkl_") else []
        if known.PYTHON.fullmatch(name):
            folders += [self.order.kit.python.executable.parent, self.order.kit.python.lib_dir]
        image = self.search.first(
            name, [e for e in folders if not (is_driver and e in system)], user
        )
        if image is None and not is_driver:
            self.not_found.add(name)
        return image

    def opened_by(self, image: Image) -> list[str]:
        patterns = [
            opened for name, opened in _OPENED.items() if re.fullmatch(name, image.path.name)
        ]
        entries = self.search.listing(image.path.parent).values() if patterns else ()
        return [each for each in entries if any(re.fullmatch(p, each) for p in patterns)]

    def is_torchs(self, image: Image) -> bool:
        """A static LibTorch's shared libraries are third-party ones that lie in its folder."""
        folder = image.path.parent
        if self.torch.is_static or folder not in self.torch_dirs:
            return False
        # A LibTorch that is installed in a prefix shares its folder with other libraries.
        return self.torch.site is not None or image.path.name.lower() in self._torch_closure

    def stays_outside(self, image: Image, *, in_program: bool) -> bool:
        """Whether the process will have it, or should get it, from somewhere else."""
        name = image.path.name
        if any(fnmatch.fnmatch(name.lower(), each.lower()) for each in self.order.external):
            return True
        if in_program:
            return False
        # A second copy of another Python package's library would have a state of its own.
        packages = (each for each in self.order.kit.python.import_path if "-packages" in each.name)
        return bool(
            self.is_torchs(image)
            or known.TORCH.fullmatch(name)
            or known.OPENMP.fullmatch(name)
            or (self.torch.cuda and known.CUDA_RUNTIME.fullmatch(name))
            or (self.order.is_wheel and any(map(image.path.is_relative_to, packages)))
        )

    @functools.cached_property
    def torch_dirs(self) -> list[Path]:
        """Its own folder, and those of the NVIDIA packages that it loads from."""
        images = self.search.torch_images(self.torch.lib_dir.resolve()) if self.torch.cuda else []
        named = (folder for each in images for folder in _near(each))
        return [*dict.fromkeys((self.torch.lib_dir, *named))]

    @functools.cached_property
    def _torch_closure(self) -> set[str]:
        images = self.search.torch_images(self.torch.lib_dir)
        found = {each.path.name.lower() for each in images}
        for image in images:
            for name in (*image.needed, *self.opened_by(image)):
                if name.lower() not in found:
                    found.add(name.lower())
                    images += filter(None, [self.search.first(name, self.torch_dirs, image)])
        return found

    def _newer_runtime(self, name: str, user: Image) -> Image | None:
        """A prefix's own C++ runtime, where its libraries need a later one than the system's."""
        if self.order.is_wheel or not name.startswith(("libstdc++.", "libgcc_s.")):
            return None
        # This machine's own says nothing of the systems that a manylinux build is for.
        folders = () if self.order.kit.manylinux else self.search.system_dirs(name, self.platform)
        system = self.search.first(name, folders, user)
        if system and system.versions_defined.issuperset(user.versions_needed.get(name, ())):
            return None
        return self.search.first(name, [*_near(user), *self.order.search_dirs], user)


def _near(image: Image) -> list[Path]:
    return [*run_path_dirs(image), image.path.parent]
