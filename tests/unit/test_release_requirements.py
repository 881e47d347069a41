import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write_files

from torchweld.base.findings import UsageError
from torchweld.install import requirement_files

TEXT = "numpy>=1 # pinned\n\n-e ./café\n--no-binary=a,b\nscipy \\\n  <2\n-i https://example.org/x\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, end):
    write_files(tmp_path, {"r.txt": TEXT.replace("\n", end).encode(encoding)})
    assert requirement_files.read([tmp_path / "r.txt"]) == requirement_files.Listed(
        ["numpy>=1", "scipy   <2"],
        ["./café"],
        no_binary=["a", "b"],
        variables={"PIP_INDEX_URL": ["https://example.org/x"]},
    )


def test_files_that_name_each_other_are_each_read_once(tmp_path):
    files = {"a.txt": "a\n-r in/b.txt\n", "in/b.txt": "b\n-r ../a.txt\n-c c.txt", "in/c.txt": "c<2"}
    listed = requirement_files.read([write_files(tmp_path, files) / "a.txt"])
    assert (listed.packages, listed.constraints) == (["a", "b"], ["c<2"])


@pytest.mark.parametrize("line", ["a==1 --hash=sha256:00", "--require-hashes"])
def test_an_option_that_would_be_ignored_is_refused_with_its_line(tmp_path, line):
    write_files(tmp_path, {"r.txt": f"b\n{line}"})
    with pytest.raises(UsageError, match=r"r\.txt:2 has an option"):
        requirement_files.read([tmp_path / "r.txt"])


NAMES = st.lists(st.from_regex(r"[a-z][a-z0-9]{0,5}(==1\.[0-9])?", fullmatch=True))


@given(NAMES, st.sampled_from(["", " ", " # -r x", "\n", "\n# note", "\\\n"]))
def test_comments_and_blanks_change_nothing(tmp_path_factory, names, filler):
    path = tmp_path_factory.getbasetemp() / "requirements.txt"
    path.write_text("".join(f"{name}{filler}\n" for name in names))
    assert requirement_files.read([path]).packages == names
