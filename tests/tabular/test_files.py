"""Files as people, programs and other systems save them."""

import csv
import gzip
import io
import os
import signal
import sqlite3
import subprocess
import sys
import tarfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path, PureWindowsPath

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from apphabit import ApphabitError, read, settings
from apphabit.tabular import files
from apphabit.tabular.grids import records, sqlite
from apphabit.tabular.writing import guarded, unguarded, write_table

HEADER = ["user", "time", "app"]


def apps(source, **options):
    return read(source, **options).launches["app"].to_list()


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["Paramètres", "Configurações", "Søg"]),
        ("cp1251", ["Камера", "Настройки"]),
        ("cp932", ["カメラ", "設定"]),
        ("utf-16", ["Météo", "微信"]),
        ("utf-16-le", ["chat", "maps"]),
    ],
)
def test_an_encoding_needs_no_option(tmp_path, encoding, names):
    rows = "".join(f"2025-05-20 0{hour}:00;{name}\r\n" for hour, name in enumerate(names))
    (tmp_path / "log.csv").write_bytes(f"time;app\r\n{rows}".encode(encoding))
    assert apps(tmp_path / "log.csv") == names


@pytest.mark.parametrize("option", [None, "cp1252"])
def test_an_encoding_meant_for_one_file_does_not_garble_its_neighbour(tmp_path, option):
    for day, encoding in enumerate(["cp1252", "utf-8", "utf-16"], 20):
        (tmp_path / f"{day}.csv").write_text(f"user,time,app\nZoë,2025-05-{day} 08:00,Café\n", encoding)
    assert read(tmp_path, encoding=option).launches.select("user", "app").rows() == [("Zoë", "Café")] * 3


def test_tables_as_r_writes_them(tmp_path):
    (tmp_path / "log.csv").write_text(
        '"user","time","app","place"\n"1","NA","2025-05-20 08:00","NA",NA\n"2","NA","2025-05-20 09:00","b","gym"\n'
    )
    rows = read(tmp_path / "log.csv").launches.select("user", "app", "place").rows()
    assert rows == [("NA", "NA", None), ("NA", "b", "gym")]


@pytest.mark.parametrize(
    ("column", "cells", "seconds"),
    [
        ("duration_ms", ["31.250", "7.001"], [31.25, 7.001]),
        ("duration", ["1.200", "45"], [1200, 45]),
        ("duration", ["1.200", "45.000"], [1.2, 45]),
        ("duration", ["1.234", "45"], [1.234, 45]),
    ],
)
def test_points_between_thousands(tmp_path, column, cells, seconds):
    rows = "".join(f"2025-05-20 0{hour}:00;app{hour};{cell}\n" for hour, cell in enumerate(cells))
    (tmp_path / "log.csv").write_text(f"time;app;{column}\n{rows}")
    assert read(tmp_path / "log.csv").launches["duration"].to_list() == pytest.approx(seconds)


def test_a_missing_column_is_answered_with_the_real_header(tmp_path):
    (tmp_path / "log.csv").write_text(",STAMP,VALUE\n0,2025-05-20 08:00,word.exe\n")
    with pytest.raises(ApphabitError, match="'STAMP', 'VALUE'"):
        read(tmp_path / "log.csv")


def test_a_log_may_go_on_in_other_sheets(tmp_path):
    path = workbook(
        tmp_path / "log.xlsx",
        one=[HEADER, ["u", "2025-05-20 08:00", "a"]],
        people=[["user", "age"], ["u", 30]],
        two=[["App", "Place", "Time", "User"], ["b", "gym", "2025-05-21 08:00", "u"]],
    )
    assert read(path).launches.select("app", "place").rows() == [("a", None), ("b", "gym")]


def test_sheets_that_may_be_different_people_are_not_joined(tmp_path):
    sheet = [["time", "app"], ["2025-05-20 08:00", "a"]]
    with pytest.raises(ApphabitError, match="sheets 'P1' and 'P2'"):
        read(workbook(tmp_path / "log.xlsx", P1=sheet, P2=sheet))


def test_a_stray_cell_is_named(tmp_path):
    sheet = {0: HEADER, 1: ["u", "2025-05-20 08:00", "a"], 900_000: [None] * 16_000 + ["x"]}
    with pytest.raises(ApphabitError, match="WQK900001"):
        read(workbook(tmp_path / "log.xlsx", one=sheet))


def test_a_databases_latest_rows_are_read_and_nothing_is_left_beside_it(tmp_path):
    (live := tmp_path / "live").mkdir()
    with closing(sqlite3.connect(live / "log.db", isolation_level=None)) as connection:
        connection.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE log (time, app); INSERT INTO log VALUES ('2025-05-20 08:00', 'a');"
            "PRAGMA wal_checkpoint; INSERT INTO log VALUES ('2025-05-20 09:00', 'b');"
        )
        with zipfile.ZipFile(tmp_path / "copy.zip", "w") as archive:
            for path in live.iterdir():
                archive.write(path, path.name)
        assert apps(live / "log.db") == apps(tmp_path / "copy.zip") == ["a", "b"]
    assert apps(live / "log.db") == ["a", "b"]
    assert list(live.iterdir()) == [live / "log.db"]


def test_a_windows_share_is_no_host_to_sqlite():
    assert sqlite.address_of(PureWindowsPath(r"\\lab\data\a #1.db")) == "file:////lab/data/a%20%231.db"
    assert sqlite.address_of(PureWindowsPath(r"C:\data\a.db")) == "file:///C%3A/data/a.db"


