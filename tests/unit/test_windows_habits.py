"""What real Windows does and Wine does not, acted out: held files and redirected folders."""

import os
import sys
from pathlib import Path

import pytest
from fake_machine import MATH_HEADERS, FakeMachine
from support import write_files

from torchweld.base import cache, files, windows_paths
from torchweld.kit import flavours
from torchweld.kit.cuda import fetch, home, toolkit
from torchweld.target.platform import Platform
from torchweld.workflow import embedded_python, github

PRIVATE = (
    "AppData/Local/Packages/PythonSoftwareFoundation.Python.3.12_qbz5n2kfra8p0/LocalCache/Local"
)


@pytest.fixture
def scanner(monkeypatch, empty_cache):
    """Call it with the seconds for which nothing can be renamed. Only sleeping makes time pass."""
    clock, replace = [0.0], os.replace

    def hold(seconds):
        def refusing(source, target):
            if clock[0] < seconds:
                raise PermissionError(13, "Access is denied", str(source))
            replace(source, target)

        monkeypatch.setattr(os, "replace", refusing)

    monkeypatch.setattr(files.time, "sleep", lambda pause: clock.append(clock.pop() + pause))
    return hold


def test_a_download_outlasts_a_virus_scanner(scanner, tmp_path):
    scanner(12)
    folder = cache.fetched(tmp_path / "tool", lambda new: write_files(new, {"a.exe": "whole"}))
    assert (folder / "a.exe").read_text() == "whole"


def test_a_file_that_stays_held_is_an_error_and_leaves_nothing(scanner, tmp_path):
    scanner(3600)
    with pytest.raises(PermissionError):
        cache.write(tmp_path / "out/held.pyd", "new")
    assert not list((tmp_path / "out").iterdir())


def test_nothing_of_a_killed_download_gets_into_the_next(empty_cache, tmp_path):
    write_files(tmp_path, {"tool.partial/old.h": ""})
    folder = cache.fetched(tmp_path / "tool", lambda new: write_files(new, {"new.h": ""}))
    assert os.listdir(folder) == ["new.h"]


@pytest.mark.parametrize("is_store", [True, False])
def test_the_cache_is_where_other_programs_see_it(monkeypatch, tmp_path, is_store):
    local = tmp_path / "AppData/Local"
    if is_store:
        moved = lambda path, **_: str(path).replace(str(local), str(tmp_path / PRIVATE))  # noqa: E731
        monkeypatch.setattr(windows_paths.os.path, "realpath", moved)
    monkeypatch.setattr(sys, "platform", "win32")
    for name, value in {"LOCALAPPDATA": local, "HOME": tmp_path, "USERPROFILE": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.delenv("TORCHWELD_CACHE")
    assert cache.root() == (tmp_path / ".cache" if is_store else local) / "torchweld"
    monkeypatch.setenv("TORCHWELD_CACHE", str(local / "mine"))
    assert cache.root() == (tmp_path / PRIVATE if is_store else local) / "mine"
    assert not [each for each in local.rglob("*") if each.is_file()]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("-s main.py -m x", "-s L main.py -m x"),
        ("-X utf8 -Wignore -um pkg -c", "-X utf8 -Wignore -u L -m pkg -c"),
        ("-sX dev -cpass a", "-sX dev L -c pass a"),
        ("--check-hash-based-pycs never -- -odd.py", "--check-hash-based-pycs never L -odd.py"),
        ("-i", "-i L"),
        ("- a", "L - a"),
    ],
)
def test_the_launcher_goes_between_pythons_options_and_the_program(given, expected):
    assert embedded_python.through("L", given.split()) == expected.split()


def test_condas_cuda_12_libraries_are_found_on_windows(tmp_path, empty_cache, monkeypatch):
    fake = FakeMachine(tmp_path, "windows").cuda("12.6", "nvcc", math=False)
    names = ["lib/cublas.lib", *(f"include/{name}" for name in MATH_HEADERS)]
    library = write_files(tmp_path / "Library", dict.fromkeys(names, ""))
    monkeypatch.setattr(fetch, "libraries", lambda *_: library)
    found = toolkit.inspect(tmp_path / "nvcc", Platform.WINDOWS, "a test").value
    cuda = home.prepare(found, fake.torch("12.6"))
    assert {"cublas.lib", "cudart.lib"} <= {each.name for each in cuda.lib_dirs[0].iterdir()}


@pytest.mark.parametrize(
    ("torch", "cuda"),
    [
        ("2.4.1", "12.4"),
        ("2.8.0", "12.8"),
        ("2.13.0+cpu", "13.0"),
        ("2.14", "13.0"),
        ("9.0", "VERSION"),
    ],
)
def test_advice_names_a_flavour_that_the_release_has(torch, cuda):
    assert flavours.cuda_option(torch) == f"--cuda {cuda}"


def test_no_retiring_runner_is_named():
    template = next(Path(github.__file__).with_name("templates").rglob("wheels.yml.in"))
    named = template.read_text() + " ".join(github._RUNNERS.values())
    assert not [each for each in ("ubuntu-20", "ubuntu-22", "windows-2019") if each in named]
