"""X: posts, pages of results and compliance events, in versions 1.1 and 2 of its API.

Version 2 says "tweet" or "post" in its names, depending on its age.
"""

from typing import Any

from emostream.sources.decoding import Document
from emostream.sources.fields import Values, usual_values
from emostream.sources.platforms.nodes import Outcome, as_object, as_objects, deletion, unescaped

NOTICES = frozenset(
    "delete limit scrub_geo status_withheld user_withheld disconnect warning withheld drop "
    "undrop tweet_edit user_delete user_undelete user_protect user_unprotect user_suspend "
    "user_unsuspend errors".split()
)


def notice(message: Document) -> Outcome:
    event = as_object(message.get("delete"))
    post = as_object(event.get("status") or event.get("tweet") or event.get("post"))
    if not post:  # Another notice, or the deletion of a like.
        return None
    time = event.get("event_at") or event.get("timestamp_ms")
    return deletion(post.get("id_str") or post.get("id"), time)


def batch_compliance(result: Document) -> Outcome:
    return deletion(result["id"], result["redacted_at"]) if result["action"] == "delete" else None


def v1_post(tweet: Document) -> Outcome:
    shown = as_object(tweet.get("retweeted_status")) or tweet  # A retweet's own text is cut short.
    whole = as_object(shown.get("extended_tweet")) or shown
    if "full_text" not in whole and "text" not in whole:
        return {"id": tweet.get("id_str")}
    first_id = as_object(tweet.get("edit_history")).get("initial_tweet_id")
    return _version(tweet.get("id_str"), first_id, tweet.get("created_at")) | {
        "text": unescaped(whole.get("full_text") or whole.get("text")),
        "lang": shown.get("lang"),
        "author": as_object(tweet.get("user")).get("id_str"),
    }


def v2_message(message: Document) -> Outcome:
    post = as_object(message["data"])
    if "text" not in post:
        return notice(post) if post and post.keys() <= NOTICES else {}
    rule = next(iter(as_objects(message.get("matching_rules"))), {})
    known = v2_post(_with_original(post, _included(message))) | {"group": rule.get("tag")}
    # Other feeds wrap a post in `data` too, with the usual names for its fields.
    usual = usual_values(post)
    known |= {field: usual[field] for field in ("group", "link") if usual.get(field)}
    return usual | {field: value for field, value in known.items() if value is not None}


def v2_post(post: Document) -> Values:
    original = _retweeted(post)
    shown = original if "text" in original else post  # A retweet's own text is cut short.
    whole = as_object(shown.get("note_tweet") or shown.get("note_post")) or shown
    history = post.get("edit_history_tweet_ids") or post.get("edit_history_post_ids")
    first_id = history[0] if isinstance(history, list) and history else None
    return _version(post.get("id"), first_id, post.get("created_at")) | {
        "text": unescaped(whole.get("text")),
        "lang": post.get("lang"),
        "author": post.get("author_id"),
    }


def v2_page(page: Document) -> list[Document]:
    """A page's posts, each with the post that it retweets, marked so that they are read as X's."""
    included = _included(page)
    return [
        {"edit_history_tweet_ids": [], **_with_original(post, included)}
        for post in as_objects(page.get("data"))
    ]


def _version(id: Any, first_id: Any, time: Any) -> Values:
    """A post's ids, times and link. An edit gets the first version's id, and its own as alias."""
    link = f"https://x.com/i/status/{id}" if str(id).isdigit() else None
    if first_id is None or str(first_id) == str(id):
        return {"id": id, "time": time, "link": link}
    return {"id": first_id, "alias": id, "time": time, "edited_at": time, "link": link}


def _included(message: Document) -> dict[str, Document]:
    includes = as_object(message.get("includes"))
    posts = as_objects(includes.get("tweets") or includes.get("posts"))
    return {str(post.get("id")): post for post in posts}


def _retweeted(post: Document) -> Document:
    references = as_objects(post.get("referenced_tweets") or post.get("referenced_posts"))
    return next((ref for ref in references if ref.get("type") in ("retweeted", "reposted")), {})


def _with_original(post: Document, included: dict[str, Document]) -> Document:
    reference = _retweeted(post)
    original = included.get(str(reference.get("id"))) if reference else None
    return post | {"referenced_tweets": [original | reference]} if original else post
