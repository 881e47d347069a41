"""Can this machine build and load? Nothing is fetched, and torch is never imported."""

from torchweld.base.findings import Finding
from torchweld.diagnose.audit.examine import root_first
from torchweld.diagnose.doctor import compilers, limits, loading, packages, stock_tools
from torchweld.diagnose.doctor.environment import Environment, Row

__all__ = ["Environment", "Row", "examine"]


def examine(environment: Environment) -> tuple[list[Row], list[Finding]]:
    """What was found and chosen, and what is wrong."""
    rows, findings = compilers.check(environment)
    for area in (loading, packages, limits, stock_tools):
        findings += area.check(environment)
    return rows, root_first(findings)
