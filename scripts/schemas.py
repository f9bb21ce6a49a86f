"""Writes the JSON Schema of every record, from its type, into a folder."""

import json
import sys
from pathlib import Path

from pydantic import TypeAdapter

from emostream.alerts import Alert
from emostream.records import DeadLetter, Feedback, Post, Prediction
from emostream.trainer.retraining.report import Report

RECORDS = {
    "post": Post,
    "prediction": Prediction,
    "feedback": Feedback,
    "dead-letter": DeadLetter,
    "alert": Alert,
    "report": Report,
}


def schemas():
    found = {name: TypeAdapter(record).json_schema() for name, record in RECORDS.items()}
    fields = found["post"]["properties"]
    fields["created_at"] = fields.pop("time") | {"title": "Created At"}  # Its name on the topic.
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {name: dialect | schema for name, schema in found.items()}


if __name__ == "__main__":
    for name, schema in schemas().items():
        (Path(sys.argv[1]) / f"{name}.json").write_text(json.dumps(schema, indent=2) + "\n")
