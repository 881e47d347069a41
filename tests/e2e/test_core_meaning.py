"""Speed never changes meaning: precompiled headers, OpenMP, and falling back from clang."""

import uuid

import pytest
from support import (
    build_wheel,
    finding_ids,
    pyproject,
    run_python,
    torchweld,
    torchweld_json,
    write_files,
)

from torchweld.base import cache
from torchweld.compile import plan
from torchweld.compile.pch import selection
from torchweld.compile.prune.per_file import view_for
from torchweld.engine.context import BuildContext
from torchweld.kit.model import KitRequest
from torchweld.project.description import describe
from torchweld.toolchain import select
from torchweld.workflow import projects

LIBRARY = "#include <torch/library.h>\n"


def project_of(root, files, **table):
    return write_files(
        root, {"pyproject.toml": pyproject({"demo._C": {"sources": ["*.c*"], **table}}), **files}
    )


def job_of(root, source, **table):
    """The job of a one-file project, its compiler and a workshop."""
    description = describe(project_of(root, {"a.cpp": source}, **table))
    project, kit, _ = projects.read(description, KitRequest())
    (job,), _ = plan.compile_jobs(project.targets[0], root, kit)
    return job, select.first_choice(job, kit), BuildContext(kit, root)


def header_of(root, source, **table):
    return selection.header_for(*job_of(root, source, **table))


def test_the_lean_layers_define_the_same_macros_as_the_plain_header(tmp_path):
    job, compiler, ctx = job_of(tmp_path, "#include <torch/extension.h>\n")
    view = view_for(job, compiler, ctx)
    header = selection.header_for(job, compiler, ctx, view)
    chains = (selection.header_for(*job_of(tmp_path, "#include <pybind11/pybind11.h>\n")), header)
    layers = [
        path for each in chains for path in sorted(each.precompiled.header.parent.glob("layer?.h"))
    ]
    project_of(tmp_path, {"a.cpp": "#include <torch/extension.h>\n"})

    def macros(job, *first):
        with cache.scratch() as folder:
            command = [*compiler.compile(job, folder / "macros"), "-E", "-dM", *first]
            assert compiler.run(command, tmp_path).ok
            return set((folder / "macros").read_text().splitlines())

    assert header.is_pruned
    assert len(layers) == 4
    assert macros(view.shared(), *(f"-include{each}" for each in layers)) == macros(job)


def test_only_macros_that_torch_mentions_split_a_header(tmp_path):
    plain, own, mentioned = (
        header_of(tmp_path / str(number), LIBRARY, defines=defines)
        for number, defines in enumerate([[], ["MY_TILE_SIZE=4"], ["STRIP_ERROR_MESSAGES"]])
    )
    assert plain.precompiled == own.precompiled != mentioned.precompiled
    in_source = header_of(tmp_path / "early", "#define STRIP_ERROR_MESSAGES 1\n" + LIBRARY)
    assert in_source.precompiled == mentioned.precompiled


@pytest.mark.parametrize(
    "before",
    [
        "#include <vector>\n#define STRIP_ERROR_MESSAGES",
        "#ifdef TORCH_LIBRARY\n#error\n#endif",
        "struct Tensor;",
        "#include <cfenv>\n#ifdef FE_TONEAREST\n#define STRIP_ERROR_MESSAGES\n#endif",
        "#include <Python.h>\n#if PY_VERSION_HEX > 1\nint x;\n#endif",
        "#define _FORTIFY_SOURCE LEVEL\n#include <vector>\n#define LEVEL 2",
    ],
)
def test_a_file_that_could_tell_the_difference_gets_no_header(tmp_path, before):
    assert header_of(tmp_path, f"{before}\n{LIBRARY}") is None


def test_a_macro_whose_value_is_a_macro_reaches_the_header(tmp_path):
    source = f"#define LEVEL 2\n#define _FORTIFY_SOURCE LEVEL\n{LIBRARY}static_assert(__USE_FORTIFY_LEVEL == 2);"
    done = torchweld("build", "-v", project_of(tmp_path, {"a.cpp": source}), cwd=tmp_path)
    assert "-include-pch" in done.stderr
    assert "compiler-fallback" not in done.stdout


def test_files_with_different_headers_link_together(tmp_path, platform):
    bindings = "#include <pybind11/pybind11.h>\n"
    files = {
        "a.cpp": f'{bindings}int b(); PYBIND11_MODULE(_C, m) {{ m.def("b", b); }}',
        "b.cpp": f"#define PYBIND11_DETAILED_ERROR_MESSAGES\n{bindings}int b() {{ return pybind11::int_(7).cast<int>(); }}",
    }
    wheel = build_wheel(project_of(tmp_path, files), "--platform", platform)
    assert run_python(wheel, "import torch, demo._C; print(demo._C.b())") == "7"


def test_a_guard_after_a_standard_header_keeps_the_header(tmp_path):
    assert header_of(tmp_path, f"#include <vector>\n#ifndef OWN_H\n#define OWN_H\n{LIBRARY}#endif")


def test_a_file_sees_only_what_it_includes(tmp_path):
    files = {"a.cpp": LIBRARY, "b.cpp": "#ifdef TORCH_CHECK\n#error leaked\n#endif\nint at, c10;"}
    assert build_wheel(project_of(tmp_path, files)).is_file()


