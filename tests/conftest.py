import os
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings
from support import lacking

from torchweld.base import cache

# No test, and no child of one, may reach Microsoft's servers.
os.environ["TORCHWELD_MSVC_CHANNEL"] = "file:///no-test-may-download-msvc"
os.environ.pop("TORCHWELD_ACCEPT_MSVC_LICENSE", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """A run has one cache, which its workers inherit. Only the user's downloads are in it."""
    if hasattr(config, "workerinput"):
        return
    root, downloads = Path(tempfile.mkdtemp(prefix="cache")), cache.downloads_dir()
    # Windows lets only some users make a link; the others download again.
    with suppress(OSError):
        (root / downloads.name).symlink_to(downloads, target_is_directory=True)
    os.environ["TORCHWELD_CACHE"] = str(root)
    config.add_cleanup(lambda: cache.remove(root))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """A cache of this test's own. Other tests share one, so that headers are built once."""
    monkeypatch.setenv("TORCHWELD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def msvc():
    """Ask for this in a test that builds for Windows."""
    if os.name != "nt" and not os.environ.get("TORCHWELD_MSVC_ROOT"):
        lacking("no MSVC headers and libraries: set TORCHWELD_MSVC_ROOT")


@pytest.fixture(scope="session")
def wine():
    """Ask for this in a test that runs Windows programs."""
    from torchweld.kit.runner import wine_program

    if os.name != "nt" and not wine_program():
        lacking("Wine is not installed")


@pytest.fixture(params=["linux", "windows"])
def platform(request):
    """Each platform's name in turn, with all that it takes to build and run for it."""
    if request.param == "windows":
        request.getfixturevalue("msvc")
        request.getfixturevalue("wine")
    elif os.name == "nt":
        pytest.skip("Linux binaries cannot be built on Windows")
    return request.param
