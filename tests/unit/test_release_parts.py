import ast
import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st
from release_support import tiny_project
from support import write_files

from torchweld.base.findings import TorchweldError
from torchweld.frontends.setup_py import cpu_build
from torchweld.install import wanted
from torchweld.kit.model import KitRequest
from torchweld.package import guard
from torchweld.package.wheel import Wheel
from torchweld.workflow import frontend, init, origin
from torchweld.workflow.sdist import build_sdist

ADDRESS = "git+https://example.org/torchweld"


@given(
    st.sampled_from(["", "\ufeff", "#!/bin/python\n# coding: utf-8\n", "\n\n"]),
    st.sampled_from(["", '"""é\n# b"""\n', "'a'; x = (1,\n2)\n"]),
    st.booleans(),
    st.sampled_from(["", "import os", "@staticmethod\ndef f(): ...\n", "# end"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_the_check_is_added_without_changing_a_module(lead, docstring, future, rest, newline):
    future = "from __future__ import annotations\n" * (future and ";" not in docstring)
    source = (lead + docstring + future + rest).replace("\n", newline).encode()
    changed = guard.with_import(source, "check")
    compile(changed, "x", "exec")
    before, after = ast.parse(source), ast.parse(changed)
    assert ast.get_docstring(after) == ast.get_docstring(before)
    kept = [ast.dump(node) for node in after.body if ast.unparse(node) != "__import__('check')"]
    assert kept == [*map(ast.dump, before.body)] and len(after.body) == len(kept) + 1


def wheel_of(requirement, files=None, **record):
    members = {
        "ops-1.dist-info/METADATA": f"Name: ops\nRequires-Dist: {requirement}\n\nText".encode(),
        "ops-1.dist-info/torchweld.json": json.dumps(record).encode(),
    }
    return Wheel("ops", "1", "tag", {**members, **(files or {})})


def test_the_pin_gives_way_to_the_projects_own_requirement():
    wheel = guard.guarded(wheel_of("torch==2.13.0"), "Name: ops\r\nRequires-Dist: torch>=2.4\r\n")
    assert (
        wheel.files["ops-1.dist-info/METADATA"] == b"Name: ops\nRequires-Dist: torch>=2.4\n\nText"
    )
    stable = wheel_of("torch>=2.10")
    assert guard.guarded(stable, "Name: ops\n") == stable


def test_a_library_that_is_loaded_by_its_path_is_checked_by_its_package():
    files = {"ops/__init__.py": b"torch.ops.load_library(x)", "kernels.abi3.so": b""}
    changed = guard.guarded(wheel_of("torch==2.13.0", files), "Name: ops\n").files
    assert b"_torchweld_check_ops" in changed["ops/__init__.py"]
    assert "kernels/__init__.py" not in changed


@pytest.mark.parametrize(("cuda", "loads"), [("12.6", True), ("13.0", False), (None, False)])
def test_kernels_need_the_same_major_release_of_cuda(tmp_path, cuda, loads):
    wheel = guard.guarded(wheel_of("torch==2.13.0", flavour="cu128", cuda_code=True), "Name: ops")
    version = f"__version__ = '2.13.0+x'\ncuda: Optional[str] = {cuda!r}\n"
    write_files(tmp_path, {**wheel.files, "torch/__init__.py": "", "torch/version.py": version})
    command = [sys.executable, "-S", "-c", "import _torchweld_check_ops"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode == 0) is loads
    assert loads or "built for torch 2.13.0 with CUDA 12" in done.stderr


@pytest.mark.parametrize(
    ("command", "variables", "expected"),
    [
        ("a/bin/python -m pip install .", {"VIRTUAL_ENV": "b"}, ["a"]),
        ("a/bin/python -I /x/bin/pip3.11 install build", {}, ["a"]),
        ("a/bin/python -m build", {"CONDA_PREFIX": "b"}, ["a", "b"]),
        ("uv pip install .", {}, [".venv"]),
        ("uv pip install .", {"VIRTUAL_ENV": "b"}, ["b"]),
        ("uv pip install .", {"CONDA_PREFIX": "b", "CONDA_DEFAULT_ENV": "base"}, [".venv"]),
        ("/x/uv pip install --python=a .", {"VIRTUAL_ENV": "b"}, ["a"]),
        ("uv pip install -p 3.11 .", {"VIRTUAL_ENV": "b"}, ["b"]),
        ("uv sync --python a", {}, [".venv"]),
        ("uv run --active python -m build", {"VIRTUAL_ENV": "b"}, ["b"]),
        ("uv tool install .", {"VIRTUAL_ENV": "b"}, []),
        ("uv sync", {"VIRTUAL_ENV": "b"}, [".venv"]),
        ("a/bin/python /x/bin/poetry install", {"VIRTUAL_ENV": "b"}, ["b"]),
    ],
)
def test_which_environment_a_front_end_means(tmp_path, command, variables, expected):
    write_files(tmp_path, {f"{name}/bin/python": "" for name in ("a", "b", ".venv")})
    asker = frontend.Frontend(tuple(command.split()), tmp_path, variables)
    found = [python for python, _ in frontend.candidates(asker) if python != sys.executable]
    assert [Path(python).parents[1].name for python in found] == expected


def sdist_names(project):
    with tarfile.open(build_sdist(project, project / "out", KitRequest)) as archive:
        return {name.partition("/")[2] for name in archive.getnames()}


def test_an_sdist_has_what_every_platform_builds_from_and_nothing_private(tmp_path, empty_cache):
    tables = 'include-dirs = ["gen"]\nwindows.sources = ["gen/w.c"]'
    project = tiny_project(tmp_path / "p", target=tables)
    files = [
        "gen/w.c",
        "gen/a.h",
        "gen/log.txt",
        "tests/t.py",
        "env/pyvenv.cfg",
        "env/x.py",
        "k.key",
    ]
    write_files(project, {".gitignore": "gen/", **dict.fromkeys(files, "")})
    core = {"PKG-INFO", "pyproject.toml", "csrc/answer.c", "src/tiny/__init__.py"}
    assert sdist_names(project) == core | {"gen/w.c", "gen/a.h", "tests/t.py"}
    first = (project / "out/tiny-1.0.tar.gz").read_bytes()
    assert build_sdist(project, project / "out", KitRequest).read_bytes() == first

    for arguments in (["init"], ["add", "pyproject.toml"]):
        subprocess.run(["git", *arguments], cwd=project, check=True, capture_output=True)
    assert sdist_names(project) == core | {"gen/w.c", "gen/a.h"}


def test_an_sdist_that_could_not_build_is_refused(tmp_path):
    write_files(tmp_path, {"outside.c": ""})
    with pytest.raises(TorchweldError, match="outside the project"):
        sdist_names(tiny_project(tmp_path / "p", target='linux.sources = ["../outside.c"]'))


@pytest.mark.parametrize(
    ("recorded", "address"),
    [
        ({"url": "https://me:p@ss@host/t.whl?token=1"}, "https://host/t.whl"),
        (
            {"url": "ssh://git@host/t", "vcs_info": {"vcs": "git", "commit_id": "ab"}},
            "git+ssh://git@host/t@ab",
        ),
        ({"url": "file:///a%20b", "subdirectory": "t"}, "file:///a%20b#subdirectory=t"),
    ],
)
def test_torchweld_is_required_by_its_address_without_secrets(recorded, address):
    assert origin.address_in(recorded) == address


@given(st.text(max_size=30))
def test_any_folder_name_gives_a_name_that_imports(folder_name):
    assert init.name_from(folder_name).replace("-", "_").isidentifier()


@pytest.mark.parametrize("kind", ["extension", "cuda", "program"])
def test_a_new_project_is_whole_and_never_overwritten(tmp_path, kind):
    folder = write_files(tmp_path / "Café Ops", {"README.md": "mine"})
    written, notes = init.init(folder, kind, None, ADDRESS.replace("://", "://me:secret@"))
    texts = [path.read_text() for path in written]
    assert not notes and not any("@{" in text or "secret" in text for text in texts)
    pyproject = (folder / "pyproject.toml").read_text()
    assert tomli.loads(pyproject)["project"]["name"] == "cafe-ops"
    assert f'"torchweld @ {ADDRESS}"' in pyproject
    with pytest.raises(TorchweldError, match="file-exists"):
        init.init(folder, kind, "other", ADDRESS)
    assert [path.read_text() for path in written] == texts
    assert (folder / "README.md").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "address"), [("torch", ADDRESS), ("3d", ADDRESS), ("a", "torchweld-by-name")]
)
def test_init_refuses_what_could_not_work(tmp_path, name, address):
    with pytest.raises(TorchweldError):
        init.init(tmp_path, "extension", name, address)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("written", "requirement", "url", "extras"),
    [
        ("Ops[a,b]>=2", "Ops>=2", None, {"a", "b"}),
        ("ops @ git+https://h/r@v1", "None", "git+https://h/r@v1", set()),
        (
            "git+ssh://git@h/r.git#subdirectory=x",
            "None",
            "git+ssh://git@h/r.git#subdirectory=x",
            set(),
        ),
        (".[test]", "None", Path.cwd().as_uri(), {"test"}),
    ],
)
def test_what_can_be_installed(written, requirement, url, extras):
    parsed = wanted.parse(written)
    assert (str(parsed.requirement), parsed.url, parsed.extras) == (requirement, url, extras)


@given(st.text("ab.[]/:@+=<~ ,\n", max_size=12))
def test_any_argument_is_understood_or_refused(written):
    try:
        parsed = wanted.parse(written)
    except TorchweldError as error:
        assert error.findings[0].id == "bad-usage"
    else:
        assert bool(parsed.url) != bool(parsed.requirement)


def test_the_switches_of_a_setup_py_are_found():
    script = (
        "CPU_ONLY = False\nuse_cuda = True\nDEBUG = False\n"
        "os.getenv('OPS_NO_CUDA'), os.environ.get(\"WITH_GPU\", '1'), os.environ['FORCE_CUDA']"
    )
    assert cpu_build.switches(script) == (
        {"CPU_ONLY": True, "use_cuda": False},
        {"OPS_NO_CUDA": "1", "WITH_GPU": "0"},
    )
