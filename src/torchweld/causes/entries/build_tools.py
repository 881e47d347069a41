"""A tool that runs the build is absent or unfit, or the folder that it works in is."""

from torchweld.causes.cause import Cause
from torchweld.causes.patterns import SETUP_SCRIPT
from torchweld.causes.signs import Sign, code, program

# Programs, and what installs them.
_PROGRAMS = (
    ("cmake", "pip install cmake"),
    ("swig", "pip install swig"),
    ("cython", "pip install cython"),
    ("make", "apt install make"),
    ("git", "apt install git"),
    ("pkg-config", "apt install pkg-config"),
)

CAUSES = [
    Cause(
        "build-program-missing",
        "The build runs a program that is not on PATH.",
        "Install it, and put its folder on PATH.",
        signs=(
            *(
                Sign(
                    program(name),
                    75,
                    message=f"The build runs {name}, which is not on PATH.",
                    fix=f"Install it, as with `{command}`.",
                )
                for name, command in _PROGRAMS
            ),
            Sign(
                r"(?i)Error: .*(?:CMake must be installed|(?:cannot|could not) find \W?cmake"
                r"|cmake (?:executable )?(?:is |was )?not (?:found|installed))",
                75,
                message="The build needs CMake, which is not on PATH.",
                fix="Run `pip install cmake`.",
            ),
            Sign(
                r'build program corresponding to "Unix Makefiles"',
                message="CMake needs make, which is not on PATH.",
                fix="Install it, as with `apt install make`.",
            ),
        ),
    ),
    Cause(
        "stale-cmake-cache",
        "The build folder was configured in another place, or with another generator.",
        "Delete the build folder, or its CMakeCache.txt, and build again.",
        signs=(
            Sign(r"CMakeCache\.txt directory .* is different than"),
            Sign(r"(?i)does not match the (?:generator|platform|source) .*used"),
        ),
    ),
    Cause(
        "symlink-checked-out-as-text",
        "A source file should be a symbolic link, and holds the link's target as text. A ZIP "
        "archive and git on Windows make such files.",
        "Replace the file with a copy of the one that it names, or clone again with `git clone -c "
        "core.symlinks=true`.",
        signs=(
            Sign(r":1:1: error: expected unqualified-id before \W+\.\W+ token"),
            Sign(r"\(1(?:,1)?\) ?: " + code("error C2059", r"'\.'")),
            Sign(r"^\.\./\S+$", when=r"\(1\): error: expected a declaration", counts="hint"),
        ),
    ),
    Cause(
        "python-too-old",
        "The project needs a newer Python than the one that runs its build.",
        "Build in an environment with a newer Python, and call it as `python -m pip`, since a bare "
        "`pip` may belong to another.",
        signs=(
            Sign(r"requires a different Python: \S+ not in '>[^<']*'"),
            Sign(r"SyntaxError: future feature annotations is not defined"),
            Sign(r"SyntaxError: invalid syntax", 75, when=r"[\\/]python(?:2\.7|3\.[0-6])[\\/]"),
            Sign(r"'type' object is not subscriptable|for \|: 'type' and '(?:None)?[Tt]ype'", 60),
        ),
    ),
    Cause(
        "packaging-tools-mismatch",
        "pip, setuptools and packaging are of releases that do not work together.",
        'Run `python -m pip install -U pip packaging wheel "setuptools<80"`.',
        signs=(
            Sign(r"canonicalize_version\(\) got an unexpected keyword|'packaging\.licenses'"),
            Sign(r"`project\.license` must be valid exactly by one definition"),
            Sign(r"build backend is missing the 'build_editable' hook"),
            Sign(r"Invalid ?[Vv]ersion: '\d[\w.-]*(?:ubuntu|build|linux)\w*'", 80),
            Sign(r"has no attribute 'install_layout'|Error: install_layout", 80, when=SETUP_SCRIPT),
        ),
    ),
    Cause(
        "compiler-crashed",
        "The compiler itself crashed.",
        "Build with another release of the compiler, named in CC and CXX. If it crashes in another "
        "place each time, set MAX_JOBS=1.",
        signs=(
            Sign(r"internal compiler error: |frontend command failed", 55, but="Killed"),
            Sign(code("C1001"), 55),
        ),
    ),
]
