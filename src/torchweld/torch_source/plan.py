"""The environment and commands of a build. They are run, printed or written as a script."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Literal

from torchweld.kit import msvc as msvcs
from torchweld.kit import shell
from torchweld.kit.model import numbers
from torchweld.kit.runner import Runner, runner_for
from torchweld.target.platform import Platform
from torchweld.torch_source import cmake_settings
from torchweld.torch_source.checkout import Checkout
from torchweld.torch_source.request import SourceRequest
from torchweld.torch_source.tools import Tools, visual_studio_root

# The names that setup.py hands from the environment to CMake.
_FORWARDED = ("USE_", "BUILD_", "CMAKE_")
# These would override what the plan decides.
_CLEARED = (
    *("CMAKE_INSTALL_PREFIX", "CMAKE_GENERATOR_PLATFORM", "CMAKE_GENERATOR_TOOLSET"),
    *("CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER", "CUDAHOSTCXX", "DEBUG", "REL_WITH_DEB_INFO"),
    *(f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "CUDA")),
    *("TORCHWELD_FORWARD", "TORCHWELD_BUNDLE", "DESTDIR"),
)
JOB_VARIABLES = ("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL")
# Installs the wheel, whose name is not known yet. Forced, or pip would skip an installed version.
_INSTALL_WHEEL = (
    "import pathlib, subprocess, sys; pip = [*sys.argv[2:], *map(str, "
    "pathlib.Path(sys.argv[1]).glob('*.whl'))]; sys.exit(subprocess.call(pip + "
    "['--force-reinstall', '--no-deps']) or subprocess.call(pip))"
)


@dataclass(frozen=True)
class Step:
    title: str
    command: tuple[str, ...]
    # A rerun with the same settings leaves out "forget" and "configure".
    kind: Literal["forget", "configure", "work"] = "work"


@dataclass(frozen=True)
class Plan:
    platform: Platform
    # Where the commands run.
    folder: Path
    # None removes a variable.
    environment: dict[str, str | None]
    search_first: tuple[Path, ...]
    # Where `hook_text()` has to be written first.
    hook: Path
    steps: tuple[Step, ...]

    @property
    def runner(self) -> Runner:
        return runner_for(self.platform)


def hook_text() -> str:
    return (resources.files("torchweld.torch_source") / "hook.cmake").read_text(encoding="utf-8")


def wheel_folder(request: SourceRequest) -> Path:
    """Holds only the wheel of the latest build."""
    return request.own_folder / "wheel"


def make(
    request: SourceRequest, checkout: Checkout, tools: Tools, chosen: Mapping[str, str]
) -> Plan:
    hook = request.own_folder / "hook.cmake"
    values = cmake_settings.variables(request, checkout, tools, chosen)
    values["CMAKE_PROJECT_INCLUDE"] = cmake_settings.spelt(hook, tools)
    compilers, cuda = tools.compilers, tools.compilers.cuda
    folders = [
        tools.cmake.parent,
        *([cuda.nvcc.parent] if cuda else []),
        *(compilers.msvc.program_dirs if compilers.msvc else []),
        tools.python.executable.parent,
        tools.ninja.parent,
    ]
    steps = (_wheel_steps if request.makes_wheel else _cmake_steps)(
        request, checkout, tools, values
    )
    # CMakeCache.txt keeps old settings, and setup.py skips configuring while it exists.
    cached = request.build_folder / "CMakeCache.txt"
    forget = Step("forgetting old settings", _command(tools, "-E", "rm", "-f", cached), "forget")
    return Plan(
        platform=tools.platform,
        folder=checkout.root,
        environment=_environment(request, checkout, tools, values, chosen),
        search_first=tuple(dict.fromkeys(folders)),
        hook=hook,
        steps=(forget, *steps),
    )


def _environment(
    request: SourceRequest,
    checkout: Checkout,
    tools: Tools,
    values: Mapping[str, str],
    chosen: Mapping[str, str],
) -> dict[str, str | None]:
    runner, compilers = tools.runner, tools.compilers
    variables: dict[str, str | None] = dict.fromkeys(
        sorted({*_CLEARED, *shell.misleading(tools.platform)})
    )
    if msvc := compilers.msvc:
        compiler = cmake_settings.spelt(msvc.bin_dir / "cl.exe", tools)
        variables |= {**msvcs.environment(msvc, runner), "CC": compiler, "CXX": compiler}
        # PyTorch's generators read and write files in the default encoding.
        variables["PYTHONUTF8"] = "1"
    if gcc := compilers.gcc:
        variables |= {"CC": str(gcc.cc), "CXX": str(gcc.cxx)}
    if cuda := compilers.cuda:
        variables |= dict.fromkeys(("CUDA_HOME", "CUDA_PATH"), runner.path(cuda.root))
    if tools.site:
        variables["PYTHONPATH"] = runner.path(tools.site)
    variables |= dict.fromkeys(JOB_VARIABLES, str(tools.jobs))
    variables |= {"NINJA_STATUS": "[%f/%t] ", "PYTHONUNBUFFERED": "1"}
    variables |= {"CMAKE_GENERATOR": tools.generator, **values}
    if request.makes_wheel:
        # scikit-build-core would prefer a cmake package in the Python that it runs in.
        variables["CMAKE_EXECUTABLE"] = runner.path(tools.cmake)
        others = (name for name in values if not name.startswith(_FORWARDED))
        variables["TORCHWELD_FORWARD"] = ";".join(others) or None
        if compilers.msvc and tools.generator != "Ninja" and checkout.backend == "setup.py":
            variables["CMAKE_GENERATOR_TOOLSET_VERSION"] = _toolset(compilers.msvc.version)
    runtime = (path for each in (tools.blas, tools.cudnn) if each for path in each.runtime)
    bundled = ";".join(cmake_settings.spelt(path, tools) for path in runtime)
    # Never empty: Windows has no empty variables, and the hook runs only if this one is set.
    confirm = [f"BUILD_SHARED_LIBS={values['BUILD_SHARED_LIBS']}"]
    confirm += cmake_settings.to_confirm(values, tools, chosen)
    return variables | {"TORCHWELD_BUNDLE": bundled or None, "TORCHWELD_CONFIRM": ";".join(confirm)}


def _cmake_steps(
    request: SourceRequest, checkout: Checkout, tools: Tools, values: Mapping[str, str]
) -> list[Step]:
    folder, configuration = request.build_folder, ("--config", values["CMAKE_BUILD_TYPE"])
    paths = {
        "CMAKE_INSTALL_PREFIX": request.install_folder,
        # PyTorch before 2.4 reads the upper-case name.
        "Python_EXECUTABLE": tools.python.executable,
        "PYTHON_EXECUTABLE": tools.python.executable,
    }
    defines = {name: cmake_settings.spelt(path, tools) for name, path in paths.items()}
    configure = _command(
        tools,
        *("-S", checkout.root, "-B", folder, "-G", tools.generator),
        *_generator_options(tools),
        *(f"-D{name}={value}" for name, value in {**defines, **values}.items()),
    )
    targets = ("--target", *request.targets) if request.targets else ()
    # MSBuild's own parallelism is by project, and nearly all of PyTorch is one project.
    jobs = f"-j{tools.jobs}" if tools.generator == "Ninja" else f"/p:CL_MPCount={tools.jobs}"
    build = _command(tools, "--build", folder, *configuration, *targets, "--", jobs)
    steps = [Step("configuring", configure, "configure"), Step("building", build)]
    if not request.targets:
        steps.append(Step("installing", _command(tools, "--install", folder, *configuration)))
    return steps


def _wheel_steps(
    request: SourceRequest, checkout: Checkout, tools: Tools, values: Mapping[str, str]
) -> list[Step]:
    path, folder = tools.runner.path, wheel_folder(request)
    python = path(tools.python.executable)
    build = [python, "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check"]
    if checkout.backend == "scikit-build-core":
        # It forwards the environment only after project(), too late for the hook.
        defines = {**values, "CMAKE_GENERATOR": tools.generator}
        options = {
            "build-dir": cmake_settings.spelt(request.build_folder, tools),
            "cmake.build-type": defines.pop("CMAKE_BUILD_TYPE"),
            **{f"cmake.define.{name}": value for name, value in defines.items()},
        }
        build += [f"-C{name}={value}" for name, value in options.items()]
        build += [f"-Ccmake.args={option}" for option in _generator_options(tools)]
    output = request.output.absolute()
    steps = [
        Step("removing the last wheel", _command(tools, "-E", "rm", "-rf", folder)),
        Step("building", (*build, "--outdir", path(folder))),
        Step("copying the wheel", _command(tools, "-E", "copy_directory", folder, output)),
    ]
    if request.install:
        # The target may have no pip. Unsetting PYTHONPATH hides the build requirements from it.
        pip = (sys.executable, "-m", "pip", "--python", python, "install")
        install = (python, "-c", _INSTALL_WHEEL, path(folder), *pip)
        steps.append(
            Step("installing", _command(tools, "-E", "env", "--unset=PYTHONPATH", *install))
        )
    return steps


def _generator_options(tools: Tools) -> list[str]:
    msvc, cuda = tools.compilers.msvc, tools.compilers.cuda
    if tools.generator == "Ninja" or msvc is None:
        return []
    toolset = f"-Thost=x64,version={_toolset(msvc.version)}"
    instance = cmake_settings.spelt(visual_studio_root(msvc), tools)
    return [
        "-Ax64",
        toolset + (f",cuda={cmake_settings.spelt(cuda.root, tools)}" if cuda else ""),
        f"-DCMAKE_GENERATOR_INSTANCE={instance}",
    ]


def _toolset(version: str) -> str:
    return "{}.{}".format(*numbers(version))


def _command(tools: Tools, *arguments: str | Path) -> tuple[str, ...]:
    """A CMake command line."""
    spelt = (cmake_settings.spelt(argument, tools) for argument in arguments)
    return (tools.runner.path(tools.cmake), *spelt)
