"""Causes that are met while installing, packaging and publishing."""

from torchweld.causes.cause import Cause

CAUSES = [
    Cause(
        "torch-not-installed",
        "A package is built for the torch of an environment, and this one has none.",
        "Install torch there first, or name another environment with --python.",
    ),
    Cause(
        "no-matching-package",
        "No wheel of the package is for this torch and Python, and it has no source to build.",
        "Name its repository: `torchweld install git+URL`.",
    ),
    Cause(
        "wheel-passed-over",
        "A published wheel is not for this torch, so another or the source was used.",
        "",
    ),
    Cause(
        "torch-unknown",
        "A wheel uses torch's C++ ABI and does not say for which torch it was built.",
        "Build it with `torchweld build`, which records the torch.",
    ),
    Cause(
        "dependency-conflict",
        "A package's dependencies cannot be installed beside the torch that is there.",
        "Ask for a release of the package that supports this torch.",
    ),
    Cause(
        "install-failed",
        "pip could not write into the environment, which was put back as it was.",
        "Close programs that use the environment, or make one with `python -m venv`.",
    ),
    Cause(
        "import-failed",
        "A package was installed, but importing it fails.",
        "Run the import yourself and give its output to `torchweld explain`.",
    ),
    Cause(
        "file-exists",
        "A file that torchweld would write is already there, and torchweld did not write it.",
        "Move the file, or name another folder.",
    ),
    Cause(
        "torchweld-not-reachable",
        "A project must say where torchweld comes from, since it is not on PyPI.",
        "Give `torchweld init` its address: --torchweld git+https://HOST/OWNER/torchweld.",
    ),
]
