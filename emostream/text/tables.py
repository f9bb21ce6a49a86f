"""The word lists that ship in `data/`."""

from functools import cache
from importlib.resources import files


def lines(name: str) -> list[str]:
    return (files(__package__) / "data" / name).read_text(encoding="utf-8").splitlines()


@cache
def replacements(name: str) -> dict[str, str]:
    """A `term<TAB>replacement` list."""
    return dict(line.split("\t") for line in lines(f"{name}.tsv"))
