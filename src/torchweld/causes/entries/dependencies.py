"""A file, library or package that the project depends on is not there."""

from torchweld.causes.cause import Cause
from torchweld.causes.patterns import BY_TORCHWELD, COMPILE_ERROR, INSTALLING, SETUP_SCRIPT
from torchweld.causes.signs import Sign, code, header, member, module, undeclared

# Headers, the Debian package that has them, and the conda-forge package.
_PROVIDERS = (
    (r"(?:google|sparsehash)/(?:dense|sparse)_hash_\w+", "libsparsehash-dev", "sparsehash"),
    (r"cblas\.h", "libopenblas-dev", "openblas"),
    (r"(?:eigen3/)?(?:unsupported/)?Eigen/.*", "libeigen3-dev", "eigen"),
    (r"glm/.*", "libglm-dev", "glm"),
    (r"boost/.*", "libboost-dev", "libboost-devel"),
    (r"opencv2?/.*", "libopencv-dev", "libopencv"),
    (r"(?:EGL|KHR)/.*", "libegl-dev", "libegl-devel"),
    (r"GL/glx?(?:ext)?\.h", "libgl-dev", "libgl-devel"),
    (r"X11/.*", "libx11-dev", "xorg-libx11"),
    (r"libav\w+/.*", "libavformat-dev", "ffmpeg"),
    (r"libaio\.h", "libaio-dev", "libaio"),
    (r"numa(?:if)?\.h", "libnuma-dev", "libnuma"),
    (r"crypt\.h", "libcrypt-dev", "libxcrypt"),
    (r"mpi\.h", "libopenmpi-dev", "openmpi"),
    (r"infiniband/.*", "libibverbs-dev", "rdma-core"),
    (r"CL/.*", "ocl-icd-opencl-dev", "clhpp"),
    (r"omp\.h", "libomp-dev", "llvm-openmp"),
    (r"png\.h", "libpng-dev", "libpng"),
    (r"jpeglib\.h", "libjpeg-dev", "libjpeg-turbo"),
    (r"zlib\.h", "zlib1g-dev", "zlib"),
    (r"gmp(?:xx)?\.h", "libgmp-dev", "gmp"),
    (r"glog/.*", "libgoogle-glog-dev", "glog"),
    (r"pybind11/.*", "pybind11-dev", "pybind11"),
)
_NOT_FOUND = "The header {name} is not in any folder that the compiler searches."
_ADD_FOLDER = "add the folder from which {name} is found to CPATH (Windows: INCLUDE)"
_SOURCE_FILE = r".*\.(?:c|cc|cpp|cxx|cu)"
_BUILD_TOOLS = (
    r"packaging|wheel|setuptools|setuptools_scm|psutil|numpy|Cython|pybind11|ninja|cmake|skbuild"
    r"|scikit_build_core|hatchling|mesonpy|requests|cffi|jinja2|einops|typing_extensions"
)
# What projects call their compiled modules.
_BINARY_NAME = (
    r"(?:_C\w*|_ext\w*|_backend|\w+_(?:C|cuda|CUDA|gpu|cpu|ext|extensions?|plugin|kernels?"
    r"|backends?|cpp|ops(?:_\w+)?|[23][dD]|knn|rasteriz\w+)|\w+_cuda_\w+"
    r"|MultiScaleDeformableAttention|DCNv\d|fused|chamfer|emd|pointops|tinycudann)"
)
_NOT_BUILT = "The compiled module {name} is not there: it was not built, or its build failed."
_SOMETHING_ELSE_FAILED = rf"{COMPILE_ERROR}.*\n(?s:.*)(?:ninja: build stopped|Error building ext)"

