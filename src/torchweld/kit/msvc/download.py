"""Download an MSVC toolset and a Windows SDK from Microsoft into a portable tree in the cache."""

import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from torchweld.base import cache, progress
from torchweld.base.text import without_secrets
from torchweld.causes import failure
from torchweld.kit import version_checks
from torchweld.kit.cuda.toolkit import Toolkit
from torchweld.kit.machine import Machine
from torchweld.kit.msvc import licence, manifest, transfer, unpack
from torchweld.kit.msvc.manifest import Payload, Selection

_CONNECTIONS = 4
_AGAIN = "Run the command again, and it goes on where it stopped. HTTPS_PROXY names a proxy."
_UNTRUSTED = "Add your network's root certificate to the system's, or name it in SSL_CERT_FILE."


def install(machine: Machine, *, with_compiler: bool, toolkit: Toolkit | None = None) -> Path:
    """The newest toolset that `toolkit` accepts. The user must have accepted the licence."""
    address = machine.msvc_channel
    if address is None:
        raise failure("download-failed", "No channel for MSVC is known.", fix=licence.BY_HAND)
    # A mirror that the user names may be a plain http server or a folder.
    scheme = address.partition(":")[0]

    def suits(version: str) -> bool:
        return not (toolkit and toolkit.host_gate(version_checks.msvc_macros(version)))

    try:
        with progress.activity("reading Microsoft's list of packages"):
            channel = manifest.read_channel(transfer.read(address, scheme))
            listing = transfer.read(channel.manifest_url, scheme)
            selection = manifest.select(listing, with_compiler=with_compiler, suits=suits)
        progress.say(f"MSVC comes under Microsoft's licence, {channel.licence_url}")
        name = selection.name + ("-cl" if with_compiler else "")
        payloads = machine.downloads / "msvc" / f"payloads-{name}"
        tree = cache.fetched(
            machine.downloads / "msvc" / name,
            lambda folder: _fill(unpack.Tree(folder), selection, payloads, scheme),
        )
    except (*transfer.Errors, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise failure(
            "download-failed",
            f"Could not download MSVC through {without_secrets(address)}.",
            evidence=[without_secrets(f"{type(error).__name__}: {error}")],
            fix=_UNTRUSTED if "CERTIFICATE" in str(error).upper() else _AGAIN,
        ) from None
    cache.remove(payloads)
    return tree


def _fill(tree: unpack.Tree, selection: Selection, payloads: Path, scheme: str) -> None:
    def fetch_all(wanted: list[Payload]) -> dict[Payload, Path]:
        def fetch(payload: Payload) -> Path:
            with progress.activity(f"downloading {payload.name}"):
                return transfer.fetch(payload, payloads, scheme)

        # Files are kept under their hashes, so two with the same content are one download.
        unique = {each.sha256: each for each in wanted}
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            paths = dict(zip(unique, pool.map(fetch, unique.values()), strict=True))
        return {each: paths[each.sha256] for each in wanted}

    files = fetch_all([*selection.archives, *selection.installers])
    cabinets = [
        (selection.cabinets[name.lower()], members)
        for installer in selection.installers
        for name, members in unpack.read_installer(files[installer]).items()
    ]
    files |= fetch_all([cabinet for cabinet, _ in cabinets])
    with progress.activity(f"unpacking MSVC {selection.name}"):
        for archive in selection.archives:
            unpack.vsix(files[archive], tree)
        for cabinet, members in cabinets:
            unpack.cabinet(files[cabinet], members, tree)
