"""Downloading MSVC, from a server on the loopback interface that speaks Microsoft's formats."""

import ssl
import subprocess
from contextlib import suppress

import pytest
from fake_machine import FakeMachine, toolset_files
from hypothesis import given
from hypothesis import strategies as st
from microsoft import INSTALLERS, installer, serving, vsix
from support import REPOSITORY

from torchweld.base.findings import TorchweldError
from torchweld.kit import compilers, conda, network, pypi
from torchweld.kit.model import KitRequest
from torchweld.kit.msvc import manifest, transfer, unpack
from torchweld.target.platform import Platform

SDK = REPOSITORY / "tests/data/sdk"
TOOLSETS = {"14.39.17.9": "14.39.33519", "14.44.17.14": "14.44.35207"}
REDIST = "VC/Redist/MSVC/14.44.35112"


def publish(server, extra_header="include/a%2Bb.h", more_sdk=(), **options):
    parts = {}
    for short, version in TOOLSETS.items():
        root = f"VC/Tools/MSVC/{version}/"
        tools = root + "bin/HostX64/x64/"
        contents = {
            "CRT.Headers": {**toolset_files(version, cl=False), root + extra_header: ""},
            "CRT.x64.Desktop": {root + "lib/x64/libcmt.lib": ""},
            "CRT.x64.Store": {root + "Lib/X64/oldnames.lib": ""},
            "Tools.HostX64.TargetX64": {tools + "cl.exe": "", tools + "vctip.exe": ""},
            "Tools.HostX64.TargetX64.Res": {tools + "1033/clui.dll": ""},
        }
        parts |= {f"{short}.{part}": vsix(files) for part, files in contents.items()}
    # As in Microsoft's list, the older toolset has no runtime of its own.
    runtime = ("x64/Microsoft.VC143.CRT/msvcp140.dll", "debug_nonredist/x64/msvcp140d.dll")
    parts["14.44.17.14.CRT.Redist.X64"] = vsix({f"{REDIST}/{each}": "" for each in runtime})
    sdk = {f"{name}-x86_en-us.msi": (SDK / "sdk.msi").read_bytes() for name in INSTALLERS}
    sdk |= {each.name: each.read_bytes() for each in SDK.glob("*.cab")}
    server.publish(parts, sdk | dict(more_sdk), **options)
    return server


