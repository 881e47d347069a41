"""Installed as sitecustomize, for the Python that a CMake project runs while it configures.

Projects ask Python where torch is and what a module is called. When the build is for another
platform or torch, this machine's Python gives the target's answers, from facts.json beside this.
"""

import importlib.machinery
import json
import os
import sys
import sysconfig
from types import ModuleType, SimpleNamespace
from typing import Any

with open(os.path.join(os.path.dirname(__file__), "facts.json"), encoding="utf-8") as _file:
    FACTS = json.load(_file)


def _attributes() -> dict[str, dict[str, Any]]:
    root, tree, version, cuda = (FACTS[name] for name in ("root", "tree", "version", "cuda"))
    return {
        "torch": {
            "__file__": f"{root}/__init__.py",
            "__version__": version,
            "compiled_with_cxx11_abi": lambda: FACTS["cxx11_abi"],
            "backends": SimpleNamespace(),
        },
        "torch._C": {"_GLIBCXX_USE_CXX11_ABI": FACTS["cxx11_abi"], **FACTS["pybind_abi"]},
        "torch.version": {"__version__": version, "cuda": cuda, "hip": None},
        "torch.cuda": {"is_available": lambda: FACTS["cuda_home"] is not None},
        "torch.utils": {"cmake_prefix_path": f"{tree}/share/cmake"},
        "torch.utils.cpp_extension": {
            "CUDA_HOME": FACTS["cuda_home"],
            "include_paths": lambda *_, **__: [
                f"{tree}/include",
                f"{tree}/include/torch/csrc/api/include",
            ],
            "library_paths": lambda *_, **__: FACTS["link_dirs"],
        },
    }


class _Torch:
    """Finder and loader of the stand-in."""

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name not in _attributes():
            return None
        loader: Any = self
        spec = importlib.machinery.ModuleSpec(name, loader, origin=FACTS["root"] + "/__init__.py")
        spec.submodule_search_locations = [FACTS["root"]] if name == "torch" else []
        return spec

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(_attributes()[module.__name__])
        if module.__name__ == "torch":
            for name in _attributes():
                importlib.import_module(name)


def _describe_target_python() -> None:
    suffix, own_paths = FACTS["suffix"], sysconfig.get_paths
    answers = {"EXT_SUFFIX": suffix, "SO": suffix, "SOABI": suffix.split(".")[1]}
    sysconfig.get_config_vars().update(answers, INCLUDEPY=FACTS["include"])
    paths = dict.fromkeys(("include", "platinclude"), FACTS["include"])
    paths |= dict.fromkeys(("purelib", "platlib"), FACTS["site"])
    sysconfig.get_paths = lambda *given, **named: {**own_paths(*given, **named), **paths}


sys.meta_path.insert(0, _Torch())
_describe_target_python()
