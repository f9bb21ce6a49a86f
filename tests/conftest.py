import os

import pytest
from hypothesis import HealthCheck, settings

from emostream import Classifier
from emostream.models.bundle import SHIPPED
from tests.support.servers import Kafka, MissingProgram, Redis
from tests.support.site import Site

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


SLOW_FIXTURES = {"kafka", "redis", "browser"}
SLOW_PATHS = (
    "tests/trainer",
    "tests/interfaces",
    "tests/models/test_backends.py",
    "tests/feedback/test_learning.py",
    "tests/feedback/test_trunks.py",
)


def pytest_ignore_collect(collection_path, config):
    """A quick run does not even import these, since torch and its kin take ten seconds."""
    is_quick = config.option.markexpr == "not slow"
    return (is_quick and collection_path.as_posix().endswith(SLOW_PATHS)) or None


def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def required(make):
    """A missing program skips the test on a developer's machine, and fails it in CI."""
    try:
        return make()
    except MissingProgram as missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(missing))


@pytest.fixture(scope="session", autouse=True)
def _no_user_settings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("EMOSTREAM_")]:
            patch.delenv(name)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with required(lambda: Kafka(tmp_path_factory.mktemp("kafka"))) as node:
        yield node


@pytest.fixture
def redis(tmp_path_factory):
    with required(lambda: Redis(tmp_path_factory.mktemp("redis"))) as server:
        yield server


@pytest.fixture
def site(kafka, tmp_path):
    with Site(kafka.address, tmp_path) as made:
        yield made


@pytest.fixture
def classifier():
    return Classifier.load(SHIPPED, device="cpu", threads=1)