@pytest.fixture
def pip(monkeypatch, empty_cache):
    """pip's settings, on a machine that has no proxy and no certificates of its own."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", *network._BUNDLE_VARIABLES):
        monkeypatch.delenv(name.lower(), raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setattr(transfer.time, "sleep", lambda _: None)
    monkeypatch.setattr(pypi, "pip_settings", lambda: settings)
    settings = {}
    return settings


@pytest.fixture
def microsoft(pip):
    with serving() as server:
        yield publish(server)


@pytest.fixture
def fake(tmp_path, microsoft):
    return FakeMachine(tmp_path, "windows").having(msvc_channel=microsoft.channel)


def choose(fake, cuda=None, accept=True, **request):
    request = KitRequest(accept_msvc_license=accept, **request)
    torch = fake.torch(cuda, "2.8.0", "windows")
    return compilers.choose(request, torch, needs_cuda=bool(cuda), machine=fake.machine).msvc


def trees(fake):
    return [each.name for each in fake.machine.downloads.glob("msvc/14*")]


@pytest.mark.parametrize("host", ["windows", "linux"])
def test_headers_and_libraries_are_downloaded_once(tmp_path, microsoft, host):
    fake = FakeMachine(tmp_path, host).having(msvc_channel=microsoft.channel)
    msvc = choose(fake)
    assert (msvc.version, msvc.sdk_version) == ("14.44.35207", "10.0.26100.0")
    assert (msvc.include_dirs[2] / "Windows.h").read_text() == "content of f2\n"
    assert (msvc.lib_dirs[2] / "kernel32.Lib").read_text() == "content of f5\n"
    assert (msvc.lib_dirs[0] / "oldnames.lib").is_file()
    assert (msvc.include_dirs[0] / "a+b.h").is_file()
    assert not msvc.has_compiler
    assert not list(fake.machine.downloads.glob("msvc/payloads*"))
    microsoft.requests.clear()
    assert choose(fake, accept=False) == msvc
    assert microsoft.requests == []


def test_cl_is_added_when_it_is_needed(fake):
    choose(fake)
    programs = choose(fake, compiler="msvc").bin_dir
    assert sorted(each.name for each in programs.iterdir()) == ["1033", "cl.exe"]


def test_an_older_toolset_is_downloaded_for_an_older_cuda(fake):
    fake.sdk().studio("VS", "17.14", "14.44.35207").cuda("12.1")
    msvc = choose(fake, cuda="12.1")
    assert msvc.version == "14.39.33519"
    redist = msvc.toolset_dir.parents[3] / REDIST
    assert [each.name for each in redist.rglob("*.dll")] == ["msvcp140.dll"]


@pytest.mark.parametrize("folder", ["Installers/", "Installers\\"])
def test_an_sdk_is_read_with_either_separator(fake, microsoft, folder):
    publish(microsoft, folder=folder)
    assert choose(fake).sdk_version == "10.0.26100.0"


def test_an_installer_may_have_no_files(fake, microsoft, tmp_path):
    empty = installer("Windows SDK Desktop Headers x64", {}, tmp_path)
    publish(microsoft, more_sdk=empty)
    assert choose(fake)
    assert microsoft.starts(next(iter(empty))) == [0]


def test_nvcc_gets_vcvars_scripts_and_the_tree_is_left_alone(fake):
    fake.sdk().studio("VS", "17.14", "14.44.35207").cuda("12.8")
    before = sorted((fake.root / "VS").rglob("*"))
    msvc = choose(fake, cuda="12.8")
    assert (msvc.bin_dir / "cl.exe").is_file()
    assert (msvc.bin_dir.parents[5] / "Auxiliary/Build/vcvarsall.bat").is_file()
    assert sorted((fake.root / "VS").rglob("*")) == before
    fake.files({f"VS/VC/Auxiliary/Build/{name}.bat": "" for name in ("vcvarsall", "vcvars64")})
    assert choose(fake, cuda="12.8").bin_dir.is_relative_to(fake.root / "VS")


def test_a_mirror_may_be_a_folder(fake, microsoft, tmp_path):
    (mirror := tmp_path / "my mirror").mkdir()
    microsoft.address = mirror.as_uri()
    for name, data in publish(microsoft).files.items():
        (mirror / name).write_bytes(data)
    assert choose(fake.having(msvc_channel=(mirror / "channel.json").as_uri()))


@pytest.mark.parametrize("named_in", ["pip", "variable"])
def test_a_proxy_is_used_unless_the_host_is_exempt(fake, microsoft, pip, monkeypatch, named_in):
    with serving() as proxy:
        proxy.files = microsoft.files
        if named_in == "pip":
            pip["proxy"] = proxy.address.removeprefix("http://")
        else:
            monkeypatch.setenv("HTTP_PROXY", proxy.address)
        assert choose(fake)
        assert proxy.requests and not microsoft.requests
        proxy.requests.clear()
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert choose(fake, compiler="msvc")
        assert microsoft.requests and not proxy.requests


@pytest.fixture
def company(pip, tmp_path):
    """A server with a certificate that nobody trusts yet, and that certificate's file."""
    certificate, key = tmp_path / "root.pem", tmp_path / "key.pem"
    names = ["-subj", "/CN=Company", "-addext", "subjectAltName=IP:127.0.0.1"]
    names += ["-addext", "basicConstraints=CA:FALSE"]
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(tls) as server:
        yield publish(server), certificate


