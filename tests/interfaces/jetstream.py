"""A local Jetstream, written from the README of github.com/bluesky-social/jetstream."""

import asyncio
import json
import threading
import time

from aiohttp import web

from tests.support.servers import wait_until

AUTHOR = "did:plc:testauthor"
POSTS = "app.bsky.feed.post"


def uri(key):
    return f"at://{AUTHOR}/{POSTS}/{key}"


class LocalJetstream:
    """It replays from a cursor, and with none, or one from the future, sends only what is new."""

    def __init__(self):
        self.events = []
        """Each with its time and its collection."""
        self.queries = []
        self.refusals = []
        """HTTP statuses for the next attempts to connect."""
        self.now_us = time.time_ns() // 1000
        self._connections = set()
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        app = web.Application()
        app.router.add_get("/subscribe", self._subscribe)
        self._runner = web.AppRunner(app, shutdown_timeout=0.05)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.url = f"ws://127.0.0.1:{self._runner.addresses[0][1]}/subscribe"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.hang_up()
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def await_subscriber(self):
        wait_until(lambda: self._connections, what="a subscriber")

    def hang_up(self):
        """With no closing handshake, as when a network fails."""
        while self._connections:
            self._loop.call_soon_threadsafe(self._connections.pop().abort)

    def post(self, key, text, langs=("en",), operation="create", **options):
        record = {"$type": POSTS, "text": text, "langs": langs, "createdAt": "2020-01-01T00:00:00Z"}
        self.commit({"operation": operation, "rkey": key, "record": record}, **options)

    def delete(self, key):
        self.commit({"operation": "delete", "rkey": key})

    def commit(self, commit, collection=POSTS, **options):
        commit |= {"collection": collection, "rev": f"rev{len(self.events)}"}
        self.emit({"kind": "commit", "commit": commit}, collection, **options)

    def emit(self, event, collection=None, after_us=1000):
        """A string is sent as it is."""
        self.now_us += after_us
        if isinstance(event, dict):
            event = json.dumps({"did": AUTHOR, "time_us": self.now_us} | event)
        self.events.append((self.now_us, collection, event))

    async def _subscribe(self, request):
        if self.refusals:
            return web.Response(status=self.refusals.pop())
        query, transport = request.query, request.transport
        cursor = int(query.get("cursor", 2**63))
        wanted, largest = query.getall("wantedCollections", []), query.get("maxMessageSizeBytes")
        sent = sum(time_us < cursor for time_us, *_ in self.events)
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.queries.append(query)
        self._connections.add(transport)
        while transport in self._connections and not transport.is_closing():
            for _, collection, event in self.events[sent:]:
                sent += 1
                # Account and identity events have no collection, and go to every subscriber.
                is_wanted = not (wanted and collection) or collection in wanted
                if is_wanted and len(event) <= int(largest or len(event)):
                    await socket.send_str(event)
            await asyncio.sleep(0.01)
        self._connections.discard(transport)
        return socket
