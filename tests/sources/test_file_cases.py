"""Files as tools export them, through `emostream classify`."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from emostream.classifier import Classifier
from emostream.cli import app
from tests.support.posts import cases

FOLDER = Path(__file__).parents[1] / "cases" / "files"


@pytest.fixture(scope="module", autouse=True)
def one_classifier():
    classifier = Classifier.load()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Classifier, "from_settings", lambda _: classifier)
        yield


def holds(prediction, expected):
    fields = expected.keys() & {"id", "text", "time", "group", "author"}
    return (
        all(prediction[name] == expected[name] for name in fields)
        and prediction["status"] == expected.get("status", "ok")
        and all(part in prediction["text"] for part in expected.get("text_has", []))
        and not any(part in prediction["text"] for part in expected.get("text_lacks", []))
        and not set(prediction["labels"]) & set(expected.get("lacks", []))
    )


@pytest.mark.parametrize("case", cases("files/expected"), ids=lambda case: case["file"])
def test_case(case):
    result = CliRunner().invoke(app, ["classify", str(FOLDER / case["file"])])
    printed = [json.loads(line) for line in result.stdout.splitlines()]
    if result.exit_code:
        assert case["or_refusal_naming"] in result.stderr
        assert all(any(holds(post, wanted) for wanted in case["posts"]) for post in printed)
    else:
        assert all(holds(*pair) for pair in zip(printed, case["posts"], strict=True)), printed
