"""Our binary readers must agree with LIEF, on torch's libraries and on what clang and lld make."""

import importlib.util
import subprocess
from pathlib import Path

import lief
import pytest
from support import write_files

from torchweld.binary.images import read_image
from torchweld.binary.objects import read_object
from torchweld.kit import llvm

TORCH_LIBRARIES = sorted(
    path
    for path in Path(importlib.util.find_spec("torch").origin).with_name("lib").iterdir()
    if (".so" in path.suffixes or path.suffix == ".dll") and path.stat().st_size < 2 << 20
)
LINUX, WINDOWS = "--target=x86_64-linux-gnu", "--target=x86_64-pc-windows-msvc"
# Free of headers and of the C library, so that no SDK is needed. No long name may be the end of
# another: clang would store the two as one string, and LIEF's COFF reader then loses the shorter.
SOURCES = {
    "base.c": """
        int by_name(void) { return 1; }
        int by_ordinal(void) { return 2; }
    """,
    "base.map": "BASE_1 { global: by_name; local: *; }; BASE_2 { global: by_ordinal; } BASE_1;",
    "late.c": """
        int delayed(void) { return 3; }
    """,
    "user.c": """
        int by_name(void), by_ordinal(void), delayed(void);
        __attribute__((weak)) int replaceable(void) { return 4; }
        __attribute__((common)) int common;
        int data = 5, zeroed, exactly8;
        static int local(void) { return data; }
        int entry(void) { return delayed(); }
        int a_name_longer_than_eight_bytes(void) { return local() + by_name() + by_ordinal(); }
        #ifdef _WIN32
        void __delayLoadHelper2(void) {}
        #else
        __attribute__((weak)) int optional(void);
        int try_optional(void) { return optional ? optional() : 0; }
        #endif
    """,
    "inline.cpp": """
        namespace ns { int outside(int); extern int counter; }
        template <class T> T twice(T x) { static T calls; return ++calls + ns::outside(x); }
        struct Shape { virtual int area() { return ns::counter; } };
        int use() { Shape shape; return twice(1) + shape.area(); }
    """,
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("binaries"), SOURCES)

    def run(tool, arguments):
        subprocess.run([*llvm.tool(tool), *arguments.split()], cwd=folder, check=True)

    for source in (Path(name) for name in SOURCES if not name.endswith(".map")):
        run("clang", f"{LINUX} -fPIC -c {source} -o {source.stem}.o")
        run("clang", f"{WINDOWS} -c {source} -o {source.stem}.obj")
    run("ld.lld", "-shared base.o -soname libbase.so.1 --version-script base.map -o libbase.so")
    user = "user.o late.o libbase.so -rpath $ORIGIN:/opt/lib"
    run("ld.lld", f"-shared {user} --hash-style=gnu --enable-new-dtags -o runpath.so")
    run("ld.lld", f"-shared {user} --hash-style=sysv --disable-new-dtags -o rpath.so")
    run("ld.lld", f"-pie {user} -e entry -o program")
    run("lld-link", "/dll /noentry base.obj /export:by_name /export:by_ordinal,@7,NONAME")
    run("lld-link", "/dll /noentry late.obj /export:delayed")
    user = "user.obj base.lib late.lib /delayload:late.dll"
    run("lld-link", f"/dll /noentry {user} /export:entry /export:data,DATA /out:user.dll")
    run("lld-link", f"/entry:entry /subsystem:console {user} /out:program.exe")
    return folder


def check_elf_image(ours, theirs):
    def entries(kind):
        return [each for each in theirs.dynamic_entries if isinstance(each, kind)]

    elf = lief.ELF
    assert ours.needed == tuple(theirs.libraries)
    assert ours.soname == next((each.name for each in entries(elf.DynamicSharedObject)), None)
    assert [*ours.rpath] == [p for each in entries(elf.DynamicEntryRpath) for p in each.paths]
    assert [*ours.runpath] == [p for each in entries(elf.DynamicEntryRunPath) for p in each.paths]
    assert {name: set(versions) for name, versions in ours.versions_needed.items()} == {
        library.name: {each.name for each in library.get_auxiliary_symbols()}
        for library in theirs.symbols_version_requirement
    }
    assert ours.versions_defined == {
        next(iter(each.auxiliary_symbols)).name for each in theirs.symbols_version_definition
    }
    defined, undefined = elf_symbols(theirs.dynamic_symbols)
    assert ours.imports == undefined
    check_exports(ours, defined)


