import html
import re
from datetime import datetime, timedelta

import polars as pl

from apphabit.report import write_report

START = datetime(2025, 3, 3, 8)


def launches(apps, *, user="ana", minutes=37, **columns):
    """One person's launches of these apps, at even intervals."""
    times = [START + timedelta(minutes=minutes * at) for at in range(len(apps))]
    return pl.DataFrame({"user": user, "time": times, "app": apps, **columns})


def report(log, folder, **options):
    return write_report(log, folder / "report.html", encoder=False, **options)


def words(written):
    """The text of a report, without a browser."""
    source = re.sub(r"<(style|script).*?</\1>", "", written.files[0].read_text("utf-8"), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", re.sub("</?bdi>", "", source))).split())


def download(page, button, path):
    with page.expect_download() as started:
        page.get_by_text(button).click()
    started.value.save_as(path)
    return path


def spilling(page):
    """The elements that reach past the side of the window."""
    return page.evaluate(
        """() => [...document.body.querySelectorAll("*")]
        .filter((each) => !each.closest("svg") && each.getClientRects().length)
        .filter((each) => each.getBoundingClientRect().right > innerWidth || each.getBoundingClientRect().left < 0)
        .map((each) => each.outerHTML.slice(0, 80))"""
    )
