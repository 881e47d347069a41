"""Causes that building a CMake project meets."""

from torchweld.causes.cause import Cause

CAUSES = [
    Cause(
        "cmake-failed",
        "CMake stopped while it read the project.",
        "Correct the line that CMake names, or set the option that it asks for with -D NAME=VALUE.",
    ),
    Cause(
        "cmake-dependency-missing",
        "A library that the project looks for is not there for the target platform.",
        "Name a folder with its include/ and lib/ with --prefix DIR, or add its conda-forge "
        "package to `conda-packages` under [tool.torchweld] in pyproject.toml.",
    ),
    Cause(
        "cmake-command-failed",
        "A custom command or an install rule of the project failed.",
        "Correct what the command reports. In a build for another platform it runs on this one.",
    ),
    Cause(
        "cmake-option-unused",
        "An option that was given with -D has no effect on the project.",
        "Check its spelling against the project's option() lines, or leave it out.",
    ),
    Cause(
        "cuda-file-not-compiled",
        "A target lists a .cu file, but the project does not enable CUDA, so CMake passes it over.",
        "Add enable_language(CUDA) after project(), or turn on the project's CUDA option with -D.",
    ),
]
