"""Idioms of setup.py that a later Python or setuptools broke."""

import re
from collections.abc import Iterable

from torchweld.project.repair import Repair

# Its sign and its edits are for the wheel's METADATA. A marker shows that Windows was thought of.
TRITON = Repair(
    "the wheel requires triton-windows, since triton has no release for Windows",
    r"(?im)^Requires-Dist: triton(?![\w.-])[^;@\n]*$",
    [
        (r"(?im)^(Requires-Dist: triton)(?![\w.-])([^;@\n]*)$", r"\1-windows\2"),
        # Its releases are triton's, with .postN.
        (r"(?im)^(Requires-Dist: triton-windows ?== ?[\d.]+\d)$", r"\1.*"),
    ],
    only_on="windows",
)
REPAIRS = (
    TRITON,
    Repair(
        "exec() no longer sets a function's locals(), so it gets a namespace",
        r"locals\(\)\[.*\n(.*\n)?KeyError",
        [
            (
                r"(?m)^([ \t]+)exec\((.*)\)(\s+(?:return |\w+ = ))locals\(\)\[",
                r"\1exec(\2, scope := {})\3scope[",
            )
        ],
    ),
    Repair(
        "imp.load_source is now importlib's SourceFileLoader",
        r"No module named 'imp'",
        [
            (r"(?m)^([ \t]*)import imp\b", r"\1import importlib.machinery"),
            (
                r"\bimp\.load_source\(",
                "(lambda *a: importlib.machinery.SourceFileLoader(*a).load_module())(",
            ),
        ],
    ),
    Repair(
        "SafeConfigParser and readfp are now ConfigParser and read_file",
        r"'SafeConfigParser'|no attribute 'readfp'",
        [(r"\bSafeConfigParser\b", "ConfigParser"), (r"\.readfp\(", ".read_file(")],
    ),
    Repair(
        "setup.py is run with the setuptools of its time, before release 70",
        r"(cannot import name '\w+' from|No module named) '(setuptools|pkg_resources|distutils)[.']"
        r"(?<!No module named 'pkg_resources')"
        r"|setuptools\.errors\.(InvalidConfig|RemovedCommand)Error"
        r"|numpy[/\\]distutils[/\\].*\n(.*\n){0,2}(Type|Attribute|Import|ModuleNotFound)Error",
        requirement="setuptools<70",
    ),
)


def applied(script: str, repairs: Iterable[Repair]) -> str:
    for repair in repairs:
        for pattern, replacement in repair.edits:
            script = re.sub(pattern, replacement, script)
    return script
