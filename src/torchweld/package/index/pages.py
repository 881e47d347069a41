"""The HTML of an index: plain lists for installers, and the front page."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template
from urllib.parse import quote

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename

from torchweld.package.index.channels import Channel, File
from torchweld.target.platform import Platform

SIGNATURE = '<meta name="generator" content="torchweld">'
_ASSETS = Path(__file__).parent
_LISTING = Template(f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
{SIGNATURE}
<meta name="pypi:repository-version" content="1.0">
<title>$title</title>
</head>
<body>
<h1>$title</h1>
$links
</body>
</html>
""")


def render(channels: Mapping[Channel, Sequence[File]]) -> dict[str, str]:
    """Each page by its path, a page before those that it links."""
    rendered = {"index.html": _front_page(channels)}
    for channel, files in channels.items():
        projects = defaultdict(list)
        for file in sorted(files, key=lambda each: (each.project, each.version, each.name)):
            projects[file.project].append(file)
        rendered[f"{channel.folder_name}/index.html"] = _listing(
            _title(channel), (_anchor(f"{quote(name)}/", name) for name in projects)
        )
        for project, own in projects.items():
            rendered[f"{channel.folder_name}/{project}/index.html"] = _listing(
                f"Links for {project}", map(_file_anchor, own)
            )
    return rendered


def _title(channel: Channel) -> str:
    return f"torch {channel.torch_label}, CUDA {channel.cuda_label}"


def _listing(title: str, anchors: Iterable[str]) -> str:
    return _LISTING.substitute(title=escape(title), links="<br>\n".join(anchors))


def _anchor(address: str, text: str, attributes: Mapping[str, str | None] | None = None) -> str:
    given = {"href": address, **(attributes or {})}
    spelt = "".join(f' {name}="{escape(value)}"' for name, value in given.items() if value)
    return f"<a{spelt}>{escape(text)}</a>"


def _address(file: File) -> str:
    return f"{quote(file.relative_path, errors='surrogateescape')}#sha256={file.sha256}"


def _file_anchor(file: File) -> str:
    attributes = {}
    if file.wheel:
        attributes = {
            "data-requires-python": file.wheel.headers["Requires-Python"],
            "data-core-metadata": f"sha256={hashlib.sha256(file.wheel.metadata).hexdigest()}",
        }
    return _anchor(f"../../{_address(file)}", file.name, attributes)


def _front_page(channels: Mapping[Channel, Sequence[File]]) -> str:
    choices = [choice for channel, files in channels.items() for choice in _choices(channel, files)]
    projects = sorted({choice["package"] for choice in choices})
    links = (_anchor(f"{each.folder_name}/", _title(each)) for each in channels)
    return Template(_asset("front.html")).substitute(
        signature=SIGNATURE,
        title=escape(f"Install {projects[0]}" if len(projects) == 1 else "Install a package"),
        style=_asset("front.css"),
        script=_asset("front.js"),
        choices=json.dumps(choices).replace("<", "\\u003c"),
        indexes="\n".join(f"<li>{link}</li>" for link in links),
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _choices(channel: Channel, files: Sequence[File]) -> Iterator[dict[str, str]]:
    """What a person can pick in this channel, with the newest wheel for each pick."""
    newest: dict[tuple[str, str, str], File] = {}
    for file in sorted(files, key=lambda each: (not each.version.is_prerelease, each.version)):
        for tag in parse_wheel_filename(file.name)[3] if file.wheel else ():
            newest[file.project, _system(tag), _python(tag)] = file
    for (project, system, python), file in sorted(newest.items()):
        yield {
            "package": project,
            "torch": channel.torch_label,
            "cuda": channel.cuda_label,
            "system": system,
            "python": python,
            "version": str(file.version),
            "index": f"{channel.folder_name}/",
            "address": _address(file),
            "file": file.name,
        }


def _system(tag: Tag) -> str:
    platform = Platform.of_wheel_tag(tag.platform)
    return platform.value.replace("-", " ").capitalize() if platform else tag.platform


def _python(tag: Tag) -> str:
    if not (minor := re.fullmatch(r"cp3(\d+)", tag.interpreter)):
        return "any"
    kind = " or later" if tag.abi == "abi3" else " free-threaded" * tag.abi.endswith("t")
    return f"3.{minor[1]}{kind}"
