"""The console in headless Chromium. UREC_BIN names the binary, and `chromium` is on the PATH."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import ROOT, Urec

# Only so that a test that would hang ends. Speed is for the benchmark.
PATIENCE = 60_000


class Console:
    """A running `urec serve`, and a browser tab on it."""

    def __init__(self, urec, page):
        self.urec = urec
        self.page = page
        self.server = urec.start("serve")
        self.url = f"{self.server.url}/console"
        self.key = urec.run("accesskey", "admin").strip()

    def sign_in(self):
        self.page.goto(f"{self.url}#key={self.key}")
        expect(self.panel("Trainings")).to_be_visible()
        return self

    def open(self, name):
        self.page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(self.page.get_by_role("heading", level=1)).to_have_text(name)
        self.settle()

    def settle(self):
        expect(self.page.locator("[aria-busy]")).to_have_count(0)

    def panel(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def pick(self, label, typed, option, within=None):
        place = within or self.page
        place.get_by_role("combobox", name=label, exact=True).fill(typed)
        place.get_by_role("option", name=option).first.click()

    def results(self, side=""):
        """The titles of the Playground's results."""
        return self.panel(f"Results {side}".strip()).locator(".results > li strong")


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on the PATH"
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab in which no script may fail, and nothing may break the content security policy."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE)
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on(
            "console", lambda line: "Content Security" in line.text and faults.append(line.text)
        )
        yield page
        assert faults == []


@pytest.fixture
def urec(tmp_path):
    """A home with the sample shop's engine, and no events."""
    with Urec(tmp_path) as urec:
        shutil.copy(ROOT / "engine.json", urec.folder)
        yield urec


@pytest.fixture
def start(urec, page):
    return lambda: Console(urec, page)


@pytest.fixture
def shop(urec, start):
    """The sample shop, trained. No one has signed in."""
    urec.import_sample()
    urec.run("train")
    return start()


@pytest.fixture
def console(shop):
    return shop.sign_in()
