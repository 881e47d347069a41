"""Write down the repairs that a project needs as a patch."""

import difflib
import os
import re
from collections.abc import Iterator
from dataclasses import replace

from torchweld.base.findings import UsageError
from torchweld.causes import finding
from torchweld.compile.repair.entries import REPAIRS
from torchweld.engine import eviction
from torchweld.frontends.setup_py import repairs as script_repairs
from torchweld.frontends.setup_py.evaluate import script_of
from torchweld.project.description import describe
from torchweld.workflow.build import compile_project
from torchweld.workflow.options import BuildOptions


def patch_for(options: BuildOptions) -> tuple[list[str], bytes]:
    """The titles of the repairs, and the patch, whose opening lines name them too."""
    description = describe(options.path)
    if description.kind == "cmake":
        message = "The sources of a CMake project are not repaired."
        raise UsageError(finding("bad-usage", message, fix="Name its setup.py, if it has one."))
    with eviction.lease():
        project = compile_project(description, replace(options, write_compile_commands=False))[0]
    made = [each for each in (*script_repairs.REPAIRS, *REPAIRS) if each.title in project.repairs]
    texts, lines = dict(project.repaired), []
    for repair in made:
        lines.append(f"# {repair.title}\n")
        # These are no edit of a source, so the maintainer places them.
        by_hand = [*repair.flags, *repair.cuda_flags, *filter(None, [repair.requirement])]
        spelt = (re.sub(r"^!", "not ", each) for each in by_hand)
        lines += [f"#   build with: {', '.join(spelt)}\n"] if by_hand else []
    if of_script := [each for each in made if each in script_repairs.REPAIRS]:
        texts[project.root / "setup.py"] = script_repairs.applied(
            script_of(project.root), of_script
        )
    for path, text in sorted(texts.items()):
        name = os.fsencode(path.relative_to(project.root).as_posix()).decode("latin-1")
        lines += _diff(name, path.read_bytes().decode("latin-1"), text)
    return [each.title for each in made], "".join(lines).encode("latin-1")


def _diff(name: str, before: str, after: str) -> Iterator[str]:
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (before, after))
    # A tab ends a name that has spaces.
    end = "\t" * (" " in name)
    for line in difflib.unified_diff(old, new, f"a/{name}{end}", f"b/{name}{end}"):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
