import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchweld.base.findings import TorchweldError
from torchweld.binary import archives, literals, names
from torchweld.binary.instructions import x86_64
from torchweld.diagnose.audit import audit, model, provenance
from torchweld.loader import known
from torchweld.loader.bundles import Bundle
from torchweld.registration import init_order
from torchweld.registration.class_uses import Need
from torchweld.target.platform import Platform


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def only(path):
    (found,) = audit([path], None)
    return found


@pytest.mark.parametrize(
    ("symbol", "declaration", "name"),
    [
        ("_ZNK2at6Tensor3sumEv", "at::Tensor::sum() const", "at::Tensor::sum"),
        (
            "__imp_?sum@Tensor@at@@QEBA?AV12@XZ",
            "at::Tensor at::Tensor::sum(void) const",
            "at::Tensor::sum",
        ),
        (
            "_ZNK2at10TensorBase8data_ptrIlEEPT_v",
            "long* at::TensorBase::data_ptr<long>() const",
            "at::TensorBase::data_ptr",
        ),
        (
            "_ZN3c10lsERSoRKNS_6DeviceE",
            "c10::operator<<(std::ostream&, c10::Device const&)",
            "c10::operator<<",
        ),
        ("_ZTVN3c105ErrorE", "vtable for c10::Error", "c10::Error"),
        ("THPVariableClass", "THPVariableClass", "THPVariableClass"),
    ],
)
def test_names(symbol, declaration, name):
    assert (names.readable(symbol), names.qualified_name(symbol)) == (declaration, name)
    assert known.is_torch_symbol(symbol.removeprefix("__imp_"))


def test_a_function_that_only_takes_a_tensor_is_not_torchs():
    assert not known.is_torch_symbol("_Z6kernelRKN2at6TensorE")
    assert not known.is_torch_symbol("?kernel@@YA?AVTensor@at@@AEBV12@@Z")


@given(st.sampled_from(["", "_Z", "_ZN", "?", "??$"]), st.text())
def test_any_text_demangles_or_stays(start, rest):
    assert isinstance(names.qualified_name(start + rest), str)
    assert names.demangle("x" + rest) == "x" + rest


def test_a_name_too_deep_to_demangle_stays():
    assert names.demangle(deep := "_Z1f" + "P" * 100_000 + "i") == deep


@given(
    st.lists(
        st.tuples(st.from_regex(r"[a-zé][a-zé ./]{0,30}\.o", fullmatch=True), st.binary(max_size=9))
    ),
    st.sampled_from([b"/\n", b"\0"]),
)
def test_archives_of_both_dialects(tmp_path_factory, content, ending):
    def entry(name, body):
        return b"%-48b%-10d`\n%b%b" % (name, len(body), body, b"\n" * (len(body) % 2))

    table, entries = b"", b""
    for name, body in content:
        entries += entry(b"/%d" % len(table), body)
        table += name.encode() + ending
    path = tmp_path_factory.getbasetemp() / "any.a"
    path.write_bytes(b"!<arch>\n" + entry(b"/", b"\0\0\0\0") + entry(b"//", table) + entries)
    assert [(each.name, each.read()) for each in archives.members(path)] == content


@given(
    st.sampled_from(
        [b"", b"MZ", b"\x7fELF\2\1", b"!<arch>\n", b"\x64\x86", b"\0\0\xff\xff", b"PK\3\4"]
    ),
    st.binary(max_size=200),
)
def test_noise_gives_findings_and_no_traceback(tmp_path_factory, magic, rest):
    path = tmp_path_factory.getbasetemp() / "noise.bin"
    path.write_bytes(magic + rest)
    assert all(each.message for each in audit([path], None))


def test_what_is_no_binary(tmp_path):
    (tmp_path / "empty.dll").touch()
    (tmp_path / "page.whl").write_text("<html>404</html>")
    assert "is empty" in only(tmp_path / "empty.dll").message
    assert "<html>" in only(tmp_path / "page.whl").evidence[0]
    assert only(tmp_path / "absent.so").id == "file-not-accessible"


def test_a_cut_wheel(tmp_path):
    path = zipped(tmp_path / "a.whl", {"a/_C.pyd": bytes(range(256)) * 9})
    path.write_bytes(path.read_bytes()[:-30])
    assert only(path).id == "corrupt-binary"


def test_a_member_cannot_be_written_outside(tmp_path):
    assert "lies outside" in only(zipped(tmp_path / "a.whl", {"../_C.pyd": "MZ"})).message


def test_a_zip_bomb_is_refused_unopened(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.whl", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/_C.pyd", "MZ")
        archive.infolist()[0].file_size = 1 << 30
    assert only(tmp_path / "a.whl").id == "archive-too-large"


def test_what_a_model_names(tmp_path):
    code = """
    packed : __torch__.torch.classes.demo.Packed
    def forward(self, x: Tensor) -> Tensor:
      ops.prim.RaiseException("call ops.not.this() \\"or ops.that.one()\\"")
      y = (self.ops.layer.forward(x), torch.relu(x))
      return ops.torch_scatter.scatter_max(ops.aten.add(x, y))
    """
    pickle = b"\x80\x02c__torch__.torch.classes.demo\nQueue\nq"
    path = zipped(tmp_path / "m.pt", {"m/code/__torch__/net.py": code, "m/data.pkl": pickle})
    assert list(map(str, model.customs(path))) == [
        "op torch_scatter::scatter_max",
        "class demo.Packed",
        "class demo.Queue",
    ]


def test_a_checkpoint_is_not_a_model(tmp_path):
    with pytest.raises(TorchweldError, match=r"torch\.jit\.script"):
        model.customs(zipped(tmp_path / "m.pt", {"m/data.pkl": b"\x80\x02}."}))


def test_a_string_in_operands():
    code = b"\x48\xb8scatter_\x48\x89\x04\x24\xc7\x44\x24\x07_max"
    assert literals.spelt_in_code(code, b"scatter_max", x86_64)
    assert not literals.spelt_in_code(code, b"scatter_min", x86_64)
    assert not literals.spelt_in_code(b"\x90\x90scatter_max", b"scatter_max", x86_64)


@pytest.mark.parametrize(
    ("local", "release"),
    [
        ("pt213cpu", (2, 13)),
        ("pt21cu118", (2, 1)),
        ("cu12torch2.4abi", (2, 4)),
        ("torch240", (2, 4)),
        ("cpu", None),
    ],
)
def test_the_torch_in_a_local_version(local, release):
    bundle = Bundle(Path("a.whl"), "wheel", Path(), metadata=f"Name: a\r\nVersion: 1.0+{local}\r\n")
    assert provenance.tagged_release(bundle) == release


def test_windows_own_libraries_are_known_in_any_case():
    for name in ("KERNEL32.dll", "api-ms-win-crt-heap-l1-1-0.dll", "WINSPOOL.DRV"):
        assert known.is_system(name, Platform.WINDOWS)
    assert not known.is_system("zlib.dll", Platform.WINDOWS)


@given(st.permutations(range(8)), st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7))))
def test_any_order_that_can_work_is_made_to(hidden, pairs):
    needs = [Need(hidden[a], "T", False, (hidden[b],)) for a, b in pairs if a > b]
    indexes, stuck = init_order.sort(8, needs)
    assert (sorted(indexes), stuck) == (list(range(8)), [])
    assert all(indexes.index(each.definers[0]) < indexes.index(each.user) for each in needs)
    unmoved = [each for each in indexes if each not in {need.user for need in needs}]
    assert unmoved == sorted(unmoved)
