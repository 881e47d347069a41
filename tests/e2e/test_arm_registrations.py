"""Initialisation order in Arm code. Nothing is run, so nothing but the bundled clang is needed."""

import pytest
from audit_lab import Lab, ids, run
from audit_miniature import DEFINES_A, MINIATURE, NAMES_A, USES_A

from torchweld.binary import literals
from torchweld.binary.images import read_image
from torchweld.binary.instructions import aarch64
from torchweld.diagnose.audit import audit
from torchweld.kit import llvm, sysroot
from torchweld.registration import init_order
from torchweld.target.platform import Platform

FREESTANDING = MINIATURE.replace("#include <typeinfo>", "namespace std { class type_info; }")
LEVELS = ("-O0", "-O2", "-O2 -fno-plt", "-O2 -mbranch-protection=standard")


@pytest.fixture(
    params=[
        *(f"clang {each}" for each in LEVELS),
        *(pytest.param(f"g++ {each}", marks=pytest.mark.slow) for each in LEVELS),
    ]
)
def compile_all(request, tmp_path):
    name, *flags = request.param.split()
    gcc = sysroot.gcc(Platform.LINUX_AARCH64, "2_28", 14).value.cxx if name == "g++" else None
    lab = Lab(tmp_path, "linux-aarch64")
    return lambda **sources: [
        lab.compile(FREESTANDING + source, *flags, name=stem, compiler=gcc)
        for stem, source in sources.items()
    ]


def linked(name, units, *flags):
    output = units[0].with_name(name)
    run(*llvm.tool("ld.lld"), "-shared", "--eh-frame-hdr", *flags, *units, "-o", output)
    return output


def stems(paths):
    return [each.stem for each in paths]


@pytest.mark.parametrize("flags", [[], ["-s", "--no-relax"]])
def test_users_wait_for_the_definer_in_objects_and_libraries(compile_all, flags):
    units = compile_all(typed=USES_A, plain="int idle;", named=NAMES_A, definer=DEFINES_A)
    ordering = init_order.order(units)
    assert stems(ordering.sources) == ["plain", "definer", "typed", "named"]
    assert ids(audit(units, None)) == ["static-init-order"] * 2

    wrong, right = linked("wrong.so", units, *flags), linked("right.so", ordering.sources, *flags)
    assert read_image(wrong).platform is Platform.LINUX_AARCH64
    assert ids(audit([wrong], None)).count("static-init-order") == 2
    assert "static-init-order" not in ids(audit([right], None))


def test_a_kernel_that_uses_a_class_when_called_makes_no_cycle(compile_all):
    later = """
    static void kernel() { c10::getCustomClassType<c10::intrusive_ptr<B>>(); }
    BLOCK { torch::class_<A>("demo", "Alpha"); m._def("function", nullptr, &kernel); }
    """
    second = 'BLOCK { torch::class_<B>("demo", "Beta"); m.takes<A>("f"); }'
    ordering = init_order.order(compile_all(second=second, first=later))
    assert (stems(ordering.sources), ordering.findings) == (["first", "second"], [])


def test_a_definition_is_followed_through_calls(compile_all):
    units = compile_all(
        helper='int register_a() { static torch::class_<A> once("demo", "Alpha"); return 0; }',
        user=USES_A,
        relay="int register_a();\nint register_all() { return register_a(); }",
        caller="int register_all();\nstatic int done = register_all();",
    )
    (dependency,) = init_order.dependencies(units)
    assert (dependency.user.stem, stems(dependency.definers)) == ("user", ["caller"])


@pytest.mark.parametrize("name", ["ab", "abc", "demo", "Alpha", "Packed", "packing", "Weighted"])
def test_a_short_name_is_found_in_the_instructions_that_store_it(tmp_path, name):
    source = f'void spell(char* to) {{ __builtin_memcpy(to, "{name}", {len(name)}); }}'
    image = read_image(linked("name.so", [Lab(tmp_path, "linux-aarch64").compile(source, "-O2")]))
    assert literals.spelt_in_code(image.code(), name.encode(), aarch64)
    assert not literals.spelt_in_code(image.code(), name[:-1].encode() + b"!", aarch64)
