"""The dashboard in a real Chromium."""

import sys

import pytest
from playwright.sync_api import expect

from agenttrafficcop import Guard, Message, Policy, ToolCall, Usage
from support.environment import ROOT, run
from support.servers import chromium
from support.steps import loop

HOSTILE = "<img src=x onerror=alert(1)>\"'</pre>{{7*7}}/?#&"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, client):
    """Opens a page. The test fails on any console error, dialog, or request to another site."""
    trouble, pages = [], []

    def visit(path="/", address=str(client.base_url), **options):
        pages.append(page := browser.new_page(base_url=address, **options))
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(address) or trouble.append(request.url))
        page.clock.install()
        page.goto(path)
        return page

    yield visit
    for page in pages:
        page.close()
    assert trouble == []


def stuck(guard, session, *, agent="researcher", cost=0.01, text="No results.", labels=None):
    with guard.session(session, labels=labels):
        for step in [Message("Let me look.", agent=agent), *[ToolCall("search", {}, text, agent=agent)] * 3]:
            guard.observe(Usage(cost_usd=cost))
            guard.observe(step)


def figures(page):
    return page.locator(".figure").all_inner_texts()


def test_the_empty_state_says_how_to_fill_it(visit, guard):
    expect(visit().locator(".empty")).to_contain_text(f'Guard(store="{guard._engine.store.url}")')
    expect(visit("/sessions").locator(".empty")).to_contain_text("No live session")


def test_unpriced_manual_and_shadow_stops_are_counted_apart(visit, guard):
    stuck(guard, "a")
    stuck(guard, "b", cost=0.02, agent="writer")
    stuck(guard, "c", cost=None)
    guard.stop("d")
    with Guard(store=guard._engine.store.url, policy=Policy(mode="shadow")) as shadow:
        stuck(shadow, "e", cost=0.5)
    page = visit()
    assert figures(page) == ["$3.00", "4", "1"]
    assert " ".join(page.locator(".breakdown").all_inner_texts()).split() == [
        *("repeat", "3", "manual", "1"),
        *("researcher", "2", "writer", "1"),
    ]
    assert sum(int(bar.rpartition(" ")[2]) for bar in page.locator(".chart title").all_text_contents()) == 4
    page.get_by_text("How it is estimated").click()
    expect(page.get_by_text("mean cost of the looping steps")).to_be_visible()
    page.get_by_role("link", name="Shadow mode (1)").click()
    expect(page.locator(".figure")).to_have_text(["$50.00", "1", "0"])


def test_filters_and_paging_work_together(visit, guard):
    for number in range(60):
        stuck(guard, f"s{number}", agent=["even", "odd"][number % 2], labels={"ten": number // 10})
    page = visit()
    page.locator(".breakdown").get_by_role("link", name="odd").click()
    page.get_by_role("link", name="Older").click()
    expect(page.locator("tbody a")).to_have_text(["s9", "s7", "s5", "s3", "s1"])
    page.get_by_label("Label").fill("ten=5")
    page.get_by_label("Period").select_option("24h")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody a")).to_have_text(["s59", "s57", "s55", "s53", "s51"])
    expect(visit("/?pattern=cycle").locator(".empty")).to_contain_text("No stop matches")


def test_a_period_leaves_out_older_stops(client, guard, wait):
    loop(guard, "yesterday")
    wait(30 * 3600)
    assert ["yesterday" in client.get(f"/?period={period}").text for period in ("24h", "7d", "")] == [False, True, True]


def test_an_incident_draws_its_loop(visit, guard):
    stuck(guard, "a")
    page = visit(f"/incidents/{guard.incidents()[0].id}")
    assert page.locator(".letter").all_inner_texts()[:-1] == ["A", "B", "B", "B"]
    steps = page.locator(".trail li").all_inner_texts()[:-1]
    marks = [("repeats step 2" in step, "hint" in step, "$0.01" in step) for step in steps]
    assert marks == [(False, False, True), (False, False, True), (True, True, True), (True, False, True)]
    assert figures(page) == ["$0.04", "$1.00"]


@pytest.mark.parametrize("scripts", [True, False])
def test_a_session_is_stopped_and_resumed_by_keyboard(visit, guard, scripts):
    guard.check("work", session=HOSTILE)
    page = visit("/sessions", java_script_enabled=scripts)
    for verb, then, action in (("Stop", "Resume", "stop"), ("Resume", "Stop", "continue")):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.locator(f"button:focus:text('{verb}')").count():
                break
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name=then)).to_be_visible()
        assert guard.observe("more", session=HOSTILE).action == action


@pytest.mark.parametrize("text", [HOSTILE, "x" * 150])
def test_agent_text_stays_text_and_fits_a_phone(visit, guard, text):
    stuck(guard, text, agent=text, text=text, labels={text: text})
    for path in ("/", "/sessions", f"/incidents/{guard.incidents()[0].id}"):
        page = visit(path, viewport={"width": 360, "height": 740})
        expect(page.locator("main")).to_contain_text(text[:60])
        assert (page.locator("main img").count(), page.evaluate("document.documentElement.scrollWidth")) == (0, 360)


def test_light_and_dark(visit):
    shade = "+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"
    assert visit(color_scheme="dark").evaluate(shade) < 50 < 200 < visit(color_scheme="light").evaluate(shade)


def test_an_open_page_keeps_itself_current(visit, guard):
    page = visit()
    stuck(guard, "later")
    page.clock.run_for(15_000)
    expect(page.locator("tbody a")).to_have_text(["later"])


def test_a_browser_logs_in_with_the_token(visit, serve, guard):
    address = str(serve(guard, token="s3cret").base_url)
    page = visit("/", address, http_credentials={"username": "", "password": "s3cret"})
    expect(page.get_by_role("heading", name="No run has been stopped")).to_be_visible()


def test_a_missing_incident_says_so(client):
    reply = client.get("/incidents/gone")
    assert (reply.status_code, "may have expired" in reply.text) == (404, True)


def test_the_example_fills_the_dashboard(visit, guard):
    printed = run(sys.executable, ROOT / "examples/dashboard.py", "--store", guard._engine.store.url)
    assert f"100 runs, {figures(visit())[1]} stopped." in printed
