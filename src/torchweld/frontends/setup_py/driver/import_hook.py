"""Patch a module as soon as setup.py imports it."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib.machinery import PathFinder
from typing import Any


def after_import(
    name: str,
    patch: Callable[[Any], None],
    during: Callable[[], AbstractContextManager[Any]] = nullcontext,
) -> None:
    """The module's own code runs inside `during()`, and then `patch` gets the module."""

    class Finder:
        def find_spec(self, fullname: str, path: Any, target: Any = None) -> Any:
            spec: Any = fullname == name and PathFinder.find_spec(fullname, path)
            if not spec:
                return None
            execute = spec.loader.exec_module

            def execute_and_patch(module: Any) -> None:
                with during():
                    execute(module)
                patch(module)

            spec.loader.exec_module = execute_and_patch
            return spec

    sys.meta_path.insert(0, Finder())
