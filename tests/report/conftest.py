from dataclasses import replace

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import apphabit
from apphabit.logs.writing import write_log
from tests.report.support import report

FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


# Playwright holds the thread's event loop for as long as this lasts, and other modules need one.
@pytest.fixture(scope="module")
def browser(program):
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*FLAGS.split(), "--disable-sync"])


@pytest.fixture
def visit(browser):
    """Open a report. The test fails if the page reports an error, opens a dialog or asks for anything else."""
    contexts, troubles = [], []

    def visit(path, width=1100, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 900}, offline=True, **options))
        page = contexts[-1].new_page()
        page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request.url))
        page.on("pageerror", lambda error: troubles.append(error.message))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not troubles


@pytest.fixture(scope="package")
def city_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("city") / "launches.csv"
    log = apphabit.simulate(users=10, days=9, rows=3000)
    write_log(replace(log, apps=log.apps.with_columns(category=pl.lit(None, pl.String))), path)
    return path


@pytest.fixture(scope="package")
def city(city_file):
    return report(city_file, city_file.parent)
