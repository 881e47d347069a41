"""A file cannot tell that parts of torch's headers are left out."""

import uuid

from support import build_wheel, pyproject, run_python, torchweld, write_files

HEADER = "#include <torch/extension.h>\n"
# With torch's overload in sight the answer is the tensor's own; without it, this one's -1.
RIVAL = """
    namespace {
    struct Anything { Anything(const at::Tensor&) {} };
    at::Tensor NAME(Anything) { return torch::full({1}, -1.0); }
    }
    at::Tensor BY(at::Tensor x) { return NAME(x); }
"""
FILES = {
    "rare.cpp": HEADER + RIVAL.replace("NAME", "rad2deg").replace("BY", "rare"),
    "computed.cpp": HEADER + '#define WHICH "computed.h"\n#include WHICH\n',
    "computed.h": RIVAL.replace("NAME", "sinc").replace("BY", "computed"),
    "pasted.cpp": HEADER
    + "#define CALL(a, b) at::a##b\nat::Tensor pasted(at::Tensor x) { return CALL(exp, 2)(x); }",
    "module.cpp": HEADER
    + """
        at::Tensor rare(at::Tensor), computed(at::Tensor), pasted(at::Tensor);
        at::Tensor late(at::Tensor);
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
          m.def("rare", rare).def("computed", computed).def("pasted", pasted).def("late", late);
        }
    """,
    "late.cpp": f"struct Code;\n{HEADER}at::Tensor late(at::Tensor x) {{ return torch::erfinv(x); }}",
}


def project_of(root, files):
    return write_files(
        root, {"pyproject.toml": pyproject({"demo._C": {"sources": ["*.cpp"]}}), **files}
    )


def test_an_operator_is_found_however_it_is_named(tmp_path):
    code = """
        import torch
        from demo import _C
        x = torch.tensor([0.5])
        ours = _C.rare(x), _C.computed(x), _C.pasted(x), _C.late(x)
        print([*map(torch.equal, ours, (x.rad2deg(), x.sinc(), x.exp2(), x.erfinv()))])
    """
    assert run_python(build_wheel(project_of(tmp_path, FILES)), code) == str([True] * 4)


def test_a_library_of_the_system_and_a_pasted_test_see_every_operator(tmp_path):
    library = "template <class T> T mish(const T& x) { return x; }\ntemplate <class T> T act(T x) { return mish(x); }"
    write_files(tmp_path, {"system/act.h": library})
    source = """
        #define HAS(op) template <class T> constexpr bool has_##op = requires(T t) { op##_backward(t, t); };
        HAS(silu)
        static_assert(has_silu<at::Tensor>);
    """
    files = {
        "a.cpp": HEADER + source,
        "b.cpp": HEADER
        + '#define NAME <act.h>\n#include NAME\nPYBIND11_MODULE(_C, m) { m.def("act", act<at::Tensor>); }',
    }
    project = project_of(tmp_path / "p", files)
    done = torchweld("build", cwd=project, env={"CXXFLAGS": f"-idirafter {tmp_path}/system"})
    assert "compiler-fallback" not in done.stdout
    code = "import torch, demo._C; print(round(demo._C.act(torch.ones(1)).item(), 3))"
    assert run_python(next(project.glob("dist/*.whl")), code) == "0.865"


def test_a_file_that_names_torchs_modules_gets_them(tmp_path):
    source = """
        namespace layers = torch::nn;
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
          m.def("width", [] { return layers::Linear(2, 3)(torch::ones({2})).size(0); });
        }
    """
    wheel = build_wheel(project_of(tmp_path, {"a.cpp": HEADER + source}))
    assert run_python(wheel, "import torch, demo._C; print(demo._C.width())") == "3"


def test_a_typo_is_compiled_once(tmp_path):
    source = f"{HEADER}int f(at::Tensor x) {{ return x.size_{uuid.uuid4().hex}(); }}"
    done = torchweld("build", "-v", project_of(tmp_path, {"a.cpp": source}), status=1)
    assert done.stdout.startswith("error[source-error]")
    assert done.stderr.count("compiling a.cpp") == 1
