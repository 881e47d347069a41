"""What each manylinux tag allows a binary to need, from auditwheel's own policy."""

import functools
import importlib.util
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from torchweld.target.processors import Processor

# The releases of glibc that `--manylinux` builds for. torch itself needs the first.
Glibc = Literal["2_28", "2_34"]
OLDEST: Glibc = "2_28"
# No tag is given that is older than any torch's.
_OLDEST_TAG = 17
_FILE = "manylinux-policy.json"


@functools.cache
def policies(processor: Processor) -> dict[str, frozenset[str]]:
    """From the oldest glibc, such as "2_17", to the newest: the symbol versions that it allows."""
    # Found without importing the package, which works only on Linux.
    spec = importlib.util.find_spec("auditwheel")
    assert spec is not None and spec.origin is not None
    listed = json.loads(Path(spec.origin).with_name("policy").joinpath(_FILE).read_bytes())
    found = {}
    for policy in sorted(listed, key=lambda each: -each["priority"]):
        families = policy["symbol_versions"].get(processor.name)
        if families and int(policy["name"].rpartition("_")[2]) >= _OLDEST_TAG:
            versions = (f"{name}_{each}" for name, group in families.items() for each in group)
            found[policy["name"].removeprefix("manylinux_")] = frozenset(versions)
    return found


def beyond(glibc: str, versions: Iterable[str], processor: Processor) -> set[str]:
    """Those of `versions` that the policy forbids. It says nothing of other libraries' own."""
    known = policies(processor)
    families = {each.partition("_")[0] for allowed in known.values() for each in allowed}
    return {each for each in versions if each.partition("_")[0] in families} - known[glibc]


def oldest_for(versions: Iterable[str], processor: Processor) -> str | None:
    """None when no policy allows them."""
    wanted = set(versions)
    return next((each for each in policies(processor) if not beyond(each, wanted, processor)), None)
