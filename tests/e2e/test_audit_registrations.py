"""Link order, dropped libraries and models.

Most tests compile against a few lines that declare torch's registration functions under their real
names, which takes a hundredth of the time of torch's headers. The last ones use the real headers.
"""

import subprocess
import zipfile

import pytest
from audit_lab import ids, lab_for, text
from audit_miniature import DEFINES_A, MINIATURE, NAMES_A, USES_A, core
from support import finding_ids, torchweld_json, write_files

from torchweld.binary import archives, objects
from torchweld.diagnose.audit import audit
from torchweld.registration import init_order

MAIN = "int main() { return 0; }"


@pytest.fixture(params=["linux", "windows"])
def lab(request):
    return lab_for(request, request.param)


@pytest.fixture(
    params=["linux clang++ -O2", "linux g++ -O0", "linux g++ -O2", "windows clang++ -O2"]
)
def build(request):
    """The lab, and a function that compiles named sources with one compiler."""
    platform, compiler, level = request.param.split()
    lab = lab_for(request, platform)
    chosen = compiler if compiler == "g++" else None
    return lab, lambda **sources: [
        lab.compile(MINIATURE + source, level, name=name, compiler=chosen)
        for name, source in sources.items()
    ]


def stems(paths):
    return [each.stem for each in paths]


def beside(lab):
    return [] if lab.is_windows else ["-Wl,-rpath,$ORIGIN"]


def model(folder, *ops):
    code = "def forward(self, x):\n" + "".join(f"  x = ops.{each}(x)\n" for each in ops)
    with zipfile.ZipFile(folder / "model.pt", "w") as archive:
        archive.writestr("model/code/__torch__.py", code)
    return folder / "model.pt"


def test_users_wait_for_the_definer_in_objects_archives_and_programs(build):
    lab, compile_all = build
    units = compile_all(typed=USES_A, plain=MAIN, named=NAMES_A, definer=DEFINES_A)
    ordering = init_order.order(units)
    assert stems(ordering.sources) == ["plain", "definer", "typed", "named"]
    assert (stems(ordering.moved), ordering.findings) == (["typed", "named"], [])
    assert init_order.order(ordering.sources).moved == []

    members = archives.members(lab.archive("all", *units, thin=True))
    assert [each.path.stem for each in init_order.order(members).sources] == stems(ordering.sources)
    assert ids(audit(units, None)) == ["static-init-order"] * 2

    library = core(lab)
    wrong = lab.program("app/wrong", *units, library, flags=beside(lab))
    right = lab.program("app/right", *ordering.sources, library, flags=beside(lab))
    assert ids(audit([wrong], None)) == ["static-init-order"] * 2
    assert audit([right], None) == []


def test_a_kernel_that_uses_a_class_when_called_makes_no_cycle(build):
    _, compile_all = build
    later = """
    static void kernel() { c10::getCustomClassType<c10::intrusive_ptr<B>>(); }
    const char* described() { return "__torch__.torch.classes.demo.Beta"; }
    BLOCK {
      torch::class_<A>("demo", "Alpha");
      m._def("function", nullptr, &kernel);
      m._def("lambda", nullptr, [] { c10::getCustomClassType<c10::intrusive_ptr<B>>(); });
    }
    """
    units = compile_all(
        second='BLOCK { torch::class_<B>("demo", "Beta"); m.takes<A>("f"); }', first=later
    )
    ordering = init_order.order(units)
    assert (stems(ordering.sources), ordering.findings) == (["first", "second"], [])


def test_a_class_is_defined_by_whoever_calls_the_function_that_defines_it(build):
    _, compile_all = build
    units = compile_all(
        helper='int register_a() { static torch::class_<A> once("demo", "Alpha"); return 0; }',
        user=USES_A,
        careful='int register_a();\nBLOCK { register_a(); m.takes<A>("f"); }',
        relay="int register_a();\nint register_all() { return register_a(); }",
        caller="int register_all();\nstatic int done = register_all();",
    )
    (dependency,) = init_order.dependencies(units)
    assert (dependency.user.stem, dependency.class_name) == ("user", "A")
    assert stems(dependency.definers) == ["careful", "caller"]


