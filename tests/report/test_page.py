"""The page in a real browser."""

import csv
import json
from itertools import combinations

import polars as pl
import pytest

import apphabit
from apphabit.logs.writing import write_log
from apphabit.prediction.model import Model
from tests.report.support import download, launches, report, spilling

SCRIPT = "<script>alert(1)</script>"
AWKWARD = [
    SCRIPT,
    "=1+1",
    "'=2+2",
    "@home",
    'say "hi", ok; bye',
    "</script><!--",
    '"><img src=x onerror=alert(2)>',
    "{{ 7 * 7 }}",
    "微信",
    "two\nlines",
    "long" * 100,
]


def listed(page):
    return page.locator("#every tbody th").evaluate_all("cells => cells.map((cell) => cell.firstChild.textContent)")


def row_of(page, search):
    page.fill("#search", search)
    return page.locator("#every tbody tr").first


@pytest.fixture(scope="module")
def awkward_log():
    apps = AWKWARD * 12 + [SCRIPT] * 40
    people = (launches(apps, user=user, place="p", place_label=SCRIPT, duration=9.0) for user in (SCRIPT, "=cmd"))
    return apphabit.read(pl.concat(people))


@pytest.fixture(scope="module")
def awkward(awkward_log, tmp_path_factory):
    return report(awkward_log, tmp_path_factory.mktemp("awkward"))


def test_every_section_opens_with_a_finding(visit, city):
    page = visit(city.files[0])
    sections = page.locator("section").all()
    assert [f"#{each.get_attribute('id')}" for each in sections] == [
        link.get_attribute("href") for link in page.locator("nav a").all()
    ]
    assert all(each.locator("h2:visible").inner_text().endswith(".") for each in sections)


