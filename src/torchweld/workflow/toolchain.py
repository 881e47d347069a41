"""Write a kit down for people who run CMake or Visual Studio themselves."""

from collections.abc import Sequence
from pathlib import Path

from torchweld.base import cache
from torchweld.base.findings import Result, UsageError
from torchweld.causes import finding
from torchweld.frontends.cmake import environment, keep_flags, presets, props, toolchain_file
from torchweld.kit import assemble
from torchweld.kit.model import KitRequest
from torchweld.project.own_files import has_kernels
from torchweld.project.settings import read_pyproject, read_settings


def write(root: Path, request: KitRequest, *, as_props: bool, keep: Sequence[Path] = ()) -> Result:
    """The result names the `files` that were written, and the `preset` if there is one."""
    if not (as_props or (root / "CMakeLists.txt").is_file()):
        fix = "Name the project's folder, or add --props for a Visual Studio project."
        raise UsageError(finding("bad-project", f"{root} has no CMakeLists.txt.", fix=fix))
    torch, python = assemble.runtime(request)
    if as_props and not torch.platform.is_windows:
        message = "A .props file is for Visual Studio, and this torch is for Linux."
        raise UsageError(finding("bad-usage", message, fix="Add --platform windows."))
    if not as_props and request.compiler == "msvc" and torch.platform.needs_wine:
        message = "CMake cannot run cl.exe from Linux."
        fix = "Leave out --compiler, or use `torchweld build --compiler msvc`."
        raise UsageError(finding("bad-usage", message, fix=fix))
    needs_cuda = not as_props and torch.cuda is not None and has_kernels(root, root / "build")
    request = request.with_conda_packages(read_settings(root, read_pyproject(root)).conda_packages)
    kit, notes = assemble.assemble(request, torch, python, needs_cuda=needs_cuda)
    kept = keep_flags.kept(keep, kit)
    if as_props:
        sheet = props.write(root / "torchweld.props", props.text(kit, kept))
        return Result(findings=notes, extra={"files": [sheet]})
    name = f"{kit.platform.value}-{kit.torch.local_tag}-{kit.python.abi_tag}"
    # CMake gives nvcc the C++ compiler, and nvcc takes only cl.exe on Windows.
    use_cl = not kit.platform.is_cross and (kit.compiler == "msvc" or kit.cuda is not None)
    folder = root / ".torchweld" / name
    cache.write(folder.parent / ".gitignore", "*\n")
    link_items: list[str | Path] = [*kept.options, *kept.libraries]
    toolchain = toolchain_file.write(folder, kit, kit.prefixes, use_cl=use_cl, kept=link_items)
    listing = presets.add(root, name, toolchain, environment.search_first(folder, kit))
    return Result(findings=notes, extra={"files": [toolchain, listing], "preset": name})
