"""The page in a real browser at two sizes, behind a TLS proxy, with two workers and Redis."""

import asyncio
import csv
import json
import os
import re
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import required
from tests.dashboard.support import HOSTILE, Client, deletion, incident_posts, prediction, traffic
from tests.support.servers import Redis, program, wait_until
from tests.support.site import Site

TOKEN = "a-long-enough-test-token"
APRIL_2013 = 1_366_048_800  # The 15th, at 18:00 UTC.
SCREENS = {
    "desktop": {"viewport": {"width": 1360, "height": 830}},
    "phone": {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True},
}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = required(lambda: program(os.environ.get("CHROMIUM", "chromium"), "chromium"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def tls_proxy(address, certificates):
    async def copy(source, sink):
        with suppress(OSError):
            while data := await source.read(65536):
                sink.write(data)
        sink.close()

    async def relay(reader, writer):
        answers, requests = await asyncio.open_connection(*address[len("http://") :].split(":"))
        await asyncio.gather(copy(reader, requests), copy(answers, writer))

    async def serve():
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(certificates.pem)
        server = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
        ports.append(server.sockets[0].getsockname()[1])
        await asyncio.to_thread(is_done.wait)
        server.close()

    ports, is_done = [], threading.Event()
    threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()
    yield f"https://127.0.0.1:{wait_until(lambda: ports)[0]}"
    is_done.set()


@pytest.fixture(scope="module")
def town(kafka, tmp_path_factory):
    """Riverside has been flooded for two minutes."""
    folder = tmp_path_factory.mktemp("page")
    with (
        required(lambda: Redis(folder)) as redis,
        Site(kafka.address, folder, redis_url=redis.url) as site,
    ):
        site.create_topics(2)
        shift = time.time() - 1925 - APRIL_2013  # The start seeds the posts, so it is fixed.
        posts = incident_posts(APRIL_2013, group="Riverside")
        site.send("emotions", [post | {"time": post["time"] + shift} for post in posts])
        service = site.start("dashboard", dashboard_token=TOKEN)
        workers = [site.start("worker") for _ in range(2)]
        client = Client(service, Authorization=f"Bearer {TOKEN}")
        wait_until(client.alerts)
        with tls_proxy(service.address, kafka.certificates) as address:
            yield SimpleNamespace(site=site, client=client, address=address, workers=workers)


class Analyst:
    """Someone with a browser of their own."""

    def __init__(self, browser, screen, address):
        options = {"ignore_https_errors": True, "timezone_id": "America/New_York"}
        self.context = browser.new_context(**SCREENS[screen], **options)
        self.screen, self.address, self.errors = screen, address, []
        self.context.on("weberror", lambda error: self.errors.append(error.error))
        self.context.on("console", lambda line: "Policy" in line.text and self.errors.append(line))
        self.page = self.context.new_page()

    def open(self, view="live", **address):
        self.page.goto(f"{self.address}/?{urlencode(address)}#{view}")
        return self.page

    def press(self, control):
        control.tap() if self.screen == "phone" else control.click()

    def button(self, name, within=None):
        self.press((within or self.page).get_by_role("button", name=name, exact=True))

    def link(self, name, within=None):
        self.press((within or self.page).get_by_role("link", name=name).first)

    def row(self, id):
        return self.page.locator(f'main > :not(dialog) .post[data-id="{id}"]')

    def label(self, row, label):
        expect(row).to_be_visible()
        if row.get_by_role("button", name="Correct").is_visible():
            self.button("Correct", row)
        self.button(label, row)

    def search(self, words):
        self.page.get_by_role("searchbox", name="Search").fill(words)
        self.page.keyboard.press("Enter")

    def close(self):
        is_too_wide = self.page.evaluate("document.documentElement.scrollWidth > screen.width")
        self.context.close()
        assert not self.errors and not is_too_wide


@pytest.fixture(params=SCREENS)
def sign_in(request, browser, town):
    def sign_in(name):
        analysts.append(analyst := Analyst(browser, request.param, town.address))
        analyst.context.request.post(f"{town.address}/login", data=TOKEN)
        analyst.context.add_init_script(
            f"if (location.host) localStorage['emostream.name'] = {json.dumps(name)}"
        )
        return analyst

    analysts = []
    yield sign_in
    for analyst in analysts:
        analyst.close()


@pytest.fixture
def add_posts(town, request):
    """Old ones, so that they raise no alert. Returns the address of their group, and their ids."""
    group, made = request.node.name, []

    def add_posts(texts, **more):
        posts = [
            prediction(f"{group}{n}", text, APRIL_2013 + 10 * n, group=group, **more)
            for n, text in enumerate(texts, len(made))
        ]
        made.extend(posts)
        town.site.send("emotions", posts)
        town.client.wait_for(len(made), group=group)
        return {"group": group, "seconds": "all"}, [post["id"] for post in posts]

    return add_posts


def labels_of(row):
    return row.locator(".choices [aria-pressed=true]")


def feedback_on(town, id):
    return town.client.post("lookup", ids=[id])["posts"][0].get("feedback")


def test_a_newcomer_works_through_a_replayed_incident_after_a_restart(site, browser):
    site.create_topics(2)
    posts = incident_posts(APRIL_2013)
    site.send("emotions", posts)
    first = Client(site.start("dashboard"))
    wait_until(first.alerts)
    first.service.stop()
    client = Client(site.start("dashboard"))
    afraid = [post for post in posts if "dam" in post["text"] and post["time"] >= APRIL_2013 + 1800]
    for screen, label in zip(SCREENS, ("sadness", "anger"), strict=True):
        analyst = Analyst(browser, screen, client.address)
        page = analyst.open()
        if screen == "phone":  # A live post has come by now, and the replay is one tap away.
            analyst.link(f"{len(posts)} posts from 15 Apr 2013")
        expect(page.locator("#total")).to_have_text(f"{len(posts)} matching")
        expect(page.locator("#range")).to_have_text("15 Apr 2013, 14:00 to 14:32 GMT-4")
        analyst.link("Surge in fear")
        analyst.link("Read that hour")
        analyst.search("DAM")
        row = analyst.row(afraid[-1]["id"])
        analyst.label(row, label)
        expect(row).to_contain_text("Saved")
        with page.expect_popup() as opened:
            analyst.link("Situation report")
        report = opened.value
        expect(report.locator("main")).to_contain_text(
            re.compile("Search: DAM.*Surge in fear", re.S)
        )
        with report.expect_download() as download:
            analyst.link("Download as Markdown", report)
        assert "## Telling posts" in download.value.path().read_text()
        report.emulate_media(media="print")
        expect(report.get_by_role("button", name="Print")).to_be_hidden()
        analyst.close()
        site.send("emotions", [prediction(screen, screen, time.time())])
        client.wait_for(1, q=screen)
    analyst = Analyst(browser, "desktop", client.address)
    page = analyst.open()
    expect(page.locator("#status")).to_have_text("Live")
    client.service.stop()
    expect(page.locator("#status")).to_have_text("Disconnected")
    analyst.close()


def test_any_range_can_be_read_and_the_address_holds_the_view(sign_in, add_posts):
    texts = [f"report {n} of the {'洪水来了' if n == 3 else 'day'}" for n in range(70)]
    view, ids = add_posts(texts + ["RT @a: the very same words"] * 5, lang="en")
    ana = sign_in("ana")
    page = ana.open(**view)
    rows, total = page.locator("#feed .post"), page.locator("#total")
    expect(rows).to_have_count(50)
    expect(rows.first).to_contain_text(re.compile("same words.*15 Apr 2013, 14:12:20.*5 copies"))
    ana.button("Load older posts")
    expect(rows).to_have_count(71)
    expect(rows.last).to_have_attribute("data-id", ids[0])
    ana.link("5 copies")
    expect(rows).to_have_count(5)
    page.go_back()
    ana.search("洪水")
    expect(total).to_have_text("1 matching")
    page.reload()
    expect(rows).to_have_text([re.compile("report 3")])
    page.go_back()
    expect(total).to_have_text("75 matching")

    page.get_by_label("Time").first.select_option("custom")
    page.get_by_label("From", exact=True).fill("2013-04-15T14:00")
    page.get_by_label("To", exact=True).fill("2013-04-15T14:10")
    ana.button("Apply")
    expect(page.locator("#chart-total")).to_have_text("60 posts")
    page.locator(".overlay").scroll_into_view_if_needed()
    box = page.locator(".overlay").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.204, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.496, box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()
    expect(total).to_have_text("18 matching")
    expect(page.locator("#chart-total")).to_have_text("18 posts")
    with page.expect_download() as download:
        ana.link("Export CSV")
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert [row["id"] for row in csv.DictReader(file)] == ids[29:11:-1]


def test_the_list_holds_still_for_a_tap_and_drops_what_is_deleted(town, sign_in, add_posts):
    view, [doomed, aimed_at] = add_posts(["soon to be deleted", "aimed at"])
    ana = sign_in("ana")
    page = ana.open(**view)
    row = ana.row(aimed_at)
    row.hover() if ana.screen == "desktop" else expect(row).to_be_visible()
    _, [_, newest] = add_posts(["one more", "and another"])
    town.site.send("emotions", [deletion(doomed)])
    expect(page.get_by_role("button", name="2 new posts")).to_be_visible()
    expect(page.locator("#feed .post")).to_have_text(
        [re.compile("aimed at"), re.compile("was deleted")]
    )
    ana.label(row, "joy")
    ana.button("2 new posts")
    expect(page.locator("#feed .post").first).to_have_attribute("data-id", newest)
    assert wait_until(lambda: feedback_on(town, aimed_at))["labels"] == ["joy"]


def test_an_alert_is_worked_together_and_never_hidden_by_a_filter_or_a_failure(town, sign_in):
    ana, ben = sign_in("<b>ana</b>"), sign_in("ben")
    page = ana.open()
    card = page.locator("#alerts")
    for typed, said in (("river", "nothing is known about it"), ("riverside", "in this range")):
        page.get_by_label("Group").fill(typed)
        page.keyboard.press("Enter")
        expect(card).to_contain_text(said)
        expect(card).to_contain_text("Surge in fear")
    [alert] = [alert for alert in town.client.alerts() if alert["kind"] == "surge"]
    assert alert["observed"] > 45
    ana.link(re.compile(f"Surge in fear.*{alert['observed']} posts"))
    expect(page.locator("#alert .post").first).to_contain_text("dam broke")
    page.get_by_label("Note").fill(HOSTILE)
    ana.button("Acknowledge")
    other = ben.open(alert=alert["id"])
    expect(other.locator(".notes li").last).to_have_text(
        re.compile(f"<b>ana</b>.*{re.escape(HOSTILE)}")
    )
    ben.button("Reopen")
    ben.button("Dismiss as false")
    expect(page.locator("#alert .badges")).to_contain_text("Dismissed as false")
    ana.button("Reopen")
    ana.link("dam", page.locator(".terms"))
    expect(page.get_by_role("searchbox", name="Search")).to_have_value("dam")
    expect(page.locator("#total")).to_have_text(re.compile(r"^[45]\d matching"))

    page.route(re.compile("api/(alerts|series|posts)"), lambda route: route.abort())
    page.reload()
    for part in ("#alerts", "#chart", "#feed"):
        expect(page.locator(part)).to_contain_text("could not be loaded")
    expect(page.locator("main .empty")).to_have_count(0)


def test_corrections_last_are_shared_and_reach_both_workers(town, sign_in, add_posts):
    view, [id] = add_posts([HOSTILE], labels=["fear"])
    ana, ben = sign_in(f"ana of {view['group']}"), sign_in("ben")
    page, other = ana.open(**view), ben.open(**view)
    expect(ben.row(id).locator(".text")).to_have_text(HOSTILE)
    other.route(re.compile("api/(posts|lookup)"), lambda route: route.abort())  # So Ben is behind.
    ana.label(ana.row(id), "joy")
    expect(ana.row(id)).to_contain_text("Saved")
    page.reload()
    expect(ana.row(id)).to_contain_text(re.compile("Corrected by ana.*the model said fear"))
    ben.label(ben.row(id), "anger")
    expect(ben.row(id)).to_contain_text(re.compile("Not saved: ana .* has just changed"))
    assert feedback_on(town, id)["labels"] == ["joy"]
    other.unroute_all()
    expect(labels_of(ben.row(id))).to_have_text([re.compile("joy")])
    ben.button("Use mine")
    expect(ben.row(id)).to_contain_text(re.compile("Saved, in place of ana.*joy"))
    expect(ana.row(id)).to_contain_text("Corrected by ben")

    ana.press(ana.row(id).locator(".text"))
    detail = page.locator("#post")
    ana.button("Add or remove a second label", detail)
    ana.button("sadness", detail)
    page.get_by_label("New tag").fill("<i>needs 24 help")
    ana.button("Add tag")
    expect(ben.row(id)).to_contain_text(re.compile("<i>needs 24 help.*Changed after you by ana"))
    assert feedback_on(town, id)["labels"] == ["anger", "sadness"]
    ben.open(**view, emotion="sadness", tag="<i>needs 24 help")
    expect(other.locator("#total")).to_have_text("1 matching")

    def workers_follow():
        standing = sum(row["posts"] for row in town.client.get("analysts")["analysts"])
        return all(worker.metric("emostream_table_feedback") == standing for worker in town.workers)

    wait_until(workers_follow)
    ben.link("Model")
    other.get_by_label("Analyst").select_option(label=f"ana of {view['group']}")
    ben.button("Withdraw…")
    ben.button("Withdraw the labels of 1 post")
    expect(labels_of(detail)).to_have_text([re.compile("fear")])
    wait_until(workers_follow)


def test_review_keys_act_on_the_post_that_is_meant(town, sign_in, add_posts, request):
    texts = [f"the list {request.node.name} has {n} items" for n in range(24)]
    view, _ = add_posts(texts * 2)
    ana = sign_in("ana")
    page = ana.open("review", **view)
    rows, keyboard = page.locator("#review .post"), page.keyboard
    expect(rows.first).to_be_focused()
    ids, served = (
        [row.get_attribute("data-id") for row in rows.all()],
        rows.locator(".text").all_inner_texts(),
    )
    expect(rows.first.get_by_role("button", name="fear").locator("kbd")).to_have_text("3")

    held = []  # A slow link: the first save is answered only after the second key.
    page.route("**/api/feedback", lambda route: held.append(route), times=1)
    keyboard.press("3")
    keyboard.press("Shift+6")
    wait_until(lambda: page.title() and held)[0].continue_()
    expect(rows.first).to_contain_text("Saved")
    assert (
        feedback_on(town, ids[0]).items()
        >= {"labels": ["fear", "sadness"], "sampled": True}.items()
    )
    for key in ("j", "4", "u"):
        keyboard.press(key)
    expect(rows.nth(1).locator(".saving")).to_be_empty()
    for _ in range(16):
        keyboard.down("y")
    keyboard.up("y")
    expect(page.locator("#progress")).to_have_text("2 of 20 labelled")
    keyboard.press("u")
    expect(rows.nth(1)).to_be_focused()
    expect(rows.nth(1).locator(".saving")).to_be_empty()

    page.get_by_label("Time").first.focus()
    keyboard.type("L24")
    expect(page).not_to_have_url(re.compile("seconds=all"))
    page.get_by_label("Time").first.select_option("all")
    expect(page.get_by_label("Time").first).to_be_focused()
    assert town.client.total(group=view["group"], corrected=True) == 1

    ana.link("Live")
    ana.link("Review")
    second_tab = ana.context.new_page()
    second_tab.goto(page.url)
    for tab in (page, second_tab):
        expect(tab.locator("#review .text")).to_have_text(served)
    second_tab.close()
    ana.link("Would teach most")
    expect(rows).to_have_count(4)
    assert sorted(served + rows.locator(".text").all_inner_texts()) == sorted(texts)
    ana.button("joy", rows.first)
    assert not wait_until(lambda: feedback_on(town, rows.first.get_attribute("data-id")))["sampled"]

    ana.link("Model")
    expect(page.locator("#quality [data-label=fear]").first).to_contain_text(
        re.compile("found 0, missed [12]")
    )
    expect(page.locator(".competence").first).to_be_hidden()
    ana.press(page.get_by_text("Competence table"))
    expect(page.locator(".competence").first).to_be_visible()


def test_not_saved_is_true_and_a_detail_explains_its_post(town, sign_in, add_posts):
    text = "I am scared and terrified and afraid and frightened"
    _, [id] = add_posts([text], labels=["fear"])
    view, [unread] = add_posts(
        ["Mikä kaunis päivä"], labels=[], status="unsupported_language", lang="fi"
    )
    ana = sign_in("ana")
    page, row = ana.open(**view), ana.row(id)
    gateway = {"status": 502, "content_type": "text/html", "body": "<h1>Bad gateway</h1>"}
    page.route("**/api/feedback", lambda route: route.fulfill(**gateway), times=1)
    ana.label(row, "anger")
    expect(row).to_contain_text("Not saved: the dashboard does not answer (HTTP 502).")
    expect(labels_of(row)).to_have_text([re.compile("fear")])
    assert feedback_on(town, id) is None
    ana.button("Retry")
    expect(row).to_contain_text("Saved")
    ana.button("Withdraw")
    expect(row.locator(".saving")).to_be_empty()
    assert feedback_on(town, id) is None

    ana.press(row.locator(".text"))
    expect(page.locator("#post mark").first).to_be_visible()
    marked = set(page.locator("#post mark").all_inner_texts())
    assert len(marked & {"scared", "terrified", "afraid", "frightened"}) >= 3 and "I" not in marked
    page.go_back()
    ana.press(ana.row(unread).locator(".text"))
    expect(page.locator("#post")).to_contain_text(
        "taken for Finnish, which the model does not know"
    )


def test_the_page_says_when_a_range_is_past_what_is_kept_and_when_the_clock_is_off(site, browser):
    site.create_topics(1)
    week_ago = time.time() - 8 * 86_400
    site.send("emotions", traffic(week_ago, 100, 1), timestamp=round(week_ago + 100) * 1000)
    for second in range(round(time.time()) - 6, round(time.time())):
        site.send("emotions", traffic(second + 7200, 1, 5), timestamp=second * 1000)
    client = Client(site.start("dashboard"))
    wait_until(lambda: client.get("series")["archived"] == 100)
    for screen in SCREENS:
        analyst = Analyst(browser, screen, client.address)
        page = analyst.open(seconds="all")
        expect(page.locator("#chart")).to_contain_text("still counts 100 older posts")
        expect(page.locator("#total")).to_have_text("30 matching")
        expect(page.locator(".banner").last).to_contain_text("dated 2 hours ahead")
        analyst.close()


def test_the_token_locks_the_data_and_signing_out_ends_the_session(town, browser):
    assert town.client.request("/api/posts", Authorization="Bearer wrong")[0] == 401
    analyst = Analyst(browser, "phone", town.address)
    page = analyst.open()
    for typed, shown in (("wrong", "That is not the token"), (TOKEN, "Posts over time")):
        page.get_by_label("needs its token").fill(typed)
        analyst.button("Sign in")
        expect(page.locator("main")).to_contain_text(shown)
    [cookie] = analyst.context.cookies()
    assert cookie["secure"] and cookie["httpOnly"]
    session = {"Authorization": "", "Cookie": f"{cookie['name']}={cookie['value']}"}
    assert town.client.request("/api/posts", **session)[0] == 200
    analyst.button("Sign out")
    expect(page.locator("#status")).to_have_text("Locked")
    assert town.client.request("/api/posts", **session)[0] == 401
    analyst.close()
