"""A property sheet with which a plain Visual Studio project builds against the kit's torch."""

import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from torchweld.base import cache
from torchweld.base.text import read_text
from torchweld.causes import failure
from torchweld.frontends.cmake import keep_flags, toolchain_file
from torchweld.kit import third_party
from torchweld.kit.model import Kit
from torchweld.kit.runner import runner_for
from torchweld.link import kit_libraries

_NAMESPACE = "http://schemas.microsoft.com/developer/msbuild/2003"
_SIGNATURE = "<!-- Written by torchweld. Keep your own settings in another sheet. "
_LIBRARIES = ("torch", "torch_cpu", "c10", "torch_cuda", "c10_cuda", "torch_python")


def write(path: Path, sheet: str) -> Path:
    """Its last line is a checksum, by which the next run knows that nobody has changed it."""
    if path.exists():
        present = read_text(path)
        if present not in (sheet, _signed(present.rpartition(_SIGNATURE)[0])):
            message = f"{path} was edited, or not written by torchweld, so it is left as it is."
            fix = (
                "Move your settings to a sheet of another name, delete this one and run this again."
            )
            raise failure("bad-project", message, fix=fix)
    return cache.write(path, _signed(sheet))


def _signed(sheet: str) -> str:
    return f"{sheet}{_SIGNATURE}{cache.digest(sheet.encode(errors='replace'))} -->\n"


def text(kit: Kit, kept: keep_flags.Kept) -> str:
    spell = runner_for(kit.platform).path

    def listed(values: Iterable[str | Path], inherited: str) -> str:
        escaped = (_escape(spell(each) if isinstance(each, Path) else each) for each in values)
        return ";".join([*escaped, inherited])

    project = ElementTree.Element("Project", xmlns=_NAMESPACE)
    groups = ElementTree.SubElement(project, "ItemDefinitionGroup")
    of_torch = (kit_libraries.torch_library(name, kit) for name in _LIBRARIES)
    libraries = [each for each in of_torch if each.is_file()]
    options = [*keep_flags.torch_cuda(kit), *kept.options]
    if kit.torch.is_static:
        options += [f"/WHOLEARCHIVE:{each}" for each in libraries]
        libraries = [
            each for each in sorted(kit.torch.lib_dir.glob("*.lib")) if "protoc" not in each.name
        ]
    includes = [
        *third_party.include_dirs(kit.prefixes),
        *kit.torch.include_dirs,
        kit.python.include_dir,
    ]
    folders = [*third_party.library_dirs(kit.prefixes), *kit.torch.link_dirs, kit.python.lib_dir]
    settings = {
        "ClCompile": {
            "AdditionalIncludeDirectories": listed(includes, "%(AdditionalIncludeDirectories)"),
            "PreprocessorDefinitions": listed(
                toolchain_file.defines(kit), "%(PreprocessorDefinitions)"
            ),
            "LanguageStandard": f"stdcpp{toolchain_file.oldest_standard(kit)}",
            # Torch has the release runtime, so debug builds take it too.
            "RuntimeLibrary": "MultiThreadedDLL",
            "UndefinePreprocessorDefinitions": "_DEBUG;%(UndefinePreprocessorDefinitions)",
            "ExceptionHandling": "Sync",
            "SDLCheck": "false",
            "AdditionalOptions": "/bigobj /utf-8 /Zc:__cplusplus %(AdditionalOptions)",
        },
        "Link": {
            "AdditionalLibraryDirectories": listed(folders, "%(AdditionalLibraryDirectories)"),
            "AdditionalDependencies": listed(
                [*kept.libraries, *libraries], "%(AdditionalDependencies)"
            ),
            "AdditionalOptions": " ".join(
                [*(f'"{_escape(_respelt(each, kit))}"' for each in options), "%(AdditionalOptions)"]
            ),
        },
    }
    for tool, values in settings.items():
        element = ElementTree.SubElement(groups, tool)
        for name, value in values.items():
            ElementTree.SubElement(element, name).text = value
    # MSBuild copies these beside the program.
    items = ElementTree.SubElement(project, "ItemGroup")
    for dll in (*sorted(kit.torch.lib_dir.glob("*.dll")), *kept.loaded):
        ElementTree.SubElement(items, "ReferenceCopyLocalPaths", Include=_escape(spell(dll)))
    ElementTree.indent(project)
    return ElementTree.tostring(project, "unicode") + "\n"


def _respelt(option: str, kit: Kit) -> str:
    name, _, value = option.partition(":")
    return (
        f"{name}:{runner_for(kit.platform).path(Path(value))}"
        if name == "/WHOLEARCHIVE"
        else option
    )


def _escape(value: str) -> str:
    return re.sub(r"[%$@';?*]", lambda found: f"%{ord(found[0]):02X}", value)
