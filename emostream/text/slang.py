"""ASEM's choice by context, for terms that are slang only some of the time.

Each rule returns the expansion, or None to leave the term alone. When in doubt it is left:
a wrong expansion ("to dead") does more harm than a missing one.
"""

from collections.abc import Callable
from dataclasses import dataclass


def _words(listing: str) -> frozenset[str]:
    return frozenset(listing.split())


VERBS = _words(
    "be go do get see have make say know come take help find leave stay sleep eat talk tell "
    "think hear meet buy give keep stop wait try pray cry die live run watch play read send"
)
PERSONS = _words("me u you him her us them everyone everybody")
DETERMINERS = _words("the a an my your ur his her our their this that")
LEADS_TO = _words(
    "want wants wanted going goin need needs needed have has had got trying tryin used able "
    "how wait time nice good happy glad hard sorry ready love like hate supposed nowhere"
)
MOVES_TO = _words("go going goin went back come coming talk talking listen welcome way next up")
TAKES_FOR = _words("thanks thx thank ty pray praying prayers waiting wait looking sorry ready")
DEGREES = _words("much many late bad hard soon far long hot cold scared tired cute funny")
COUNTS_NEXT = _words(
    "plan vitamin type class grade option level page room number chapter part phase category "
    "cat gate route zone block section model series size letter the a an of at"
)
PREDICATES = _words(
    "a an the so not too very really just such always never still all in on at right wrong "
    "welcome gonna going being doing getting kidding amazing awesome beautiful crazy safe ok "
    "okay here there my sure scared stupid cute funny"
)
PRONOUNS = _words("i u you we they he she it its im i'm it's there ppl people")
LETTER_COMPOUNDS = _words("turn boat haul bahn shaped shape s k n")


@dataclass(frozen=True, slots=True)
class Context:
    """A term as typed, between its neighbours in lower case ("" at an edge or a punctuation)."""

    before: str
    term: str
    after: str


def _two(at: Context) -> str | None:
    if at.before in COUNTS_NEXT:
        return None
    if at.after in DEGREES or (at.before in {"me", "u", "you"} and not at.after):
        return "too"
    introduces_verb = at.after in VERBS and (at.before in LEADS_TO or at.after in {"be", "see"})
    introduces_object = at.after in PERSONS or (at.before in MOVES_TO and at.after in DETERMINERS)
    return "to" if introduces_verb or introduces_object else None


def _four(at: Context) -> str | None:
    if at.before in COUNTS_NEXT:
        return None
    thanks_for = at.before in TAKES_FOR and at.after in DETERMINERS | {"all", "everything"}
    return "for" if thanks_for or at.after in PERSONS | {"real", "sure", "ever"} else None


def _you(at: Context) -> str | None:
    names_something = at.after in LETTER_COMPOUNDS or (at.term == "U" and at.after == "of")
    return None if names_something or at.before in COUNTS_NEXT - {"of", "at"} else "you"


def _your(at: Context) -> str:
    return "you are" if not at.after or at.after in PREDICATES else "your"


def _are(at: Context) -> str | None:
    subjects = {"u", "you", "we", "they", "ppl", "people", "there", "these", "those"}
    return "are" if at.before in subjects or at.after in subjects else None


def _why(at: Context) -> str | None:
    return "why" if at.after in {"u", "r", "is", "are", "do", "does", "did", "not"} else None


def _see(at: Context) -> str | None:
    return "see" if at.after in {"u", "ya"} and at.before not in COUNTS_NEXT else None


def _be(at: Context) -> str | None:
    auxiliaries = {"will", "would", "should", "could", "must", "gonna", "i'll"}
    return "be" if at.term == "b" and at.before in auxiliaries | {"to"} and at.after else None


def _and(at: Context) -> str | None:
    between_words = at.before.isalpha() and at.after.isalpha()
    return "and" if at.term == "n" and between_words and at.before not in COUNTS_NEXT else None


def _message(at: Context) -> str | None:
    if at.before.isdigit() or at.before == "type":
        return None
    if at.after in PERSONS or at.before in {"please", "pls", "plz", "just", "to", "can"}:
        return "message"
    return "direct message" if at.before in {"a", "via", "by", "your", "ur", "my"} else None


def _at_the_moment(at: Context) -> str | None:
    is_machine = at.term == "ATM" or at.before in DETERMINERS or at.before.isdigit()
    return None if is_machine else "at the moment"


def _right_now(at: Context) -> str | None:
    return None if at.before in DETERMINERS - {"this", "that", "her"} else "right now"


def _because(at: Context) -> str | None:
    is_year_or_place = at.before.isdigit() or (at.term == "BC" and at.after not in PRONOUNS)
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

# In capitals these are names (TF Green airport, a BS degree), so only lower case is slang.
NAMES_IN_CAPITALS = _words("em fr gd gl gn bk hw np ty yh dw esp def sis sus dat ez qt wk ik")
