"""Nothing of the user's is leaked, lost or swapped for a stranger's."""

import json
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import click
import pytest
from click.testing import CliRunner
from packaging.requirements import Requirement
from release_support import make_wheel

from torchweld.base import progress
from torchweld.base.findings import TorchweldError
from torchweld.base.text import without_secrets
from torchweld.causes import failure
from torchweld.cli.reporting import reports
from torchweld.engine.context import BuildContext
from torchweld.frontends.cmake import presets, props
from torchweld.install import catalogue, dependencies, fitness, supplier, transaction
from torchweld.kit.model import Gcc, Kit
from torchweld.kit.msvc import licence
from torchweld.package import built_for, bundle, gather
from torchweld.package.index import write_index
from torchweld.project import python_files, source_files
from torchweld.project.settings import read_pyproject, read_settings
from torchweld.target.platform import Platform

PYTHON = SimpleNamespace(version="3.11", abi_tag="cp311", import_path=())
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="it needs git")


def put(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def git(root, *arguments):
    subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True)


def refusal(action, *arguments):
    with pytest.raises(TorchweldError) as raised:
        action(*arguments)
    return raised.value.findings[0]


def test_a_replaced_original_is_bundled_again(tmp_path, monkeypatch):
    put(tmp_path, {"vendor/libz.so": "one", "copy.so": "renamed"})
    original, runs = tmp_path / "vendor/libz.so", []
    made = bundle.Bundled({"z.so": tmp_path / "copy.so"}, frozenset(), (), originals=(original,))
    monkeypatch.setattr(gather, "gather", lambda order: runs.append(order) or made)
    torch = SimpleNamespace(lib_dir=tmp_path, include_dir=tmp_path / "include")
    gcc = Gcc(Path("g++"), Path("gcc"), "12", Path("lib"))
    python = SimpleNamespace(include_dir=tmp_path / "python", import_path=())
    kit = Kit(Platform.LINUX, torch, python, gcc=gcc)
    order = bundle.Order({}, kit)
    assert bundle.bundle(order, BuildContext(kit, tmp_path)) == bundle.bundle(
        order, BuildContext(kit, tmp_path)
    )
    assert len(runs) == 1
    original.write_text("another")
    bundle.bundle(order, BuildContext(kit, tmp_path))
    assert len(runs) == 2


@pytest.fixture
def supplier_of(tmp_path, monkeypatch):
    make_wheel(tmp_path / "public", "ops", "9.0")
    settings = {"no-index": "1", "find-links": (tmp_path / "public").as_uri()}
    monkeypatch.setattr(catalogue, "pip_settings", lambda: settings)
    environment = SimpleNamespace(python=PYTHON, full_version="3.11.0", torch=None)
    return lambda index: supplier.Supplier(environment, None, [index], tmp_path)


def test_a_name_that_the_index_has_for_another_python_is_not_taken_elsewhere(tmp_path, supplier_of):
    make_wheel(tmp_path / "own", "ops", "1.0", tag="cp39-cp39-win32")
    own = supplier_of(str(tmp_path / "own"))
    assert "--index has ops (1.0)" in refusal(own._by_name, Requirement("ops")).message
    assert own.must_supply(Requirement("ops"))


