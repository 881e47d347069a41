"""Turn a tool's failure into findings."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from torchweld.base import cache, progress
from torchweld.base.findings import Finding, TorchweldError
from torchweld.base.text import did_you_mean
from torchweld.causes import finding
from torchweld.engine.context import BuildContext
from torchweld.engine.result import ToolFailed
from torchweld.project.model import Target

_WARNING_LINES_SHOWN = 20


@contextmanager
def explaining(
    sources: Sequence[Path], ctx: BuildContext, targets: Sequence[Target] = ()
) -> Iterator[None]:
    """Warnings wait for success, so they bury no error."""
    try:
        yield
    except ToolFailed as error:
        from torchweld.diagnose.explain.particulars import heading
        from torchweld.diagnose.explain.sources import with_headers

        known = heading(ctx.kit, is_released=(ctx.root / "PKG-INFO").is_file())
        causes = logged_causes(known + str(error), with_headers(sources, ctx.root))
        if all(each.id in ("unrecognised", "library-not-found") for each in causes):
            causes = _unknown_links(targets, str(error)) or causes
        raise TorchweldError(*causes, *ctx.findings) from None
    lines = "\n".join(dict.fromkeys(ctx.warnings)).splitlines()
    if len(lines) > _WARNING_LINES_SHOWN:
        # Without their excerpts and macro expansions.
        lines = [
            *dict.fromkeys(line for line in lines if re.search(r"warning\b.*:|\bC4\d{3}:", line))
        ]
    if lines:
        more = [f"... and {len(lines) - _WARNING_LINES_SHOWN} more lines of warnings"]
        progress.say(
            "\n".join(lines[:_WARNING_LINES_SHOWN] + more * (len(lines) > _WARNING_LINES_SHOWN))
        )


def logged_causes(output: str, sources: Sequence[Path] = ()) -> list[Finding]:
    """Why a tool failed. Its whole output is kept in a file."""
    from torchweld.diagnose.explain import explain_text

    log = cache.write(cache.build_dir("logs", f"{cache.key(output)[:8]}.log"), output)
    progress.say(f"the tool's whole output is in {log}")
    return explain_text(output, failed=True, sources=sources)


def _unknown_links(targets: Sequence[Target], output: str) -> list[Finding]:
    libraries = [each.name for each in targets if each.is_library]
    return [
        finding(
            "library-not-found",
            f"{target.name} links '{name}', which is no target and no library that the linker "
            f"finds.{did_you_mean(name, libraries)}",
        )
        for target in targets
        for name in target.links
        if re.search(rf"-l{re.escape(name)}\b|'{re.escape(name)}(\.lib)?'", output)
    ]
