"""Causes that building PyTorch itself meets."""

from torchweld.causes.cause import Cause

CAUSES = [
    Cause(
        "not-a-checkout",
        "The folder is not the top of PyTorch's source.",
        "Name the folder that `git clone --recursive https://github.com/pytorch/pytorch` makes.",
    ),
    Cause(
        "submodules-outdated",
        "Submodules are at other commits than the checkout records, as after a bare `git pull`.",
        "Run `git submodule update --init --recursive`.",
    ),
    Cause(
        "tool-too-old-for-checkout",
        "The checkout's own build files refuse this compiler, CMake, Python, CUDA or cuDNN.",
        "Install the release that the message names, or build an older PyTorch.",
    ),
    Cause(
        "cudnn-not-found",
        "A CUDA build finds no cuDNN, and would leave it out.",
        "Give --cudnn its folder, or build without it: --no-cudnn.",
    ),
    Cause(
        "no-blas",
        "Neither MKL nor OpenBLAS is installed, so PyTorch may have slow matrix products and no "
        "LAPACK for torch.linalg.",
        "Add --blas mkl or --blas openblas, which fetch one; --blas eigen accepts it.",
    ),
    Cause(
        "cuda-left-out",
        "Without --cuda, CUDA needs both a toolkit and a GPU. One is missing, so it is left out.",
        "Add --cuda auto with --cuda-architectures to build for CUDA, or --cuda cpu to confirm.",
    ),
    Cause(
        "unknown-setting",
        "A USE_* or BUILD_* setting does not occur in PyTorch's build files.",
        "Correct its name. Nothing is wrong if it is meant for a submodule.",
    ),
    Cause(
        "compiler-cache-not-found",
        "A compiler cache is named that is not installed, so no file would compile.",
        "Install it and put it on PATH, or build with --compiler-cache none.",
    ),
    Cause(
        "generator-not-available",
        "The Visual Studio generator needs MSBuild with its C++ targets.",
        "Leave out --generator, since Ninja needs neither.",
    ),
    Cause(
        "features-not-confirmed",
        "The checkout's front end did not pass torchweld's check on to CMake.",
        "Read CMake's summary in the log to see which features are on.",
    ),
    Cause(
        "result-incomplete",
        "The build ended without error, but its result is not a torch that can be used.",
        "Run the same command with --reconfigure, and read the end of its log.",
    ),
]
