from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchweld.base.findings import TorchweldError
from torchweld.compile import gpu_targets, plan
from torchweld.kit.model import Cuda, Gcc, Kit, Msvc, Python, Torch
from torchweld.project.model import Target
from torchweld.target.platform import Platform
from torchweld.toolchain import nvcc_flags, nvcc_steps
from torchweld.toolchain.model import Compile
from torchweld.toolchain.nvcc import Nvcc

pytestmark = pytest.mark.usefixtures("empty_cache")

CUDA = Cuda(Path("c"), "13.0", Path("nvcc"), (), (), ("8.6+PTX",), (75, 86, 90))
KITS_OWN = ["-gencode=arch=compute_86,code=sm_86", "-gencode=arch=compute_86,code=compute_86"]
HOPPER = "arch=compute_90a,code=sm_90a"


def kit_for(platform):
    platform = Platform(platform)
    torch = Torch(Path("t"), platform, "2.13.0", "13.0", True, Path("t/include"))
    python = Python(platform, "3.11", Path("python"), Path("include"), Path("libs"))
    host = {"msvc": Msvc(Path("14.44"), Path("sdk"), "10")} if platform.is_windows else {}
    host = host or {"gcc": Gcc(Path("g++"), Path("gcc"), "12", Path("lib"))}
    return Kit(platform, torch, python, cuda=CUDA, **host)


def command(platform="linux", source="k.cu", **job):
    nvcc = Nvcc(kit_for(platform))
    job = Compile(Path(source), "cuda", Path("."), **job)
    return nvcc.compile(job, Path("out")), nvcc.untranslated(job)


@pytest.mark.parametrize(
    ("flags", "targets", "left_out"),
    [
        ([], KITS_OWN, 0),
        (["-gencode", HOPPER], [f"-gencode={HOPPER}"], 0),
        (["-arch=sm_75"], ["-arch=sm_75"], 0),
        (["-arch", "native"], KITS_OWN, 0),
        (["-arch=sm_60"], KITS_OWN, 1),
        (
            ["--generate-code=arch=compute_60,code=sm_60", f"-gencode {HOPPER}"],
            [f"-gencode={HOPPER}"],
            1,
        ),
    ],
)
def test_a_projects_architectures_stand_if_nvcc_knows_them(flags, targets, left_out):
    read = nvcc_flags.read(flags, CUDA)
    assert (read.targets, len(read.left_out), read.other) == (targets, left_out, [])


def codes(*names):
    return [f"-gencode=arch=compute_{name.split('_')[1]},code={name}" for name in names]


@pytest.mark.parametrize(
    ("gpus", "own", "target", "expected"),
    [
        ("8.6", [], "k", ["sm_86"]),
        ("8.6+PTX", [], "k", ["sm_86", "compute_86"]),
        # The project's nearest code that runs on the GPU, and no other.
        ("8.6", ["sm_60", "sm_75", "sm_80", "sm_90"], "k", ["sm_80"]),
        ("9.0", ["sm_80", "sm_90a"], "k", ["sm_90a"]),
        ("7.5;9.0", ["sm_80", "sm_90a"], "k", ["sm_75", "sm_90a"]),
        ("8.6", ["sm_75"], "k", ["sm_86"]),
        # Written for one architecture.
        ("8.6", ["sm_90a"], "k", ["sm_90a"]),
        ("9.0", ["sm_80"], "attention_sm80", ["sm_80"]),
    ],
)
def test_the_users_gpus_come_before_a_projects_list(gpus, own, target, expected):
    cuda = replace(CUDA, architectures=tuple(gpus.split(";")), known_architectures=(75, 80, 86, 90))
    job = Compile(Path("k.cu"), "cuda", Path("."), flags=("-lineinfo", *codes(*own)))
    assert gpu_targets.fitted(job, target, cuda) == job
    fitted = gpu_targets.fitted(job, target, replace(cuda, architectures_requested=True))
    assert fitted.flags == ("-lineinfo", *codes(*expected))


