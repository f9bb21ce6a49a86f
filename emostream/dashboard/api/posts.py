"""Finding and exporting posts."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from typing import Annotated

from aiohttp import web
from pydantic import Field, with_config

from emostream.dashboard.api.filters import Filters, Name
from emostream.dashboard.api.routes import Input, Route
from emostream.dashboard.api.shown import DOCUMENTED, ShownPost, show, shown_posts
from emostream.dashboard.api.spreadsheet import csv_header, csv_rows
from emostream.dashboard.parts import Parts
from emostream.dashboard.store import names, posts
from emostream.dashboard.store.database import Connection
from emostream.dashboard.store.segments import key_of
from emostream.dashboard.store.selection import NEVER, Filter, Place, Selection

MOST_POSTS = 1000
_EXPORT_SELECTED, _EXPORT_READ = 100_000, 500


class PostsQuery(Filters):
    limit: int = Field(50, ge=0, le=MOST_POSTS)
    cursor: Annotated[str, Field(pattern=r"^\d{1,18}\.\d{1,18}\.\d{1,18}$")] | None = None
    """From the answer before, to go on with older posts. Keep the other parameters as they were."""
    fold: bool = False
    """Gives the copies of a text as one post, with their number in `copies`."""
    after: int = Field(0, ge=0, le=NEVER)
    """Only posts that arrived after this `seq`, such as the `last` of an earlier answer."""


@with_config(DOCUMENTED)
@dataclass
class PostPage:
    posts: list[ShownPost]
    total: int
    """Of the posts that match, on all pages, with each copy counted."""
    cursor: str | None
    """Null on the last page."""
    last: int
    """The `seq` of the last post that had arrived."""
    is_exact: bool
    """False if a phrase's words were too common to check their order. Narrow the range."""


async def list_posts(parts: Parts, query: PostsQuery) -> PostPage:
    """The posts that match, newest first."""
    where, below = replace(await query.checked(parts), after=query.after), None
    if query.cursor:
        time, seq, through = map(int, query.cursor.split("."))
        where, below = replace(where, through=through), Place(time, seq)

    def read(db: Connection) -> PostPage:
        selection = Selection(db, where)
        rows, place = (selection.folded_page if query.fold else selection.page)(query.limit, below)
        found, copies = shown_posts(db, [row.seq for row in rows]), dict(rows)
        for post in found if query.fold else ():
            post["copies"] = copies[post["seq"]]
        last = min(selection.last_seq, where.through)
        cursor = f"{place.time}.{place.seq}.{last}" if place else None
        return PostPage(found, selection.total, cursor, last, selection.is_exact)

    return await parts.database.read(read)


class Lookup(Input):
    ids: list[Name] = Field(max_length=MOST_POSTS)


@dataclass
class Posts:
    posts: list[ShownPost]


async def look_up_posts(parts: Parts, body: Lookup) -> Posts:
    """Posts by id, as they are now. Those that were deleted or are no longer kept are left out."""
    keys = [*map(key_of, body.ids)]
    return Posts(await parts.database.read(lambda db: show(db, posts.find(db, keys))))


async def export_posts(parts: Parts, query: Filters) -> web.Response:
    """Every post that matches, newest first, as CSV."""
    where, labels, read = (
        await query.checked(parts),
        await parts.model.labels(),
        parts.database.read,
    )
    first = await read(_select, where, None)  # A bad search fails before the answer begins.

    async def chunks() -> AsyncIterator[bytes]:
        # In many short reads, because a long one would keep erased text in the log.
        yield csv_header(labels)
        seqs, below, through = first
        while seqs:
            for at in range(0, len(seqs), _EXPORT_READ):
                part = seqs[at : at + _EXPORT_READ]
                yield await read(lambda db, part: csv_rows(shown_posts(db, part), labels), part)
            if below is None:
                break
            seqs, below, _ = await read(_select, replace(where, through=through), below)

    headers = {"Content-Disposition": 'attachment; filename="emostream.csv"'}
    return web.Response(body=chunks(), content_type="text/csv", charset="utf-8", headers=headers)


def _select(
    db: Connection, where: Filter, below: Place | None
) -> tuple[list[int], Place | None, int]:
    selection = Selection(db, where)
    rows, place = selection.page(_EXPORT_SELECTED, below)
    return [row.seq for row in rows], place, selection.last_seq


class GroupsQuery(Input):
    group: Name = ""
    """A part of the name."""


@dataclass
class Groups:
    groups: list[str]


async def suggest_groups(parts: Parts, query: GroupsQuery) -> Groups:
    """Some groups whose names hold a text."""
    return Groups(await parts.database.read(names.suggest_groups, query.group))


ROUTES = [
    Route("get", "/api/posts", list_posts),
    Route("post", "/api/lookup", look_up_posts),
    Route("get", "/api/export", export_posts, ["text/csv"]),
    Route("get", "/api/groups", suggest_groups),
]
