"""Reports, opened in Chromium and in Firefox."""

import socket
from functools import cache

import pytest
from report.tabs import ChromiumTab, FirefoxTab

from edgebf.report import render_report


@pytest.fixture(scope="session")
def chromium(program, missing):
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright is not installed")
    path = program("chromium")
    with sync_playwright() as playwright:
        # With no graphics card, Chromium would emulate one, and spend most of its time on that.
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-software-rasterizer"]
        )


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, program, missing, tmp_path_factory):
    """A tab of each browser in turn. Neither can reach the network."""
    if request.param == "chromium":
        with request.getfixturevalue("chromium").new_context(offline=True, has_touch=True) as context:
            yield ChromiumTab(context.new_page())
        return
    try:
        from marionette_driver.marionette import Marionette
    except ImportError:
        missing("marionette-driver is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("firefox")
    driver = Marionette(
        "127.0.0.1",
        port,
        bin=program("firefox-esr"),
        app="fxdesktop",
        headless=True,
        workspace=str(folder),
        gecko_log=str(folder / "log"),
        app_args=["-remote-allow-system-access"],
        prefs={"network.dns.disabled": True, "network.proxy.type": 0},
    )
    try:
        driver.start_session()
        driver.set_window_rect(width=1200, height=1000)
        yield FirefoxTab(driver)
    finally:
        driver.cleanup()


@pytest.fixture(scope="session")
def pages(chromium):
    """A page with a mouse and one with a touch screen, made when first asked for. A new one is slow."""
    return cache(lambda touch: chromium.new_context(offline=True, has_touch=touch).new_page())


@pytest.fixture
def visit(pages, tmp_path):
    """Open a result's report. The test fails if the page logs an error or asks for any other file."""
    path, complaints, used = tmp_path / "report.html", [], set()
    listeners = {
        "pageerror": lambda error: complaints.append(error),
        "console": lambda message: message.type == "error" and complaints.append(message.text),
        "request": lambda request: request.url != path.as_uri() and complaints.append(request.url),
    }

    def visit(result, width=1200, has_touch=False):
        path.write_text(render_report(result), encoding="utf-8")
        if (page := pages(has_touch)) not in used:
            used.add(page)
            for event, listener in listeners.items():
                page.on(event, listener)
        page.set_viewport_size({"width": width, "height": 900})
        page.mouse.move(0, 0)
        page.goto(path.as_uri())
        return page

    yield visit
    for page in used:
        page.emulate_media(media="null")
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
    assert not complaints
