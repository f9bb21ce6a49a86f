"""ASEM's choice by context, for terms that are slang only some of the time.

Each rule returns the expansion, or None to leave the term alone. When in doubt it is left:
a wrong expansion ("to dead") does more harm than a missing one.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Context:
    """A term as typed, between its neighbours in lower case ("" at an edge or a punctuation)."""

    before: str
    term: str
    after: str
    classes: Mapping[str, frozenset[str]]
    """The bundle's word classes, such as "verbs"."""


def _two(at: Context) -> str | None:
    if at.before in at.classes["counts_next"]:
        return None
    if at.after in at.classes["degrees"] or (at.before in {"me", "u", "you"} and not at.after):
        return "too"
    introduces_verb = at.after in at.classes["verbs"] and (
        at.before in at.classes["leads_to"] or at.after in {"be", "see"}
    )
    introduces_object = at.after in at.classes["persons"] or (
        at.before in at.classes["moves_to"] and at.after in at.classes["determiners"]
    )
    return "to" if introduces_verb or introduces_object else None


def _four(at: Context) -> str | None:
    if at.before in at.classes["counts_next"]:
        return None
    thanks_for = at.before in at.classes["takes_for"] and at.after in at.classes["determiners"] | {
        "all",
        "everything",
    }
    return (
        "for"
        if thanks_for or at.after in at.classes["persons"] | {"real", "sure", "ever"}
        else None
    )


def _you(at: Context) -> str | None:
    names_something = at.after in at.classes["letter_compounds"] or (
        at.term == "U" and at.after == "of"
    )
    return (
        None if names_something or at.before in at.classes["counts_next"] - {"of", "at"} else "you"
    )


def _your(at: Context) -> str:
    return "you are" if not at.after or at.after in at.classes["predicates"] else "your"


def _are(at: Context) -> str | None:
    subjects = {"u", "you", "we", "they", "ppl", "people", "there", "these", "those"}
    return "are" if at.before in subjects or at.after in subjects else None


def _why(at: Context) -> str | None:
    return "why" if at.after in {"u", "r", "is", "are", "do", "does", "did", "not"} else None


def _see(at: Context) -> str | None:
    return "see" if at.after in {"u", "ya"} and at.before not in at.classes["counts_next"] else None


def _be(at: Context) -> str | None:
    auxiliaries = {"will", "would", "should", "could", "must", "gonna", "i'll"}
    return "be" if at.term == "b" and at.before in auxiliaries | {"to"} and at.after else None


def _and(at: Context) -> str | None:
    between_words = at.before.isalpha() and at.after.isalpha()
    return (
        "and"
        if at.term == "n" and between_words and at.before not in at.classes["counts_next"]
        else None
    )


def _message(at: Context) -> str | None:
    if at.before.isdigit() or at.before == "type":
        return None
    if at.after in at.classes["persons"] or at.before in {
        "please",
        "pls",
        "plz",
        "just",
        "to",
        "can",
    }:
        return "message"
    return "direct message" if at.before in {"a", "via", "by", "your", "ur", "my"} else None


def _at_the_moment(at: Context) -> str | None:
    is_machine = at.term == "ATM" or at.before in at.classes["determiners"] or at.before.isdigit()
    return None if is_machine else "at the moment"


def _right_now(at: Context) -> str | None:
    return None if at.before in at.classes["determiners"] - {"this", "that", "her"} else "right now"


def _because(at: Context) -> str | None:
    is_year_or_place = at.before.isdigit() or (
        at.term == "BC" and at.after not in at.classes["pronouns"]
    )
    return None if is_year_or_place or at.before == "in" or not at.after else "because"


def _rest_in_peace(at: Context) -> str | None:
    is_name = at.term == "RIP" or (not at.before and at.after not in {"it", "off", "the"})
    return "rest in peace" if is_name and at.after not in {"current", "currents", "tide"} else None


RULES: dict[str, Callable[[Context], str | None]] = {
    "2": _two,
    "4": _four,
    "u": _you,
    "ur": _your,
    "r": _are,
    "y": _why,
    "c": _see,
    "b": _be,
    "n": _and,
    "dm": _message,
    "atm": _at_the_moment,
    "rn": _right_now,
    "bc": _because,
    "rip": _rest_in_peace,
}
