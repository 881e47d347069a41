"""Collects the `CAUSES` list of every module in `torchweld.causes.entries`."""

import functools
import importlib
import pkgutil
from dataclasses import replace

from torchweld.causes import entries
from torchweld.causes.cause import Cause
from torchweld.causes.log_signs import SIGNS


def areas() -> list[tuple[str, list[Cause]]]:
    """Each module's first line, which says what its causes have in common, and its causes."""
    modules = (
        importlib.import_module(f"{entries.__name__}.{module.name}")
        for module in pkgutil.iter_modules(entries.__path__)
    )
    return [((module.__doc__ or "").partition("\n")[0], module.CAUSES) for module in modules]


@functools.cache
def catalogue() -> dict[str, Cause]:
    return {
        cause.id: replace(cause, signs=cause.signs + SIGNS.get(cause.id, ()))
        for _, causes in areas()
        for cause in causes
    }


def lookup(cause: str) -> Cause:
    return catalogue()[cause]