PARALLEL = """
    #include <omp.h>
    #ifdef _WIN32
    __declspec(dllexport)
    #endif
    long long NAME(int n) {
      long long sum = 0, counted = 0;
      int last = -1, once = 0, threads = 0, alone = 0;
    #pragma omp parallel
      {
    #pragma omp for reduction(+ : sum) lastprivate(last) SCHEDULE
        for (int i = 0; i < n; i++) { sum += i; last = i; }
    #pragma omp for nowait
        for (long long i = n; i > 0; i -= 2) {
    #pragma omp critical
          counted++;
        }
    #pragma omp single
        { once++; threads = omp_get_num_threads(); }
      }
    #pragma omp parallel if (n < 0)
      alone = omp_get_num_threads();
      if (sum != n * (n - 1LL) / 2) return -1;
      if (counted != (n + 1) / 2) return -2;
      if (last != n - 1) return -3;
      return once == 1 && alone == 1 ? threads : -4;
    }
"""


def test_openmp_code_is_right_and_follows_torchs_thread_count(tmp_path, platform):
    schedules = {"even": "", "chunks": "schedule(static, 7)", "dynamic": "schedule(dynamic)"}
    files = {
        f"{name}.c": PARALLEL.replace("NAME", name).replace("SCHEDULE", each)
        for name, each in schedules.items()
    }
    report = torchweld_json(
        "build", project_of(tmp_path, files), "--platform", platform, cwd=tmp_path
    )
    code = """
        import ctypes, torch, demo._C
        library = ctypes.CDLL(demo._C.__file__)
        for threads in (1, 2, 5):
            torch.set_num_threads(threads)
            for name in ("even", "chunks", "dynamic"):
                for n in (1, 2, 13, *[1000] * 300):
                    answer = getattr(library, name)(n)
                    assert answer == torch.get_num_threads(), (name, n, threads, answer)
        print("right")
    """
    assert run_python(tmp_path / report["artifacts"][0]["path"], code) == "right"


def test_what_only_the_platforms_compiler_takes_is_built_and_remembered(tmp_path, platform):
    source = {
        "linux": "struct wide { int x; } f(int n) { struct { int a[n]; } s; return (struct wide){sizeof s}; }",
        "windows": "#include <immintrin.h>\nvoid add(__m256* a) { *a = _mm256_add_ps(*a, *a); }",
    }[platform]
    build = (
        "build",
        project_of(tmp_path, {"a.c": source}, defines=[f"NEVER_SEEN_{uuid.uuid4().hex}"]),
        "--platform",
        platform,
        "-o",
        tmp_path,
    )
    assert finding_ids(torchweld_json(*build)) == ["compiler-fallback"]
    write_files(tmp_path, {"a.c": f"{source}\nint edited;"})
    done = torchweld(*build)
    assert "clang rejects" not in done.stderr
    assert "compiler-fallback" in done.stdout
    write_files(tmp_path, {"a.c": "int mended;"})
    assert finding_ids(torchweld_json(*build)) == []


def test_a_typo_is_shown_with_its_place_and_not_retried(tmp_path):
    done = torchweld("build", project_of(tmp_path, {"a.cpp": "int f() {\n  return 1\n}"}), status=1)
    assert done.stdout.startswith("error[source-error]")
    assert "a.cpp:2" in done.stdout
    assert "clang rejects" not in done.stderr


def test_a_function_that_nothing_defines_fails_the_build(tmp_path, platform):
    project = project_of(tmp_path, {"a.cpp": "int missing(); int value = missing();"})
    report = torchweld_json("build", project, "--platform", platform, cwd=tmp_path, status=1)
    assert "missing" in str(report["findings"][0])
    assert not list(tmp_path.glob("dist/*"))


COPIED = """
    #include <torch/extension.h>

    const char* text_of(const std::exception& error) { return error.what(); }
    const char* text_of(const c10::Error& error) { return error.msg().data(); }

    // On Windows, current_exception copies. A bitwise copy would share the original's text.
    template <class Thrown, class Body> bool is_really_copied(Body body) {
      try { body(); } catch (const Thrown& first) {
        try { std::rethrow_exception(std::current_exception()); } catch (const Thrown& second) {
          return text_of(first) != text_of(second) && std::string(text_of(first)) == text_of(second);
        }
      }
      return false;
    }

    PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
      m.def("copies", [] {
        return std::vector<bool>{
            is_really_copied<std::exception>([] { py::pybind11_fail("thrown by pybind11's own object"); }),
            is_really_copied<std::exception>([] { py::str("x").cast<int>(); }),
            is_really_copied<c10::Error>([] { TORCH_CHECK_VALUE(false, "a text too long to be inline"); })};
      });
      m.def("call", [](py::function function) { function(); });
    }
"""


@pytest.mark.parametrize("more", ["", "torch::nn::Module* module;"], ids=["lean", "whole"])
def test_exceptions_that_a_precompiled_header_throws_are_copied_properly(
    tmp_path, msvc, wine, more
):
    project = project_of(tmp_path, {"a.cpp": COPIED + more})
    done = torchweld("build", project, "--platform", "windows", cwd=tmp_path)
    assert done.stderr.count("compiling a.cpp") <= 1
    code = """
        import torch, demo._C
        for _ in range(1000):
            try:
                demo._C.call(lambda: 1 / 0)
            except ZeroDivisionError:
                pass
        print(demo._C.copies())
    """
    assert run_python(next(tmp_path.glob("dist/*.whl")), code) == str([True] * 3)
