"""`torchweld source` on stand-in checkouts, with real CMake, ninja and compilers."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from source_support import CMAKE, SCIKIT_BUILD, checkout, objects
from support import finding_ids, torchweld, torchweld_json, write_files

from torchweld.base import process
from torchweld.kit.runner import runner_for
from torchweld.kit.torch import describe
from torchweld.target.platform import Platform

AWKWARD = "a b&c|d <e> ^f 100% %PATH% !g! $(h) `i` 'j' \"k l\" (m)"
linux_only = pytest.mark.skipif(os.name == "nt", reason="uses a Linux shell")


def source(root, *options, status=0, timeout=900):
    common = ("--cuda", "cpu", "--blas", "eigen", "-j", 2, "-o", root.parent / "out")
    return torchweld_json("source", root, *common, *options, status=status, timeout=timeout)


def test_a_libtorch_is_built_resumed_and_configured_again_only_when_settings_change(tmp_path):
    root = checkout(tmp_path / "pÿ torch")
    build = root / "build_libtorch"
    report = source(root, "--libtorch", "-D", "NOTE=first")
    assert report["artifacts"] == [{"path": str(tmp_path / "out/libtorch"), "kind": "shared"}]
    assert describe(Path(report["torch"])).version == "2.9.0"
    assert "ops.c" in Path(report["log"]).read_text(errors="replace")
    compiled = objects(build)

    source(root, "--libtorch", "-D", "NOTE=first", "-j", 1)
    assert (build / "configured.txt").read_text() == "x"
    source(root, "--libtorch")
    assert (build / "note.txt").read_text() == ""
    assert objects(build) == compiled


def test_a_static_libtorch_links_into_a_program_with_all_that_it_needs(tmp_path):
    torch = describe(Path(source(checkout(tmp_path / "pt"), "--static")["torch"]))
    assert torch.is_static
    record = json.loads((torch.root / "share/torchweld/static-link.json").read_text())
    own = [f"lib/{torch.platform.static_library(name)}" for name in ("helper", "c10")]
    assert [name for name in record["libraries"] if name.startswith("lib")] == own

    files = {
        "pyproject.toml": '[tool.torchweld.targets.ask]\nkind = "executable"\nsources = ["*.cpp"]',
        "ask.cpp": 'extern "C" int answer();\nint main() { return answer(); }\n',
    }
    project = write_files(tmp_path / "user", files)
    built = torchweld_json("build", project, "--torch", torch.root, "-o", tmp_path / "programs")
    assert subprocess.run([built["artifacts"][0]["path"]]).returncode == 42


@linux_only
def test_a_static_libtorch_that_cannot_start_is_not_a_success(tmp_path):
    fatal = "#include <stdlib.h>\n__attribute__((constructor)) static void start(void) { exit(3); }"
    report = source(checkout(tmp_path / "pt", {"aten/src/ops.c": fatal}), "--static", status=1)
    assert report["artifacts"] == []
    assert "status 3" in json.dumps(report["findings"])


@linux_only
def test_clang_takes_the_files_that_it_can_with_a_header_that_follows_edits(tmp_path):
    def file(name, above="", result="WIDTH"):
        return f'{above}#include <ATen/ATen.h>\nextern "C" int {name}() {{ return {result}; }}\n'

    team = """[] { int n = 0;
        #pragma omp parallel num_threads(3) reduction(+ : n)
        n += 1;
        return n; }()"""
    sources = {
        "plain": file("plain"),
        "early": file("early", "#define WIDTH 7\n"),
        "late": file("late", '#include "width.h"\n'),
        "parallel": file("parallel", result=team),
        "also_parallel": file("also_parallel", result=team),
        "gnu": file("gnu", result="__builtin_has_attribute(gnu, cold) + 5"),
        "fused": file("fused"),
    }
    rules = """
        enable_language(CXX)
        file(GLOB more aten/src/*.cpp)
        target_sources(torch_cpu PRIVATE ${more})
        target_include_directories(torch_cpu PRIVATE aten/src)
        target_compile_options(torch_cpu PRIVATE -fopenmp -Wall)
        target_link_options(torch_cpu PRIVATE -fopenmp -Wl,--no-undefined)
        set_source_files_properties(aten/src/fused.cpp PROPERTIES COMPILE_OPTIONS -mfma)
    """
    header = "#pragma once\n#ifndef WIDTH\n#define WIDTH {}\n#endif\nconst int width = WIDTH;\n"
    files = {
        "CMakeLists.txt": CMAKE + rules,
        "aten/src/ATen/ATen.h": header.format(1),
        "aten/src/width.h": "#undef WIDTH\n#define WIDTH 9\n",
        **{f"aten/src/{name}.cpp": text for name, text in sources.items()},
    }
    root = checkout(tmp_path / "pÿ torch", files)

    def build():
        report = source(root, "--libtorch", "--compiler", "clang")
        code = f"import ctypes, sys; print(*(ctypes.CDLL(sys.argv[1])[e]() for e in {[*sources]}))"
        library = Path(report["torch"], "lib/libtorch_cpu.so")
        values = subprocess.check_output([sys.executable, "-c", code, library], text=True)
        return values.split(), Path(report["log"]).read_text()

    values, log = build()
    assert values == ["1", "7", "9", "3", "3", "5", "1"]
    made = {name: next(root.rglob(f"{name}.cpp.o")).read_bytes() for name in sources}
    assert [name for name in sources if b"clang version" not in made[name]] == ["gnu", "fused"]
    assert log.count("no precompiled header") == 1
    assert len([*root.rglob("*.pch")]) == 2

    assert "Building CXX" not in build()[1]
    (root / "aten/src/ATen/ATen.h").write_text(header.format(22))
    values, log = build()
    assert values == ["22", "7", "9", "3", "3", "5", "22"]
    assert log.count("clang stopped") == 1


def test_one_target_is_built_alone(tmp_path):
    root = checkout(tmp_path / "pt")
    assert source(root, "--libtorch", "--target", "c10")["artifacts"] == []
    assert [name.partition(".")[0] for name in objects(root)] == ["device"]


@pytest.mark.parametrize("route", ["cmake", "setup.py", "scikit-build-core"])
def test_a_dropped_feature_stops_the_build_before_it_compiles(tmp_path, route):
    files = {"pyproject.toml": SCIKIT_BUILD} if route == "scikit-build-core" else {}
    root = checkout(tmp_path / "pt", files)
    options = ["--libtorch"] if route == "cmake" else []
    report = source(root, *options, "-D", "USE_ZEBRA=1", status=1)
    assert finding_ids(report) == ["feature-dropped"]
    assert "The zebra library is nowhere" in report["findings"][0]["evidence"][0]
    assert objects(root) == {}

    report = source(root, *options, "-D", f"NOTE={AWKWARD}")
    assert finding_ids(report) == []
    assert Path(report["artifacts"][0]["path"]).exists()
    assert describe(Path(report["torch"])).version == "2.9.0"
    assert next(root.glob("build*/note.txt")).read_text() == AWKWARD


def test_a_blas_that_falls_back_is_a_dropped_feature(tmp_path):
    fallback = 'message(WARNING "No BLIS here.")\nset(CAFFE2_USE_EIGEN_FOR_BLAS ON)\n'
    root = checkout(tmp_path / "pt", {"CMakeLists.txt": CMAKE + fallback})
    report = torchweld_json("source", root, "--libtorch", "--cuda=cpu", "-DBLAS=BLIS", status=1)
    assert "BLIS, but CMake made it Eigen" in report["findings"][0]["message"]
    assert report["findings"][0]["evidence"][0] == "No BLIS here."


@linux_only
def test_the_first_error_stops_other_jobs_and_a_rerun_keeps_finished_work(tmp_path):
    slow = """
        add_custom_target(slow ALL COMMAND sh ${CMAKE_SOURCE_DIR}/slow.sh ${CMAKE_SOURCE_DIR}/pid)
        add_dependencies(torch_cpu helper c10)
    """
    files = {
        "CMakeLists.txt": CMAKE + slow,
        "slow.sh": 'echo $$ > "$1"; exec sleep 120\n',
        "c10/device.c": '#warning "error: only a warning"\nint device(void) { return 0; }\n',
        "aten/src/ops.c": "int answer(void) { return mistyped; }\n",
    }
    root = checkout(tmp_path / "pt", files)
    report = source(root, "--libtorch", "-j", 4, status=1, timeout=100)
    assert "mistyped" in json.dumps(report["findings"][0])
    assert "only a warning" not in json.dumps(report["findings"])
    sleeper = int((root / "pid").read_text())
    assert not psutil.pid_exists(sleeper) or psutil.Process(sleeper).status() == "zombie"

    finished = objects(root)
    (root / "slow.sh").write_text("")
    (root / "aten/src/ops.c").write_text("int answer(void) { return 42; }\n")
    source(root, "--libtorch")
    assert finished and finished.items() < objects(root).items()
    assert (root / "build_libtorch/configured.txt").read_text() == "x"


def test_the_wheel_is_installed_into_the_chosen_python(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    source(checkout(tmp_path / "pt"), "--install", "--python", tmp_path / "env")
    assert list((tmp_path / "env").rglob("site-packages/torch/lib/*torch_cpu*"))


def test_a_dry_run_prints_the_plan_and_writes_nothing(tmp_path):
    root = checkout(tmp_path / "pt")
    before = sorted(tmp_path.rglob("*"))
    printed = torchweld("source", root, "--static", "--cuda", "cpu", "--dry-run", cwd=tmp_path)
    assert "BUILD_SHARED_LIBS=OFF" in printed.stdout
    assert "--build" in printed.stdout
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("shell", ["sh", "ps1", "bat"])
def test_a_script_builds_by_itself_and_stops_at_a_dropped_feature(tmp_path, request, shell):
    platform = {"sh": Platform.LINUX, "bat": Platform.WINDOWS}.get(shell, Platform.host())
    if shell == "bat":
        request.getfixturevalue("msvc")
        request.getfixturevalue("wine")
    elif not shutil.which(program := {"sh": "sh", "ps1": "pwsh"}[shell]) or platform.is_cross:
        pytest.skip(f"no {program}")
    runner = runner_for(platform)
    root = checkout(tmp_path / "pÿ torch & (1)")

    def run_script(*options):
        report = source(
            root, "--libtorch", "--platform", platform.value, "--script", shell, *options
        )
        # It needs nothing that lies beside it.
        script = Path(report["script"]).rename(tmp_path / f"moved.{shell}")
        start = {"sh": ["sh"], "ps1": ["pwsh", "-NoProfile", "-File"], "bat": ["cmd", "/c"]}[shell]
        command = runner.command([*start, runner.path(script)])
        return process.run(command, env=runner.environment(), timeout=300)

    stopped = run_script("-D", "USE_ZEBRA=ON")
    assert not stopped.ok
    assert "dropped USE_ZEBRA" in stopped.output
    assert objects(root) == {}

    done = run_script("-D", f"NOTE={AWKWARD}")
    assert done.ok, done.output
    assert ("identification is MSVC" in done.output) == platform.is_windows
    assert (root / "build_libtorch/note.txt").read_text() == AWKWARD
    assert describe(tmp_path / "out/libtorch").platform is platform


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["--libtorch", "--static"])
def test_a_libtorch_for_windows_is_built_with_cl(tmp_path, msvc, wine, kind):
    report = source(checkout(tmp_path / "pt"), kind, "--platform", "windows")
    torch = describe(Path(report["torch"]))
    assert (torch.platform, torch.is_static) == (Platform.WINDOWS, kind == "--static")
