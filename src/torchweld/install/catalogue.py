"""List and fetch a package's files: from --index, and from wherever pip would look."""

import functools
import logging
import os
import re
import ssl
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from httpx2 import HTTPError, InvalidURL
from packaging.requirements import Requirement
from packaging.version import Version
from unearth import Link, Package, PackageFinder, TargetPython, UnpackError, vcs_support
from unearth.auth import MultiDomainBasicAuth
from unearth.collector import collect_links_from_location
from unearth.fetchers import PyPIClient
from unearth.preparer import unpack_archive

from torchweld.base import cache, files, progress
from torchweld.base.text import is_true, without_secrets
from torchweld.causes import failure
from torchweld.install.fitness import release_of
from torchweld.kit import network
from torchweld.kit.model import Python, numbers
from torchweld.kit.pypi import pip_settings
from torchweld.package.index.channels import FOLDER_NAME


class Catalogue(logging.Handler):
    """Collects unearth's warnings in `complaints`. Most say that an index lacks a package."""

    def __init__(self, python: Python, full_version: str, indexes: Sequence[str]) -> None:
        super().__init__(logging.WARNING)
        self.complaints: list[str] = []
        logging.getLogger("unearth").handlers = [self]
        self._target = TargetPython(numbers(full_version), [python.abi_tag], "cp")
        self._indexes = indexes
        self._settings = settings = pip_settings()
        usual = [settings.get("index-url", "https://pypi.org/simple/")]
        usual += settings.get("extra-index-url", "").split()
        is_offline = is_true(settings.get("no-index", ""))
        self._usual = [] if is_offline else usual

    def emit(self, record: logging.LogRecord) -> None:
        self.complaints.append(without_secrets(record.getMessage()))

    @functools.cached_property
    def _session(self) -> PyPIClient:
        trusted = self._settings.get("trusted-host", "").split()
        session = network.client(self._settings, trusted_hosts=trusted)
        addresses = [*self._usual, *(each for each in self._indexes if "://" in each)]
        session.auth = MultiDomainBasicAuth(prompting=False, index_urls=addresses)
        return session

    def named(self, requirement: Requirement) -> list[Package]:
        """What --index offers for this Python, best first."""
        with self._reading_named(requirement.name) as sources:
            return self._find(requirement, *sources)

    def named_releases(self, name: str) -> set[Version]:
        """Every version of `name` that --index lists, for any Python and platform."""
        with self._reading_named(name) as (indexes, listings):
            if not (indexes or listings):
                return set()
            finder = PackageFinder(
                self._session,  # type: ignore[arg-type]
                index_urls=indexes,
                find_links=listings,
                ignore_compatibility=True,
            )
            return set(map(release_of, finder.find_all_packages(name, allow_yanked=True)))

    def usual(self, requirement: Requirement) -> list[Package]:
        """What pip would choose from, best first."""
        folders = self._settings.get("find-links", "").split()
        present = [each for each in folders if "://" in each or os.path.exists(each)]
        with self._fetching(f"the list of files of {requirement.name}"):
            return self._find(requirement, self._usual, present)

    def metadata(self, link: Link) -> bytes | None:
        """A wheel's METADATA, if the index serves it as a separate file (PEP 658)."""
        if (address := link.dist_info_link) is None:
            return None
        with self._fetching(address.filename):
            answer = self._session.get(address.url)
            return answer.content if answer.is_success else None

    def wheel(self, link: Link, scratch: Path) -> Path:
        """Download a file. If the link has a hash, the file is checked against it and cached."""
        with self._fetching(link.filename):
            if link.is_file or not link.hash_option:
                return self._download(link, scratch / cache.key(link.url))
            folder = cache.downloads_dir("wheels", cache.key(link.filename, link.hash_option))
            return (
                cache.fetched(folder, lambda partial: self._download(link, partial)) / link.filename
            )

    def source(self, link: Link, scratch: Path) -> tuple[Path, str]:
        """Unpack an sdist or clone a repository. Returns the project's folder and any commit.

        The folder is named by its content, so that a second build reuses the first one's objects.
        """
        commit, shown = "", without_secrets(link.url.partition("#")[0])
        with self._fetching(shown):
            if link.vcs:
                checkout = scratch / cache.key(link.url)
                backend = vcs_support.get_backend(link.vcs)
                with progress.activity(f"cloning {shown}"):
                    backend.fetch(link, checkout)
                commit = backend.get_revision(checkout)
                _forget_credentials(checkout)
                folder = cache.fetched(
                    _source_dir(commit), functools.partial(files.rename, checkout)
                )
            else:
                archive = self.wheel(link, scratch)
                folder = cache.fetched(
                    _source_dir(cache.digest(archive.read_bytes())),
                    lambda partial: unpack_archive(archive, partial),
                )
        return folder / (link.subdirectory or ""), commit

    def _download(self, link: Link, folder: Path) -> Path:
        with progress.activity(f"fetching {link.filename}"):
            return PackageFinder(self._session).download(link, folder)  # type: ignore[arg-type]

    def _find(
        self, requirement: Requirement, indexes: Sequence[str], listings: Sequence[str]
    ) -> list[Package]:
        if not (indexes or listings):
            return []
        finder = PackageFinder(
            self._session,  # type: ignore[arg-type]
            index_urls=indexes,
            find_links=listings,
            target_python=self._target,
        )
        found = finder.find_matches(requirement)
        # Drop duplicates by name and hash, since wheels for two torches may share a name.
        return list({_identity(each.link): each for each in found}.values())

    @functools.cached_property
    def _named_sources(self) -> tuple[list[str], list[str]]:
        """An --index may be a front page, one index, a page of links or a folder of wheels."""
        indexes: list[str] = []
        listings: list[str] = []
        for address in self._indexes:
            link = Link(address) if "://" in address else Link.from_path(Path(address).absolute())
            if link.is_file and link.file_path.is_dir():
                indexes.append(link.url)
                listings += {str(path.parent) for path in link.file_path.rglob("*.whl")}
                listings.append(str(link.file_path))
                continue
            if not address.endswith(("/", ".html")):
                link = Link(link.url + "/")
            links = collect_links_from_location(self._session, link)  # type: ignore[arg-type]
            if not (linked := [each.url for each in links if each != link]):
                raise failure(
                    "download-failed",
                    f"--index {without_secrets(address)} lists nothing.",
                    evidence=self.complaints[-1:],
                    fix="Check the address. One with http:// needs pip's trusted-host setting.",
                )
            channels = [each for each in linked if re.search(f"/{FOLDER_NAME}/$", each)]
            indexes += channels or [link.url]
            listings += [] if channels else [link.url]
        return indexes, listings

    @contextmanager
    def _reading_named(self, name: str) -> Iterator[tuple[list[str], list[str]]]:
        """Fail on any error but 404, so that an outage cannot send the search to another index."""
        with self._fetching(f"{name} from --index"):
            sources, earlier = self._named_sources, len(self.complaints)
            yield sources
        if errors := [each for each in self.complaints[earlier:] if "Error(404)" not in each]:
            raise failure(
                "download-failed",
                f"Could not read what --index has of {name}.",
                evidence=errors[:1],
                fix="Check the index's address and credentials, and run the command again.",
            )

    @contextmanager
    def _fetching(self, what: str) -> Iterator[None]:
        try:
            yield
        except (
            *(HTTPError, InvalidURL, UnpackError, ValueError, ssl.SSLError),
            *(EOFError, tarfile.TarError, zipfile.BadZipFile),
        ) as error:
            evidence = [without_secrets(str(error) or type(error).__name__).strip()]
            raise failure(
                "download-failed", f"Could not fetch {what}.", evidence=evidence
            ) from None


def _forget_credentials(checkout: Path) -> None:
    """Git stores the URL, with any password, in the config of the clone and of each submodule."""
    for config in filter(Path.is_file, (checkout / ".git").rglob("config")):
        cache.write(config, without_secrets(config.read_text("utf-8", "surrogateescape")))


def _identity(link: Link) -> tuple[str, str]:
    return link.filename, str(link.hash_option or link.url)


def _source_dir(identity: str) -> Path:
    # Short, for the limit that Windows sets on paths.
    return cache.downloads_dir("src", cache.key(identity)[:12])
