"""
Headless Chromium, one for all the tests that name this module in `pytest_plugins`. They import it
too, and so before pytest could rewrite it: PYTEST_DONT_REWRITE.
"""
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from profiles import FORMAT_1, write_pprof
from support import memscope, script


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        # Chromium's sandbox does not start for root. No host name resolves, so nothing is fetched.
        for flag in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--disable-gpu",
                     "--window-size=1400,1400", "--host-resolver-rules=MAP * ~NOTFOUND"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)

    def open(self, path):
        self.driver.get(Path(path).resolve().as_uri())

    def resize(self, width, height=800):
        """Returns once the page has had the event, which comes before the next paint."""
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.settle()

    def settle(self):
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def prefer(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def export(self, profile, form, *options):
        memscope("export", profile, form, f"out.{form}", *options)
        self.open(f"out.{form}")

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def click(self, *selectors):
        for selector in selectors:
            self.find(selector).click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def paste(self, text, field="#search"):
        self.driver.execute_script("arguments[0].focus(); arguments[0].select()", self.find(field))
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})

    def hover(self, selector):
        ActionChains(self.driver, duration=0).move_to_element(self.find(selector)).perform()

    def is_in_view(self, selector):
        """Whether it is in the window, with nothing on top of it."""
        return self.driver.execute_script("""
            const {left, top, width, height} = arguments[0].getBoundingClientRect();
            return arguments[0].contains(
                document.elementFromPoint(left + width / 2, top + height / 2));
            """, self.find(selector))

    def each(self, selector, expression="e.textContent"):
        return self.driver.execute_script(
            f"return Array.from(document.querySelectorAll(arguments[0]), e => {expression})",
            selector)

    def rows(self, selector):
        return self.each(f"{selector} tr", "Array.from(e.cells, cell => cell.textContent)")

    def column(self, title):
        at = self.rows("#table thead")[0].index(title)
        return [row[at] for row in self.rows("#table tbody")]

    def frames(self):
        """The flame graph's names, each with its share of the width."""
        return dict(self.each("#flame div", "[e.ariaLabel, (e.offsetWidth + 1) / "
                                            "e.parentNode.clientWidth]"))

    def click_frame(self, name):
        self.click(f'#flame [aria-label="{name}"]')

    selected = property(lambda self: self.find("#details h2").text)


@pytest.fixture(scope="session")
def chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(chromium):
    chromium.resize(1400, 1400)
    chromium.prefer("light")
    yield chromium
    assert chromium.driver.get_log("browser") == []


@pytest.fixture
def page(browser):
    browser.export(FORMAT_1, "html")
    return browser


def share(part, whole):
    return pytest.approx(part / whole, abs=0.005)


def write_diff(form):
    write_pprof("before", [(["main", "grows"], 1, 100), (["main", "shrinks"], 3, 300),
                           (["main", "stays"], 1, 900)])
    write_pprof("after", [(["main", "grows"], 4, 400), (["main", "shrinks"], 2, 200),
                          (["main", "stays"], 1, 900)])
    script(["diff before after", f"export {form} diff.{form}"])
    return f"diff.{form}"