@pytest.mark.parametrize("named_in", ["pip", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_companys_certificate_is_trusted_once_named(
    company, pip, monkeypatch, tmp_path, named_in
):
    server, certificate = company
    fake = FakeMachine(tmp_path, "windows").having(msvc_channel=server.channel)
    with pytest.raises(TorchweldError, match=r"(?s)download-failed.*root certificate"):
        choose(fake)
    if named_in == "pip":
        pip["cert"] = str(certificate)
    else:
        monkeypatch.setenv(named_in, str(certificate))
    assert choose(fake)


def test_a_redirect_cannot_leave_tls(company, microsoft, pip):
    server, pip["cert"] = company[0], str(company[1])
    server.redirects["channel"] = microsoft.channel
    with pytest.raises(ValueError, match="not an https address"):
        transfer.read(server.channel, "https")
    assert microsoft.requests == []


def test_uv_is_told_to_trust_the_system_and_the_solver_gets_pips_proxy(microsoft, pip, monkeypatch):
    pip["proxy"] = microsoft.address
    assert network.variables(pip)["UV_SYSTEM_CERTS"] == "1"
    with serving() as channel:
        monkeypatch.setenv("TORCHWELD_CONDA_CHANNEL", f"{channel.address}/forge")
        with pytest.raises(TorchweldError, match="download-failed"):
            conda.prefix(["anything"], Platform.WINDOWS)
        assert microsoft.requests and not channel.requests


@pytest.mark.parametrize("confirm", [None, lambda _: False], ids=["unattended", "declined"])
def test_without_the_licence_nothing_is_asked_of_the_network(fake, microsoft, confirm):
    with pytest.raises(TorchweldError, match=r"(?s)msvc-not-installed.*--accept-msvc-license"):
        choose(fake.having(confirm=confirm), accept=False)
    assert microsoft.requests == []


def test_the_licence_can_be_accepted_at_a_prompt(fake):
    questions = []
    assert choose(fake.having(confirm=lambda text: not questions.append(text)), accept=False)
    assert len(questions) == 1 and "licence, https://" in questions[0]


def test_the_licence_can_be_accepted_by_a_variable(fake):
    assert choose(fake.set(TORCHWELD_ACCEPT_MSVC_LICENSE="1"), accept=False)


def test_a_later_run_goes_on_where_a_broken_one_stopped(fake, microsoft):
    microsoft.cuts["libraries.cab"] = [10, 20, 30, 40]
    with pytest.raises(TorchweldError, match="download-failed"):
        choose(fake)
    assert trees(fake) == []
    assert choose(fake)
    assert microsoft.starts("libraries.cab") == [0, 10, 20, 30, 40]
    assert microsoft.starts("headers.cab") == [0]


def test_a_server_that_cannot_resume_starts_again(fake, microsoft):
    microsoft.cuts["headers.cab"], microsoft.resumes = [10], False
    assert (choose(fake).include_dirs[1] / "stdio.h").read_text() == "content of f1\n"


@pytest.mark.parametrize(
    ("name", "data", "says"),
    [
        ("headers.cab", b"changed", "SHA-256"),
        ("headers.cab", None, "404"),
        ("channel.json", b"<html>Sign in to this network</html>", "not a Visual Studio manifest"),
        ("VisualStudio.vsman", b'{"packages": []}', "no toolset"),
    ],
)
def test_a_wrong_answer_installs_nothing(fake, microsoft, name, data, says):
    del microsoft.files[name]
    if data:
        microsoft.files[name] = data
    with pytest.raises(TorchweldError, match=f"(?s)download-failed.*{says}"):
        choose(fake)
    assert trees(fake) == []


@pytest.mark.parametrize("name", ["../" * 6 + "out.h", "%2e%2e%2fout.h", "..\\out.h", "C:/out.h"])
def test_a_package_cannot_write_outside_its_folder(fake, microsoft, tmp_path, name):
    publish(microsoft, extra_header=name)
    with pytest.raises(TorchweldError, match="outside its folder"):
        choose(fake)
    assert not list(tmp_path.rglob("*out.h"))


def test_a_channel_over_tls_cannot_lead_to_plain_http(microsoft):
    with pytest.raises(ValueError, match="not an https address"):
        transfer.read(f"{microsoft.address}/channel", "https")
    assert microsoft.requests == []


@given(parts=st.lists(st.text("a./\\: ", max_size=3), min_size=1, max_size=3))
def test_any_name_stays_inside_or_is_refused(tmp_path_factory, parts):
    root = tmp_path_factory.getbasetemp() / "tree"
    with suppress(ValueError):
        assert root.resolve() in unpack.Tree(root).place(parts).resolve().parents


@given(st.binary(max_size=20) | st.just(b'{"packages": [{"id": 1}]}'))
def test_anything_but_a_manifest_is_a_value_error(data):
    with pytest.raises(ValueError, match="manifest"):
        manifest.select(data, with_compiler=False, suits=bool)
