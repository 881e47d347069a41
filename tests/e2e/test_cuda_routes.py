"""The quick routes for .cu files give nvcc's own machine code, registrations and launches."""

import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from benchmark_parts import machine_code
from cuda_support import CPU_TORCH, ONE_GPU, on_linux
from support import REPOSITORY, finding_ids, torchweld, torchweld_json, write_files

LIBRARY = '[tool.torchweld.targets.k]\nkind = "shared"\nsources = ["k.cu"]\n'
KERNEL = "__global__ void k(float* x) { *x *= 2; }\nvoid launch() { k<<<1, %d>>>(0); }\n"


def build(project, *options, output="dist", **settings):
    return torchweld_json(
        "build", project, "-o", project / output, *CPU_TORCH, *options, **settings
    )


def tools_run(project, *options):
    printed = torchweld("build", "-v", project, "-o", project / "dist", *CPU_TORCH, *options).stderr
    return sorted(
        re.findall(r"(?m)^\$ (?:\S+/(cicc|ptxas|cudafe\+\+) |.* (-emit-llvm)$)", printed),
        key="".join,
    )


def test_both_builds_register_and_launch_the_same_machine_code(tmp_path, platform):
    project = shutil.copytree(REPOSITORY / "tests/packages/launches", tmp_path / "launches é")
    options = ("--platform", platform, "--cuda-architectures", "8.6;9.0")
    quick, stock = build(project, *options), build(project, *options, "--plain", output="plain")
    assert quick["cuda_routes"] == {"pruned": 1, "steps" if platform == "linux" else "nvcc": 1}
    programs = [Path(each["artifacts"][0]["path"]) for each in (quick, stock)]
    ours, theirs = map(machine_code.of, programs)
    assert len(theirs) >= 20
    assert ours == theirs

    def recorded(program):
        printed = torchweld("run", "--timeout", "120", "--", program).stdout
        lines = [*map(machine_code.public_name, printed.splitlines())]
        return [each for each in lines if each.startswith("launch")], sorted(lines)

    ours, theirs = map(recorded, programs)
    assert len(theirs[0]) == 11
    assert ours == theirs


def test_a_file_with_torchs_headers_is_pruned(tmp_path, platform):
    code = "#include <ATen/ATen.h>\nint64_t size(at::Tensor x) { return x.abs().numel(); }\n"
    code += "template <class T> __global__ void h(T* x) { *x = __ldg(x + 1); }\n"
    code += "void start(at::Half* x) { h<<<1, 1>>>(x); }\n"
    write_files(tmp_path, {"pyproject.toml": LIBRARY, "k.cu": code})
    options = [*ONE_GPU, "--platform", platform]
    if platform == "linux":
        # g++ reports these headers by their real paths, which are shorter.
        (link := tmp_path.with_name("link" * 30)).symlink_to(
            Path(find_spec("torch").origin).parents[1]
        )
        options += ["--torch", link / "torch"]
    else:
        options += CPU_TORCH
    report = torchweld_json("build", *options, cwd=tmp_path)
    assert report["cuda_routes"] == {"pruned": 1}


@on_linux
def test_an_edit_of_host_code_and_a_further_gpu_redo_only_their_share(tmp_path):
    write_files(tmp_path, {"pyproject.toml": LIBRARY, "k.cu": KERNEL % 1})
    build(tmp_path, *ONE_GPU)
    write_files(tmp_path, {"k.cu": KERNEL % 2})
    assert [*map("".join, tools_run(tmp_path, *ONE_GPU))] == ["-emit-llvm", "cicc"]
    more = tools_run(tmp_path, "--cuda-architectures", "8.6;9.0")
    assert [*map("".join, more)] == ["cicc", "ptxas"]


@on_linux
@pytest.mark.parametrize(
    ("code", "route"),
    [
        ("__managed__ int shared; __global__ void k() { shared++; }", "steps"),
        ("__global__ void k() {} float f(float x) { return rsqrtf(x); }", "steps"),
        ("#ifdef __clang__\nint one;\n#endif\n__global__ void k() {}", "steps"),
        # The host's body of remove_if is what asks for this kernel.
        (
            "#include <list>\ntemplate <class T> __global__ void k(T) {}\n"
            "void f(std::list<int> l) { l.remove_if([](auto x) -> bool { k<<<1, 1>>>(x); return 0; }); }",
            "clang",
        ),
        (
            "#ifdef __CUDA_ARCH__\nstruct S { int a; };\n#else\nstruct S { int a, b; };\n#endif\n"
            "__global__ void k(S) {}",
            "steps",
        ),
    ],
    ids=["managed", "nvcc's math", "asks for clang", "pruned too far", "another layout"],
)
def test_what_a_route_cannot_show_to_be_equal_takes_the_next(tmp_path, code, route):
    write_files(tmp_path, {"pyproject.toml": LIBRARY, "k.cu": code})
    assert build(tmp_path, *ONE_GPU)["cuda_routes"] == {route: 1}


@on_linux
def test_a_mistake_is_reported_in_nvccs_words_on_its_own_line(tmp_path):
    write_files(
        tmp_path,
        {
            "pyproject.toml": LIBRARY,
            "k.cu": "#include <vector>\n\n__global__ void k() { typo(); }\n",
        },
    )
    report = build(tmp_path, *ONE_GPU, status=1)
    assert finding_ids(report) == ["source-error"]
    assert 'k.cu(3): error: identifier "typo" is undefined' in report["findings"][0]["evidence"][0]
