"""The alert rules: a deterministic state machine that reads no clock and does no I/O."""

from emostream.alerts.alert import Alert, Example, Notice
from emostream.alerts.event_time import Placement
from emostream.alerts.examples import illustrate, telling_posts
from emostream.alerts.observations import Observation, read_observation
from emostream.alerts.rules import AlertRules, Saved, Status, Step
from emostream.alerts.terms import top_terms

__all__ = [
    "Alert",
    "AlertRules",
    "Example",
    "Notice",
    "Observation",
    "Placement",
    "Saved",
    "Status",
    "Step",
    "illustrate",
    "read_observation",
    "telling_posts",
    "top_terms",
]
