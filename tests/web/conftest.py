import os
import shutil

import pytest

from tests.support.commands import run
from tests.support.servers import serving

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server"]


@pytest.fixture(scope="session")
def sync_api():
    return pytest.importorskip("playwright.sync_api", reason="playwright is not installed")


# Playwright keeps an event loop running, which must end before the tests of other folders start their own.
@pytest.fixture(scope="package")
def browser(sync_api):
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no Chromium on PATH, and none named in $CHROMIUM")
    sync_api.expect.set_options(timeout=30_000)
    with sync_api.sync_playwright() as driver, driver.chromium.launch(executable_path=path, args=_OFFLINE) as opened:
        yield opened


@pytest.fixture
def page(browser):
    """A test fails on any script error, any breach of the content policy, and any request to another host."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page, troubles = context.new_page(), []
        page.requested = []
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda dialog: troubles.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda message: "Content Security" in message.text and troubles.append(message.text))
        page.on("request", lambda request: page.requested.append(request.url))
        yield page
        assert troubles == []
        assert [url for url in page.requested if not url.startswith(("http://127.0.0.1:", "file:", "data:"))] == []


@pytest.fixture
def expect(sync_api):
    return sync_api.expect


@pytest.fixture
def server():
    with serving() as started:
        yield started


@pytest.fixture(scope="package")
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
