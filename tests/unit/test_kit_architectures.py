import pytest
from fake_machine import CUDA, FakeMachine
from hypothesis import given
from hypothesis import strategies as st

from torchweld.base.findings import TorchweldError, UsageError
from torchweld.kit.cuda import architectures
from torchweld.kit.cuda.architectures import Architecture, Wanted, parse, spelt
from torchweld.target.platform import Platform

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("9.0a 8.6;8.6+PTX", "8.6+PTX;9.0a"),
        ('"Ampere;Hopper"', "8.0;8.6+PTX;9.0+PTX"),
        ("sm_86,120", "8.6;12.0"),
        (" ; ", ""),
    ],
)
def test_spellings(text, meaning):
    assert spelt(parse(text)) == meaning


@given(
    st.lists(
        st.builds(Architecture, st.integers(35, 130), st.sampled_from(["", "a"]), st.booleans()),
        unique_by=lambda each: each.number,
    )
)
def test_what_is_spelt_reads_back(some):
    assert parse(spelt(some)) == sorted(some)


@pytest.mark.parametrize("text", ["Amper", "8", "8.6;$(id)", "8.6+"])
def test_a_mistake_is_wrong_usage(text):
    with pytest.raises(UsageError, match="not a GPU architecture"):
        parse(text)


def test_the_option_then_the_variable_then_the_gpu_then_torch(tmp_path):
    fake = FakeMachine(tmp_path, "windows")
    torch = fake.torch("12.8")
    fake.files({torch.lib_dir / "torch_python.dll": b"\0sm_scale\0sm_70 sm_90 compute_90\0"})

    def wanted(option=None, platform=Platform.WINDOWS):
        return spelt(architectures.wanted(option, platform, torch, fake.machine).architectures)

    assert wanted() == "7.0;9.0+PTX"
    fake.gpu("8.9")
    assert wanted() == "8.9+PTX"
    assert wanted(platform=Platform.LINUX) == "7.0;9.0+PTX"
    fake.set(TORCH_CUDA_ARCH_LIST="7.5")
    assert (wanted(), wanted("8.0"), wanted("native")) == ("7.5", "8.0", "8.9+PTX")


def test_a_libtorch_has_its_list_among_its_build_flags(tmp_path):
    fake = FakeMachine(tmp_path, "linux")
    torch = fake.torch("12.8")
    flags = b"-gencode;arch=compute_80,code=sm_80;-gencode;arch=compute_90,code=compute_90\n"
    fake.files({torch.lib_dir / "libtorch_cuda.so": b"NVCC architecture flags: " + flags})
    assert spelt(architectures.of_torch(torch)) == "8.0;9.0+PTX"


@pytest.mark.parametrize(
    ("cuda", "asked", "built", "warns"),
    [
        ("12.8", "8.6;12.0", "8.6;12.0", False),
        ("13.0", "6.1;7.0;8.6", "8.6", True),
        ("12.4", "8.6;12.0", "8.6;9.0+PTX", True),
        ("12.8", "12.1", "12.0+PTX", True),
        ("13.0", "", "7.5;8.0;9.0;10.0;12.0+PTX", False),
    ],
)
def test_the_list_is_cut_to_what_nvcc_knows(cuda, asked, built, warns):
    kept, findings = architectures.cut(Wanted(parse(asked), "a test"), list(CUDA[cuda][2]), cuda)
    assert spelt(kept) == built
    assert [each.id for each in findings] == ["gpu-arch-unsupported"] * warns


@pytest.mark.parametrize(("cuda", "asked"), [("13.0", "6.1"), ("12.4", "10.0a")])
def test_nothing_left_is_an_error(cuda, asked):
    with pytest.raises(TorchweldError, match="gpu-arch-unsupported"):
        architectures.cut(Wanted(parse(asked), "a test"), list(CUDA[cuda][2]), cuda)
