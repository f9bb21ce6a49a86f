import json
import re
import signal
import subprocess
import sys

import pytest
from confluent_kafka import Producer

from emostream.settings import load_settings
from tests.support.posts import labelled_posts, write_jsonl
from tests.support.site import COMMAND, Service, clean_environment, emostream


def test_classify_goes_on_past_a_bad_row_and_fails_at_the_end():
    result = emostream("classify", "-", stdin='{"text": "I am terrified"}\n{"cut\n{"text": ""}\n')
    predictions = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(p["id"], p["status"], p["labels"]) for p in predictions] == [
        ("1", "ok", ["fear"]),
        ("3", "empty", []),
    ]
    assert "line 2: invalid JSON" in result.stderr
    assert result.returncode == 1


def test_classify_passes_columns_through_and_warns_of_a_time_without_failing():
    rows = "Text,Date,Tenant\nI am terrified,01/02/2026,a\n"
    result = emostream("classify", "-", "--pass-fields", "tenant", stdin=rows)
    prediction = json.loads(result.stdout)
    assert (prediction["extra"], prediction["time"]) == ({"tenant": "a"}, None)
    assert result.stderr.startswith("warning: ") and result.returncode == 0


def test_classify_answers_a_pipe_that_stays_open():
    with subprocess.Popen(
        [*COMMAND, "classify", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdin.write(b"I am terrified\n")
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["labels"] == ["fear"]


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["classify", "nowhere.csv"], {}, "No such file"),
        (["classify"], {}, "a file or --text"),
        (["classify", "--text", "a", "--model", "nowhere"], {}, "no model in nowhere"),
        (["classify", "--text", "a"], {"threads": "many"}, "EMOSTREAM_THREADS"),
        (["worker", "--broker", "127.0.0.1:1"], {}, "nothing answers"),
        (["dashboard", "--http-host", "0.0.0.0"], {}, "EMOSTREAM_DASHBOARD_TOKEN"),
        (["models", "promote", "nothing"], {}, "no version nothing"),
    ],
)
def test_a_mistake_gets_one_line(arguments, settings, cause):
    result = emostream(*arguments, **settings)
    [line] = result.stderr.splitlines()
    assert cause in line
    assert (result.returncode, result.stdout) == (1, "")


def without_torch(*arguments):
    script = "import sys; sys.modules['torch'] = None; from emostream.cli import main; main()"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_evaluating_needs_no_torch_and_training_names_its_extra(tmp_path):
    file = write_jsonl(tmp_path / "a.jsonl", labelled_posts(100))
    report = json.loads(without_torch("evaluate", file, "--json").stdout)
    assert 0.7 < report["micro_f1"] <= 1 and 0 <= report["hamming_loss"] < 0.1
    low, high = report["intervals"]["macro_f1"]
    assert low <= report["macro_f1"] <= high
    references = report["references"]
    assert references["oracle_upper_bound"]["accuracy"] >= references["best_member"]["accuracy"]
    assert "[train]" in without_torch("train", "--train", file, "--dev", file, "--out", "x").stderr


def test_flags_override_variables_which_override_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "emostream.toml").write_text('broker = "file"\ngroup_id = "file"\nthreads = 7')
    monkeypatch.setenv("EMOSTREAM_BROKER", "variable")
    monkeypatch.setenv("EMOSTREAM_GROUP_ID", "variable")
    settings = load_settings(broker="flag", threads=None)
    assert (settings.broker, settings.group_id, settings.threads) == ("flag", "variable", 7)


@pytest.mark.slow
def test_the_demo_labels_posts_takes_outside_clients_raises_an_alert_and_stops(tmp_path):
    demo = Service([*COMMAND, "demo"], clean_environment(http_port=0), tmp_path / "demo.log")
    try:
        producer = Producer({"bootstrap.servers": demo.logged(r"Broker: +(\S+)")[1]})
        demo.logged(r"\njoy ")
        producer.produce("emostream.posts", b"An outsider is terrified")
        producer.flush()
        demo.logged(r"fear +An outsider is terrified")
        demo.logged("ALERT: surge in fear in Riverside", 120)
        assert re.search("<title>emostream", demo.get("/")[1])
    finally:
        assert demo.stop(signal.SIGINT) == 0
