"""Build an unmodified CMake project for one kit."""

import re
from pathlib import Path

from torchweld.base import cache
from torchweld.base.findings import Finding, TorchweldError, UsageError
from torchweld.causes import failure, finding
from torchweld.engine.context import BuildContext
from torchweld.engine.result import ToolFailed
from torchweld.frontends.cmake import (
    delivery,
    environment,
    execute,
    failures,
    install,
    toolchain_file,
)
from torchweld.frontends.cmake import options as cmake_options
from torchweld.frontends.cmake import tree as trees
from torchweld.frontends.cmake.codemodel import Model
from torchweld.frontends.cmake.commands import CommandFailed
from torchweld.frontends.cmake.delivery.made import Made
from torchweld.frontends.cmake.tree import Tree
from torchweld.kit import assemble, third_party
from torchweld.kit.model import Kit
from torchweld.link.built import Built
from torchweld.package.delivery import Contents
from torchweld.project import own_files
from torchweld.project.description import Description
from torchweld.workflow.failures import explaining, logged_causes
from torchweld.workflow.options import BuildOptions

# What the kit and torchweld itself take the place of, among a project's build requirements.
_SUPPLIED = re.compile(
    r"(?i)(torch|torchweld|cmake|ninja|scikit[-_]build\S*|setuptools\S*|wheel)(?![\w.-])"
)
_VAGUE = ("unrecognised", "source-error")


def build_cmake(
    description: Description, options: BuildOptions, stage: Path
) -> tuple[list[Contents], Built, BuildContext]:
    """Its install rules write into `stage`. The caller holds a lease on the cache."""
    cmake_options.check(options.cmake_defines)
    root = description.root
    request = options.request.with_conda_packages(description.settings.conda_packages)
    if request.no_kernels:
        message = "--no-kernels cannot tell which of a CMake project's targets to leave out."
        fix = "Turn CUDA off with the project's own option: -D NAME=OFF."
        raise UsageError(finding("bad-usage", message, fix=fix))
    torch, python = assemble.runtime(request)
    # A relative path in an option starts at the current folder.
    defines = options.cmake_defines and (Path.cwd(), options.cmake_defines)
    identity = (root, torch.root, python.executable, defines, options.debug, request.manylinux)
    folder = cache.build_dir("cmake", cache.key(identity, request.compiler, request.plain)[:12])
    with trees.opened(root, folder) as tree:
        if request.plain:
            tree.clear()

        # Otherwise a toolkit is looked for only once the project has asked for one.
        is_expected = (tree.is_as_configured() and tree.state.get("has_cuda")) or (
            torch.cuda is not None and own_files.has_kernels(root, options.output)
        )
        for with_cuda in (False, True)[bool(is_expected) :]:
            kit, notes = assemble.assemble(request, torch, python, needs_cuda=with_cuda)
            ctx = BuildContext(kit, root, options.jobs)
            ctx.note(*notes)
            if made := _build(description, options, tree, ctx, stage):
                break
        assert made is not None
        objects = {id(e): e for binary in made.binaries.values() for e in binary.objects}
        return delivery.contents_of(made), Built({}, [*objects.values()]), ctx


def _build(
    description: Description, options: BuildOptions, tree: Tree, ctx: BuildContext, stage: Path
) -> Made | None:
    """None if the project turns out to need a CUDA toolkit, which the kit lacks."""
    root, kit = description.root, ctx.kit
    try:
        model, variables, said = _configure(description, options, tree, kit)
    except ToolFailed as error:
        if kit.cuda is None and failures.asks_for_cuda(str(error)):
            return None
        raise _explained(str(error), failures.of_configure(str(error), kit)) from None
    tree.state["has_cuda"] = kit.cuda is not None
    left_out = _passed_over(model)
    if kit.cuda is None and (model.has_cuda or (left_out and kit.torch.cuda)):
        return None
    if not (model.products or model.has_install_rules):
        message = f"{root / 'CMakeLists.txt'} describes no library, module or program."
        raise failure("bad-project", message, fix="Turn its targets on with -D NAME=VALUE.")
    ctx.note(*cmake_options.unused(options.cmake_defines, said, tree.path), *left_out)
    bases = (model.install_prefix, toolchain_file.site(kit), root, tree.path)
    with explaining([source for each in model.products for source in each.sources], ctx):
        try:
            binaries = execute.build(tree, model, variables, ctx)
            has_rules = model.has_install_rules
            installed = install.staged(tree, stage, variables, bases) if has_rules else {}
        except CommandFailed as error:
            raise _explained(str(error), failures.of_command(str(error))) from None
        except ToolFailed as error:
            # With a CUDA torch, C++ files may count on the toolkit's headers.
            if kit.torch.cuda and not kit.cuda and failures.lacks_cuda_header(str(error)):
                return None
            raise
    return Made(description, kit.python, tree.path, model, binaries, installed, kit.prefixes)


def _configure(
    description: Description, options: BuildOptions, tree: Tree, kit: Kit
) -> tuple[Model, dict[str, str], str]:
    """The model, the environment for the project's commands, and what CMake said."""
    folder, sites = tree.path.with_name("kit"), _build_requirements(description, kit)
    use_cl = kit.compiler == "msvc" and not kit.platform.is_cross
    toolchain = toolchain_file.write(folder, kit, [*kit.prefixes, *sites], use_cl=use_cl)
    first = environment.search_first(folder, kit, sites)
    variables = environment.extended(environment.inherited(kit), first)
    # The first is for the projects that ExternalProject configures.
    variables |= {"CMAKE_TOOLCHAIN_FILE": str(toolchain), "PYTHONDONTWRITEBYTECODE": "1"}
    defines = (*cmake_options.of_project(description.pyproject), *options.cmake_defines)
    arguments = [
        *cmake_options.arguments(
            toolchain, environment.ninja(), tree.path / "i", debug=options.debug
        ),
        *(f"-D{each}" for each in defines),
    ]
    searched = [*third_party.include_dirs(kit.prefixes), *third_party.library_dirs(kit.prefixes)]
    searched.append(kit.torch.lib_dir)
    model, said = trees.configure(
        tree, arguments, variables, searched=searched, output=options.output
    )
    return model, variables, said


def _build_requirements(description: Description, kit: Kit) -> list[Path]:
    declared = description.pyproject.get("build-system", {}).get("requires", [])
    if not (wanted := [each for each in declared if not _SUPPLIED.match(each)]):
        return []
    from torchweld.kit import pypi
    from torchweld.kit import python as pythons

    python = pythons.active() if kit.platform.is_cross else kit.python
    return pypi.site_for(wanted, python, python.import_path)


def _passed_over(model: Model) -> list[Finding]:
    files = [path for each in model.products for path in each.passed_over if path.suffix == ".cu"]
    if not files or model.has_cuda:
        return []
    message = f"CMake does not compile {files[0].name}, since the project has not enabled CUDA."
    return [finding("cuda-file-not-compiled", message, severity="warning")]


def _explained(output: str, plainly: Finding) -> TorchweldError:
    """A cause from the catalogue if the output shows one, and then the failure as it is."""
    known = (each for each in logged_causes(output) if each.id not in _VAGUE)
    return TorchweldError(*(each for each in known if each.severity == "error"), plainly)