def test_files_on_a_drive_with_no_inodes_are_all_read(tmp_path, monkeypatch):
    for day in (20, 21):
        (tmp_path / f"{day}.csv").write_text(f"user,time,app\nu,2025-05-{day} 08:00,a{day}\n")
    stat = Path.stat

    def with_no_inode(path, **options):
        mode, _, *rest = stat(path, **options)
        return os.stat_result((mode, 0, *rest))

    monkeypatch.setattr(Path, "stat", with_no_inode)
    assert apps([tmp_path, tmp_path / "20.csv"]) == ["a20", "a21"]


def test_compressed_parquet_is_read_unless_it_grows_without_bound(tmp_path, monkeypatch):
    content = io.BytesIO()
    pl.DataFrame({"time": ["2025-05-20 08:00"], "app": ["a"]}).write_parquet(content)
    (path := tmp_path / "log.parquet.gz").write_bytes(gzip.compress(content.getvalue()))
    assert apps(path) == ["a"]
    monkeypatch.setattr(files, "_ALWAYS_UNPACKED_BYTES", 1000)
    path.write_bytes(gzip.compress(b"PAR1" + bytes(10**7)))
    with pytest.raises(ApphabitError, match="unpack it first"):
        read(path)


def test_a_containers_cap_limits_a_json_document(tmp_path, monkeypatch):
    (tmp_path / "own").write_text("0::/jobs/one\n")
    (tmp_path / "jobs/one").mkdir(parents=True)
    (tmp_path / "jobs/one/memory.max").write_text("max\n")
    (tmp_path / "jobs/memory.max").write_text("32000000\n")
    monkeypatch.setattr(settings, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(settings, "_GROUPS", tmp_path)
    (tmp_path / "log.json").write_text("[" + '{"time": "2025-05-20 08:00", "app": "a"},' * 60_000 + "{}]")
    with pytest.raises(ApphabitError, match="over 2 MB"):
        records.load_document(files.File(tmp_path / "log.json"), None)


@given(st.text("a;,\t\n '\"=+-@2", max_size=12))
def test_guarded_text_reads_back_as_it_was(text):
    assert unguarded(pl.select(guarded(pl.lit(text))).to_series())[0] == text


@pytest.mark.parametrize("separator", ",;\t")
def test_no_spreadsheet_finds_a_formula_in_a_table(tmp_path, separator):
    write_table(pl.DataFrame({"n": 1, "app": ["a;=2+2", "b\t@x", "c\n+1+1", 'd;"=1"', "=3"]}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert (tmp_path / "out.csv").stat().st_mode & 0o077 == 0


def test_a_files_name_cannot_command_the_terminal(tmp_path, run):
    (tmp_path / "a\x1b]0;x\x07.csv").write_text("no,log\n1,2\n")
    (tmp_path / "b.csv").write_text("user,time,app\nu,2025-05-20 08:00,a\n")
    for source, status in ((tmp_path, 0), (tmp_path / "a\x1b]0;x\x07.csv", 2)):
        assert "a\\x1b]0;x\\x07.csv" in run("inspect", source, status=status).stderr


@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP"])
def test_an_interrupted_write_ends_quietly_and_leaves_nothing(tmp_path, name):
    program = """
import signal, sys, click, polars as pl
from apphabit import cli
from apphabit.tabular.writing import write_table
signal.signal(signal.SIGHUP, signal.SIG_DFL)
endless = pl.concat([pl.LazyFrame({"n": range(10**6)})] * 10**3).select(pl.col("n").cast(pl.String))
cli.cli = click.command()(lambda: write_table(endless, "out.parquet"))
cli.main()
"""

    def has_begun():
        with suppress(FileNotFoundError):  # The check before writing makes the same file, and removes it.
            return any(file.stat().st_size for file in tmp_path.glob(".*/*/out.parquet"))

    with subprocess.Popen(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as writer:
        while writer.poll() is None and not has_begun():
            time.sleep(0.01)
        writer.send_signal(getattr(signal, name))
        assert writer.stderr.read().strip() == "Aborted!"
    assert not list(tmp_path.iterdir())


def test_several_threads_may_read_one_tar(tmp_path):
    """A table is read ahead on one thread while another looks through its column of times."""
    content = os.urandom(4_000_000)
    (tmp_path / "log.csv").write_bytes(content)
    with tarfile.open(tmp_path / "log.tar", "w") as archive:
        archive.add(tmp_path / "log.csv", "log.csv")
    (member,) = files.members(files.File(tmp_path / "log.tar"))

    def is_whole(_):
        with member.open() as stream:
            return b"".join(iter(lambda: stream.read(8192), b"")) == content

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(is_whole, range(40)))


def test_linked_folders_are_read_once_and_under_their_own_names(tmp_path):
    for folder in ("study/p1", "elsewhere/p2", "unrelated"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "log.csv").write_text("time,app\n2025-05-20 08:00,a\n")
    links = {"study/p2": "elsewhere/p2", "study/latest": "study/p1", "study/up": "", "elsewhere/p2/on": "elsewhere/p2"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert read(tmp_path / "study", user_from="folder").launches["user"].to_list() == ["p1", "p2"]


def test_a_folder_that_cannot_be_opened_is_not_passed_over_in_silence(tmp_path, monkeypatch):
    (tmp_path / "log.csv").write_text("time,app\n2025-05-20 08:00,a\n")
    (tmp_path / "locked").mkdir()
    scandir = os.scandir

    def refusing(path):  # A folder's mode would not stop root.
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    with pytest.raises(ApphabitError, match="locked: Permission denied"):
        read(tmp_path)
