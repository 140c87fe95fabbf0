"""Reports, opened in Chromium."""

import pytest

from edgebf.report import render_report


@pytest.fixture(scope="session")
def chromium(program, missing):
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright is not installed")
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(chromium, tmp_path):
    """Open a result's report. The test fails if the page logs an error or asks for any other file."""
    contexts, complaints = [], []

    def visit(result, width=1200, **options):
        path = tmp_path / "report.html"
        path.write_text(render_report(result), encoding="utf-8")
        contexts.append(
            chromium.new_context(viewport={"width": width, "height": 900}, offline=True, **options)
        )
        page = contexts[-1].new_page()
        page.on("pageerror", complaints.append)
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("request", lambda request: request.url != path.as_uri() and complaints.append(request.url))
        page.goto(path.as_uri())
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not complaints
