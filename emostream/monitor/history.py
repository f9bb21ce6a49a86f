"""`emostream surges`: the alert rules over a file of predictions."""

import time
from collections.abc import Iterator
from pathlib import Path

from emostream.errors import EmostreamError
from emostream.monitor.clock import Sorter
from emostream.monitor.recent import Duplicates
from emostream.monitor.sightings import sighting_of
from emostream.monitor.surges import SurgeRules
from emostream.records import Alert
from emostream.sources.files import FileReader


def replay_file(files: FileReader, path: Path) -> Iterator[Alert]:
    rules, sorter, duplicates = SurgeRules(), Sorter(), Duplicates()
    now, posts, timed = time.time(), 0, 0

    for sighting in files.read_documents(path, lambda document, _: sighting_of(document, now)):
        posts, timed = posts + 1, timed + (sighting.time is not None)
        if duplicates.is_new(sighting.id, sighting.time):
            sorter.add(sighting)
        for ready in sorter.release(Sorter.CAPACITY):
            yield from rules.see(ready)
    for ready in sorter.release(0):
        yield from rules.see(ready)
    yield from rules.close_tick()
    if 2 * timed < posts:
        raise EmostreamError(
            f"only {timed} of {posts} predictions have a usable time; the posts need a "
            "created_at in ISO 8601 or as an epoch, and not in the future"
        )
    if 2 * rules.clock.late > posts:
        raise EmostreamError(f"{path} is far from time order; sort it, oldest first")
