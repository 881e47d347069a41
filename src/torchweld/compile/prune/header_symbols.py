"""What a header offers, and the words by which code would take it up."""

import re
from dataclasses import dataclass

from torchweld.cxx.mentions import Declaration, Unbalanced, declarations

_SPECIALISATION = re.compile(r"\b(struct|class)\s+[\w:]+\s*<")
_UNNAMED_USE = re.compile(rf"\boperator\b|\busing\s+namespace\b|<\s*>|{_SPECIALISATION.pattern}")


@dataclass
class Symbols:
    names: set[str]
    # Those that it only passes on or announces, whose absence gives an error.
    echoes: set[str]
    # Code that mentions all the words of one of these may reach something that it defines.
    triggers: set[tuple[str, ...]]

    def serves(self, words: set[str]) -> bool:
        return not words.isdisjoint(self.names) and (
            any(map(words.issuperset, self.triggers)) or not words.isdisjoint(self.echoes)
        )


def symbols_of(text: str, namespaces: set[str]) -> Symbols | None:
    """None for a file that declares nothing, or that takes effect without being named."""
    try:
        found = [each for each in declarations(text) if each.names]
    except Unbalanced:
        return None
    macros = set(re.findall(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", text, re.MULTILINE))
    offer = Symbols(macros.union(*(each.names for each in found)), set(), {(m,) for m in macros})
    plain = [each for each in found if not _UNNAMED_USE.search(each.head)]
    own = {
        name for each in plain if each.has_body or "template" in each.head for name in each.names
    }
    for each in found:
        if closed := namespaces.intersection(each.scope):
            offer.triggers.update((f"{name}::",) for name in closed)
        elif _UNNAMED_USE.search(each.head):
            # An operator or a specialisation takes effect through the types that it is for.
            words = set(re.findall(r"\w+", each.head))
            if words.isdisjoint(namespaces | own):
                types = re.findall(r"\b[A-Z][a-z]\w+", each.head)
                if not types or not _SPECIALISATION.search(each.head):
                    return None
                offer.triggers.update((name,) for name in types)
        elif each.is_echo:
            offer.echoes.update(each.names)
        else:
            offer.triggers.update(way for name in each.names for way in _ways_to(name, each))
    return offer if found else None


def _ways_to(name: str, declaration: Declaration) -> list[tuple[str, ...]]:
    scope, head = declaration.scope, declaration.head
    if re.search(r"\bnamespace\b", head):
        return [(f"{name}::",)]
    # A tensor among the arguments finds a function in `at` or `c10` without its namespace.
    if not scope or (scope[0] != "torch" and re.search(r"\btemplate\b|\b[A-Z][a-z]", head)):
        return [(name,)]
    return [(f"{scope[-1]}::{name}",), (f"namespace {scope[-1]}", name)]