@pytest.mark.parametrize("width", [360, 760, 1100])
@pytest.mark.parametrize("which", ["city", "awkward"])
def test_fits_the_window_and_no_names_on_the_map_collide(visit, request, which, width):
    page = visit(request.getfixturevalue(which).files[0], width)
    assert spilling(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == width
    boxes = page.locator(".atlas b:visible").evaluate_all("all => all.map((b) => b.getBoundingClientRect().toJSON())")
    assert len(boxes) > 3
    for a, b in combinations(boxes, 2):
        across = min(a["x"] + a["width"], b["x"] + b["width"]) - max(a["x"], b["x"])
        assert across < 4 or abs(a["y"] - b["y"]) > 12


def test_dark_mode_turns_the_page_round(visit, city):
    def lightness(scheme):
        page = visit(city.files[0], color_scheme=scheme)
        colours = page.evaluate("['color', 'backgroundColor'].map((name) => getComputedStyle(document.body)[name])")
        return [int(colour[4:].split(",")[0]) for colour in colours]

    (ink, paper), (dark_ink, dark_paper) = lightness("light"), lightness("dark")
    assert max(ink, dark_paper) < 50 < 200 < min(paper, dark_ink)


def test_the_policy_forbids_every_source(visit, city):
    policy = visit(city.files[0]).locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    rules = dict(rule.split(" ", 1) for rule in policy.split("; "))
    assert rules.pop("script-src").startswith("'sha256-")
    assert rules["default-src"] == rules["form-action"] == "'none'"
    assert set(rules.values()) == {"'none'", "'unsafe-inline'", "data:"}


def test_without_scripts_every_app_is_listed(visit, city):
    page = visit(city.files[0], java_script_enabled=False)
    assert page.locator("#every tbody tr:visible").count() == city.apps.height
    assert page.locator("#search").is_hidden()


def test_review_comes_first_then_the_table_sorts_searches_and_grows(visit, city):
    page = visit(city.files[0])
    names = city.apps["name"].to_list()
    assert city.apps["review"][0]
    assert listed(page) == names[:12]
    page.click("#more")
    assert listed(page) == names[:60]
    page.get_by_role("button", name="Launches").click()
    assert listed(page) == city.apps.sort("uses", descending=True, maintain_order=True)["name"].to_list()[:60]
    page.get_by_role("button", name="Confidence").click()
    assert listed(page)[0] == city.apps.sort("confidence")["name"][0]
    page.get_by_role("button", name="Confidence").click()
    assert listed(page)[0] == city.apps.sort("confidence")["name"][-1]
    page.fill("#search", "MESSAGING com.whats")
    assert listed(page) == ["WhatsApp"]
    page.fill("#search", "no such app")
    assert page.inner_text("#count") == "No app matches."


def test_each_persons_last_full_day_is_replayed_from_earlier_launches(visit, city, city_file):
    page = visit(city.files[0])
    page.select_option("#person", index=3)
    day, user = page.locator(".person:visible"), page.input_value("#person")
    assert f"for {user} is" in day.locator("h2").inner_text()
    assert "Monday 10 March 2025" in day.inner_text()
    names = dict(city.apps.select("app", "name").iter_rows())
    live, expected = Model("habit", city.model.method, city.model.vocabulary, {}), {}
    for at, app, place in apphabit.read(city_file).launches.filter(user=user).select("time", "app", "place").rows():
        if at.day == 10 and at.hour // 2 not in expected:
            offered = live.predict(user, at, place, 3)
            opened = f"Opened: {names[app]}{' ✓' * any(each.app == app for each in offered)}"
            texts = [text for each in offered for text in (names[each.app], each.reason)]
            expected[at.hour // 2] = [f"{at:%H:%M}", *texts, opened]
        live.observe(user, app, at, place)
    assert len(expected) > 3
    assert [row.locator("time, b, small, p").all_inner_texts() for row in day.locator("li").all()] == [
        *expected.values()
    ]


def test_markup_in_names_shows_as_text(visit, awkward):
    page = visit(awkward.files[0])
    for section in ("top", "places", "days", "apps", "suggestions", "patterns"):
        assert SCRIPT in page.inner_text(f"#{section}")
    assert set(AWKWARD[:-1]) < set(listed(page))
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_downloads_stay_text_in_a_spreadsheet_and_labels_come_back(visit, run, awkward, awkward_log, tmp_path):
    page = visit(awkward.files[0])
    for select in page.locator("#every select").all():
        select.select_option("Games/Card, Board & Casino")
    labels = download(page, "Download labels", tmp_path / "labels.csv")
    daily = download(page, "Download by person", tmp_path / "daily.csv")
    for path, expected in ((labels, "'=1+1"), (daily, "'=cmd")):
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
        assert expected in cells
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    write_log(awkward_log, tmp_path / "log.csv")
    answers = json.loads(run("classify", tmp_path / "log.csv", "--labels", labels, "--no-encoder", "--json").stdout)
    assert {row["app"]: (row["category"], row["evidence"]) for row in answers} == dict.fromkeys(
        AWKWARD, ("Games/Card, Board & Casino", "your label")
    )


@pytest.mark.parametrize(
    ("first", "second"), [("=work", "play"), ("browser", "Games/Strategy")], ids=["own taxonomy", "default taxonomy"]
)
def test_a_second_round_keeps_the_labels_of_the_first(visit, tmp_path, first, second):
    log = launches(["com.a", "com.b", "com.c", "com.d"])
    written = report(log, tmp_path, labels={"com.a": first, "com.b": first, "com.elsewhere": second})
    page = visit(written.files[0])
    assert page.locator("#save").is_disabled()
    row_of(page, "com.b").locator("select").select_option(second)
    row_of(page, "com.c").get_by_text("Keep").click()
    row_of(page, "com.d").get_by_text("Keep").click()
    row_of(page, "com.d").get_by_text("Undo").click()
    labels = download(page, "Download labels (2)", tmp_path / "labels.csv")
    again = apphabit.classify(["com.a", "com.b", "com.c", "com.d", "com.elsewhere"], labels=labels, encoder=False)
    assert dict(again.filter(evidence="your label").select("app", "category").iter_rows()) == {
        "com.a": first,
        "com.b": second,
        "com.c": written.apps.filter(app="com.c")["category"].item(),
        "com.elsewhere": second,
    }
