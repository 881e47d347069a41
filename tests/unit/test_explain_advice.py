"""Whom a finding blames, and that its fix fits the case."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write_files

from torchweld.diagnose.explain import explain_text
from torchweld.diagnose.explain.particulars import heading
from torchweld.diagnose.explain.sources import with_headers
from torchweld.target.platform import Platform

TYPO = "ops.cpp:3:9: error: use of undeclared identifier 'valeu'\n"
WRONG_TYPE = "ops.cpp:3:9: error: no matching function for call to 'blur'\n"
GCC_FLAG = "cl : Command line error D8021 : invalid numeric argument '/Wno-sign'\n"
NO_TOOLKIT = "OSError: CUDA_HOME environment variable is not set.\n"
FAILED = "ERROR: Failed building wheel for fast_ops\n"


def own_build(*, is_released=False):
    torch = SimpleNamespace(version="2.13.0", flavour="cpu")
    kit = SimpleNamespace(platform=Platform("linux"), torch=torch)
    return heading(kit, is_released=is_released)


def first(log, **options):
    return explain_text(log, **options)[0]


@pytest.mark.parametrize(
    "log",
    [
        TYPO,
        "ops.cpp:3:9: error: expected ';' after expression\n",
        "ops.cpp:3:9: error: no member named 'sise' in 'Grid'; did you mean 'size'?\n" + FAILED,
        own_build() + WRONG_TYPE,
        own_build() + "ops.cpp:3:9: error: no member named 'sise' in 'at::Tensor'\n",
    ],
)
def test_a_slip_in_ones_own_code_is_a_mistake(log):
    assert first(log).id == "source-error"


@pytest.mark.parametrize(
    "log",
    [
        WRONG_TYPE,
        TYPO + FAILED,
        "/tmp/pip-install-a1/ops/" + TYPO,
        "submodules/knn/" + TYPO,
        TYPO.replace("valeu", "LIBRARY_FLAG"),
        own_build(is_released=True) + TYPO,
        own_build() + "ops.cpp:3:9: error: no viable conversion from 'c10::SymInt' to 'int'\n",
    ],
)
def test_without_evidence_the_code_is_not_blamed(log):
    [found] = explain_text(log)
    assert found.id == "unrecognised"
    assert "ops.cpp, line 3, does not compile" in found.message


def test_the_end_of_a_log_asks_for_the_rest():
    assert "whole output" in first("RuntimeError: Error compiling objects for extension").fix


@pytest.mark.parametrize(
    ("start", "package"),
    [
        ("Collecting fast-ops\n", "fast_ops"),
        (
            "Collecting git+https://example.org/a/ops.git@v2\n",
            "git+https://example.org/a/ops.git@v2",
        ),
        ("Processing ./submodules/ops\n", "./submodules/ops"),
        ("Obtaining file:///C:/code/ops\n", "C:/code/ops"),
        ("(env) C:\\ops>python setup.py install\n", "."),
        # The name alone may be a stranger's on the index, and of two folders either may be meant.
        ("", "PACKAGE"),
        ("Processing ./one\nProcessing ./other\n", "PACKAGE"),
    ],
)
def test_the_fix_names_the_package(start, package):
    assert f"`torchweld install {package}`" in first(start + GCC_FLAG + FAILED).fix


@given(st.text(max_size=20))
def test_nothing_of_a_log_reaches_a_command_unless_it_is_plain(text):
    fix = first(f"Processing ./{text}\nCollecting git+https://a.org/{text}\n{GCC_FLAG}").fix
    assert fix.count("`") == 2
    assert not set(fix.split("`")[1]) & set(";|$<>()'")


def test_a_just_in_time_build_is_offered_load():
    assert "`torchweld.load`" in first(GCC_FLAG + "Error building extension 'ops'").fix


@pytest.mark.parametrize("other", ["torch 1.13.1+cu117\n", "temp.linux-aarch64\n", own_build()])
def test_torchweld_is_offered_only_where_it_would_help(other):
    assert "torchweld" not in first(other + GCC_FLAG).fix
    assert "torchweld" not in first(GCC_FLAG, failed=True).fix


def test_a_fix_that_was_followed_is_not_given_again():
    killed = "c++: fatal error: Killed signal terminated program cc1plus\n"
    assert "MAX_JOBS=2" in first(killed).fix
    assert "MAX_JOBS" not in first("$ MAX_JOBS=1 pip install .\n" + killed).fix


@pytest.mark.parametrize(
    ("torch", "flavour"), [("2.5.1", "cu124"), ("2.8.0", "cu128"), ("2.13.0", "cu130")]
)
def test_only_a_flavour_of_the_torch_at_hand_is_recommended(torch, flavour):
    fix = first(f"torch {torch}+cpu\n{NO_TOOLKIT}").fix
    assert f"torch=={torch} --index-url https://download.pytorch.org/whl/{flavour}`" in fix


@pytest.mark.parametrize("torch", ["2.1.0", "2.99.0"])
def test_no_flavour_is_guessed(torch):
    assert "whl/" not in first(f"torch {torch}+cpu\n{NO_TOOLKIT}").fix


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("nvcc fatal : Unsupported gpu architecture 'compute_37'", "as compute_37 or in a"),
        ("nvcc fatal : Unsupported gpu architecture 'compute_120'", "CUDA 12.8 or later"),
        (
            'a.cu(9): error: namespace "thrust" has no member "device"',
            "execution_policy.h>` at the",
        ),
        ("a.cpp:1:1: fatal error: cblas.h: No such file", "apt install libopenblas-dev"),
        ("/bin/sh: 1: :/usr/local/cuda/bin/nvcc: not found", "one folder"),
        (
            "The detected CUDA version (11.8) mismatches the version that was used to compile\n"
            "PyTorch (12.6).",
            "Install the CUDA 12.6 toolkit",
        ),
    ],
)
def test_the_fix_is_for_the_case_at_hand(log, words):
    assert words in first(log).fix


def test_an_own_build_names_one_cause_and_its_torch():
    log = "a.cpp:1:10: fatal error: 'ATen/Gone.h' file not found\n"
    assert len(explain_text(log)) > 1
    [found] = explain_text(own_build() + log, failed=True)
    assert found.message.startswith("The source uses")
    assert "torch 2.13.0" in found.message
    assert "settle" not in found.fix


def test_an_own_build_knows_that_its_torch_has_no_cuda():
    log = "a.cpp:1:10: fatal error: 'cuda_runtime_api.h' file not found\n"
    assert first(log).id == "cuda-toolkit-not-found"
    assert first(own_build() + log, failed=True).id == "cpu-only-torch"


def test_a_missing_header_is_looked_for_in_the_project(tmp_path):
    write_files(tmp_path, {"src/a.cpp": "", "src/utils.h": "", "include/geo/mesh.h": ""})
    sources = with_headers([tmp_path / "src/a.cpp"], tmp_path)

    def missing(name):
        return first(f"src/a.cpp:1:10: fatal error: '{name}' file not found", sources=sources)

    assert missing("geo/mesh.h").fix == f"Add {tmp_path / 'include'} to the include folders."
    assert "'utils.h'" in missing("utlis.h").message


def test_a_failed_import_of_python_code_is_no_binary_that_does_not_load():
    """`torchweld install` takes a package out again for any cause that has a name."""
    log = "ImportError: cannot import name 'Helper' from 'torch.utils.data'"
    assert first(log).id != "unrecognised"
    assert first(log, failed=True).id == "unrecognised"
