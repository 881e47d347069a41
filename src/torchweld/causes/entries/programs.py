"""Causes that programs and libraries meet while they are linked and delivered."""

from torchweld.causes.cause import Cause

CAUSES = [
    Cause(
        "library-not-found",
        "A target links a library that is in none of the linker's folders.",
        "Correct the name, or say where the library is: --prefix DIR, or `conda-packages`.",
    ),
    Cause(
        "dllimport-missing",
        "Code uses a variable of a DLL, and its declaration lacks __declspec(dllimport).",
        "Declare the variable with __declspec(dllimport) outside its DLL.",
    ),
    Cause(
        "registered-twice",
        "Two binaries of one process each hold a static library that registers ops.",
        "Make that library a shared one.",
    ),
    Cause(
        "built-static",
        "With a static LibTorch, a shared library would hold a second copy of torch.",
        'Nothing is wrong with the result. Give the library kind = "static" to say so.',
    ),
    Cause(
        "output-in-the-way",
        "The output folder holds a file that torchweld did not write, under a name that it needs.",
        "Move that file away, or choose another folder with -o.",
    ),
]