CAUSES = [
    Cause(
        "third-party-header-missing",
        "A header of another library or of the system is not installed, or not on the include "
        "path.",
        "Install that library's development package, and add the folder with its headers to "
        "CPATH (Windows: INCLUDE).",
        signs=(
            *(
                Sign(
                    header(names),
                    64,
                    message=_NOT_FOUND,
                    fix=f"Run `apt install {debian}` or `conda install -c conda-forge {conda}`, "
                    f"or give torchweld `--conda-package {conda}`. If that is not enough, "
                    f"{_ADD_FOLDER}.",
                )
                for names, debian, conda in _PROVIDERS
            ),
            *(
                Sign(
                    header(rf"{library}\w*\.h"),
                    78,
                    message=_NOT_FOUND + f" {title} is not part of the CUDA toolkit.",
                    fix=f"Add site-packages/nvidia/{library}/include, which comes with a CUDA "
                    f"torch on Linux, to CPATH; or run `conda install -c conda-forge {library}`.",
                )
                for library, title in (("cudnn", "cuDNN"), ("nccl", "NCCL"))
            ),
            Sign(
                header(r"numpy/.*"),
                78,
                message=_NOT_FOUND,
                fix='Add the folder that `python -c "import numpy; print(numpy.get_include())"` '
                "prints to CPATH (Windows: INCLUDE).",
            ),
            Sign(
                header(r".*[./].*"),
                60,
                but=rf"{_SOURCE_FILE}$",
                message=_NOT_FOUND,
                fix=f"Install the library that it belongs to, or {_ADD_FOLDER}.",
            ),
        ),
        option="`--prefix DIR` names a folder with its include/ and lib/.",
    ),
    Cause(
        "torch-headers-not-found",
        "The compiler is not told where torch's headers are.",
        "Add torch's folders include and include/torch/csrc/api/include to the include path. In "
        "setup.py, use torch's CppExtension; in CMake, link ${TORCH_LIBRARIES}.",
        signs=(
            Sign(
                header(r"torch/(?:torch|extension|script|all|types|library)\.h|ATen/ATen\.h"),
                82,
            ),
        ),
        handled="adds torch's folders",
    ),
    Cause(
        "file-missing",
        "A file that the build names does not exist.",
        "Run the command in the project's own folder. If a source archive lacks the file, build "
        "from a clone of the repository.",
        signs=(
            Sign(
                header(r"[^/]+"),
                61,
                when=r'#include "{name}"',
                unless=INSTALLING,
                message="There is no {name} beside {file} or on the include path.",
                fix="Correct the name, or add the folder that has it to the include path.",
            ),
            Sign(header(_SOURCE_FILE), 60, message="The source file {name} does not exist."),
            *(
                Sign(pattern, 60, message="The build needs {name}, which does not exist.")
                for pattern in (
                    rf"(?:ninja: error:|No rule to make target) .(?P<name>[^']{_SOURCE_FILE})'",
                    rf"error: (?:no such file or directory: ')(?P<name>{_SOURCE_FILE})'",
                    rf"\w: (?:fatal )?error: (?P<name>[^:]{_SOURCE_FILE}): No such file",
                    r"Cannot find source file: (?P<name>\S+)",
                    r"can't open file '(?P<name>[^']*setup\.py)'",
                )
            ),
            Sign("does not appear to be a Python project|is not installable\\. Neither", 55),
            Sign(
                r"(?:FileNotFoundError|error): \[Errno 2\].*: '(?P<name>[^']+(?:\.\w+|[A-Z]{3}))'",
                55,
                unless=r"^@long\s",
                when=SETUP_SCRIPT + r"|(?:version|requirements|README)\.\w+'",
                message="The build needs {name}, which does not exist.",
            ),
        ),
    ),
    Cause(
        "build-requirement-missing",
        "The build script needs a Python package that is not installed where it runs.",
        "Install that package, then build with --no-build-isolation.",
        signs=(
            Sign(
                module(_BUILD_TOOLS),
                82,
                when=SETUP_SCRIPT,
                but="skbuild",
                message="The build script imports {name}, which is not installed where it runs.",
                fix="Run `pip install {name}`, then build with --no-build-isolation.",
            ),
            Sign(module(r"[a-z]\w*"), 50, when=r'File ".*setup\.py"|"<string>"', but=r"\storch$"),
            Sign(
                r"invalid command 'bdist_wheel'|Cannot import 'setuptools\.build_meta'",
                fix="Run `pip install -U setuptools wheel`.",
            ),
        ),
    ),
    Cause(
        "extension-not-built",
        "The package is there without its compiled module: that was not built, or its build "
        "failed, or a source folder hides the installed package.",
        "Build it and read the first error: `pip install -v --no-build-isolation --no-cache-dir "
        "--force-reinstall --no-deps PACKAGE`. Then import it from outside its source folder.",
        signs=(
            Sign(
                module(rf"(?:[\w.]+\.)?(?:{_BINARY_NAME}|\w+Ops|_(?:C|ext)\.[\w.]+)"),
                70,
                unless=_SOMETHING_ELSE_FAILED,
                but=r"\storch\.",
                message=_NOT_BUILT,
            ),
            Sign(
                module(r"(?:[\w.]+\.)?_+[a-z]{3,}\w*"),
                60,
                unless=_SOMETHING_ELSE_FAILED,
                but=r"\storch\.|\s_(?:ctypes|ssl|sqlite3|bz2|lzma|tkinter|curses|distutils\w*|cffi\w*)$",
                message=_NOT_BUILT,
            ),
            Sign(rf"name '(?P<name>{_BINARY_NAME})' is not defined", 65, message=_NOT_BUILT),
            # The loader names a whole path only for the file that it was asked to open.
            Sign(r"Error: /\S*/[^l/][^/\s]*\.so: cannot open shared object file", 65),
            Sign(r"torch_extensions\S*\.so: cannot open shared object file", 65),
            Sign(module(r"\w+"), 65, when="in _import_module_from_library", message=_NOT_BUILT),
            Sign(r"object has no attribute 'ds_opt_adam'", 60, unless=_SOMETHING_ELSE_FAILED),
            Sign(rf"module '(?:[\w.]+\.)?(?:{_BINARY_NAME}|backend)' has no attribute", 50),
            Sign(r"has no attribute '\w+_(?:fwd|bwd|forward|backward|cuda|gpu)'", 45),
            # A package's own words.
            Sign(
                r"(?i)Error: .*\b(?:kernels?|extensions?|ops?)\b.*(?:not (?:be|been)? (?:loaded"
                r"|found|built|compiled|installed)|to be (?:installed|compiled|built))",
                45,
                but="Could not run",
            ),
            Sign(r"(?i)Error: .*please (?:compile|build)\b.*(?:first|setup\.py|extension)", 45),
            Sign(r"Error: .*(?i:could not|cannot|unable to) find \S*\.(?:so|pyd)\b", 60),
            Sign(r"Failed to load custom C\+\+ ops|CUDA (?:extension|kernels?) not installed", 65),
        ),
    ),
    Cause(
        "objects-not-compiled",
        "The linker is given object files that were never compiled. This follows from changing "
        "`ninja -v` to `ninja --version` in torch, which hides the real error.",
        "In torch/utils/cpp_extension.py, put back `command = ['ninja', '-v']` and build again.",
        signs=(
            # Where ninja's progress should be, it printed its version.
            Sign(
                r"^1\.\d+\.\d[\w.-]*$",
                92,
                when=r"(?:MAX_JOBS=N\)|as the number of workers\.+)\s*\n\s*1\.\d+\.\d",
            ),
            Sign(
                r"(?:error|\bld):.*temp\.\S+\.o(?:'$|: No such file|: [^\x00-\x7f])",
                65,
                unless=r"FAILED:|errors? (?:generated|detected)",
            ),
            Sign(code("LNK1181", r"temp\.win.*\.obj\b"), 65, unless="FAILED:"),
        ),
        handled="does not use torch's build code",
    ),
    Cause(
        "object-name-clash",
        "Two sources with one stem, such as ops.cpp and ops.cu, are compiled to the same object "
        "file.",
        "Rename one of the two, as in ops_kernel.cu, and name it so in setup.py.",
        signs=(
            # An old ninja only warns, and the link or the import then fails.
            Sign(
                r"multiple rules generate (?:\S*[\\/])?(?P<name>[^\s\\/]+)\.o(?:bj)?\b",
                92,
                counts="hint",
                message="Two sources have the stem {name}, and so one object file.",
                fix="Rename one of them, as in {name}_kernel.cu, and name it so in setup.py.",
            ),
            Sign(code("LNK4042"), 88, when=r"\bLNK20(?:01|19)\b", counts="hint"),
        ),
        handled="gives each source an object file of its own",
    ),
    Cause(
        "numpy-version-mismatch",
        "A binary was built for NumPy 1 and runs with NumPy 2, or the reverse.",
        'Run `pip install "numpy<2"`, or install a release of the binary that supports NumPy 2.',
        signs=(
            Sign(
                r"compiled using NumPy 1\.x cannot be run in|_ARRAY_API not found"
                r"|numpy\.(?:dtype|ndarray|ufunc) size changed|numpy\.core\.multiarray failed",
                75,
            ),
            Sign("RuntimeError: Numpy is not available", 65, unless=BY_TORCHWELD),
            Sign(undeclared(r"NPY_[A-Z_]+"), 60),
            Sign(member(r"_?PyArray\w+", r"\w+"), 70),
            Sign(
                r"module 'numpy' has no attribute '(?P<name>float|int|bool|object|str)'",
                message="The code uses numpy.{name}, which NumPy 1.24 removed.",
                fix="Write `{name}` for `np.{name}`.",
            ),
        ),
    ),
]
