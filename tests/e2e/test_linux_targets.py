"""Binaries for an old Linux and for Arm, run on the old system's own libraries."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from audit_lab import run
from support import (
    EXAMPLES,
    build_wheel,
    finding_ids,
    pyproject,
    run_python,
    torchweld,
    torchweld_json,
    write_files,
)

from torchweld.binary.images import read_image
from torchweld.kit import conda, sysroot
from torchweld.target.platform import Platform

pytestmark = pytest.mark.skipif(Platform.host() is not Platform.LINUX, reason="needs x86-64 Linux")

MANYLINUX = ("--manylinux", "2_28")
# The last torch for Arm that PyPI has without CUDA.
ARM = ("--platform", "linux-aarch64", "--torch", "2.9.1")
# Each line needs code that GCC 7's library lacks, and state that it has.
NEW_LIBRARY = r"""
#include <condition_variable>
#include <filesystem>
#include <format>
#include <fstream>
#include <future>
#include <iostream>
#include <memory_resource>
#include <random>
#include <sstream>
struct Comma : std::numpunct<char> { char do_decimal_point() const override { return ','; } };
int main() {
  std::cout << std::format("{:.2f} ", 1.5);
  std::locale::global(std::locale(std::locale::classic(), new Comma));
  std::stringstream text; text << 2.5; std::cout << text.view() << ' ';
  try { (void)std::filesystem::file_size("/no/such"); } catch (const std::system_error& e) { std::cout << e.code().value() << ' '; }
  try { std::async(std::launch::async, [] { throw std::out_of_range("far"); }).get(); } catch (const std::exception& e) { std::cout << e.what() << ' '; }
  std::mutex m; std::condition_variable c; bool done = false; std::unique_lock lock(m);
  std::thread t([&] { std::lock_guard g(m); done = true; c.notify_one(); });
  c.wait(lock, [&] { return done; }); t.join();
  std::pmr::vector<int> v(3); std::random_device r; r();
  try { std::ifstream f; f.exceptions(f.failbit); f.open("/no/such"); } catch (const std::ios::failure&) { std::cout << "io "; }
  std::cout << v.size() << std::endl;
}
"""
ARITHMETIC = r"""
#include <cstdio>
volatile float a = 1 + 0x1p-12f, b = -1;
int main() { float x = a; std::printf("%d %a\n", char(200), x * x + b); }
"""
# One source is made by a program of the same build, and another library is looked for.
CMAKE = """
cmake_minimum_required(VERSION 3.18)
project(demo CXX)
find_library(MATHS m REQUIRED)
add_executable(generate generate.cpp)
add_custom_command(OUTPUT main.cpp COMMAND generate > main.cpp DEPENDS generate)
add_executable(app main.cpp)
target_link_libraries(app ${MATHS})
install(TARGETS app)
"""
GENERATE = r"""
#include <iostream>
int main() { std::cout << "#include <iostream>\nint main() { std::cout << " << +char(200) << "; }"; }
"""


def program(folder, source, *options, **keys):
    table = {"kind": "executable", "sources": ["main.cpp"], **keys}
    write_files(folder, {"pyproject.toml": pyproject({"app": table}), "main.cpp": source})
    return built_program(folder, *options)


def built_program(folder, *options):
    report = torchweld_json("build", folder, "-o", folder / "dist", *options)
    return next(Path(e["path"]) for e in report["artifacts"] if Path(e["path"]).name == "app")


def on_old_system(*command):
    """With glibc 2.28 and GCC 7's libstdc++, and none of this machine's libraries."""
    glibc = sysroot.gcc(Platform.LINUX, "2_28", sysroot.RELEASE).value.sysroot / "lib64"
    runtime = conda.prefix(["libstdcxx-ng=7.3", "libgcc-ng=7.3"], Platform.LINUX) / "lib"
    loader = [glibc / "ld-2.28.so", "--inhibit-cache", "--library-path", f"{runtime}:{glibc}"]
    return subprocess.check_output([*loader, *command], text=True)


def oldest_glibc(wheel):
    """auditwheel's own verdict, with torch's libraries left out."""
    excluded = (f"--exclude={each}*" for each in ("libtorch", "libc10", "libgomp"))
    repair = (sys.executable, "-m", "auditwheel", "repair", "--patcher=none")
    run(*repair, *excluded, wheel, cwd=wheel.parent)
    (repaired,) = wheel.parent.glob("wheelhouse/*.whl")
    return min(map(int, re.findall(r"manylinux_2_(\d+)", repaired.name)))


@pytest.mark.parametrize("options", [(), pytest.param(("--plain",), marks=pytest.mark.slow)])
def test_new_library_code_runs_on_an_old_system(tmp_path, options):
    app = program(tmp_path, NEW_LIBRARY, *MANYLINUX, *options, flags=["-std=c++20"])
    assert on_old_system(app) == "1.50 2,5 2 far io 3\n"
    image = read_image(app)
    # torch exports some of the new code by accident.
    assert options or not [each for each in image.needed if "c10" in each or "torch" in each]
    assert all(each.startswith("$ORIGIN") for each in (*image.rpath, *image.runpath))


def test_a_library_from_a_newer_system_is_refused(tmp_path):
    source = (
        "#include <pthread.h>\nint key() { pthread_key_t k; return pthread_key_create(&k, 0); }"
    )
    write_files(tmp_path, {"new.cpp": source, "prefix/lib/.keep": ""})
    library = tmp_path / "prefix/lib/libnew.so"
    run("g++", "-shared", "-fPIC", "-Wl,-soname,libnew.so", tmp_path / "new.cpp", "-o", library)
    table = {"sources": ["a.cpp"], "links": ["new"]}
    text = pyproject({"demo._C": table}, extra='[tool.torchweld]\nmanylinux = "2_28"\n')
    files = {"pyproject.toml": text, "a.cpp": "int key();\nint value = key();"}
    write_files(tmp_path, {**files, "demo/__init__.py": ""})
    report = torchweld_json("build", "--prefix", tmp_path / "prefix", cwd=tmp_path, status=1)
    assert finding_ids(report, "error") == ["glibc-too-old"]
    assert "libnew" in json.dumps(report["findings"])


def test_arithmetic_on_arm_is_that_of_its_own_compiler(tmp_path):
    fused = program(tmp_path / "fused", ARITHMETIC, *ARM)
    assert torchweld("run", "--", fused).stdout == "200 0x1.0008p-11\n"
    apart = program(tmp_path / "apart", ARITHMETIC, *ARM, flags=["-ffp-contract=off"])
    assert torchweld("run", "--", apart).stdout == "200 0x1p-11\n"
    assert b"clang version" in apart.read_bytes()


def test_a_missing_symbol_stops_a_build_for_arm(tmp_path):
    files = {"a.cpp": "int absent();\nint value = absent();", "demo/__init__.py": ""}
    write_files(
        tmp_path, {**files, "pyproject.toml": pyproject({"demo._C": {"sources": ["a.cpp"]}})}
    )
    report = torchweld_json("build", *ARM, cwd=tmp_path, status=1)
    assert finding_ids(report, "error") == ["symbol-missing"]


@pytest.mark.slow
def test_cmake_projects(tmp_path):
    write_files(tmp_path, {"CMakeLists.txt": CMAKE, "generate.cpp": GENERATE})
    assert on_old_system(built_program(tmp_path, *MANYLINUX)) == "-56"
    assert torchweld("run", "--", built_program(tmp_path, *ARM)).stdout == "200"


@pytest.mark.slow
@pytest.mark.parametrize(("options", "processor"), [((), "x86_64"), (ARM, "aarch64")])
def test_the_first_example(tmp_path, options, processor):
    project = shutil.copytree(EXAMPLES / "extension", tmp_path / "project")
    wheel = build_wheel(project, *MANYLINUX, *options)
    assert wheel.name.endswith(f"-manylinux_2_28_{processor}.whl")
    assert oldest_glibc(wheel) <= 28
    assert run_python(wheel, "import demo, platform; print(platform.machine())") == processor


@pytest.mark.slow
def test_the_initialisation_order_example_starts_on_arm(tmp_path):
    project = shutil.copytree(EXAMPLES / "static-init-order", tmp_path / "project")
    assert torchweld("run", "--", built_program(project, *ARM)).stdout == "sum 6\n"
