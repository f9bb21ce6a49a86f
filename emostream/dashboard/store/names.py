"""Groups, languages and sets of labels, as the small numbers that columns hold. Zero is none."""

from collections.abc import Iterable

import numpy as np

from emostream.arrays import BoolArray
from emostream.dashboard.store.database import IN_LIST, Connection, as_json
from emostream.dashboard.store.words import fold

SETS = ("labels", "fine", "tags")
_SEPARATOR = "\x1f"
_MOST_CACHED = 100_000

Name = str | tuple[str, ...]


class Names:
    """The writer's side."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._ids: dict[str, dict[Name, int]] = {}

    def ids(self, kind: str, names: list[Name]) -> list[int]:
        known = self._ids.setdefault(kind, {})
        if len(known) > _MOST_CACHED:
            known.clear()
        for name in set(names) - known.keys():
            known[name] = self._id(kind, name) if name else 0
        return [known[name] for name in names]

    def _id(self, kind: str, name: Name) -> int:
        value = name if isinstance(name, str) else _joined(sorted(set(name)))
        return self._db.value(
            "SELECT id FROM names WHERE kind = ? AND value = ?", kind, value
        ) or self._db.value(
            "INSERT INTO names VALUES (NULL, ?, ?, ?) RETURNING id", kind, value, folded(value)
        )


def folded(name: str) -> str:
    """So that "riverside" finds the group "Riverside", and "sao paulo" finds "São Paulo"."""
    return " ".join(fold(name).split()) or name


def matching_ids(db: Connection, kind: str, name: str) -> list[int]:
    """Of the sets that hold `name`, or of the groups or languages that it stands for."""
    if kind in SETS:
        query = "SELECT id FROM names WHERE kind = ? AND instr(value, ?)"
        return db.values(query, kind, _joined([name]))
    exact = db.values("SELECT id FROM names WHERE kind = ? AND value = ?", kind, name)
    return exact or db.values(
        "SELECT id FROM names WHERE kind = ? AND folded = ?", kind, folded(name)
    )


def lookup_table(db: Connection, ids: Iterable[int]) -> BoolArray:
    table = np.zeros(id_count(db), bool)
    table[list(ids)] = True
    return table


def id_count(db: Connection) -> int:
    return (db.value("SELECT max(id) FROM names") or 0) + 1


def names_of(db: Connection, ids: Iterable[int]) -> dict[int, str]:
    return dict(db.execute(f"SELECT id, value FROM names WHERE id {IN_LIST}", [as_json([*ids])]))


def sets_of(db: Connection, kind: str) -> dict[int, list[str]]:
    rows = db.execute("SELECT id, value FROM names WHERE kind = ?", [kind])
    return {id: value.split(_SEPARATOR)[1:-1] for id, value in rows}


def known_names(db: Connection, kind: str) -> list[str]:
    """Every label, fine label, tag or language that a post has had."""
    if kind in SETS:
        return sorted({name for names in sets_of(db, kind).values() for name in names})
    return db.values("SELECT value FROM names WHERE kind = ? ORDER BY value LIMIT 200", kind)


def suggest_groups(db: Connection, typed: str, most: int = 30) -> list[str]:
    return db.values(
        "SELECT value FROM names WHERE kind = 'group' AND instr(folded, ?1) "
        "ORDER BY instr(folded, ?1), length(value), value LIMIT ?2",
        folded(typed),
        most,
    )


def _joined(names: Iterable[str]) -> str:
    return _SEPARATOR.join(["", *names, ""])