def elf_symbols(symbols):
    """The names that are defined for other files, and those that must be found in one."""
    binding = lief.ELF.Symbol.BINDING
    public = [each for each in symbols if each.binding != binding.LOCAL]
    return (
        {each.name for each in public if each.shndx},
        {each.name for each in public if not each.shndx and each.binding != binding.WEAK},
    )


def check_pe_image(ours, theirs):
    imports = {}
    for library in theirs.imports:
        names = (f"#{each.ordinal}" if each.is_ordinal else each.name for each in library.entries)
        imports[library.name] = (*imports.get(library.name, ()), *names)
    assert ours.needed == tuple(imports)
    assert ours.imports_by_library == imports
    assert ours.delay_loaded == tuple(each.name for each in theirs.delay_imports)
    header = theirs.optional_header
    assert ours.linker_version == (header.major_linker_version, header.minor_linker_version)
    exports = [*theirs.get_export().entries] if theirs.has_exports else []
    check_exports(ours, {each.name for each in exports if each.name})
    assert all(f"#{each.ordinal}" in ours.exports for each in exports)


def check_exports(image, expected):
    """Listing reads the whole table, and `in` uses the file's hash table or sorted index."""
    assert set(image.exports) == expected
    assert [name for name in expected if name not in image.exports] == []
    absent = {*image.imports, *(name[:-1] for name in expected)} - expected
    assert [name for name in absent if name in image.exports] == []


def checked_image(path):
    ours, theirs = read_image(path), lief.parse(path)
    (check_pe_image if isinstance(theirs, lief.PE.Binary) else check_elf_image)(ours, theirs)
    return ours


@pytest.mark.parametrize("path", TORCH_LIBRARIES, ids=lambda path: path.name)
def test_torchs_libraries(path):
    checked_image(path)


def test_elf_images(built):
    base, rpath, runpath, program = (
        checked_image(built / name) for name in ("libbase.so", "rpath.so", "runpath.so", "program")
    )
    assert base.versions_defined >= {"BASE_1", "BASE_2"}
    assert set(rpath.versions_needed["libbase.so.1"]) == {"BASE_1", "BASE_2"}
    assert rpath.rpath == runpath.runpath == ("$ORIGIN", "/opt/lib")
    assert program.imports == {"by_name", "by_ordinal"}
    assert program.is_executable and not base.is_executable


def test_pe_images(built):
    base, user, program = (
        checked_image(built / name) for name in ("base.dll", "user.dll", "program.exe")
    )
    assert user.imports == {"by_name", "#7"} and user.delay_loaded == ("late.dll",)
    assert all(name in base.exports for name in user.imports)
    assert program.is_executable and not user.is_executable


@pytest.mark.parametrize("name", ["user.o", "inline.o"])
def test_elf_objects(built, name):
    ours, theirs = read_object(built / name), lief.ELF.parse(built / name)
    symbols = [*theirs.symtab_symbols]
    assert ours.defined and ours.undefined
    assert (ours.defined, ours.undefined) == elf_symbols(symbols)
    assert ours.functions == ours.defined & {each.name for each in symbols if each.is_function}
    weak = {each.name for each in symbols if each.binding == lief.ELF.Symbol.BINDING.WEAK}
    assert ours.weak == ours.defined & weak


@pytest.mark.parametrize("name", ["user.obj", "inline.obj"])
def test_coff_objects(built, name):
    ours, theirs = read_object(built / name), lief.COFF.parse(built / name)
    # A weak external is defined if its default is, which clang names .weak.NAME.default.*.
    in_sections = {each.name for each in theirs.symbols if each.section_idx > 0}
    weak = {
        each.name
        for each in theirs.symbols
        if each.is_weak_external and any(n.startswith(f".weak.{each.name}.") for n in in_sections)
    }
    public = [
        each
        for each in theirs.symbols
        if each.storage_class == lief.COFF.Symbol.STORAGE_CLASS.EXTERNAL
    ]
    # A common symbol has no section, and its size as its value.
    defined = {e.name for e in public if e.section_idx > 0 or (e.section_idx == 0 and e.value)}
    assert ours.defined and ours.undefined
    assert ours.defined == defined | weak
    assert ours.undefined == {each.name for each in public if each.is_undefined}
