"""Ops and classes stay registered, and in order, however their libraries are linked."""

import json
import shutil

import pytest
from programs_support import ATEN, TOOLCHAINS, Bench, artifact, target
from support import finding_ids, torchweld

from torchweld.kit import assemble
from torchweld.kit.model import KitRequest
from torchweld.toolchain import linking

CLASS = ATEN + "#include <torch/custom_class.h>\nstruct {0} : torch::CustomClassHolder {{}};\n"
DEFINE = 'static auto defined = torch::class_<{0}>("ctx", "{0}");\n'
USE = 'TORCH_LIBRARY_FRAGMENT(ctx, m) {{ m.def("{0}(__torch__.torch.classes.ctx.{1} x) -> ()"); }}'
# Each file is compiled once, whichever test and project it is in.
SOURCES = {
    "definer.cpp": CLASS.format("Box") + DEFINE.format("Box"),
    "user.cpp": ATEN + USE.format("take", "Box"),
    "main.cpp": ATEN
    + """#include <ATen/core/dispatch/Dispatcher.h>
    #include <cstdio>
    int main() {
      std::puts(c10::Dispatcher::singleton().findSchema({"ctx::take", ""}) ? "found" : "absent");
    }""",
}


@pytest.fixture(params=TOOLCHAINS)
def bench(request):
    return Bench(request, request.param)


@pytest.fixture
def linux(request):
    return Bench(request, "linux-clang")


def app(*links):
    return target("app", "executable", ["main.cpp"], links=list(links))


def build(bench, toml, *options, **keywords):
    return bench.build(bench.project({**SOURCES, "pyproject.toml": toml}), *options, **keywords)


def bad_archive(bench, path):
    """As a plain build makes it: the user first, and both members under one name."""
    toml = target("app", "executable", ["definer.cpp", "user.cpp", "main.cpp"])
    plain = bench.plain_linker(bench.project({**SOURCES, "pyproject.toml": toml}))
    members = []
    for name in ("user.cpp", "definer.cpp"):
        made = plain.objects[name]
        for index, part in enumerate(filter(None, (made.companion, made.path))):
            (folder := plain.folder / f"{name}{index}").mkdir()
            members.append(shutil.copyfile(part, folder / "same.o"))
    path.parent.mkdir(parents=True, exist_ok=True)
    assert linking.archive(members, path).ok
    return path


def test_a_prebuilt_archive_is_kept_and_put_in_order(bench):
    archive = bad_archive(bench, bench.folder / "prefix/lib" / bench.platform.static_library("ops"))
    report = build(bench, app("ops"), "--prefix", archive.parent.parent)
    assert bench.run(artifact(report, "executable")).output == "found\n"


def test_shared_libraries_are_kept_and_start_in_order(bench):
    libraries = target("user", "shared", ["user.cpp"]) + target("boxes", "shared", ["definer.cpp"])
    for links in (("user", "boxes"), ("boxes", "user")):
        report = build(bench, app(*links) + libraries)
        assert bench.run(artifact(report, "executable")).output == "found\n"


def test_a_static_library_inside_a_shared_one_registers_once(bench):
    toml = target("ops", "static", ["user.cpp", "definer.cpp"])
    toml += target("one", "shared", ["empty.c"], links=["ops"])
    bench.project({"empty.c": "static int nothing;"})
    report = build(bench, app("ops", "one") + toml)
    assert bench.run(artifact(report, "executable")).output == "found\n"

    toml += target("two", "shared", ["empty.c"], links=["ops"])
    assert finding_ids(build(bench, app("one", "two") + toml, status=1)) == ["registered-twice"]


def test_an_extension_starts_in_order(linux):
    toml = '[project]\nname = "ctx"\nversion = "1"\n'
    report = build(linux, toml + target("ctx", "extension", ["user.cpp", "definer.cpp"]))
    code = "import torch, ctx; print(torch.ops.ctx.take.default._schema)"
    done = torchweld("run", "--with", artifact(report, "wheel"), "--", "python", "-c", code)
    assert "ctx.Box" in done.stdout


def test_a_cycle_names_both_files(linux):
    files = {
        "pyproject.toml": target("cycle", "shared", ["*.cpp"]),
        "hen.cpp": CLASS.format("Hen") + DEFINE.format("Hen") + USE.format("lay", "Egg"),
        "egg.cpp": CLASS.format("Egg") + DEFINE.format("Egg") + USE.format("hatch", "Hen"),
    }
    (finding,) = linux.build(linux.project(files), status=1)["findings"]
    assert finding["id"] == "init-order-cycle"
    assert "egg.cpp and hen.cpp" in finding["message"]


def test_a_static_libtorch_is_linked_whole_and_in_order(bench):
    """Its torch_cpu is the bad archive; the rest of torch is in libraries that it records."""
    torch, _ = assemble.runtime(KitRequest(platform=bench.platform))
    root = bench.folder / "libtorch"
    bad_archive(bench, root / "lib" / bench.platform.static_library("torch_cpu"))
    try:
        (root / "include").symlink_to(torch.include_dir)
        (root / "share/torchweld").mkdir(parents=True)
    except OSError:
        pytest.skip("this user may not make links")
    spell = bench.platform.static_library if bench.is_windows else bench.platform.shared_library
    rest = [str(torch.lib_dir / spell(name)) for name in ("torch_cpu", "c10")]
    (root / "share/torchweld/static-link.json").write_text(json.dumps({"libraries": rest}))
    # Without torch's headers, which at another path would be precompiled again.
    main = """
        #include <stdio.h>
        #include <string>
        #include <memory>
        namespace c10 { struct ClassType; }
        namespace torch { std::shared_ptr<c10::ClassType> getCustomClass(const std::string&); }
        int main() {
          if (torch::getCustomClass("__torch__.torch.classes.ctx.Box")) puts("found");
        }
    """
    project = bench.project({"pyproject.toml": app(), "main.cpp": main}, "static")
    report = bench.build(project, "--torch", root)
    assert bench.run_moved(artifact(report, "executable")).output == "found\n"
