"""Refuse a connection that others could read or answer."""

import ipaddress
from urllib.parse import urlsplit

from torchweld.base.findings import UsageError
from torchweld.causes import failure, finding


def checked(address: str) -> str:
    """In the form that Dask takes. A plain one is pinned to the loopback address that it names."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port and parts.scheme in ("tcp", "tls")):
        message = f"--cluster {address} is not the address of a Dask scheduler."
        raise UsageError(finding("bad-usage", message, fix="Write it as tls://HOST:PORT."))
    if parts.scheme == "tls":
        return parts.geturl()
    if not is_loopback(host):
        raise failure("cluster-not-private", f"{address} is neither encrypted nor on this machine.")
    return f"tcp://{'127.0.0.1' if host == 'localhost' else parts.netloc.rpartition(':')[0]}:{port}"


def is_loopback(host: str) -> bool:
    """No name is looked up, since its answer could change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_private(worker: str) -> bool:
    parts = urlsplit(worker)
    return parts.scheme == "tls" or is_loopback(parts.hostname or "")
