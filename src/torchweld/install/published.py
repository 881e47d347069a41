"""A setup.py, such as flash-attn's, may fetch a finished wheel in place of building one."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from unearth import Link

from torchweld.base import cache, progress
from torchweld.base.findings import Finding, TorchweldError
from torchweld.base.text import read_text, without_secrets
from torchweld.causes import finding
from torchweld.install import fitness
from torchweld.install.catalogue import Catalogue
from torchweld.install.environment import Environment
from torchweld.package import built_for
from torchweld.package.built_for import WheelFacts
from torchweld.project.description import describe
from torchweld.workflow import projects
from torchweld.workflow.options import BuildOptions


class Supplier(Protocol):
    options: BuildOptions
    environment: Environment
    scratch: Path
    findings: list[Finding]

    @property
    def catalogue(self) -> Catalogue: ...

    def wants_source(self, name: str) -> bool: ...


def wheel_of(supplier: Supplier, folder: Path, output: Path) -> WheelFacts | None:
    """The prebuilt wheel that the setup.py in `folder` would fetch, if it suits this torch."""
    description, request = describe(folder), supplier.options.request
    if description.kind != "setup.py" or ".whl" not in read_text(folder / "setup.py"):
        return None
    project = projects.read(description, request)[0]
    name = re.search(
        r"(?m)^Name: *(.*)", project.distribution.metadata if project.distribution else ""
    )
    is_unwanted = request.plain or request.no_kernels or (name and supplier.wants_source(name[1]))
    for link in () if is_unwanted else map(Link, project.published_wheels):
        progress.say(f"setup.py would fetch a finished wheel: {without_secrets(link.url)}")
        try:
            wheel = built_for.read(supplier.catalogue.wheel(link, supplier.scratch))
        except (TorchweldError, OSError):
            progress.say("that wheel cannot be fetched, so the package is built from source")
            continue
        # Its file's name says which torch it is for, and its metadata may not.
        _, version, tags = link.filename.split("-", 2)
        label = built_for.from_version(version)
        path = output / f"{wheel.name.replace('-', '_')}-{wheel.version}-{tags}"
        wheel = replace(wheel, path=cache.write(path, wheel.path.read_bytes()))
        wheel = replace(wheel, built_for=label) if label.release else wheel
        if not (objection := fitness.objection(wheel, supplier.environment)):
            progress.say(f"using {link.filename}, which passed the audit")
            return wheel
        path.unlink()
        message = f"The wheel that {wheel.name}'s setup.py would fetch was passed over."
        reasons = [objection.message]
        supplier.findings.append(
            finding("wheel-passed-over", message, evidence=reasons, severity="note")
        )
    return None
