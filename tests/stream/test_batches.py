import pytest

from emostream.stream.batches import MAX_BATCH, next_batch_size


@pytest.mark.parametrize(
    ("size", "records", "seconds", "expected"),
    [
        pytest.param(128, 128, 0.039, 3200, id="a full, quick batch grows at once"),
        pytest.param(2000, 1, 0.005, 2000, id="a trickle keeps the size for the next burst"),
        pytest.param(2000, 2000, 4.999, 400, id="a slow batch shrinks it"),
        pytest.param(2000, 1, 60, 8, id="an outage leaves some"),
        pytest.param(2000, 2000, 0.01, MAX_BATCH, id="memory stays bounded"),
    ],
)
def test_batches_are_sized_to_take_a_second(size, records, seconds, expected):
    assert next_batch_size(size, records, seconds) == pytest.approx(expected, abs=1)
