"""The report in a real browser."""

import os

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

import tfrcodec as tfr
from tests import oracle
from tests.cli.data import image_file

MARKUP = (
    """</title></script></pre>"'><img src=x onerror="document.title=1"><script>document.title=1</script>"""
)
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --disable-dev-shm-usage"


@pytest.fixture(scope="module")
def browser(program, tmp_path_factory):
    options = webdriver.ChromeOptions()
    options.binary_location = str(program("chromium"))
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in [*FLAGS.split(), f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(str(program("chromedriver")))) as driver:
        yield driver


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    records = [
        {
            "photo": ("bytes", [image_file("JPEG", (320, 240), (n, 0, 0))]),
            "label": ("int64", [int(n >= 90)]),
            "price": ("float32", [price]) if n % 4 else None,
            "caption": ("bytes", [MARKUP.encode()]),
            MARKUP: ("int64", [n]),
        }
        for n, price in enumerate(np.random.default_rng(0).lognormal(size=100))
    ]
    oracle.write(folder / "data", map(oracle.example, records))
    tfr.report(folder / "data", folder / "page.html", title=MARKUP)
    return (folder / "page.html").as_uri()


@pytest.fixture
def page(browser, url):
    browser.set_window_size(1280, 900)
    browser.get("about:blank")
    browser.get(url)
    return browser


def visible(page, selector):
    return [element for element in page.find_elements(By.CSS_SELECTOR, selector) if element.is_displayed()]


def test_the_page_loads_nothing_else_and_logs_no_error(page):
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert page.get_log("browser") == []


def test_thumbnails_are_decoded_and_lead_to_their_records(page):
    assert page.execute_script("return [...document.images].map(image => image.naturalWidth)") == [224] * 24
    visible(page, ".gallery a")[3].click()
    assert "JPEG 320x240" in page.find_element(By.CSS_SELECTOR, "tr:target").get_attribute("textContent")


def test_names_and_values_stay_text(page):
    assert page.title == page.find_element(By.TAG_NAME, "h1").text == MARKUP
    assert visible(page, ".card h3")[0].text == MARKUP
    assert len(page.find_elements(By.TAG_NAME, "script")) == 1
    assert page.find_elements(By.CSS_SELECTOR, "[onerror]") == []


def test_bars_are_drawn_to_scale_and_the_switch_makes_it_logarithmic(page):
    def ratio():
        common, rare = visible(page, '.card[data-name="label"] .bars i')
        return rare.rect["width"] / common.rect["width"]

    assert ratio() == pytest.approx(10 / 90, abs=0.01)
    page.find_element(By.CLASS_NAME, "switch").click()
    assert ratio() == pytest.approx(np.log(11) / np.log(91), abs=0.01)
    assert max(bar.rect["height"] for bar in visible(page, '.card[data-name="price"] .histogram i')) > 90


def test_missing_values_are_shown(page):
    assert "25% missing" in page.find_element(By.CSS_SELECTOR, '.card[data-name="price"]').text
    assert "75%" in page.find_element(By.CSS_SELECTOR, 'tr[data-name="price"]').text


def test_the_search_box_filters_features(page):
    page.find_element(By.ID, "find").send_keys("PRI")
    assert [element.get_attribute("data-name") for element in visible(page, "[data-name]")] == ["price"] * 2
    page.find_element(By.ID, "find").send_keys("zzz")
    assert visible(page, "#no-match")


def test_a_phone_needs_no_sideways_scrolling(page):
    metrics = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    try:
        assert page.execute_script("return document.documentElement.scrollWidth") <= 375
    finally:
        page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
