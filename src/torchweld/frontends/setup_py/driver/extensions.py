"""Record the compile and link commands of setuptools and torch, without running them."""

import os
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from . import ninja_file, no_cuda
from .import_hook import after_import
from .observer import Observer
from .placeholders import Placeholders

# Compilers and linkers read these themselves; the flags are how the reader tells whose they are.
_VARIABLES = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "CFLAGS", "CXXFLAGS"),
    *("CL", "_CL_", "LINK", "_LINK_", "INCLUDE", "LIB"),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "TORCH_CUDA_ARCH_LIST"),
)
# setuptools refuses these, though its compilers take them.
_MORE_SUFFIXES = (".S", ".s", ".c++", ".CPP", ".CC", ".CXX", ".Cpp")


class Recorder:
    def __init__(self, observer: Observer, placeholders: Placeholders, order: Any) -> None:
        self.observer, self.placeholders, self.order = observer, placeholders, order
        self.targets: list[dict[str, Any]] = []
        # The source of each file that setuptools copied, by its destination.
        self.copies: dict[str, str] = {}
        # The target that is being built, the source of each of its objects, and their commands.
        self._target: dict[str, Any] | None = None
        self._sources: dict[str, str] = {}
        self._compiles: dict[str, dict[str, Any]] = {}
        self._variables = {name: os.environ.get(name, "") for name in _VARIABLES}
        self._rerouted: list[str] | None = None

    def install(self) -> None:
        self._replace_pythons_own_settings()
        from setuptools.command.build_clib import build_clib

        # isort: split
        # Importing setuptools has put its own distutils in place.
        from distutils.ccompiler import CCompiler
        from distutils.cmd import Command
        from distutils.command.build_ext import build_ext
        from distutils.dist import Distribution

        for owner, name, wrapper in (
            (Command, "copy_file", self._copy_file),
            (Distribution, "run_commands", _run_last_command),
            (build_ext, "build_extension", self._build_extension),
            (build_clib, "build_libraries", self._build_libraries),
            (CCompiler, "_setup_compile", self._setup_compile),
            (CCompiler, "call" if hasattr(CCompiler, "call") else "spawn", self._call),
        ):
            _wrap(owner, name, wrapper)
        # Importing it replaces the method.
        after_import("numpy.distutils.ccompiler", lambda _: _wrap(CCompiler, "spawn", self._call))
        build_ext._build_extensions_parallel = build_ext._build_extensions_serial
        after_import("torch.utils.cpp_extension", self._change_torch, self.observer.looking_away)

    def _replace_pythons_own_settings(self) -> None:
        """They describe the machine that built Python. The reader takes out the -g."""
        if compilers := self.order["compilers"]:
            settings, flags = sysconfig.get_config_vars(), "-O3 -DNDEBUG -g -fwrapv"
            folders = [each for each in settings["LDSHARED"].split() if each.startswith("-L")]
            c, cxx = compilers
            settings.update(CC=c, CXX=cxx, CFLAGS=flags, OPT=flags)
            settings.update(
                LDSHARED=" ".join([c, "-shared", *folders]), LDCXXSHARED=f"{cxx} -shared"
            )

    def _change_torch(self, module: Any) -> None:
        def while_recording(name: str, stand_in: Callable[..., Any]) -> None:
            _wrap(module, name, lambda real, *a, **k: (stand_in if self._target else real)(*a, **k))

        # The kit has checked its compilers, and chooses the GPUs.
        if no_cuda.VARIABLE in os.environ:
            module.CUDA_HOME = None
        module.is_ninja_available = lambda: True
        module._check_cuda_version = lambda *_: None
        module.BuildExtension._check_abi = lambda _: ("", None)
        while_recording("get_compiler_abi_compatibility_and_version", lambda *_: (True, None))
        while_recording("_get_cuda_arch_flags", lambda *_, **__: [])
        while_recording("_join_cuda_home", lambda *parts: parts[-1])
        while_recording("_nt_quote_args", ninja_file.quoted_for_windows)
        while_recording("_run_ninja_build", self._run_ninja)
        if hasattr(module, "_wrap_compiler"):
            while_recording("_wrap_compiler", _as_words)
        for name in self.order["refused"]:
            setattr(module, name, lambda *_, name=name, **__: sys.exit(f"torchweld refuses {name}"))

    def _copy_file(self, real: Any, command: Any, source: Any, *rest: Any, **options: Any) -> Any:
        with self.observer.looking_away():
            result = real(command, source, *rest, **options)
        self.copies[os.path.abspath(result[0])] = os.path.abspath(source)
        self.observer.note_written(result[0])
        return result

    def _build_extension(self, real: Any, command: Any, extension: Any) -> None:
        wheel = command.distribution.get_command_obj("bdist_wheel")
        output, is_limited = command.get_ext_fullpath(extension.name), extension.py_limited_api
        facts = {
            "kind": "extension",
            "name": command.get_ext_fullname(extension.name),
            "in_package": os.path.relpath(
                output, os.curdir if command.inplace else command.build_lib
            ),
            "limited_api": is_limited and getattr(wheel, "py_limited_api", None),
            "is_optional": bool(extension.optional),
        }
        with self._recording(command, output, facts):
            real(command, extension)

    def _build_libraries(self, real: Any, command: Any, libraries: Any) -> None:
        for name, info in libraries:
            output = command.compiler.library_filename(name, output_dir=command.build_clib)
            with self._recording(command, output, {"kind": "static", "name": name}):
                real(command, [(name, info)])

    @contextmanager
    def _recording(self, command: Any, output: str, facts: dict[str, Any]) -> Iterator[None]:
        compiler = command.compiler
        if facts["name"] not in self.order["unrecorded"]:
            self._target = {**facts, "output": output}
            # Dates say nothing of a placeholder, and a long command is not to go into a file.
            command.force = compiler.force = True
            compiler.src_extensions = [*compiler.src_extensions, *_MORE_SUFFIXES]
            if compiler.compiler_type == "msvc":
                vars(sys.modules[type(compiler).__module__])["_MAX_COMMAND_LENGTH"] = sys.maxsize
                compiler._cpp_extensions = [*compiler._cpp_extensions, *_MORE_SUFFIXES]
        try:
            yield
        finally:
            self._target = None

    def _setup_compile(self, real: Any, compiler: Any, *rest: Any, **options: Any) -> Any:
        result = real(compiler, *rest, **options)
        if self._target:
            self._sources.update({output: source for output, (source, _) in result[4].items()})
        return result

    def _call(self, real: Any, compiler: Any, command: Any, *rest: Any, **options: Any) -> Any:
        if self._target is None:
            return real(compiler, command, *rest, **options)
        words = [*map(os.fsdecode, command)]
        # For Windows, torch wraps `spawn`, which later releases of setuptools pass by.
        if self._rerouted is None and "spawn" in vars(compiler) and real.__name__ == "call":
            self._rerouted = words
            try:
                return compiler.spawn(words)
            finally:
                self._rerouted = None
        if {self._target["output"], "/OUT:" + self._target["output"]}.intersection(words):
            return self._link(words)
        at = words.index("-o") + 1 if "-o" in words else None
        named = (word[3:] for word in words if word.lower().startswith("/fo"))
        output = words[at] if at else next(named, "")
        if output not in self._sources:
            return real(compiler, command, *rest, **options)
        source = self._sources[output]
        if at and self._rerouted:
            # That wrapper forgets to give nvcc the macros.
            words += [word for word in self._rerouted if word.startswith(("-D", "-U"))]
        return self._compile(output, words[-1] if source.endswith(".mc") else source, words)

    def _run_ninja(self, build_directory: str, *_: Any, **__: Any) -> None:
        assert self._target is not None
        with open(os.path.join(build_directory, "build.ninja"), encoding="utf-8") as file:
            for output, source, words in ninja_file.commands(file.read()):
                self._compile(output, source, words)

    def _compile(self, output: str, source: str, words: list[str]) -> None:
        assert self._target is not None
        self._compiles[os.path.abspath(output)] = {
            "source": source,
            "output": output,
            **self._command(words),
        }
        self.placeholders.write_object(output, self._target["name"])

    def _link(self, words: list[str]) -> None:
        target = self._target
        assert target is not None
        # A library that an earlier extension is, by its path or its folder.
        given = {os.path.abspath(word.removeprefix("-L")) for word in words}
        for earlier in self.targets:
            path = os.path.abspath(earlier["output"])
            is_linked = earlier["kind"] == "extension" and {path, os.path.dirname(path)} & given
            if is_linked and "placeholder" in earlier and earlier["name"] != target["name"]:
                self.placeholders.stop(None)
        objects = [word for word in words if os.path.abspath(word) in self._compiles]
        target["compiles"] = [self._compiles[os.path.abspath(each)] for each in objects]
        target["link"] = self._command([word for word in words if word not in objects])
        target["objects_at"] = words.index(objects[0]) if objects else 1
        if binary := self.order["binaries"].get(target["name"]):
            with self.observer.looking_away():
                os.makedirs(os.path.dirname(os.path.abspath(target["output"])), exist_ok=True)
                shutil.copyfile(binary, target["output"])
                os.chmod(target["output"], 0o755)
        elif target["name"] in self.order["binaries"]:
            from distutils.errors import CompileError

            raise CompileError("it did not build")
        else:
            target["placeholder"] = self.placeholders.write_binary(target["output"])
        self.targets.append(target)

    def _command(self, words: list[str]) -> dict[str, Any]:
        now = {name: os.environ.get(name, "") for name in _VARIABLES}
        changed = {name: value for name, value in now.items() if value != self._variables[name]}
        if sys.platform != "win32":
            words = [shutil.which(words[0]) or words[0], *words[1:]]
        return {"words": words, "variables": changed}


def _as_words(compiler: str | list[str]) -> list[str]:
    """Without the launcher that torch would add. It would also take all of CXX for one word."""
    if isinstance(compiler, list):
        return compiler
    return (
        [compiler] if sys.platform == "win32" or shutil.which(compiler) else shlex.split(compiler)
    )


def _run_last_command(real: Any, distribution: Any) -> None:
    """The others are named only to take options; bdist_wheel runs them itself."""
    distribution.commands = distribution.commands[-1:]
    real(distribution)


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` gets the original before the arguments."""
    real = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: wrapper(real, *arguments, **options))
