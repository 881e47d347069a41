from dataclasses import replace

import pytest
from fake_machine import FakeMachine
from source_support import checkout

from torchweld.target.platform import Platform
from torchweld.torch_source import checkout as checkouts
from torchweld.torch_source import compilers
from torchweld.torch_source.request import SourceRequest


@pytest.fixture
def choose(tmp_path, empty_cache):
    read = checkouts.read(checkout(tmp_path / "pt"))

    def chosen(fake, **options):
        request = replace(SourceRequest(read.root, platform=fake.host), **options)
        return compilers.choose(request, read, fake.machine)

    return chosen


def errors(found):
    return [each.id for each in found.findings if each.severity == "error"]


def test_the_named_toolkit_is_chosen_among_several(tmp_path, choose):
    fake = FakeMachine(tmp_path, "linux").gcc("12.2.0").cuda("12.8").cuda("13.0")
    found = choose(fake, cuda="12.8", cuda_architectures="8.6")
    assert (found.cuda.version, found.cuda.architectures) == ("12.8", ("8.6",))
    assert choose(fake, cuda="auto").cuda.version == "13.0"


def test_a_toolkit_that_is_not_installed_is_an_error_and_not_a_download(tmp_path, choose):
    found = choose(FakeMachine(tmp_path, "linux").gcc("12.2.0").cuda("13.0"), cuda="12.8")
    assert errors(found) == ["cuda-toolkit-not-found"]
    assert "CUDA 13.0" in found.findings[0].evidence[0]
    # The other checks still have a compiler to look at.
    assert found.gcc.version == "12.2.0"


def test_cuda_is_on_by_default_only_with_a_toolkit_and_a_gpu(tmp_path, choose):
    fake = FakeMachine(tmp_path, "linux").gcc("12.2.0").cuda("12.8")
    without = choose(fake)
    assert (without.cuda, [each.id for each in without.findings]) == (None, ["cuda-left-out"])
    assert choose(fake.gpu("8.6")).cuda.architectures == ("8.6+PTX",)
    assert choose(fake, cuda="cpu").cuda is None


def test_a_compiler_that_cuda_refuses_is_named(tmp_path, choose):
    found = choose(FakeMachine(tmp_path, "linux").gcc("99.1.0").cuda("12.8"), cuda="12.8")
    assert errors(found) == ["gcc-too-new-for-cuda"]


def test_an_x86_prompt_gives_way_to_the_x64_tools(tmp_path, choose):
    fake = FakeMachine(tmp_path, "windows").sdk().studio("VS", "17.14", "14.44.35207")
    found = choose(fake.set(VSCMD_ARG_TGT_ARCH="x86"), platform=Platform.WINDOWS)
    assert found.msvc.bin_dir.match("Hostx64/x64")
    assert [(each.id, each.severity) for each in found.findings] == [("x86-toolchain", "note")]
