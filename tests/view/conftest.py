import os
import shutil

import pytest
from selenium import webdriver

from tests.view.browser import DESKTOP, Page

# Read now: each test's environment is cleared.
IN_CI = bool(os.environ.get("CI"))
FLAGS = (  # Most of them only spare work.
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
    " disable-extensions disable-crash-reporter disable-software-rasterizer in-process-gpu"
    " disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,BackForwardCache,RenderDocument"
)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    driver = shutil.which("chromedriver")
    if not (chromium and driver):
        (pytest.fail if IN_CI else pytest.skip)("The page is tested with chromium and chromedriver, on PATH.")
    folder = tmp_path_factory.mktemp("browser")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = ["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in [*FLAGS.split(), *as_root, f"user-data-dir={folder}"]:
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(driver, env={"PATH": os.environ["PATH"], "HOME": str(folder)})
    with webdriver.Chrome(options, service) as browser:
        yield browser


@pytest.fixture
def page(browser, home):
    page = Page(browser, home / "page.html")
    page.resize(DESKTOP)
    yield page
    assert browser.get_log("browser") == []
