"""What is left when no other cause applies."""

from torchweld.causes.cause import Cause

CAUSES = [
    Cause(
        "source-error",
        "The project's own code has a mistake.",
        "Correct the first error; the later ones often follow from it.",
    ),
    Cause(
        "unrecognised",
        "Something failed in a way that the catalogue does not know.",
        "Start from the first error. `torchweld doctor` checks the tools, and `torchweld "
        "audit FILE` a binary.",
    ),
]
