"""Causes that are read from binaries."""

from torchweld.causes.cause import Cause

CAUSES = [
    Cause(
        "corrupt-binary",
        "A binary, archive, wheel or model is cut short, damaged, or not what its name says.",
        "Download or build it again.",
    ),
    Cause(
        "archive-too-large",
        "A wheel or model unpacks to far more than any real one does.",
        "Do not install it. If you trust it, unpack it and audit the folder.",
    ),
    Cause(
        "library-missing",
        "A binary needs a shared library that is not where the loader looks.",
        "Put the library beside the binary, or build with `torchweld build`, which bundles it.",
    ),
    Cause(
        "symbol-missing",
        "A binary needs a symbol that none of the libraries loaded with it defines.",
        "Add the source file or library that defines it to the build.",
    ),
    Cause(
        "built-for-other-python",
        "An extension was built for another version of Python.",
        "Rebuild it for this Python: `torchweld build --python VERSION`.",
    ),
    Cause(
        "glibc-too-old",
        "A binary was built on a system with a newer C library than this one has.",
        "Build it on this system, or on the oldest system that must run it.",
    ),
    Cause(
        "vc-runtime-needed",
        "A Windows binary needs the Visual C++ runtime, which is no part of Windows.",
        "Install https://aka.ms/vc14/vc_redist.x64.exe on the machine that runs it.",
    ),
    Cause(
        "op-not-registered",
        "A TorchScript model uses a custom op or class that the program does not register.",
        "Link the library that registers it, and keep it linked: add it to the target's `links`.",
    ),
    Cause(
        "init-order-cycle",
        "Two files each use, while starting, a custom class that the other defines.",
        "Move the torch::class_ definitions of both files into one file, ahead of their uses.",
    ),
    Cause(
        "not-checked",
        "Part of the audit could not be done from these files on this machine.",
        "Audit it again on the machine that will run it.",
    ),
    Cause(
        "binary-facts",
        "What a binary shows of how it was built: its torch, its ABI and its use of CUDA.",
        "",
    ),
]
