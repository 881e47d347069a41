"""Weigh the signs in a log: which failure is the real one, and which cause is the likeliest."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from torchweld.causes.catalogue import lookup
from torchweld.causes.cause import Cause
from torchweld.causes.patterns import OWN_BUILD
from torchweld.causes.signs import DECISIVE, Sign
from torchweld.diagnose.explain.blame import is_mistake
from torchweld.diagnose.explain.kinds import Kind
from torchweld.diagnose.explain.log import Line, Log, signs_by_pattern
from torchweld.diagnose.explain.matcher import literal, named, search

_OWN_MISTAKE, _UNKNOWN = Sign("", 50), Sign("", 20)
# What a sign loses by coming after the first error, of which it may be a mere consequence.
_LATE = 10
_LINES_OF_ONE_ERROR = 3


@dataclass(frozen=True)
class Hit:
    cause: Cause
    sign: Sign
    line: Line
    name: str = ""


@dataclass
class Verdict:
    # One hit a cause, the likeliest first.
    failures: list[Hit] = field(default_factory=list)
    # Failures of their own, which explain no other error.
    besides: list[Hit] = field(default_factory=list)
    warnings: list[Hit] = field(default_factory=list)
    errors: list[Line] = field(default_factory=list)


def _hits(log: Log) -> Iterator[Hit]:
    table = signs_by_pattern()
    for line in log.lines:
        for pattern in sorted(line.matched.keys() & table.keys()):
            data = line.matched[pattern]
            name = named(pattern, data)
            for cause, sign in table[pattern]:
                when, unless = (
                    each.replace("{name}", literal(name)) for each in (sign.when, sign.unless)
                )
                if (
                    (not when or log.holds(when))
                    and not (unless and log.holds(unless))
                    and not (sign.but and search(sign.but, data))
                    and not _is_ruled_out(cause, sign, log)
                ):
                    yield Hit(cause, sign, line, name)


def _recovered_until(log: Log) -> int:
    """The line of the last success, unless a build before it gave up and was not made good."""
    until = -1
    gave_up = False
    for line in log.lines:
        if line.kind is Kind.SUMMARY:
            gave_up = True
        elif line.kind is Kind.SUCCESS and (not gave_up or "Successfully installed" in line.text):
            until, gave_up = line.index, False
    return until


def _without_cause(line: Line, log: Log) -> Hit:
    if is_mistake(line, log):
        return Hit(lookup("source-error"), _OWN_MISTAKE, line)
    return Hit(lookup("unrecognised"), _UNKNOWN, line)


def _is_ruled_out(cause: Cause, sign: Sign, log: Log) -> bool:
    """In torchweld's own build, a mere suspicion of something that it has seen to."""
    return bool(cause.handled) and sign.likelihood < DECISIVE and log.holds(OWN_BUILD)


def _is_late(hit: Hit, first_error: Line | None) -> bool:
    if first_error is None or hit.sign.counts == "hint":
        return False
    # A linker lists its symbols in no order of importance.
    one_link = hit.line.unlinked and first_error.unlinked
    return not one_link and hit.line.index > first_error.index + _LINES_OF_ONE_ERROR


def _best_of_each(hits: list[Hit], first_error: Line | None = None) -> list[Hit]:
    def rank(hit: Hit) -> tuple[int, int]:
        return _LATE * _is_late(hit, first_error) - hit.sign.likelihood, hit.line.index

    best: dict[str, Hit] = {}
    for hit in sorted(hits, key=rank):
        best.setdefault(hit.cause.id, hit)
    return list(best.values())


def judge(log: Log, failed: bool) -> Verdict:
    start = 0 if failed else _recovered_until(log) + 1

    def lines_of(kind: Kind) -> list[Line]:
        return [line for line in log.lines[start:] if line.kind is kind]

    errors, summaries = lines_of(Kind.ERROR), lines_of(Kind.SUMMARY)
    failing = {Kind.ERROR, Kind.SUMMARY, Kind.OTHER}
    if not errors and (failed or summaries):
        errors = lines_of(Kind.PROBE)
        failing.add(Kind.PROBE)

    failures, hints, besides, harmless = [], [], [], []
    for hit in _hits(log):
        if hit.sign.counts == "always":
            besides.append(hit)
        elif hit.sign.counts == "hint":
            hints += [hit] if hit.line.index >= start else []
        elif hit.line.kind in failing and hit.line.index >= start:
            failures.append(hit)
        elif hit.line.kind in (failing if hit.line.index < start else (Kind.WARNING, Kind.PROBE)):
            harmless.append(hit)

    first = errors[0] if errors else None
    if first is not None:
        if all(hit.line is not first for hit in besides):
            failures.append(_without_cause(first, log))
    elif summaries and not besides:
        failures.append(_without_cause(summaries[0], log))
    elif failed and not failures and not besides:
        last = log.lines[-1] if log.lines else Line(0, "", Kind.OTHER, (), {})
        failures.append(Hit(lookup("unrecognised"), _UNKNOWN, last))
    return Verdict(
        _best_of_each(failures + hints, first) if failures else [],
        _best_of_each(besides),
        _best_of_each(harmless),
        errors,
    )
