import csv
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from apphabit.errors import ApphabitError
from apphabit.reading.app_tables import read_apps
from apphabit.reading.queries import read_queries
from apphabit.reading.side_tables import read_places
from apphabit.tabular.tables import column_names, read_table
from apphabit.tabular.writing import write_table


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return tmp_path / "table.csv"

    return file


def test_required_optional_and_other_columns(file):
    path = file("Our taxonomy\n\n Genre ;Weather\nGame/Cards; rain \n\nTotal;1\n")
    columns = {"category": ["genre"], "description": []}
    assert read_table(path, columns, required=["category"], keep_others=True, lines=True).rows(named=True) == [
        {"category": "Game/Cards", "description": None, "Weather": "rain", "line": 4}
    ]
    assert column_names(path) == ["Genre", "Weather"]
    with pytest.raises(ApphabitError, match=r"no description column.*Weather"):
        read_table(path, columns, required=["description"])


def test_a_store_catalogue_with_repeats_and_a_shifted_row(file, caplog):
    rows = ["App,Category,Rating,Genres", "Draw,ART,4.1,Art", "Draw,ART,4.2,Art", "Frame,1.9,", "Total,MAPS,4,Maps"]
    apps = read_apps(file("\n".join(rows)))
    assert apps.select("app", "category").rows() == [("Draw", "ART"), ("Total", "MAPS")]
    assert "1 of 4 rows" in caplog.text
    assert "line 4" in caplog.text


def test_apps_under_other_names(file):
    assert read_apps(file("package_name,genre\na.b,news\n")).row(0) == ("a.b", None, None, None, "news")
    assert read_apps(file('id,title,description\n007,Bond,"One\n\nTwo"\n')).row(0)[:3] == ("007", "Bond", "One\n\nTwo")
    assert read_apps(file("name\nMaps, Go\n```\n"))["app"].to_list() == ["Maps, Go"]
    assert read_apps(file("com.a.b\ncom.c\nandroid\n"))["app"].to_list() == ["com.a.b", "com.c", "android"]
    lists = pl.DataFrame({"app": ["a", "b"], "snippets": [["x", "y"], []]})
    assert read_apps(lists).select("app", "snippet").rows() == [("a", "x"), ("a", "y"), ("b", None)]
    assert read_apps(lists.clear()).is_empty()


def test_places_by_label_or_by_counts(file):
    assert read_places(file("cell_id,label\n01,Gym\n")).rows() == [("01", "Gym")]
    assert read_places(file("place,lat,lon,shops,parks\n1,50,8,9,10\n2,50,8,0,0\n")).rows() == [("1", "parks")]


def test_queries_keep_their_order_and_repeats(file):
    path = file("User;Time;Place\nbo;13.04.2025 08:00;\nana;03.04.2025 08:00;p\nana;03.04.2025 08:00;p\ncy;;\n")
    ana = ("ana", datetime(2025, 4, 3, 8), None, "p")
    assert read_queries(path).drop("ahead").rows() == [
        ("bo", datetime(2025, 4, 13, 8), None, None),
        ana,
        ana,
        ("cy", None, None, None),
    ]
    assert read_queries(file("user\nana\n")).drop("ahead").rows() == [("ana", None, None, None)]
    with pytest.raises(ApphabitError, match="line 2 has the time 'soon'"):
        read_queries(file("user,time\nana,soon\n"))


@given(st.lists(st.text("=+-@'\",;\n 1aé", min_size=1, max_size=5).map(str.strip).filter(bool), min_size=1, max_size=6))
def test_text_stays_text_in_a_spreadsheet_and_reads_back(tmp_path_factory, names):
    for suffix, separator in ((".csv", ","), (".tsv", "\t")):
        path = tmp_path_factory.mktemp("written") / f"table{suffix}"
        write_table(pl.DataFrame({"app": names, "name": "x"}), path)
        with path.open(encoding="utf-8", newline="") as text:
            for cell, _ in csv.reader(text, delimiter=separator):
                assert cell[0] not in "=+-@" or float(cell) < 0
        assert read_table(path, {"app": []})["app"].to_list() == names


def test_an_apostrophe_survives_parquet(tmp_path):
    write_table(pl.DataFrame({"app": ["'=x"]}), tmp_path / "apps.parquet")
    assert read_apps(tmp_path / "apps.parquet")["app"].to_list() == ["'=x"]


def test_lists_and_suffixes(tmp_path):
    write_table(pl.LazyFrame({"=top": [["=a", "b"]], "score": -0.5}), tmp_path / "top.csv")
    assert (tmp_path / "top.csv").read_text() == "'=top,score\n'=a|b,-0.5\n"
    with pytest.raises(ApphabitError, match=r"\.parquet, \.csv or \.tsv"):
        write_table(pl.DataFrame(), tmp_path / "top.txt")


def test_a_stray_quote_swallows_no_rows(file):
    assert read_apps(file('app,name\na,"Best" app\nb,12" ruler\n'))["app"].to_list() == ["a", "b"]
    for text in ('app,name\na,"Best\nb,B\nc,"Maps, Go"\n', 'app,name\na,"Cut o'):
        with pytest.raises(ApphabitError, match="line 2 opens a quote"):
            read_apps(file(text))


def test_lists_in_json_and_a_title_that_is_a_columns_name(file):
    for text in ('[{"app": "a", "category": ["x", "y"]}]', '{"app": "a", "category": ["x", "y"]}'):
        assert read_apps(file(text))["category"].to_list() == ["x", "y"]
    assert read_apps(file("Apps\n\npackage\ncom.a\n"))["app"].to_list() == ["com.a"]


def test_a_count_of_points_of_interest_may_group_its_digits():
    counts = pl.DataFrame({"place": ["a", "b"], "Shops": ["1,300", "2"], "Parks": ["12", "2,5"]})
    assert read_places(counts)["label"].to_list() == ["Shops", "Parks"]
