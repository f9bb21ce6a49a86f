"""A text that feedback has labelled or tagged takes exactly those labels and tags."""

from dataclasses import dataclass, field

from emostream.feedback.entries import FeedbackSet


@dataclass(slots=True)
class Correction:
    labels: dict[str | None, tuple[str, ...]] = field(default_factory=dict)
    """By group. Under None are the newest labels of any group."""
    tags: dict[str, bool] = field(default_factory=dict)

    def labels_for(self, group: str | None) -> tuple[str, ...] | None:
        return self.labels.get(group) or self.labels.get(None)


def corrections(feedback: FeedbackSet) -> dict[str, Correction]:
    """By `text_key`. The newest record wins, except over those of the group that a post is in."""
    found: dict[str, Correction] = {}
    for entry in feedback:
        record = entry.feedback
        correction = found.setdefault(entry.key, Correction())
        if record.labels:
            if record.group is None:
                correction.labels.clear()
            correction.labels[None] = correction.labels[record.group] = record.labels
        correction.tags |= {tag: on for tag, on in record.tags.items() if tag in feedback.tags}
    return found