@pytest.mark.parametrize("status", [403, 404, 500])
def test_only_a_404_means_that_the_index_lacks_a_name(supplier_of, status):
    class Index(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/" else status)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b'<a href="ops/">ops</a>')

    with HTTPServer(("127.0.0.1", 0), Index) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            named = supplier_of(f"http://127.0.0.1:{server.server_port}/").catalogue.named
            if status == 404:
                assert named(Requirement("ops")) == []
            else:
                assert str(status) in refusal(named, Requirement("ops")).evidence[0]
        finally:
            server.shutdown()


@pytest.mark.parametrize("options", [["-v"], ["-v", "--json"]])
def test_no_token_is_printed(options):
    address = "https://TOKEN@example.invalid/a?key=TOKEN"

    @click.command()
    @reports
    def command():
        with progress.activity(f"fetching {address}"):
            progress.listener.ran(["pip", address])
        raise failure("download-failed", address, evidence=[address], fix=address)

    output = CliRunner().invoke(command, options).output
    assert output.count("https://example.invalid/a") == 5
    assert "TOKEN" not in output


def test_the_link_to_the_licence_stays_whole():
    assert without_secrets(f"See {licence.ADDRESS}.") == f"See {licence.ADDRESS}."
    assert "TOKEN" not in without_secrets(f"{licence.ADDRESS}&key=TOKEN")


def test_a_checkout_forgets_a_token(tmp_path):
    configs = (".git/config", ".git/modules/sub/config")
    put(tmp_path, dict.fromkeys(configs, "url = https://TOKEN@example.invalid/a\n"))
    catalogue._forget_credentials(tmp_path)
    assert {(tmp_path / n).read_text() for n in configs} == {"url = https://example.invalid/a\n"}


def published(root):
    pyproject = read_pyproject(root)
    settings = read_settings(root, pyproject)
    wheel = python_files.distribution(root, pyproject, settings).files
    return set(wheel), set(source_files.for_sdist(root, pyproject, settings, wheel.values()))


@needs_git
def test_untracked_secrets_and_ignored_code_are_not_published(tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr(progress, "say", said.append)
    table = '[project]\nname = "pkg"\nversion = "1"\n[tool.torchweld]\n'
    table += 'packages = ["src/pkg", "src/pkg/named.key"]\n'
    put(tmp_path, {"pyproject.toml": table, "src/pkg/__init__.py": "", "src/pkg/ca.pem": ""})
    git(tmp_path, "init")
    git(tmp_path, "add", ".")
    loose = ("server.key", "credentials.json", "prod.env", "named.key", "new.py")
    put(tmp_path, {f"src/pkg/{name}": "" for name in loose})
    put(tmp_path, {".git/info/exclude": "mine/\n", "mine/a.cpp": "", "new.h": ""})
    wheel, sdist = published(tmp_path)
    assert wheel == {"pkg/__init__.py", "pkg/ca.pem", "pkg/named.key", "pkg/new.py"}
    assert sdist == {"pyproject.toml", "new.h", *(f"src/{name}" for name in wheel)}
    assert len(said) == 4


def test_a_readme_above_the_project_is_refused(tmp_path):
    table = '[project]\nname = "pkg"\nversion = "1"\nreadme = "../README.md"\n'
    put(tmp_path, {"README.md": "", "pkg/pyproject.toml": table})
    assert "outside the project" in refusal(published, tmp_path / "pkg").message


def test_an_edited_property_sheet_is_left_alone(tmp_path):
    path = tmp_path / "torchweld.props"
    props.write(path, "<Project>1</Project>\n")
    props.write(path, "<Project>2</Project>\n")
    for text in (path.read_text().replace(">2<", ">mine<"), "<Project/>"):
        path.write_text(text)
        assert refusal(props.write, path, "<Project>3</Project>\n").id == "bad-project"
        assert path.read_text() == text


def test_a_preset_keeps_what_the_user_added(tmp_path):
    path = presets.add(tmp_path, "kit", tmp_path / "old.cmake", {})
    path.write_text(path.read_text().replace('"Release"', '"MinSizeRel", "MINE": "ON"'))
    presets.add(tmp_path, "kit", tmp_path / "new.cmake", {})
    preset, _ = json.loads(path.read_text())["configurePresets"]
    assert preset["cacheVariables"].items() >= {("MINE", "ON"), ("CMAKE_BUILD_TYPE", "MinSizeRel")}
    assert preset["toolchainFile"].endswith("new.cmake")


def test_a_failed_install_puts_a_develop_install_back(tmp_path):
    site, source = tmp_path / "site", tmp_path / "source"
    entry_points = "[console_scripts]\ntool = my_ops:main\n"
    put(source, {"my_ops.egg-info/entry_points.txt": entry_points})
    before = {"My-Ops.egg-link": f"{source}\n.", "easy-install.pth": f"{source}\n", "tool": "run"}
    put(site, before)

    def pip(*arguments, **variables):
        (site / "My-Ops.egg-link").unlink()
        (site / "tool").unlink()
        (site / "easy-install.pth").write_text("")
        return SimpleNamespace(ok=False, output="")

    folders = dict.fromkeys(("platlib", "purelib", "scripts"), site)
    torch = SimpleNamespace(root=site / "t")
    environment = SimpleNamespace(folders=folders, sites=[site], pip=pip, torch=torch)
    wheel = built_for.read(make_wheel(tmp_path, "my_ops", "1.0"))
    with pytest.raises(TorchweldError), transaction.installed([wheel], environment, tmp_path):
        pass
    assert {name: (site / name).read_text() for name in before} == before


def test_a_renamed_wheel_is_told_its_name(tmp_path):
    wheel = built_for.read(make_wheel(tmp_path, "ops", "1.0").rename(tmp_path / "demo.whl"))
    assert "ops-1.0-" in fitness.objection(wheel, SimpleNamespace(python=PYTHON)).fix


def test_two_different_files_of_one_name_are_refused(tmp_path):
    make_wheel(tmp_path / "a", "ops", "1.0")
    make_wheel(tmp_path / "b", "ops", "1.0", requires=["numpy"])
    message = refusal(write_index, tmp_path).message
    assert "a/ops-1.0" in message
    assert "b/ops-1.0" in message


@pytest.mark.parametrize(("package", "is_ours"), [("Torch", True), ("ZLIB", False)])
def test_a_cmake_project_of_torch_is_built_here(tmp_path, package, is_ours):
    put(tmp_path, {"CMakeLists.txt": f"find_package({package})"})
    assert supplier._is_built_here(tmp_path) is is_ours


def test_a_dependency_is_fetched_with_its_query():
    item = {"is_direct": True, "download_info": {"url": "https://example.invalid/a.whl?sig=1"}}
    assert dependencies._exactly("a", item) == "a @ https://example.invalid/a.whl?sig=1"
