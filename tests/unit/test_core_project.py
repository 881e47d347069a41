import base64
import csv
import hashlib
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from support import finding_ids, pyproject, torchweld_json, write_files

from torchweld.base.findings import TorchweldError
from torchweld.compile import plan
from torchweld.frontends import declarative
from torchweld.kit.model import Kit, Msvc, Python, Torch
from torchweld.package import wheel as wheels
from torchweld.project.description import describe
from torchweld.target.platform import Platform

KIT_ROOT = Path("/kit").absolute()
TORCH = Torch(
    KIT_ROOT, Platform.WINDOWS, "2.13.0", None, True, KIT_ROOT / "include", cxx_standard=20
)
PYTHON = Python(Platform.WINDOWS, "3.12", KIT_ROOT / "python.exe", KIT_ROOT / "py", KIT_ROOT)
KIT = Kit(Platform.WINDOWS, TORCH, PYTHON, msvc=Msvc(KIT_ROOT / "14.44.1", KIT_ROOT, "10"))
VALID = pyproject(
    {"demo._C": {"sources": ["csrc/**/*.cpp", "csrc/*.cu"]}}, extra='description = "Größe, café"'
)


def read(root, text=VALID, files=None):
    write_files(root, {"pyproject.toml": text, "csrc/a.cpp": "", **(files or {})})
    found = describe(root)
    return declarative.read(root, found.pyproject, found.settings, TORCH, PYTHON)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (VALID + "include-dir = []", "has no key 'include-dir'. Did you mean 'include-dirs'?"),
        (VALID + 'kind = "extention"', "Did you mean 'extension'?"),
        (VALID + 'defines = "A"', '"demo._C".defines: Expected `array`'),
        (VALID + 'include-dirs = ["nope"]', "nope, which does not exist"),
        (VALID.replace("csrc/**/*.cpp", "csrc/aa.cpp"), "Did you mean 'a.cpp'?"),
        (VALID.replace('"demo._C"', "demo._C"), "needs quotes"),
        (VALID.replace("demo._C", "../evil"), "not an import path"),
        (VALID + "x = [", "not valid TOML"),
        (VALID + "x = " + "[" * 5000, "not valid TOML"),
        (VALID + "#" * (1 << 20), "larger than the limit"),
        (
            VALID.partition("\n[tool")[1] + VALID.partition("\n[tool")[2],
            "needs a name and a version",
        ),
    ],
    ids=lambda value: value[-20:],
)
def test_a_mistake_gets_its_file_and_name(tmp_path, text, said):
    with pytest.raises(TorchweldError) as raised:
        read(tmp_path, text)
    assert said in str(raised.value)
    assert str(tmp_path / "pyproject.toml") in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    assert read(tmp_path, VALID.replace("\n", "\r\n").encode(encoding)) == read(tmp_path)


def test_utf8_is_never_taken_for_a_code_page(tmp_path):
    project = read(tmp_path, VALID.replace("Größe, café", "初遏逗琉" * 3))
    assert "初遏逗琉" in project.distribution.metadata


def test_a_code_page_is_refused_only_where_it_would_reach_the_wheel(tmp_path):
    with pytest.raises(TorchweldError, match="line 4 has letters in a code page"):
        read(tmp_path, VALID.encode("cp1252"))
    plain = VALID.replace("Größe, café", "plain")
    assert read(tmp_path, f"{plain}# 一个扩展模块".encode("gbk")) == read(tmp_path, plain)


def test_no_project_is_wrong_usage(tmp_path):
    assert finding_ids(torchweld_json("build", tmp_path, status=2)) == ["bad-project"]


def test_the_wheel_takes_the_package_but_nothing_hidden_or_ignored(tmp_path):
    names = ["__init__.py", "data/a.json", ".env", "key.pem", "__pycache__/a.pyc", "_C.pyd"]
    files = {".gitignore": "*.pem", **{f"src/demo/{name}": "" for name in names}}
    assert sorted(read(tmp_path, files=files).distribution.files) == [
        "demo/__init__.py",
        "demo/data/a.json",
    ]


def test_torchs_cuda_api_with_a_cpu_torch_is_an_error_or_a_cpu_build(tmp_path):
    kernel = {"csrc/k.cu": "#include <ATen/cuda/CUDAContext.h>"}
    with pytest.raises(TorchweldError, match="cpu-only-torch"):
        read(tmp_path, files=kernel)
    project = read(tmp_path, VALID + 'cuda = "optional"', kernel)
    assert [path.name for path in project.targets[0].sources] == ["a.cpp"]
    assert [each.id for each in project.findings] == ["cpu-only-torch"]


def test_a_linux_project_is_planned_for_windows(tmp_path):
    (target,) = read(tmp_path, VALID + 'flags = ["-std=c++14", "-O2"]').targets
    (job,), _ = plan.compile_jobs(target, tmp_path, KIT)
    assert (job.standard, job.optimisation, job.openmp) == ("c++20", "2", True)
    assert {"NOMINMAX", "_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR"} <= dict(job.defines).keys()


def described(project, kit=KIT, local_version=True):
    content = project.distribution
    return wheels.describe(
        content.metadata, content.files, project.targets, kit, local_version=local_version
    )


def test_a_wheel_carries_its_torch(tmp_path, empty_cache):
    project = read(
        tmp_path,
        VALID.replace(
            "description",
            'dependencies = ["torch>=2", "torch<3; os_name != \'x\'", "torchaudio"]\ndescription',
        ),
    )
    wheel = described(project)
    assert wheel.file_name == "demo-1.0+pt213cpu-cp312-cp312-win_amd64.whl"
    assert described(project, local_version=False).version == "1.0"
    assert (
        described(project, replace(KIT, torch=replace(TORCH, cuda="12.8"))).version
        == "1.0+pt213cu128"
    )
    with zipfile.ZipFile(wheels.write(wheel)) as archive:
        metadata = archive.read(f"{wheel.dist_info}/METADATA").decode().splitlines()
        record = archive.read(f"{wheel.dist_info}/RECORD").decode().splitlines()
        rows = {name: digest for name, digest, _ in csv.reader(record)}
        assert rows.keys() == set(archive.namelist())
        digest = base64.urlsafe_b64encode(hashlib.sha256(archive.read("demo/__init__.py")).digest())
    assert rows["demo/__init__.py"] == "sha256=" + digest.decode().rstrip("=")
    assert [line[15:] for line in metadata if line.startswith("Requires-Dist")] == [
        "torchaudio",
        "torch==2.13.0",
    ]


def test_a_torch_that_the_project_rules_out_is_refused(tmp_path):
    project = read(
        tmp_path, VALID.replace("description", 'dependencies = ["torch<2.5"]\ndescription')
    )
    with pytest.raises(TorchweldError, match=r"requires torch<2\.5"):
        described(project)
