import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write_files

from torchweld.base import cache
from torchweld.base.findings import TorchweldError
from torchweld.binary.image import Image
from torchweld.kit.model import Msvc
from torchweld.package import folder, run_paths, vc_runtime

pytestmark = pytest.mark.usefixtures("empty_cache")


def deliver(tmp_path, files):
    sources = write_files(tmp_path / "sources", files)
    folder.write(tmp_path / "out", {name: sources / name for name in files})
    return tmp_path / "out"


def image(**facts):
    made = Image()
    vars(made).update(facts)
    return made


def test_only_what_an_earlier_build_wrote_is_removed(tmp_path):
    out = deliver(tmp_path, {"app": "1", "lib/old.so": "old", "edited.h": "ours"})
    write_files(out, {"model.pt": "the user's", "edited.h": "the user's"})
    deliver(tmp_path, {"app": "2"})
    assert sorted(os.listdir(out)) == [folder.MANIFEST, "app", "edited.h", "model.pt"]
    assert (out / "app").read_text() == "2"


def test_a_users_file_is_never_overwritten(tmp_path):
    out = deliver(tmp_path, {"app": "1"})
    write_files(out, {"new.dll": "the user's"})
    with pytest.raises(TorchweldError, match="output-in-the-way"):
        deliver(tmp_path, {"app": "2", "new.dll": "ours"})
    assert [(out / name).read_text() for name in ("app", "new.dll")] == ["1", "the user's"]


def test_a_right_file_is_left_and_a_damaged_one_is_mended(tmp_path, empty_cache):
    files = {"good": "same", "bad": "right"}
    out = deliver(tmp_path, files)
    before = cache.stamp(out / "good")
    (out / "bad").write_text("wrong")
    assert (tmp_path / "sources/bad").read_text() == "right"
    cache.remove(empty_cache)
    deliver(tmp_path, files)
    assert cache.stamp(out / "good") == before
    assert (out / "bad").read_text() == "right"


def test_a_manifest_cannot_name_files_outside_its_folder(tmp_path):
    out = deliver(tmp_path, {"app": "1", "other": "text"})
    listed = cache.load(out / folder.MANIFEST)
    write_files(tmp_path, {"precious": "text"})
    cache.save(out / folder.MANIFEST, {**listed, "../precious": listed["other"]})
    deliver(tmp_path, {"app": "1"})
    assert (tmp_path / "precious").exists()


def test_run_paths_change_only_where_they_must():
    beside = ["$ORIGIN"]
    assert run_paths.corrected(image(rpath=("${ORIGIN}/.",)), beside, []) is None
    assert run_paths.corrected(image(runpath=("/build/lib", "/kept")), beside, ["/kept"]) == [
        "$ORIGIN",
        "/kept",
    ]
    assert run_paths.corrected(image(runpath=beside, is_executable=True), beside, []) == beside


FOLDERS = st.lists(st.sampled_from(["a", "b", "lib"]), max_size=3).map("/".join)


@given(FOLDERS, FOLDERS)
def test_a_run_path_leads_from_one_folder_to_the_other(start, end):
    followed = run_paths.from_origin(start, end).replace("$ORIGIN", f"/top/{start}")
    assert os.path.normpath(followed) == os.path.normpath(f"/top/{end}")


def test_the_runtime_comes_from_a_redist_folder_that_is_new_enough(tmp_path, monkeypatch):
    needs = {"msvcp140.dll": ("VCRUNTIME140_1.dll", "KERNEL32.dll")}
    monkeypatch.setattr(vc_runtime, "read_image", lambda e: image(needed=needs.get(e.name, ())))
    crt = "VC/Redist/MSVC/14.44.35112/x64/Microsoft.VC143.CRT"
    names = ("msvcp140.dll", "vcruntime140_1.dll", "concrt140.dll")
    write_files(tmp_path, {"VC/Redist/MSVC/v143/x": "", **{f"{crt}/{e}": "" for e in names}})
    msvc = Msvc(tmp_path / "VC/Tools/MSVC/14.40.33807", tmp_path, "10")
    oldest = vc_runtime.oldest_allowed(msvc, [image(linker_version=(14, 42))])
    assert oldest == (14, 42)
    copies = vc_runtime.redistributable(msvc, oldest, ["msvcp140.dll"])
    assert copies == [tmp_path / crt / name for name in names[:2]]
    assert vc_runtime.redistributable(msvc, (14, 50), ["msvcp140.dll"]) == []
