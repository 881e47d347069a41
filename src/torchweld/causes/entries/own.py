"""Causes that only torchweld's own commands meet."""

from torchweld.causes.cause import Cause

CAUSES = [
    Cause("bad-usage", "The options contradict each other or name nothing.", "Add --help."),
    Cause(
        "bad-project",
        "The project's description is missing, cannot be read, or has a wrong key or value.",
        "Correct it as docs/reference/project.md describes.",
    ),
    Cause(
        "download-failed",
        "A package could not be fetched.",
        "Check the name, the network and the index settings that `pip config list` shows.",
    ),
    Cause(
        "torch-not-published",
        "No torch wheel exists for this release, flavour, platform and Python.",
        "Choose another --torch, --cuda or --python; `pip index versions torch` lists releases.",
    ),
    Cause(
        "torch-not-found",
        "The path given for torch does not hold its headers and libraries.",
        "Give --torch a version, the folder of the torch package or an unpacked LibTorch.",
    ),
    Cause(
        "torch-too-old",
        "The torch is older than 1.13, so the build is tried but has not been tested.",
        "Build with --torch 1.13 or later.",
    ),
    Cause(
        "python-not-found",
        "The Python that was named does not exist or does not start.",
        "Give --python a version such as 3.12, or the path of an interpreter.",
    ),
    Cause(
        "gcc-not-installed",
        "Linux builds use the system's C++ library, which comes with g++.",
        "Install it: `apt install g++` or `dnf install gcc-c++`.",
    ),
    Cause(
        "wine-not-found",
        "Wine is needed to run a Windows program or a setup.py for Windows, and is missing.",
        "Install 64-bit Wine 8 or later: `apt install wine wine64`.",
    ),
    Cause(
        "platform-not-supported",
        "torchweld does not build for this system or GPU: Linux from Windows, macOS, HIP or SYCL.",
        "For Linux, run the same command inside WSL. For the others, use the stock tools.",
    ),
    Cause(
        "disk-full",
        "A disk has no room left.",
        "Run `torchweld cache clean`, or point TORCHWELD_CACHE at a larger disk.",
    ),
    Cause(
        "file-not-accessible",
        "A file or folder is missing, in use, or not open to this user.",
        "Check the path and its permissions, and close programs that have it open.",
    ),
    Cause(
        "compiler-fallback",
        "The bundled clang rejects a file or may change its meaning, so g++ or cl builds it.",
        "Nothing is wrong with the result. Mend what the note names to get the faster build.",
    ),
    Cause(
        "sources-repaired",
        "The project is older than this torch or compiler, or was written for Linux alone.",
        "`torchweld port` prints the repairs as a patch, and --no-repair turns them off.",
    ),
    Cause(
        "compiles-on-first-use",
        "The wheel holds sources and no binary, so the package compiles when it is first used.",
        "To compile now, add --no-binary with its name. `torchweld run` speeds up the later build.",
    ),
    Cause(
        "source-encoding",
        "A source file is saved as UTF-16, which g++, clang and nvcc on Linux cannot read.",
        "Save the file as UTF-8.",
    ),
    Cause(
        "extension-left-out",
        "An extension that setup.py marks as optional did not build.",
        "If you need it, mend the error that is shown.",
    ),
    Cause(
        "flag-changed",
        "A compiler or linker flag has no meaning for this toolchain, or would break the binary.",
        "Remove the flag, or set it only for the platform that it is meant for.",
    ),
]
