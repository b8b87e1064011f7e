import shutil

import matplotlib
import pytest
from matplotlib import pyplot

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def drawn():
    """Render each figure that a test made, since matplotlib parses text only then."""
    yield
    try:
        for number in pyplot.get_fignums():
            pyplot.figure(number).draw_without_rendering()
    finally:
        pyplot.close("all")


@pytest.fixture(scope="module")
def browse():
    """Opens a file in Chromium, offline. A script error on the page fails the test."""
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("Needs Chromium.")
    errors = []

    def open_page(path):
        page = browser.new_context(offline=True, viewport={"width": 900, "height": 800}).new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield open_page
    assert not errors