@given(
    st.lists(st.sampled_from(["-gencode", "-Xcompiler", "-t", "-rdc", "=", ",", '"', "sm_9", ""]))
)
def test_any_flags_leave_something_to_compile_for(flags):
    assert nvcc_flags.read(flags, CUDA).targets


def test_host_flags_are_translated_for_cl():
    flags = ("-Xcompiler", "-fPIC,-mavx2 -fopenmp", "--compiler-options", "/MT", "-lineinfo")
    spelt, left_out = command("windows", flags=flags)
    assert {"-Xcompiler=/arch:AVX2", "-Xcompiler=/openmp:llvm", "-lineinfo"} <= set(spelt)
    assert not any("fPIC" in each or "/MT" in each for each in spelt)
    assert left_out == ["/MT"]


def test_a_project_can_undefine_torchs_defaults():
    own = ("-U__CUDA_NO_HALF_OPERATORS__", "-std=gnu++23")
    target = Target("k", "static", (Path("k.cu"),), cuda_flags=own)
    (job,), _ = plan.compile_jobs(target, Path("."), kit_for("linux"))
    spelt = Nvcc(kit_for("linux")).compile(job, Path("out"))
    assert "-D__CUDA_NO_HALF_OPERATORS__=1" not in spelt
    assert {"-D__CUDA_NO_HALF_CONVERSIONS__=1", "-std=c++20"} <= set(spelt)


@pytest.mark.parametrize("name", ["`id`.cu", "$(id).cu"])
def test_a_name_that_nvccs_shell_would_run_is_refused(name):
    with pytest.raises(TorchweldError, match="Rename"):
        command(source=name)


PREPROCESS = 'gcc -E k.cu -o "a b/{}.ii"'
HOST = [
    PREPROCESS.format("host"),
    'cudafe++ --gen_module_id_file --module_id_file_name id "a b/host.ii"',
]
DEVICE = [
    PREPROCESS.format("gpu"),
    '"$P/cicc" --module_id_file_name id "a b/gpu.ii" -o k.ptx',
    "ptxas k.ptx -o k.cubin",
]
FATBINARY, OBJECT = "fatbinary --create=k.fatbin", "gcc -c k.cpp -o k.o"


def dry_run(*commands):
    return "nvcc warning : old\n#$ P=/c/nvvm/bin\n" + "".join(f"#$ {each}\n" for each in commands)


@pytest.mark.parametrize(
    "commands",
    [(*HOST, *DEVICE, FATBINARY, "rm k.fatbin", OBJECT), (*DEVICE, FATBINARY, *HOST, OBJECT)],
    ids=["host first", "host last"],
)
def test_steps_are_sorted_into_passes(commands):
    steps = nvcc_steps.parse(dry_run(*commands))
    assert (steps.host.preprocess, steps.host.text) == (["gcc", "-E", "k.cu"], "a b/host.ii")
    assert steps.host.tools == [["cudafe++", "--module_id_file_name", "id", "a b/host.ii"]]
    assert [[*map(nvcc_steps.program, each.tools)] for each in steps.devices] == [["cicc", "ptxas"]]
    assert (steps.fatbinary, steps.last, steps.module_name) == (
        FATBINARY.split(),
        OBJECT.split(),
        "id",
    )


@pytest.mark.parametrize(
    "odd", ["newtool k.ptx", "ptxas unknown.ptx", 'gcc -E "k.cu', "gcc -E k.cu > log"]
)
def test_steps_that_are_not_understood_are_left_to_nvcc(odd):
    assert nvcc_steps.parse(dry_run(*HOST, *DEVICE, odd, FATBINARY, OBJECT)) is None


@given(st.lists(st.sampled_from([*HOST, *DEVICE, FATBINARY, OBJECT, "", '"'])))
def test_no_step_is_ever_lost(commands):
    steps = nvcc_steps.parse(dry_run(*commands))
    passes = [steps.host, *steps.devices] if steps else []
    assert steps is None or sum(1 + len(each.tools) for each in passes) + 2 == len(commands)