def test_a_cycle_names_both_files(lab):
    sources = {
        "bystander": USES_A,
        "one": 'BLOCK { torch::class_<A>("demo", "Alpha"); m.takes<B>("f"); }',
        "two": 'BLOCK { torch::class_<B>("demo", "Beta"); m.takes<A>("g"); }',
    }
    units = [lab.compile(MINIATURE + source, name=name) for name, source in sources.items()]
    ordering = init_order.order(units, label=lambda each: f"{each.stem}.cpp")
    assert ordering.sources == units
    (found,) = ordering.findings
    assert found.id == "init-order-cycle"
    assert found.message.startswith("one.cpp and two.cpp ")


def test_libraries_start_in_an_order_too(lab):
    library = core(lab)
    user, definer = (
        lab.library(
            f"app/{name}",
            f'{MINIATURE}{source}\nextern "C" EXPORT void {name}() {{}}',
            library,
            flags=beside(lab),
        )
        for name, source in (("user", USES_A), ("definer", DEFINES_A))
    )
    assert init_order.order_libraries([user, definer]).sources == [definer, user]
    main = lab.compile(
        'extern "C" { void user(); void definer(); }\nint main() { user(); definer(); }'
    )
    first, second = (
        ids(audit([lab.program(f"app/{name}", main, *order, flags=beside(lab))], None))
        for name, order in (("first", (user, definer)), ("second", (definer, user)))
    )
    wrong = ["static-init-order"]
    assert (first, second) == ((wrong, []) if lab.is_windows else ([], wrong))


def test_a_dropped_library_and_the_model_that_needs_it(lab):
    library = core(lab)
    schemas = (
        'BLOCK { m._def("scatter_max(Tensor a) -> Tensor"); }\nextern "C" EXPORT void anchor() {}'
    )
    ops = lab.library("app/ops", MINIATURE + schemas, library, flags=beside(lab))
    main = lab.compile(
        MINIATURE + "int main() { return !c10::getCustomClassTypeMap(typeid(int)); }"
    )
    needs = model(lab.folder, "demo.scatter_max", "aten.add")
    program = lab.program("app/app", main, ops, library, flags=beside(lab))
    assert [init_order.registers(each) for each in (ops, main, program)] == [True, False, False]
    assert ids(audit([program], None), "warning") == ["linker-dropped-library"]
    report = torchweld_json("audit", program, "--model", needs, "--torch", lab.torch.root, status=1)
    assert finding_ids(report, "error") == ["linker-dropped-library"]
    assert report["findings"][0]["evidence"] == ["not registered: op demo::scatter_max"]

    # Do as the finding says.
    keep = "/INCLUDE:__imp_anchor" if lab.is_windows else "-Wl,--no-as-needed"
    assert keep in report["findings"][0]["fix"]
    lab.program("app/app", main, ops, library, flags=[keep, *beside(lab)])
    assert audit([program.parent], None, model=needs) == []
    found = audit([program], None, model=model(lab.folder, "demo.scatter_min", "other.scatter_max"))
    assert ids(found) == ["op-not-registered"]
    assert found[0].evidence == (
        "not registered: op demo::scatter_min",
        "not registered: op other::scatter_max",
    )


def test_an_archive_member_that_was_left_out(lab):
    archive = lab.archive(
        "ops", lab.compile(MINIATURE + NAMES_A, name="registers"), lab.compile("int idle;")
    )
    assert init_order.registers(archive)
    assert sorted(map(init_order.registers, archives.members(archive))) == [False, True]
    library, main = core(lab), lab.compile(MAIN)
    program = lab.program("app/app", main, archive, library, flags=beside(lab))
    found = audit([program, archive], None)
    assert ids(found) == ["static-needs-whole-archive"]
    assert "registers" in found[0].evidence[0]
    whole = (
        [f"/wholearchive:{archive}"]
        if lab.is_windows
        else ["-Wl,--whole-archive", archive, "-Wl,--no-whole-archive"]
    )
    lab.program("app/app", main, library, flags=[*whole, *beside(lab)])
    assert audit([program, archive], None) == []


def test_link_time_code_is_said_to_be_unchecked(lab):
    unit = lab.compile(MINIATURE + USES_A, "-flto")
    assert objects.read_object(unit).is_opaque
    assert init_order.registers(unit)
    assert ids(audit([unit], None), "warning") == ["not-checked"]


