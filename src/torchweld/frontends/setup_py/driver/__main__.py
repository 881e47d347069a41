"""Run setup.py's bdist_wheel and record its compile and link commands without running them.

The argument is the folder for the results, which holds the order.json that says how.
"""

import importlib.machinery
import json
import os
import sys
from typing import Any, NoReturn

from . import extensions, gpus, light_torch, no_cuda
from .import_hook import after_import
from .observer import Observer
from .placeholders import Placeholders

NEEDS_REAL_TORCH = 86


def _keep_bytecode_out_of(project: str) -> None:
    loader: Any = importlib.machinery.SourceFileLoader
    write = loader.set_data

    def write_elsewhere(self: Any, path: str, *rest: Any, **options: Any) -> None:
        if not path.startswith(os.path.join(project, "")) or "site-packages" in path:
            write(self, path, *rest, **options)

    loader.set_data = write_elsewhere


def _ask_for_setup_requires(request: str) -> None:
    """setuptools would download them into the project. torchweld supplies them and starts again."""
    from setuptools.dist import Distribution

    def ask(distribution: Any, requires: Any) -> list[Any]:
        if not os.path.exists(request):
            with open(request, "w", encoding="utf-8") as file:
                json.dump([requires] if isinstance(requires, str) else [*requires], file)
            sys.exit("setup_requires are wanted")
        return []

    Distribution.fetch_build_eggs = ask  # type: ignore[method-assign, assignment]


def _withhold_wheels() -> list[str]:
    """A script that asks for a finished wheel is told that there is none. Returns the addresses."""
    addresses: list[str] = []

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "urllib.Request" and arguments[0].partition("?")[0].endswith(".whl"):
            from urllib.error import HTTPError

            addresses.append(arguments[0])
            raise HTTPError(arguments[0], 404, "Not Found", None, None)  # type: ignore[arg-type]

    sys.addaudithook(refuse)
    return addresses


def _show_prefixes_to_numpy(order: dict[str, Any]) -> None:
    """numpy.distutils, with which aged scripts look for a BLAS, searches only fixed folders."""

    def extend(system_info: Any) -> None:
        system_info.default_include_dirs[:0] = order["include_dirs"]
        system_info.default_lib_dirs[:0] = order["library_dirs"]

    after_import("numpy.distutils.system_info", extend)


def main(results: str) -> None:
    def inside(name: str) -> str:
        return os.path.join(results, name)

    def write_report(**more: object) -> None:
        report = {"targets": recorder.targets, "copies": recorder.copies, **observer.report()}
        with open(inside("report.json"), "w", encoding="utf-8") as output:
            json.dump({**report, **more, "published_wheels": published}, output, default=os.fspath)

    def stop(unrecorded: str | None) -> NoReturn:
        write_report(awaits_binaries=True, unrecorded=unrecorded)
        os._exit(0)

    with open(inside("order.json"), encoding="utf-8") as file:
        order = json.load(file)
    # An embedded Python, which has a ._pth file, ignores PYTHONPATH.
    sys.path[:0] = [each for each in order["sites"] if each not in sys.path]
    _keep_bytecode_out_of(os.getcwd())
    observer = Observer()
    observer.install()
    sys.path.insert(0, os.getcwd())
    if order["hides_torch"]:
        sys.modules["torch"] = None  # type: ignore[assignment]
    elif native := order["light_torch"]:
        light_torch.install(native, gpus.answers(order["gpus"]), lambda: os._exit(NEEDS_REAL_TORCH))
    else:
        gpus.show_to_real_torch(order["gpus"])
    _show_prefixes_to_numpy(order)
    published = _withhold_wheels()
    placeholders = Placeholders(observer, stop)
    recorder = extensions.Recorder(observer, placeholders, order)
    recorder.install()
    _ask_for_setup_requires(results + ".requires")
    script = os.path.abspath("setup.py")
    sys.argv = [
        "setup.py",
        *("egg_info", "--egg-base", inside("egg")),
        *("build", "--build-base", inside("b"), "--build-lib", inside("lib")),
        *("bdist_wheel", "--bdist-dir", inside("w"), "--dist-dir", inside("dist")),
    ]
    source = b"import setuptools; setuptools.setup()"
    if os.path.exists(script):
        with open(script, "rb") as binary:
            source = binary.read()
    if order["script"]:
        source = order["script"].encode("latin-1")
    scope: dict[str, Any] = {"__name__": "__main__", "__file__": script}
    try:
        exec(compile(no_cuda.prepared(source), script, "exec"), scope)
    except SystemExit as ending:
        if ending.code:
            raise
    write_report()


main(*sys.argv[1:])
