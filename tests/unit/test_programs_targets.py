import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from programs_support import target
from support import write_files

from torchweld.base.findings import TorchweldError
from torchweld.frontends import declarative
from torchweld.kit import third_party
from torchweld.kit.model import Kit, Python, Torch
from torchweld.link import library_files, static_torch
from torchweld.package import headers
from torchweld.project import targets
from torchweld.project.model import Target
from torchweld.project.settings import read_pyproject, read_settings
from torchweld.target.platform import Platform
from torchweld.toolchain.linking import Link


def kit_at(root, platform=Platform.WINDOWS, **facts):
    torch = Torch(root, platform, "2.13.0", None, True, root / "include", **facts)
    return Kit(platform, torch, Python(platform, "3.11", root, root, root))


def read(root, toml, files, **facts):
    write_files(root, {"pyproject.toml": toml, **dict.fromkeys(files, "")})
    kit, pyproject = kit_at(root / "torch", **facts), read_pyproject(root)
    settings = read_settings(root, pyproject)
    project = declarative.read(root, pyproject, settings, kit.torch, kit.python)
    return {each.name: each for each in targets.connected(project, kit.torch).targets}


CHAIN = (
    target("app", "executable", ["app/a.c"], links=["my-ops"])
    + target("my-ops", "shared", ["ops/a.c"], links=["base"])
    + target("base", "static", ["base/a.c"], include_dirs=["base/include"])
)
CHAIN_FILES = ["app/a.c", "ops/a.c", "ops/o.h", "base/a.c", "base/own.h", "base/include/b/b.h"]


def test_users_get_headers_and_libraries_get_macros(tmp_path):
    found = read(tmp_path, CHAIN, CHAIN_FILES)
    assert found["app"].include_dirs == (tmp_path / "ops", tmp_path / "base/include")
    assert found["app"].defines == ("my_ops_DLLIMPORT=__declspec(dllimport)",)
    assert found["my-ops"].defines == ("my_ops_EXPORTS", "MY_OPS_EXPORTS", "my_ops_DLLIMPORT=")
    assert found["my-ops"].whole == ("base",)
    assert [list(headers.of(found[name])) for name in ("my-ops", "base")] == [["o.h"], ["b/b.h"]]


def test_named_headers_keep_their_path_below_include(tmp_path):
    toml = target("ops", "shared", ["a.c"], headers=["include/ops/*.h"])
    found = read(tmp_path, toml, ["a.c", "private.h", "include/ops/a.h"])
    assert list(headers.of(found["ops"])) == ["ops/a.h"]


def test_output_and_environments_hold_no_headers_of_the_library(tmp_path):
    files = ["a.c", "a.h", "dist/x/.torchweld", "dist/x/include/a.h", "env/pyvenv.cfg", "env/b.h"]
    assert list(headers.of(read(tmp_path, target("ops", "shared", ["a.c"]), files)["ops"])) == [
        "a.h"
    ]


def test_a_pattern_does_not_match_delivered_headers(tmp_path):
    toml = target("ops", "shared", ["a.c"], headers=["**/*.h"])
    found = read(tmp_path, toml, ["a.c", "src/a.h", "dist/x/.torchweld", "dist/x/include/a.h"])
    assert headers.of(found["ops"]) == {"a.h": tmp_path / "src/a.h"}


def test_a_static_libtorch_makes_linked_libraries_static(tmp_path):
    assert read(tmp_path, CHAIN, CHAIN_FILES, is_static=True)["my-ops"].kind == "static"


def test_links_may_be_files(tmp_path):
    toml = target("app", "executable", ["a.c"], links=["libx.a", "z", "lib/liby.a"])
    with pytest.raises(TorchweldError, match=r"links lib/liby\.a"):
        read(tmp_path, toml, ["a.c", "libx.a", "z"])
    links = read(tmp_path, toml, ["lib/liby.a"])["app"].links
    assert links == (str(tmp_path / "libx.a"), "z", str(tmp_path / "lib/liby.a"))


@given(st.lists(st.lists(st.integers(0, 7), max_size=4), min_size=8, max_size=8))
def test_each_library_comes_once_and_before_those_that_it_links(edges):
    libraries = {
        str(n): Target(str(n), "static", (), links=tuple(str(e) for e in links if e > n))
        for n, links in enumerate(edges)
    }
    order = ["0", *(each.name for each in targets.closure(libraries["0"], libraries))]
    assert len(set(order)) == len(order)
    for index, name in enumerate(order):
        assert set(libraries[name].links) <= set(order[index + 1 :])


def test_a_windows_prefix_from_conda(tmp_path):
    files = ["Library/include/a.h", "Library/lib/OpenCL.lib", "Library/bin/OpenCL.dll"]
    prefixes = third_party.prefixes([write_files(tmp_path, dict.fromkeys(files, ""))], [], None)
    link = Link("shared", "a.dll", (), ("opencl",), third_party.library_dirs(prefixes))
    watched = library_files.inputs(link, [], tmp_path, Platform.WINDOWS)
    assert [each for each in watched if each.exists()] == [tmp_path / name for name in files[1:]]
    assert third_party.search_dirs(prefixes)[1] == tmp_path / "Library/bin"


def test_a_static_libtorch_is_whole_and_the_rest_on_demand(tmp_path):
    names = ["c10", "torch_cpu", "torch", "protobuf", "protobuf-lite", "protoc", "gtest"]
    write_files(tmp_path, {"lib64/libfmt.a": "", **{f"lib/lib{each}.a": "" for each in names}})
    kit = kit_at(tmp_path, Platform.LINUX, is_static=True)
    link = Link("executable", "app", (), on_demand=(tmp_path / "lib/libtorch_cpu.a",))
    assert static_torch.linked_whole(replace(link, on_demand=()), kit).whole_archives == ()

    guessed = static_torch.linked_whole(link, kit)
    assert [each.name for each in guessed.whole_archives] == [f"lib{e}.a" for e in names[:3]]
    archives = [each.name for each in guessed.on_demand if isinstance(each, Path)]
    assert archives == ["libprotobuf.a", "libfmt.a"]

    record = "share/torchweld/static-link.json"
    write_files(tmp_path, {record: json.dumps({"libraries": ["lib64/libfmt.a", "-ldl", "-L/x"]})})
    recorded = static_torch.linked_whole(link, kit)
    assert (recorded.on_demand, recorded.flags) == ((tmp_path / "lib64/libfmt.a", "dl"), ("-L/x",))

    write_files(tmp_path, {record: "[1"})
    with pytest.raises(TorchweldError, match="cannot be read"):
        static_torch.linked_whole(link, kit)
