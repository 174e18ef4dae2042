"""Writers of each format, from the makers' descriptions. Each takes uses and a folder, and returns read()'s source."""

import csv
import gzip
import io
import json
import sqlite3
import tarfile
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

ZONE = "Asia/Kolkata"
OFFSET = 19_800


class Use(NamedTuple):
    time: datetime
    app: str
    seconds: int

    @property
    def utc(self):
        return self.time.replace(tzinfo=ZoneInfo(ZONE)).astimezone(UTC)

    @property
    def ended(self):
        return self._replace(time=self.time + timedelta(seconds=self.seconds))


def save(path, rows, separator=","):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return path


def frame(uses):
    return pl.DataFrame([("ana", *use) for use in uses], ["user", "time", "app", "duration"], orient="row")


def write_csv(uses, folder):
    return save(folder / "log.csv", [frame(uses).columns, *frame(uses).rows()])


def write_gzipped_tsv(uses, folder):
    (folder / "log.tsv.gz").write_bytes(gzip.compress(frame(uses).write_csv(separator="\t").encode()))
    return folder / "log.tsv.gz"


def write_parquet(uses, folder):
    frame(uses).write_parquet(folder / "log.parquet")
    return folder / "log.parquet"


def write_json_lines(uses, folder):
    records = [{"user": "ana", "ts": use.utc.timestamp(), "package": use.app, "duration": use.seconds} for use in uses]
    (folder / "log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder / "log.jsonl"


def write_workbook(uses, folder):
    frame(uses).write_excel(folder / "log.xlsx", position="B3")
    return folder / "log.xlsx"


def window(time, seconds, **data):
    return {"timestamp": time, "duration": seconds, "data": data}


def bucket(events, host="ana", kind="currentwindow", created="2024-01-01T00:00:00+00:00"):
    name = f"{kind}_{host}"
    return {name: {"id": name, "created": created, "type": kind, "hostname": host, "events": events}}


def save_buckets(path, buckets):
    path.write_text(json.dumps({"buckets": buckets}))
    return path


def write_activitywatch(uses, folder):
    events = [window(use.utc.isoformat(), use.seconds, app=use.app, title="secret") for use in reversed(uses)]
    return save_buckets(folder / "export.json", bucket(events) | bucket(None, kind="afkstatus"))


AWARE_APPS = ("_id", "timestamp", "device_id", "package_name", "application_name", "is_system_app")
AWARE_FIXES = ("timestamp", "device_id", "double_latitude", "double_longitude", "accuracy")


def write_aware(uses, folder):
    rows = [(at, use.utc.timestamp() * 1000, "ana", use.app, "Name", 1) for at, use in enumerate(uses)]
    return save(folder / "applications_foreground.csv", [AWARE_APPS, *rows])


CHRONICLE = (
    "participant_id",
    "application_label",
    "app_package_name",
    "interaction_type",
    "event_timestamp",
    "timezone",
)


def write_chronicle(uses, folder):
    rows = [
        ("ana", "Name", use.app, event, f"{moment.utc:%Y-%m-%dT%H:%M:%S}{fraction}Z", ZONE)
        for use in uses
        for event, moment, fraction in (("Move to Foreground", use, ""), ("Activity Paused", use.ended, ".000"))
    ]
    return save(folder / "chronicle.csv", [CHRONICLE, *rows])


def dump(events, user=0):
    lines = [f'    time="{time}" type={kind} package={app} class={app}.Main flags=0x0 ' for time, kind, app in events]
    totals = '  In-memory daily stats\n    packages\n      package=org.total totalTimeUsed="00:10" lastTimeUsed="x"\n'
    return f'user={user} \n  Last 24 hour events (timeRange="..." )\n' + "\n".join(lines) + "\n" + totals


def write_dumpsys(uses, folder):
    pairs = (((use.time, "ACTIVITY_RESUMED", use.app), (use.ended.time, "ACTIVITY_PAUSED", use.app)) for use in uses)
    (folder / "dump.txt").write_text(dump(event for pair in pairs for event in pair), encoding="utf-8")
    return folder / "dump.txt"


def write_app_usage(uses, folder):
    rows = [
        (use.app, f"{use.time:%m/%d/%y}", f"{use.time:%I:%M:%S %p}", timedelta(seconds=use.seconds)) for use in uses
    ]
    ending = [["", "", "", ""], ["Activity history, March 2025"], ["Made on Sunday, March 30, 2025"]]
    return save(folder / "history.csv", [("App name", "Date", "Time", "Duration"), *reversed(rows), *ending])


def knowledge(path, rows, sources=()):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE ZSOURCE (Z_PK INTEGER, ZDEVICEID VARCHAR)")
        database.execute(
            "CREATE TABLE ZOBJECT (ZSTREAMNAME VARCHAR, ZVALUESTRING VARCHAR, ZSTARTDATE TIMESTAMP, "
            "ZENDDATE TIMESTAMP, ZSECONDSFROMGMT INTEGER, ZSOURCE INTEGER)"
        )
        database.executemany("INSERT INTO ZSOURCE VALUES (?, ?)", sources)
        database.executemany("INSERT INTO ZOBJECT VALUES (?, ?, ?, ?, ?, ?)", rows)
    return path


def write_knowledgec(uses, folder):
    starts = [(use.utc - datetime(2001, 1, 1, tzinfo=UTC)).total_seconds() for use in uses]
    rows = [("/app/usage", use.app, at, at + use.seconds, OFFSET, None) for use, at in zip(uses, starts, strict=True)]
    return knowledge(folder / "knowledgeC.db", [*rows, ("/display/isBacklit", None, 0, 0, 0, None)])


LSAPP = ("user_id", "session_id", "timestamp", "app_name", "event_type")


def write_lsapp(uses, folder):
    rows = [
        ("ana", 1, at.time, use.app, event) for use in uses for at, event in ((use, "Opened"), (use.ended, "Closed"))
    ]
    text = "".join("\t".join(map(str, row)) + "\n" for row in [LSAPP, *rows]).encode()
    with tarfile.open(folder / "lsapp.tsv.gz", "w:gz") as archive:
        entry = tarfile.TarInfo("lsapp.tsv")
        entry.size = len(text)
        archive.addfile(entry, io.BytesIO(text))
    return folder / "lsapp.tsv.gz"


def write_tsinghua(uses, folder):
    rows = [("ana", f"{at.time:%Y%m%d%H%M%S}", 17, use.app, 0.25) for use in uses for at in (use, use.ended)]
    return save(folder / "App_usage_trace.txt", rows, " ")


def write_talkingdata(uses, folder):
    events = [(at, "ana", use.time, 0, 0) for at, use in enumerate(uses)]
    apps = [(at, app, 1, active) for at, use in enumerate(uses) for app, active in ((use.app, 1), ("idle", 0))]
    save(folder / "events.csv", [("event_id", "device_id", "timestamp", "longitude", "latitude"), *events])
    save(folder / "app_events.csv", [("event_id", "app_id", "is_installed", "is_active"), *apps])
    return folder


class Export(NamedTuple):
    format: str
    write: Callable
    durations: bool = True


EXPORTS = [
    Export("table", write_csv),
    Export("table", write_gzipped_tsv),
    Export("table", write_parquet),
    Export("table", write_json_lines),
    Export("table", write_workbook),
    Export("activitywatch", write_activitywatch),
    Export("aware", write_aware, durations=False),
    Export("chronicle", write_chronicle),
    Export("dumpsys", write_dumpsys),
    Export("app-usage", write_app_usage),
    Export("knowledgec", write_knowledgec),
    Export("lsapp", write_lsapp),
    Export("tsinghua", write_tsinghua),
    Export("talkingdata", write_talkingdata, durations=False),
]
