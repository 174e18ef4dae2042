"""Files as people save them, several at once, and the commands."""

import bz2
import gzip
import json
import lzma
import random
import zipfile
from datetime import datetime

import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import apphabit
from apphabit.cli import cli
from apphabit.errors import ApphabitError
from apphabit.logs import partitions
from apphabit.reading.pipeline import read
from apphabit.tabular.grids import delimited

HEADER = "user,time,app,latitude,longitude,duration\n"
BODY = (
    "007,2025-03-13 08:15:07,org.example.mail,52.5201,13.4049,12.5\n"
    "007,2025-03-13 09:00:00,Café,-33.8651,151.2101,1300.25\n"
    "NA,2025-03-14 21:30:10,微信,,,\n"
)
CLEAN = HEADER + BODY
SEMICOLONS = CLEAN.replace(",", ";").replace(".5", ",5").replace(".4", ",4").replace(".8", ",8").replace(".2", ",2")
VARIANTS = {
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1300,25", "1.300,25"),
    "thousands commas": CLEAN.replace("1300.25", '"1,300.25"'),
    "spelled durations": CLEAN.replace("1300.25", "0:21:40.25").replace("12.5", "12.5 s"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": 'My "apps, March\nExported;today\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
    "footer": CLEAN + "\nTotal,3\nExported by us, with thanks\n",
    "padded": CLEAN.replace(",", " , "),
    "quoted and padded": "".join(
        ", ".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.splitlines()
    ),
    "aliases": "Participant ID,TIMESTAMP,Package-Name,Lat,LNG,Duration (s)\n" + BODY,
    "pipes": CLEAN.replace(",", "|"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "joined exports": CLEAN + CLEAN,
    "no last line end": CLEAN.rstrip(),
}


@pytest.fixture
def file(tmp_path):
    def file(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return file


def test_the_clean_file(file):
    assert read(file(CLEAN)).launches.select("user", "time", "app", "duration").rows() == [
        ("007", datetime(2025, 3, 13, 8, 15, 7), "org.example.mail", 12.5),
        ("007", datetime(2025, 3, 13, 9), "Café", 1300.25),
        ("NA", datetime(2025, 3, 14, 21, 30, 10), "微信", None),
    ]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_dirty_file_gives_the_same_launches(file, variant):
    log = read(file(VARIANTS[variant], "dirty.csv"))
    assert_frame_equal(log.launches, read(file(CLEAN)).launches)
    assert log.tally.kept == 3


def test_a_doubtful_number_is_left_empty_with_a_warning(file, caplog):
    log = read(file('time,app,duration\n2025-03-13 08:00,a,"1,300"\n2025-03-13 09:00,a,n/a\n2025-03-13 10:00,a,7\n'))
    assert log.launches["duration"].to_list() == [None, None, 7]
    assert log.tally.emptied == {"duration": 1}
    assert "duration cells empty" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-16", "gb18030"])
def test_other_encodings(file, encoding):
    path = file(CLEAN.encode(encoding), "other.csv")
    assert_frame_equal(read(path, encoding=encoding).launches, read(file(CLEAN)).launches)


@pytest.mark.parametrize("compress", [bz2.compress, lambda text: bz2.compress(text, 1), lzma.compress])
def test_compressed_files(file, compress):
    assert_frame_equal(read(file(compress(CLEAN.encode()), "packed")).launches, read(file(CLEAN)).launches)


def test_a_typed_diary(file):
    rows = ["9am,a,5", "10 P.M.,b,5\u00a0min", "10:30 pm,c,0:05:00"]
    launches = read(file("Date,Time,App,Minutes\n" + "".join(f"13/3/2025,{row}\n" for row in rows))).launches
    assert launches["time"].dt.strftime("%d %H:%M").to_list() == ["13 09:00", "13 22:00", "13 22:30"]
    assert launches["duration"].to_list() == [300, 300, 300]


@pytest.mark.parametrize(
    ("events", "durations"),
    [
        ([1, 2, 10, 1, 16], [600, 600]),
        (["ACTIVITY_RESUMED", "SCREEN_NON_INTERACTIVE", "NOTIFICATION_SEEN", "ACTIVITY_RESUMED", "x"], [600, None]),
        ([1, 1, 2, 2, 1], [None] * 5),
    ],
)
def test_androids_events_in_any_table(events, durations):
    times = [datetime(2025, 3, 13, 8, 10 * at) for at in range(5)]
    assert (
        read(pl.DataFrame({"time": times, "app": "a", "event_type": events})).launches["duration"].to_list()
        == durations
    )


def test_tables_in_memory(file):
    table = pl.read_csv(file(CLEAN), schema_overrides={"user": pl.Categorical}, try_parse_dates=True)
    log = read(file(CLEAN))
    as_json = file(table.write_json(), "list.json")
    for source in (table, table.lazy(), table.to_arrow(), table.to_pandas().set_index("time"), [table, log], as_json):
        assert_frame_equal(read(source).launches, log.launches)
    assert read(log) is log
    mixed = pd.DataFrame({"user": [1.0, 2.0, None], "time": "2025-03-13 08:00", "app": [7, "b", "c"]})
    assert read(mixed).launches.select("user", "app").rows() == [("1", "7"), ("2", "b")]


def test_columns_by_option_and_missing_columns(file, run, caplog):
    path = file("Wer,Wann,Paket,app\nana,2025-03-13 08:00,mail,x\n")
    with pytest.raises(ApphabitError, match=r"no time column.*'Wer', 'Wann', 'Paket'.*--column"):
        read(file("Wer,Wann,Paket,app\nana,gestern,mail,x\n", "vague.csv"))
    assert read(path, columns={"time": "wann"}).launches["user"][0] == "me"
    assert "--column user=NAME" in caplog.text
    output = path.with_name("out.csv")
    run("convert", path, "--column", "user=Wer", "--column", "time=Wann", "--column", "app=Paket", "-o", output)
    assert output.read_text().splitlines()[1] == "ana,2025-03-13 08:00:00,mail,,,,,,false"


@pytest.mark.parametrize("chunk", [40, 10_000])
def test_every_dropped_row_is_counted_with_its_line(file, run, monkeypatch, chunk):
    monkeypatch.setattr(delimited, "_CHUNK", chunk)
    rows = ["u,2025-03-13 08:00,a", "", 'u,2025-03-13 08:10,"two\nlines"', "u,never,a", "u,2025-03-13 08:20,"]
    rows += ["u,2025-03-13 08:30,Maps, Go", 'u,2025-03-13 08:40,12" ruler', "u,1970-01-01 00:00,a"]
    rows += ['u,2025-03-13 08:40,12" ruler', ",2025-03-13 08:50,a"]
    result = run("inspect", file("Title\nuser,time,app\n" + "\n".join(rows)), "--json")
    summary = json.loads(result.stdout)
    assert {row["reason"]: row["examples"][0]["line"] for row in summary["dropped"]} == {
        "blank row": 4,
        "unreadable time": 7,
        "no app": 8,
        "cells do not fit the header": 9,
        "wrong clock": 11,
        "duplicate": 12,
        "no user": 13,
    }
    assert (summary["rows_read"], summary["rows_kept"], summary["rows_dropped"]) == (10, 3, 7)
    assert "Left out 4 of 10 rows as unreadable" in result.stderr


def test_inspect_prints_tables(file, run):
    lines = [line.split() for line in run("inspect", file(CLEAN + BODY)).stdout.splitlines()]
    assert ["rows", "kept", "3"] in lines
    assert ["007", "2", "1", "2025-03-13", "08:15:07", "2025-03-13", "09:00:00"] in lines
    assert ["duplicate", "3", "5,", "6,", "7"] in lines


def test_tables_print_in_any_code_page(file):
    result = CliRunner(charset="cp1252").invoke(cli, ["inspect", str(file(CLEAN.replace("NA", "微")))])
    assert "\\u5fae" in result.stdout


@pytest.mark.parametrize("broken", ['{"time": "2025', '{"app":' * 100_000 + "1" + "}" * 100_000], ids=["cut", "deep"])
def test_a_broken_json_line_is_counted(file, broken):
    lines = ['{"time": "2025-03-13 08:00", "app": 7}', "", '{"time": "2025-03-13 09:00", "app": "b", "place": "p"}']
    log = read(file("\n".join([*lines, broken])))
    assert log.launches.select("app", "place").rows() == [("7", None), ("b", "p")]
    assert log.tally.lines("cells do not fit the header")[0][1] == 4


REFUSALS = {
    "is empty": b"",
    "no rows": HEADER,
    "cut off": gzip.compress(CLEAN.encode())[:-20],
    "damaged": b"PAR1" + bytes(100),
    "not a zip": b"PK\x03\x04" + bytes(100),
    "not a database": b"SQLite format 3\0" + bytes(200),
    "binary data": random.Random(0).randbytes(5000),
    "while decoding a JSON array": "[" * 100_000,
    "while decoding a JSON object": '{"buckets":' + '{"a":' * 100_000,
    "not valid JSON": '{"buckets": {"a": {"events": [',
    "no ActivityWatch bucket": '{"buckets": 7}',
    "Only 3 of the 13": CLEAN + "u,soon,a\n" * 10,
    "line 3 opens a quote": CLEAN.replace("Café", '"Café'),
    "line 2 opens a quote": CLEAN.replace("org", '"org').replace("微信", '微信"'),
    "two columns named": "time,app,App\n2025-03-13 08:00,a,b\n",
    "No launch is left": "time,app\n2025-03-13 08:00,android\n",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(file, run, message):
    path = file(REFUSALS[message])
    assert message in run("convert", path, "-o", path.with_name("out.csv"), status=2).stderr
    assert list(path.parent.iterdir()) == [path]


def test_folders_globs_and_archives(file, tmp_path, caplog):
    paths = [
        file(CLEAN, "study [1]/a.csv"),
        file(gzip.compress(CLEAN.replace("007", "8").encode()), "study [1]/x/b.gz"),
    ]
    litter = [file("# Notes\n", "study [1]/README.md"), file(b"\0\0", "study [1]/.DS_Store")]
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for path in paths + litter:
            archive.write(path, path.name)
    for source in (tmp_path / "study [1]", tmp_path / "study*" / "**" / "[ab].*", paths * 2, tmp_path / "all.zip"):
        log = read(source)
        assert (log.tally.read, len(log)) == (6, 5)
    assert "README.md" in caplog.text
    with pytest.raises(ApphabitError, match=r"README\.md"):
        read(paths + litter)
    with pytest.raises(ApphabitError, match="does not exist"):
        read(tmp_path / "*.tsv")


def test_people_are_never_merged_by_a_guess(file, tmp_path):
    names = ("ana/monday.csv", "bo/monday.csv", "bo/tuesday.csv.gz")
    paths = [file(f"time,app\n2025-03-13 08:00,{name}\n", name) for name in names]

    def people(source, **options):
        return read(source, **options).launches["user"].to_list()

    with pytest.raises(ApphabitError, match=r"--user NAME.*--user-from"):
        read(tmp_path)
    with pytest.raises(ApphabitError, match="both be the person 'monday'"):
        read(tmp_path, user_from="file")
    assert people([paths[0], tmp_path / "bo" / ".." / names[0]]) == ["me"]
    assert people(tmp_path, user="cy") == ["cy"] * 3
    assert people(tmp_path, user_from="folder") == ["ana", "bo", "bo"]
    assert people(paths[1:], user_from="file") == ["monday", "tuesday"]


def test_user_names_the_nameless_and_else_picks(file, run, monkeypatch):
    named, nameless = file(CLEAN), file("time,app\n2025-03-13 08:00,a\n", "mine.csv")

    def people(source, **options):
        return read(source, **options).launches["user"].to_list()

    assert people(named, user="NA") == people(read(named), user="NA") == ["NA"]
    assert people(named, user="cy", everyone=True) == ["007", "007", "NA"]
    assert people([named, nameless], user="cy") == ["007", "007", "NA", "cy"]
    assert people([named, nameless], user="mine", user_from="file") == ["mine"]
    with pytest.raises(ApphabitError, match=r"no person 'cy'\. Name one such as '007', 'NA'"):
        read(named, user="cy")
    summary = json.loads(run("inspect", named, "--user", "007", "--json").stdout)
    assert (summary["rows_read"], summary["rows_kept"], summary["dropped"]) == (2, 2, [])
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 1)
    run("fit", named, "--user", "NA", "--method", "mru", "-o", named.with_name("model"))
    assert list(apphabit.load(named.with_name("model")).states) == ["NA"]


def test_a_local_export_overlaps_one_with_offsets(file):
    paths = [file(f"user,time,app\nu,2025-03-13 08:00:00{zone},a\n", f"{zone}.csv") for zone in ("", "+02:00")]
    assert read(paths).launches["utc_offset"].to_list() == [7200]


def test_no_input_is_overwritten(file, run, tmp_path):
    path, places = file(CLEAN), file("place,label\np,Gym\n", "more/.places.csv")
    for source in (path, tmp_path, tmp_path / "*.csv"):
        assert "also an input" in run("convert", source, "-o", path, status=2).stderr
    run("convert", path, "--places", places, "-o", places, status=2)
    assert "also an input" in run("evaluate", path, "--places", places, "--predictions", places, status=2).stderr
    assert path.read_text(encoding="utf-8") == CLEAN


def test_labels_of_places_survive_convert(file, run, tmp_path):
    path, places = file("time,app,place\n2025-03-13 08:00,a,01\n"), file("place,name\n01,Gym\n", "places.csv")
    run("convert", path, "--places", places, "-o", tmp_path / "out.tsv")
    assert read(tmp_path / "out.tsv").places.rows() == [("01", "Gym")]


def test_three_decimals_after_a_comma_in_a_semicolon_file(file):
    assert read(file("time;app;duration\n2025-03-14 08:00;a;12,345\n")).launches["duration"].to_list() == [12.345]


def test_odd_columns_in_memory():
    table = pd.DataFrame({"time": pd.to_datetime(["2025-03-14T08:00+05:30"]), "app": "a"})
    assert read(table).launches.select("time", "utc_offset").rows() == [(datetime(2025, 3, 14, 8), 19_800)]
    for odd in (table[["time", "app", "app"]], table.assign(tz=[[1]]), table.assign(app=[["a"]])):
        with pytest.raises(ApphabitError, match="column"):
            read(odd)


def summed_bytes(tmp_path, *tables, **options):
    for number, rows in enumerate(tables):
        (tmp_path / f"{number}.csv").write_text("\n".join(rows))
    return read(tmp_path, add_up="bytes", **options).launches["bytes"].to_list()


@pytest.mark.parametrize(
    ("separator", "cells", "meant"),
    [
        (",", ["1,300", "2,500,000", "850"], [1300, 2_500_000, 850]),
        (",", ["1,300", "850"], [None, 850]),
        (";", ["1,300", "850"], [1.3, 850]),
        (";", ["1.300", "850"], [1300, 850]),
        (";", ["1.300", "2.500.000"], [1300, 2_500_000]),
    ],
)
def test_a_summed_column_may_group_its_digits(tmp_path, separator, cells, meant):
    rows = [f'u|2025-03-14 0{hour}:00|a|"{cell}"' for hour, cell in enumerate(cells)]
    assert summed_bytes(tmp_path, [row.replace("|", separator) for row in ("user|time|app|bytes", *rows)]) == meant


@pytest.mark.parametrize("request_gap", [None, 60])
@pytest.mark.parametrize("exports", [1, 2])
def test_rows_of_one_second_are_summed_and_their_copies_are_not(tmp_path, request_gap, exports):
    rows = ["user,time,app,bytes", *(f"u,2025-03-14 08:00:{end}" for end in ("00,a,100", "00,a,20", "05,a,3"))]
    assert summed_bytes(tmp_path, *[rows] * exports, request_gap=request_gap) == [123]


def test_two_equal_requests_in_one_file_both_count(tmp_path):
    rows = ["user,time,app,bytes", *["u,2025-03-14 08:00:00,a,100"] * 2]
    assert summed_bytes(tmp_path, rows, rows, request_gap=60) == [200]
    assert summed_bytes(tmp_path, rows, rows) == [100]


@pytest.mark.parametrize(
    "command",
    [
        "classify log.csv --no-encoder --events side.csv --log-output side.csv",
        "classify log.csv --no-encoder --roster side.csv --rapids side.csv",
        "report log.csv --no-encoder -o page.html --labels sid*.csv --csv side.csv",
        "convert log.csv --places sid*.csv -o side.csv",
        "measure log.csv --surveys sid*.csv --before 1h -o side.csv",
    ],
)
def test_no_output_replaces_a_table_beside_the_log(run, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("user,time,app\nu,2025-03-14 08:00,a\n")
    (tmp_path / "side.csv").write_text("user,time,event,app,category,place\nu,2025-03-14 07:00,unlock,a,Games,p\n")
    assert "also an input" in run(*command.split(), status=2).stderr
