"""nvcc's own steps, as `--dryrun` lists them, sorted so that they can be run and cached apart.

nvcc parses a file once for the host and once for each GPU. It runs the first of these alone, only
because that one makes up the name of the module. With the name given, they are independent.
"""

import re
import shlex
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PureWindowsPath

from torchweld.base.command_lines import split_windows

Words = list[str]


@dataclass
class Pass:
    # Without the option that names its output, which is `text`.
    preprocess: Words
    text: str
    # cudafe++ for the host. For a GPU, cicc and then any number of ptxas.
    tools: list[Words] = field(default_factory=list)


@dataclass
class Steps:
    host: Pass
    devices: list[Pass]
    fatbinary: Words
    # The host compiler's, which makes the object.
    last: Words
    # The file from which each pass reads the module's name.
    module_name: str


def program(command: Words) -> str:
    return PureWindowsPath(command[0]).stem


def value(command: Words, option: str) -> str:
    return dict(pairwise(command)).get(option, "")


def parse(dry_run: str, *, for_windows: bool = False) -> Steps | None:
    """None when these are not the steps of a plain compilation, which nvcc must then run itself."""
    passes, others = list[Pass](), list[Words]()
    makers: dict[str, Pass] = {}
    split, redirect = (split_windows, ">") if for_windows else (shlex.split, "-o")
    for line in re.findall(
        r"(?m)^#\$ (?!\w+=|rm |erase |-- Filter Dependencies)(.+?)\r?$", dry_run
    ):
        try:
            # For Windows, a line that starts with a quote is wrapped in another pair.
            words = split(line[1:-1] if line.startswith('""') else line)
        except ValueError:
            return None
        if "-E" in words and (text := value(words, redirect)):
            at = words.index(redirect)
            passes.append(makers.setdefault(text, Pass([*words[:at], *words[at + 2 :]], text)))
        elif not words or ">" in words:
            # With --threads, nvcc gathers what its steps print.
            return None
        elif program(words) not in ("cudafe++", "cicc", "ptxas"):
            others.append(words)
        elif own := next((makers[word] for word in words if word in makers), None):
            own.tools.append([each for each in words if each != "--gen_module_id_file"])
            makers[value(words, "-o") or own.text] = own
        else:
            return None
    hosts = [each for each in passes if [*map(program, each.tools)] == ["cudafe++"]]
    devices = [each for each in passes if [*map(program, each.tools[:1])] == ["cicc"]]
    is_plain = (len(hosts), len(others)) == (1, 2) and 0 < len(devices) == len(passes) - 1
    if not is_plain or program(others[0]) != "fatbinary":
        return None
    module_name = value(hosts[0].tools[0], "--module_id_file_name")
    return Steps(hosts[0], devices, others[0], others[1], module_name) if module_name else None
