import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st

from emostream import Post
from emostream.http_api.batcher import BATCH_CHARACTERS, Batcher


def run(requests):
    """Each request's answer, and the batches that were made. A post's answer is its id."""
    batches = []

    def classify(posts):
        batches.append(posts)
        if any(post.text == "poison" for post in posts):
            raise ValueError
        return [post.id for post in posts]

    async def together():
        batcher = Batcher(classify)
        return await asyncio.gather(*map(batcher.classify, requests), return_exceptions=True)

    return asyncio.run(together()), batches


@settings(max_examples=30)
@given(st.lists(st.lists(st.integers(0, BATCH_CHARACTERS), max_size=8), max_size=8))
def test_each_caller_gets_its_own_answers_in_order(lengths):
    requests = [
        [Post("a" * length, f"{caller}-{at}") for at, length in enumerate(own)]
        for caller, own in enumerate(lengths)
    ]
    assert run(requests)[0] == [[post.id for post in posts] for posts in requests]


def test_requests_that_come_together_share_a_batch():
    assert list(map(len, run([[Post("hi")]] * 32)[1])) == [32]


def test_a_small_request_does_not_wait_for_the_whole_of_a_large_one():
    _, batches = run([[Post("a" * 1000)] * 1000, [Post("small")]])
    assert len(batches) > 10 and Post("small") in batches[1]


def test_a_post_that_breaks_the_model_fails_only_its_own_request():
    (before, failed, after), _ = run([[Post("a", "1")], [Post("poison")], [Post("b", "2")]])
    assert (before, type(failed), after) == (["1"], ValueError, ["2"])


def test_callers_that_do_not_come_back_are_not_waited_for():
    async def crowd_then_one():
        batcher = Batcher(list)
        await asyncio.gather(*(batcher.classify([Post("hi")]) for _ in range(32)))
        return await asyncio.wait_for(batcher.classify([Post("alone")]), 10)

    assert asyncio.run(crowd_then_one()) == [Post("alone")]
