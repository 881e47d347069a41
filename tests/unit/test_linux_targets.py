"""Tags, keys and matrices for manylinux and for Arm."""

import json

import pytest
from packaging.tags import Tag
from support import pyproject, torchweld, write_files

from torchweld.package.index import pages
from torchweld.target import manylinux
from torchweld.target.processors import AARCH64, X86_64

TARGETS = {"demo._C": {"sources": ["a.cpp"]}}


@pytest.mark.parametrize(
    ("versions", "processor", "glibc"),
    [
        ([], X86_64, "2_17"),
        (["GLIBC_2.2.5", "GLIBCXX_3.4.21", "CXXABI_TM_1"], X86_64, "2_24"),
        (["GLIBC_2.32", "GLIBC_2.4", "GLIBCXX_3.4.26"], X86_64, "2_34"),
        (["GLIBC_2.14", "GLIBCXX_3.4.29", "GOMP_4.0"], X86_64, "2_34"),
        (["GLIBC_ABI_DT_RELR"], X86_64, "2_36"),
        (["GLIBC_2.28", "GLIBCXX_3.4.24"], AARCH64, "2_28"),
        (["GLIBC_2.2.5"], AARCH64, None),
        (["GLIBCXX_3.4.99"], X86_64, None),
        (["GLIBC_PRIVATE"], X86_64, None),
    ],
)
def test_the_oldest_policy(versions, processor, glibc):
    assert manylinux.oldest_for(versions, processor) == glibc


def project(folder, settings):
    text = pyproject(TARGETS, extra=f"[tool.torchweld]\n{settings}\n")
    return write_files(folder, {"pyproject.toml": text, "a.cpp": ""})


@pytest.mark.parametrize(("settings", "glibc"), [("", "2_28"), ('manylinux = "2_34"', "2_34")])
def test_each_linux_job_of_the_workflow_is_for_manylinux(tmp_path, settings, glibc):
    matrix = 'matrix.platform = ["linux", "linux-aarch64", "windows"]'
    done = torchweld("build", project(tmp_path, f"{settings}\n{matrix}"), "--github-matrix")
    assert [(job["os"], job.get("manylinux")) for job in json.loads(done.stdout)["include"]] == [
        ("ubuntu-24.04", glibc),
        ("ubuntu-24.04-arm", glibc),
        ("windows-2022", None),
    ]


def test_a_wrong_key_names_the_right_values(tmp_path):
    done = torchweld("build", project(tmp_path, 'manylinux = "2.28"'), status=1)
    assert "'2_28', '2_34'" in " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("tag", "system"),
    [
        ("manylinux_2_28_x86_64", "Linux"),
        ("manylinux_2_28_aarch64", "Linux aarch64"),
        ("linux_aarch64", "Linux aarch64"),
        ("win_amd64", "Windows"),
    ],
)
def test_the_index_tells_processors_apart(tag, system):
    assert pages._system(Tag("cp312", "cp312", tag)) == system
