"""Causes that are met while choosing compilers, or by the doctor."""

from torchweld.causes.cause import Cause

CAUSES = [
    Cause(
        "compiler-too-old",
        "The installed compiler or its C++ library is too old for torch's headers.",
        "Install g++ 10 or Visual Studio 2019 16.11 or later; it can stand beside the old one.",
    ),
    Cause(
        "msvc-too-new-for-clang",
        "Microsoft's C++ library demands a newer clang than the bundled one.",
        "Add --compiler msvc, or upgrade torchweld.",
    ),
    Cause(
        "torch-damaged",
        "Files of the installed torch were lost, cut short or edited.",
        "Reinstall the same release and flavour with `pip install --force-reinstall`.",
    ),
    Cause(
        "hook-not-read",
        "This Python reads no .pth files, so the hook cannot reach it.",
        "If a ._pth file lies beside it, give that a line that says `import site`.",
    ),
    Cause(
        "cluster-unreachable",
        "The Dask scheduler that --cluster or TORCHWELD_CLUSTER names cannot be reached.",
        "Check that `dask scheduler` runs at that address, or build without the cluster.",
    ),
    Cause(
        "cluster-not-private",
        "A connection to a Dask scheduler would carry source code in the clear.",
        "Use a tls:// address, or reach the scheduler at 127.0.0.1 through an SSH tunnel.",
    ),
    Cause(
        "launcher-not-found",
        "A variable names a compiler cache or launcher that is not installed.",
        "Install the launcher, or unset the variable.",
    ),
]
