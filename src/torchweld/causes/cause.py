"""One entry of the catalogue."""

from dataclasses import dataclass

from torchweld.causes.signs import Rewrite, Sign, Tried


@dataclass(frozen=True)
class Cause:
    id: str
    meaning: str
    fix: str
    # How it shows in a log, for `explain`.
    signs: tuple[Sign, ...] = ()
    # The command that settles it where a log cannot.
    check: str = "torchweld doctor"
    rewrites: tuple[Rewrite, ...] = ()
    tried: Tried | None = None
    # What torchweld's own build does, by which it never meets this cause: "translates them".
    handled: str = ""
    command: str = "torchweld build"
    # What to add to the fix in torchweld's own build.
    option: str = ""

    @property
    def general_fix(self) -> str:
        """The fix where nothing is known of the case."""
        offer = f" Or run `{self.command}`, which {self.handled}." if self.handled else ""
        return self.fix + offer
