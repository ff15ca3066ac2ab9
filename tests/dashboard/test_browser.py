"""The page in Chromium."""

from urllib.parse import urlencode

import pytest

from ebbtide.resources.update import runs
from ebbtide.runtime import events
from ebbtide.runtime.queues import open_queue
from tests.dashboard import browser as chromium
from tests.dashboard import scene

MARKUP = """"'></pre><img src=x onerror="window.hit=1"><script>window.hit=1</script><b>{{ 7 * 7 }} &amp;"""
INTRUDERS = "document.querySelectorAll('main img, main script, main b').length + (window.hit ?? 0)"
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"


@pytest.fixture(scope="module")
def launched(tmp_path_factory):
    if not chromium.CHROMIUM:
        pytest.skip("chromium is not on the PATH")
    with chromium.launched(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def browser(launched):
    launched.open("about:blank")
    launched.screen(1280)
    launched.errors, launched.fetched = [], []
    return launched


def test_markup_stays_text_both_when_loaded_and_when_it_arrives_live(bare, host, browser):
    scene.stack(bare, "app")
    page = host()
    open_queue(page.settings.queue).put_dead(events.new("foreign", {}), MARKUP)
    browser.open(page.url)
    browser.shows("#stacks", "Ready")
    browser.run("window.sameDocument = true; document.querySelector('#stacks a.name').focus()")
    scene.set_state(bare, "app", "Stalled", MARKUP)
    scene.run(bare, "app", "app-1", MARKUP.encode(), runs.FAILED, MARKUP)
    browser.shows("#stacks", MARKUP)
    browser.shows("#markers", MARKUP)
    assert browser.run("[window.sameDocument, document.querySelector('.message').title]") == [True, MARKUP]
    assert browser.run(INTRUDERS) == 0

    browser.press("Enter")
    for panel in ("#stack", "#timeline", "#log"):
        browser.shows(panel, MARKUP)
    assert browser.run(INTRUDERS) == 0
    browser.open(f"{page.url}/?{urlencode({'q': MARKUP, 'state': MARKUP})}")
    assert browser.run(f"[search.value, {INTRUDERS}]") == [MARKUP, 0]
    assert browser.errors == []
    assert all(url.startswith(page.url) for url in browser.fetched)


def test_the_policy_forbids_markup_from_strings_and_inline_styles(host, browser):
    browser.open(host().url)
    assert browser.run("try { document.body.innerHTML = '<b>' } catch (error) { error.name }") == "TypeError"
    browser.run("document.body.setAttribute('style', 'display: none')")
    assert browser.run("getComputedStyle(document.body).display") == "block"


def test_a_person_signs_in_and_finds_a_stack_by_keyboard(bare, host, browser, token_file):
    for name, state in (("dns", "Ready"), ("db", "Ready"), ("db-replica", "Stalled")):
        scene.stack(bare, name, state)
    page = host(auth_token_file=token_file)
    browser.password = "open:sesame"
    browser.open(page.url)
    browser.shows("#stacks", "All 3")
    browser.press("/", *"/db")
    browser.shows("#stacks", "All 2")
    browser.press("Tab", "Tab", "Tab", "Enter")
    browser.until("document.querySelectorAll('#stacks tbody tr').length == 1")
    assert browser.run("[document.activeElement.id, location.search]") == ["only-Stalled", "?q=/db&state=Stalled"]
    browser.press("Tab", "Tab", "Enter")
    browser.shows("h1", "db-replica")


def test_it_fits_a_phone_follows_the_colour_scheme_and_says_when_it_is_out_of_date(bare, browser):
    scene.sized_stack(bare, name := "a-name-of-the-greatest-length-that-is-fine", (100, 100), (300, 200))
    scene.stack(bare, "wide", "Stalled", "w" * 2000)
    scene.run(bare, name, f"{name}-1", b"l" * 5000)
    with scene.hosting(bare.site.account, bare.folder, watch_namespace=bare.namespace) as page:
        for query in ("", f"?stack={bare.namespace}/{name}"):
            browser.open(f"{page.url}/{query}")
            browser.shows("#sizing", "peak 300m")
            grounds = set()
            for width, scheme in ((360, "dark"), (800, "light"), (1280, "light")):
                browser.screen(width, scheme=scheme)
                assert browser.run(OVERFLOW) <= 0, (query, width)
                grounds.add(browser.run("getComputedStyle(document.body).backgroundColor"))
            assert len(grounds) == 2
        browser.run("pause.click()")
        browser.shows("#pulse", "Paused")
    browser.run("pause.click()")
    browser.shows("#pulse", "out of date")
    assert name in browser.text("h1")


def test_a_site_that_points_its_name_at_loopback_is_shown_nothing(bare, host, browser):
    browser.open(host().url.replace("127.0.0.1", "rebound.test"))
    browser.shows("body", "open the status page at localhost")
