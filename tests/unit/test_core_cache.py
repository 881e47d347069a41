import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support import torchweld, wait_until, write_files

from torchweld.base import cache, process
from torchweld.base.changes import changed_since
from torchweld.engine import eviction, resources, scheduler
from torchweld.engine.inputs import Inputs

pytestmark = pytest.mark.usefixtures("empty_cache")
FILES = {
    "p/a.cpp": '#include "a.h"\n#if __has_include("later.h")',
    "p/inc/a.h": "1",
    "kit/lib/k.h": "1",
}


def recorded(root, since_ns=1 << 62):
    write_files(root, FILES)
    paths = [str(root / name) for name in FILES]
    return view(root).record(
        paths, kit_dirs=[root / "kit"], search_dirs=[root / "p/inc"], since_ns=since_ns
    )


def view(root):
    return Inputs({"project": root / "p", "torch": root / "kit"})


@pytest.mark.parametrize("name", ["p/inc/a.h", "kit/lib/k.h"])
def test_new_content_under_the_old_date_is_noticed(tmp_path, name):
    record = recorded(tmp_path)
    before = (tmp_path / name).stat()
    time.sleep(0.02)
    (tmp_path / name).write_text("2")
    os.utime(tmp_path / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not view(tmp_path).holds(record)


@pytest.mark.parametrize("name", ["p/a.h", "p/inc/lib/k.h", "p/later.h", "kit/later.h"])
def test_a_new_header_that_would_be_found_first_is_noticed(tmp_path, name):
    record = recorded(tmp_path)
    write_files(tmp_path, {name: ""})
    assert not view(tmp_path).holds(record)


def test_a_record_holds_for_equal_files_elsewhere(tmp_path):
    record = recorded(tmp_path / "first")
    write_files(tmp_path / "second é", {**FILES, "p/unrelated.h": ""})
    assert view(tmp_path / "second é").holds(record)


def test_a_record_that_reaches_above_the_project_holds_only_there(tmp_path):
    for name in "ab":
        write_files(tmp_path / name, {"p/a.cpp": '#include "../c.h"', "c.h": name})
    paths = [str(tmp_path / "a" / name) for name in ("p/a.cpp", "c.h")]
    record = view(tmp_path / "a").record(paths, kit_dirs=[], search_dirs=[], since_ns=1 << 62)
    assert [view(tmp_path / name).holds(record) for name in "ab"] == [True, False]


def test_cleaning_spares_the_users_own_files_in_the_cache_folder(empty_cache):
    write_files(empty_cache, {"build/mine": "", "downloads/mine": ""})
    stored = cache.store(b"ours")
    eviction.clean(downloads=True)
    assert (len(list(empty_cache.glob("*/mine"))), stored.exists()) == (2, False)


def test_a_folder_that_torchweld_did_not_make_is_never_emptied(empty_cache):
    theirs = [
        "build/torchweld-cache/store/mine",
        "torchweld-downloads/mine",
        "build/torchweld/mine",
    ]
    write_files(empty_cache, dict.fromkeys(theirs, "work"))
    eviction.shrink(0)
    eviction.clean(downloads=True)
    assert [(empty_cache / name).read_text() for name in theirs] == ["work"] * 3


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_writing_keeps_a_link_and_its_files_mode(tmp_path):
    real, link = write_files(tmp_path, {"real": "old"}) / "real", tmp_path / "link"
    real.chmod(0o600)
    link.symlink_to("real")
    cache.write(link, "new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


def test_a_record_outside_the_cache_outlives_the_code_that_wrote_it(tmp_path, monkeypatch):
    paths = [cache.build_dir("record"), tmp_path / ".torchweld"]
    for path in paths:
        cache.save(path, 1)
    monkeypatch.setattr(cache, "own_code", lambda: "later")
    assert [*map(cache.load, paths)] == [None, 1]


@pytest.mark.skipif(os.name == "nt", reason="needs links")
@pytest.mark.parametrize("way", ["link", "link to a link", "moved folder"])
def test_a_path_that_was_redirected_while_it_was_read_has_changed(tmp_path, way):
    write_files(tmp_path, {"one/a.h": "", "two/a.h": ""})
    (tmp_path / "link").symlink_to("one")
    (tmp_path / "link to a link").symlink_to("link")
    path = str(tmp_path / ("one" if way == "moved folder" else way) / "a.h")
    time.sleep(0.02)
    started = time.time_ns()
    time.sleep(0.02)
    write_files(tmp_path, {"one/unrelated": ""})
    assert not changed_since(path, started)
    if way == "moved folder":
        (tmp_path / "one").rename(tmp_path / "old")
        (tmp_path / "two").rename(tmp_path / "one")
    else:
        (tmp_path / "link").unlink()
        (tmp_path / "link").symlink_to("two")
    assert changed_since(path, started)


def test_a_file_that_changed_while_it_was_compiled_is_not_trusted(tmp_path):
    assert recorded(tmp_path, since_ns=time.time_ns() - 10**9) is None


def test_damaged_entries_count_as_absent():
    blob, value, large = cache.store(b"content"), cache.build_dir("value"), cache.build_dir("large")
    cache.save(value, [1, 2])
    cache.write_once(large, lambda: b"content")
    for path in (blob, value, large):
        path.write_bytes(path.read_bytes()[:-1])
    assert cache.stored(blob.name) is None
    assert cache.load(value) is None
    assert cache.write_once(large, lambda: b"content").read_bytes() == b"content"


def test_a_download_that_fails_halfway_leaves_nothing():
    def fill(folder):
        write_files(folder, {"half": ""})
        raise OSError("connection lost")

    with pytest.raises(OSError, match="connection lost"):
        cache.fetched(cache.downloads_dir("thing"), fill)
    assert [each.name for each in cache.downloads_dir().iterdir()] == [cache.OWNER_MARK]


def entries(count):
    paths = []
    for number in range(count):
        paths.append(cache.store(bytes([number]) * 1000))
        time.sleep(0.02)
    return paths


def test_eviction_takes_what_was_used_longest_ago():
    first, second, third = entries(3)
    cache.stored(first.name)
    eviction.shrink(2000)
    assert [path.exists() for path in (first, second, third)] == [True, False, True]


def test_eviction_spares_what_a_running_build_uses(monkeypatch):
    monkeypatch.setattr(eviction, "_SLACK_NS", 10**7)
    idle, used = entries(2)
    with eviction.lease():
        cache.stored(used.name)
        freed = eviction.clean(downloads=False)
        assert (freed, idle.exists(), used.exists()) == (1000, False, True)


def test_a_build_leaves_the_cache_under_its_limit(monkeypatch):
    monkeypatch.setenv("TORCHWELD_CACHE_SIZE", "2K")
    with eviction.lease():
        entries(5)
    assert json.loads(torchweld("cache", "info", "--json").stdout)["cache"]["build_bytes"] == 2000


def test_jobs_fit_the_memory(monkeypatch):
    monkeypatch.setattr(resources, "cores", lambda: 64)
    monkeypatch.setattr(resources, "available_memory", lambda: 7 * resources.GIB)
    assert [resources.job_count(size * resources.GIB) for size in (2, 8)] == [3, 1]
    assert resources.job_count(2 * resources.GIB, requested=9) == 9


def test_the_first_failure_stops_the_other_tasks():
    pool = scheduler.Scheduler(2)
    statuses = []

    def slow():
        with pool.slot("slow"):
            statuses.append(
                process.run([sys.executable, "-c", "import time; time.sleep(600)"]).status
            )

    def failing():
        time.sleep(0.2)
        raise ValueError("first")

    with pytest.raises(ValueError, match="first"):
        pool.run([scheduler.Task(slow), scheduler.Task(failing)])
    assert 0 not in statuses


def test_children_and_locks_die_with_a_killed_process():
    sleeper = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    code = (
        "import sys; from pathlib import Path; from torchweld.base import cache, process\n"
        "with cache.locked(Path('x')):\n"
        f"    process.stream([sys.executable, '-c', {sleeper!r}], lambda line: print(int(line), flush=True))"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    with cache.locked(Path("x")):
        assert wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
