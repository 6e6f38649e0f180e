import os
import shutil

import pytest

from tests.support.commands import run
from tests.support.servers import serving

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server"]


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no Chromium on PATH, and none named in $CHROMIUM")
    return playwright, path


@pytest.fixture
def page(browser):
    """A test fails on any script error, any breach of the content policy, and any request to another host."""
    playwright, path = browser
    # Playwright keeps an event loop running, so it must not outlast the test.
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=path, args=_OFFLINE) as opened:
        page, troubles = opened.new_page(viewport={"width": 1280, "height": 900}), []
        page.requested = []
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda dialog: troubles.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda message: "Content Security" in message.text and troubles.append(message.text))
        page.on("request", lambda request: page.requested.append(request.url))
        playwright.expect.set_options(timeout=30_000)
        yield page
        assert troubles == []
        assert [url for url in page.requested if not url.startswith(("http://127.0.0.1:", "file:", "data:"))] == []


@pytest.fixture
def expect(browser):
    return browser[0].expect


@pytest.fixture
def server():
    with serving() as started:
        yield started


@pytest.fixture(scope="module")
def demo_site(tmp_path_factory):
    """For tests that only look."""
    store = tmp_path_factory.mktemp("demo") / "store"
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("OTEL_")]:
            patch.delenv(name)
        run("demo", "--store", store)
        with serving("--store", store, OTEL_PROMISES_JAEGER_URL="http://127.0.0.1:16686") as started:
            started.store = store
            yield started