def test_what_an_object_defines(lab):
    source = """
    int counter = 1;
    static int hidden() { return 2; }
    inline int shared() { return 3; }
    int elsewhere();
    extern "C" EXPORT int own() { return hidden() + shared() + elsewhere(); }
    """
    unit = objects.read_object(lab.compile(source, "-ffunction-sections"))
    counter, shared, elsewhere = (
        ("?counter@@3HA", "?shared@@YAHXZ", "?elsewhere@@YAHXZ")
        if lab.is_windows
        else ("counter", "_Z6sharedv", "_Z9elsewherev")
    )
    assert (unit.strong, unit.weak) == ({"own", counter}, {shared})
    assert (unit.data, unit.undefined) == ({counter}, {elsewhere})
    assert unit.directive_values("export") == (["own"] if lab.is_windows else [])


def test_more_sections_than_sixteen_bits_hold(lab):
    """On Windows this makes a /bigobj object."""
    traits = '"xr"' if lab.is_windows else '"ax"'
    lines = (f".section .text.{n},{traits}\n.globl f{n}\nf{n}: ret\n" for n in range(66_000))
    assembly = write_files(lab.folder, {"many.s": "".join(lines)}) / "many.s"
    unit = objects.read_object(lab.compile(f'asm(".include \\"{assembly.as_posix()}\\"");'))
    assert unit.functions == {f"f{n}" for n in range(66_000)}


def test_an_import_library(request):
    lab = lab_for(request, "windows")
    library = lab.library(
        "demo", 'extern "C" { EXPORT int value = 1; EXPORT int get() { return 1; } }'
    )
    units = map(objects.read_object, archives.members(library.with_suffix(".lib")))
    entries = [each for each in units if each.imported_from == "demo.dll"]
    assert {name for each in entries for name in each.defined} == {
        "get",
        "__imp_get",
        "__imp_value",
    }


REAL = {
    "user": """
        static int64_t peek(const c10::intrusive_ptr<Packed>& packed) { return packed->value; }
        TORCH_LIBRARY_FRAGMENT(demo, m) { m.def("peek", &peek); }
        int main() { return 0; }
    """,
    "definer": """
        TORCH_LIBRARY(demo, m) {
          m.class_<Packed>("Weights").def(torch::init<>());
          m.def("poke(__torch__.torch.classes.demo.Weights w) -> int");
        }
    """,
}
REAL_HEADER = """
#include <torch/custom_class.h>
#include <torch/library.h>
struct Packed : torch::CustomClassHolder { int64_t value = 1; };
"""


@pytest.mark.parametrize(
    ("platform_name", "compiler"),
    [
        ("linux", None),
        pytest.param("linux", "g++", marks=pytest.mark.slow),
        pytest.param("windows", None, marks=pytest.mark.slow),
    ],
)
def test_with_torchs_own_headers(request, platform_name, compiler):
    lab = lab_for(request, platform_name)
    flags = ["-O2", "-isystem", lab.torch.include_dir]
    flags += [] if lab.is_windows else [f"-D_GLIBCXX_USE_CXX11_ABI={int(lab.torch.cxx11_abi)}"]
    units = [
        lab.compile(REAL_HEADER + source, *flags, name=name, compiler=compiler)
        for name, source in REAL.items()
    ]
    ordering = init_order.order(units)
    assert stems(ordering.sources) == ["definer", "user"]

    libraries = lab.torch_libraries("c10", "torch_cpu")
    found_at = [] if lab.is_windows else [f"-Wl,-rpath,{lab.torch.lib_dir}", "-s"]
    wrong = lab.program("wrong", *units, *libraries, flags=found_at)
    right = lab.program("right", *ordering.sources, *libraries, flags=found_at)
    options = {"search_dirs": [lab.torch.lib_dir]}
    assert "uses the custom class Packed" in text(audit([wrong], lab.torch, **options))
    needs = model(lab.folder, "demo.peek", "demo.poke", "quantized.linear")
    assert audit([right], lab.torch, model=needs, **options) == []
    if not lab.is_windows:
        assert [subprocess.run(e, capture_output=True).returncode == 0 for e in (wrong, right)] == [
            False,
            True,
        ]
