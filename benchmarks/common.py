"""What the benchmarks share: the data folder, real servers, and Markdown output."""

import argparse
import platform
import re
import signal
import time
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from emostream import Classifier
from emostream.settings import load_settings
from emostream.sources.files import FileReader
from emostream.sources.reader import RecordReader, to_post
from emostream.trainer.data.labelled import read_labelled
from tests.support.servers import Kafka, Redis
from tests.support.site import Site

FILES = FileReader(RecordReader(load_settings()), print)
GOEMOTIONS_TEST = "goemotions/test.tsv"
REDDIT = "reddit/comments_10k.csv"


def arguments(description, **defaults):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args()


def distinct(texts):
    """Even once normalized, since the classifier scores the copies in a batch once."""
    normalize = Classifier.load(device="cpu").pool.normalize
    return list({normalize(text): text for text in texts}.values())


def texts_of(path):
    return list(FILES.read(path, lambda values, _: to_post(values).text))


def labelled(path):
    return read_labelled(FILES, path)


@contextmanager
def scratch():
    with TemporaryDirectory() as folder:
        yield Path(folder)


@contextmanager
def servers():
    with scratch() as one, scratch() as other, Kafka(one) as kafka, Redis(other) as redis:
        yield kafka, redis


@contextmanager
def new_site(kafka, partitions=4, **settings):
    with scratch() as folder, Site(kafka.address, folder, session_timeout=10, **settings) as site:
        site.create_topics(partitions)
        yield site


def cpu_seconds(service):
    times = psutil.Process(service.process.pid).cpu_times()
    return times.user + times.system


def seconds_to_drain(site, worker, posts):
    """The worker's CPU time, all threads, from a backlog of `posts` to their confirmed outputs.

    It is paused while they are sent: a busy neighbouring core can slow it by a third, and the
    loops that it is compared with run alone.
    """
    with closing(site.subscribe("emotions")) as output:  # Or it would fetch in later rounds too.
        expected = output.written() + len(posts)
        worker.process.send_signal(signal.SIGSTOP)
        site.send("posts", posts, site.producer(**{"linger.ms": 100}))
        before = cpu_seconds(worker)
        worker.process.send_signal(signal.SIGCONT)
        while output.written() < expected:  # Asking the worker would cost it time.
            time.sleep(0.1)
        return cpu_seconds(worker) - before


def peak_megabytes(service):
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    found = re.search(r"VmHWM:\s+(\d+)", status)  # A process that has just ended has none.
    return int(found[1]) / 1000 if found else 0


def machine():
    cpu = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", cpu)
    vnni = "with" if "vnni" in cpu else "without"
    return f"{name[1] if name else platform.machine()}, {psutil.cpu_count()} cores, {vnni} VNNI"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(*headings):
    print()
    row(*headings)
    row(*["---"] * len(headings))


def percent(share):
    return f"{100 * share:.1f}"
