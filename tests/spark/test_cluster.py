"""Spark with two executor processes on loopback, against one machine. The tests share one session."""

import json
import os
import signal
import stat
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import apphabit
from apphabit import ApphabitError, spark
from apphabit.prediction import fitting
from apphabit.spark.sessions import FAILURES, cause_of
from apphabit.tabular.tally import RAGGED

MASTER = "local-cluster[2,1,1024]"
LATER = datetime(2025, 4, 1, 9)

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")


@pytest.fixture(scope="module", autouse=True)
def session(program):
    program("java")
    # No result may depend on this zone, whose clocks skip an hour within the log.
    config = {"spark.sql.session.timeZone": "America/New_York"}
    # Java's full compiler would take longer than these small jobs.
    config |= {f"spark.{each}.extraJavaOptions": "-XX:TieredStopAtLevel=1" for each in ("driver", "executor")}
    # Both executors must be there from the first job, and take a task each.
    config |= {"spark.cores.max": "2", "spark.scheduler.minRegisteredResourcesRatio": "1", "spark.locality.wait": "0"}
    with spark.session(MASTER, config) as started:
        yield started


@pytest.fixture(scope="module")
def raw():
    """Rows out of order, with ties, duplicates, noise, a skipped hour, and apps that only the last day has."""
    rows = apphabit.simulate(users=14, days=8).launches.select("user", "time", "app", "place")
    last_day = (pl.col("time") > datetime(2025, 3, 10)) & (pl.int_range(pl.len()) % 4 == 0)
    rows = rows.with_columns(app=pl.when(last_day).then("new." + pl.col("app")).otherwise("app"))
    some = rows.gather_every(50)
    odd = [
        some,
        some.with_columns(app=pl.lit("org.tied")),
        some.with_columns(app=pl.lit("com.android.systemui")),
        some.head(3).with_columns(user=pl.lit(None, pl.String)),
        some.head(1).with_columns(time=datetime(2025, 3, 9, 2, 30), user=pl.lit(" u2 ")),
    ]
    return pl.concat([rows, *odd]).sample(fraction=1, shuffle=True, seed=0)


@pytest.fixture(scope="module")
def alone(raw):
    return apphabit.read(raw)


@pytest.fixture(scope="module")
def frame(session, raw, tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "raw.parquet"
    raw.write_parquet(path)
    return session.read.parquet(str(path))


@pytest.fixture(scope="module")
def log(frame):
    return spark.read(frame)


def by_person(launches):
    return launches.sort("user", maintain_order=True)


def queries_for(users):
    rows = [
        (user, time, place) for time in (LATER, LATER + timedelta(hours=9)) for place in ("p1", None) for user in users
    ]
    return pl.DataFrame(rows, ["user", "time", "place"], orient="row")


def assert_same_model(model, expected):
    assert {user: state.tobytes() for user, state in model.states.items()} == {
        user: state.tobytes() for user, state in expected.states.items()
    }
    queries = queries_for([*expected.users, "stranger"])
    assert_frame_equal(model.predict_many(queries), expected.predict_many(queries), check_exact=True)


def test_a_dataframe_is_cleaned_and_counted_as_on_one_machine(log, alone):
    assert_frame_equal(by_person(pl.DataFrame(log.to_spark().toArrow())), alone.launches)
    assert len(log.tally.dropped) >= 4
    assert log.tally == alone.tally


def test_events_and_kept_columns_are_read_as_on_one_machine(session, tmp_path):
    simulated = apphabit.simulate(users=4, days=2)
    path = tmp_path / "launches.parquet"
    simulated.launches.drop("session").with_columns(bytes=7, network=pl.lit("wifi")).write_parquet(path)
    options = {"keep": "network", "add_up": "bytes", "user": "u2"}
    expected = apphabit.read(path, events=simulated.events, **options)
    simulated.events.write_parquet(tmp_path / "events.parquet")
    log = spark.read(path, events=session.read.parquet(str(tmp_path / "events.parquet")), **options)
    assert_frame_equal(pl.DataFrame(log.to_spark().toArrow()), expected.launches)
    assert_frame_equal(pl.DataFrame(log.events_to_spark().toArrow()), expected.events)
    unlocks = log.where_events(pl.col("event") == "unlock").map_with_events(lambda _, events: len(events), "user")
    assert sum(unlocks) == expected.tally.events["unlock"] > 0


def test_the_work_runs_in_two_executors_and_not_in_the_driver(log):
    daemons = {pid for _ in range(3) for pid in log.map(lambda part: os.getppid(), "user")}
    assert len(daemons - {os.getppid(), os.getpid()}) == 2
    with pytest.raises(ApphabitError, match="whole log to Spark's driver"):
        _ = log.launches


def test_instants_ignore_the_session_zone(session, raw):
    instants = raw.head(300).with_columns(pl.col("time").dt.replace_time_zone("UTC"))
    frame = session.createDataFrame(instants.to_arrow())
    launches = pl.DataFrame(spark.read(frame, timezone="Asia/Kolkata").to_spark().toArrow())
    assert_frame_equal(by_person(launches), apphabit.read(instants, timezone="Asia/Kolkata").launches)
    with pytest.raises(ApphabitError, match=r"^The table gives times in UTC only.*\(or UTC\)\.$"):
        spark.read(frame)


def test_convert_reads_a_folder_of_files_as_one_machine_does(raw, tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("apphabit.spark.sources._SLICE_ROWS", 1000)
    number = pl.col("place").str.slice(1).cast(pl.Int32)
    rows = raw.with_columns(latitude=50 + number / 50, longitude=8, app_name="=" + pl.col("app")).drop("place")
    Path("logs").mkdir()
    Path("logs/README.txt").write_text("Not a log.\n")
    Path("logs/a.csv").write_text("Export\n" + rows.head(2000).write_csv(separator=";") + "u1;never;x;;;\n")
    rows.slice(2000).write_parquet("logs/b.parquet")
    options = ("--min-app-launches", 3)
    expected = run("convert", "logs", "-o", "one.csv", *options).stderr.replace("one.csv", "many.csv")
    said = run("convert", "logs", "-o", "many.csv", *options, "--spark", MASTER).stderr
    assert said.replace(f"{tmp_path}/", "") == expected
    assert_frame_equal(by_person(pl.read_csv("many.csv")), pl.read_csv("one.csv"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["logs", "many.csv", "one.csv"]


def test_folders_and_urls(log, alone, tmp_path):
    log.write(f"{tmp_path}/folder/")
    assert_frame_equal(apphabit.read(tmp_path / "folder", clean=False).launches, alone.launches)
    spark.read((tmp_path / "folder").as_uri(), clean=False).write((tmp_path / "url").as_uri())
    assert_frame_equal(by_person(pl.read_parquet(tmp_path / "url/*.parquet")), alone.launches)
    with pytest.raises(ApphabitError, match="exists already"):
        log.write(f"{tmp_path}/folder/")


def test_a_file_that_has_changed_is_read_again(alone, tmp_path):
    model, path = apphabit.fit(alone, "mru"), tmp_path / "rows.csv"
    for user in ("u1", "u2"):
        path.write_text(f"user,time,app\n{user},{LATER},mail\n")
        assert [row.user for row in spark.read(path).to_spark().collect()] == [user]
        assert [row.user for row in spark.predict(model, path, 1).collect()] == [user]


def test_text_at_a_url_is_read_as_on_one_machine(tmp_path):
    lines = ["time;app;place", "{};'+mail;p1", "{};Maps; Inc;p1", '{}; "a;b";p2;', "{};short"]
    path = tmp_path / "user=007" / "part.csv"
    path.parent.mkdir()
    path.write_text("\n".join(line.format(LATER + timedelta(hours=at)) for at, line in enumerate(lines)))
    log, expected = spark.read(tmp_path.as_uri()), apphabit.read(path, user="007")
    assert_frame_equal(pl.DataFrame(log.to_spark().toArrow()), expected.launches)
    assert log.tally.dropped == expected.tally.dropped == {RAGGED: 1}


def test_parquet_at_a_url_keeps_a_column_that_only_some_files_have(tmp_path):
    row = pl.DataFrame({"time": [LATER], "app": "mail"})
    for user, rows in {"01": row, "02": row.with_columns(place=pl.lit("p1"))}.items():
        rows.write_parquet(tmp_path / f"user={user}" / "part.parquet", mkdir=True)
    launches = spark.read(tmp_path.as_uri()).to_spark().collect()
    assert {row.user: row.place for row in launches} == {"01": None, "02": "p1"}


def test_a_failure_is_told_by_its_first_cause(log, tmp_path):
    (tmp_path / "a.csv").write_text(f"user,time,app\nu1,{LATER},mail\n")
    (tmp_path / "b.csv").write_text(f"app,time,user\nmail,{LATER},u1\n")
    with pytest.raises(FAILURES) as failure:
        spark.read(tmp_path.as_uri())
    assert "CSV header does not conform" in cause_of(failure.value)
    with pytest.raises(FAILURES) as failure:
        log.map(lambda part: __import__("absent"), "user")
    assert cause_of(failure.value) == "ModuleNotFoundError: No module named 'absent'"


def test_spark_s_scratch_files_are_private(session):
    scratch = Path(session._jvm.System.getProperty("java.io.tmpdir"))
    assert list(scratch.glob("blockmgr-*"))
    assert stat.S_IMODE(scratch.stat().st_mode) == 0o700


@pytest.mark.parametrize(
    ("method", "settings"),
    [("habit", {"from_scratch": True}), ("cap", {"samples": 50_000}), ("ge", {"samples": 50_000})],
)
def test_fitting_gives_the_model_of_one_machine(log, alone, method, settings):
    assert_same_model(spark.fit(log, method, **settings), apphabit.fit(alone, method, **settings))


def test_a_long_log_makes_a_folder_that_serves_on_one_machine(log, alone, tmp_path, monkeypatch):
    monkeypatch.setattr(spark.fitting, "ONE_FILE_LAUNCHES", 100)
    with pytest.raises(ApphabitError, match="too large for the driver"):
        spark.fit(log, "markov")
    spark.fit(log, "markov", output=tmp_path / "model")
    assert len(list(tmp_path.glob("model/people/*.parquet"))) == 2
    assert_same_model(apphabit.load(tmp_path / "model"), apphabit.fit(alone, "markov"))


def test_a_model_of_one_machine_answers_on_spark(session, alone, tmp_path, run, monkeypatch):
    monkeypatch.setattr("apphabit.spark.answers._TASK_ROWS", 90)
    model, queries = apphabit.fit(alone, "pretrained"), queries_for([*alone.launches["user"].unique(), "stranger"])
    odd = pl.DataFrame({"user": "u1", "time": [datetime(2025, 3, 4), LATER], "within": [None, "1h"], "tag": "kept"})
    queries = pl.concat([odd, queries], how="diagonal")
    expected = model.predict_many(queries, 3, exclude=["com.whatsapp"])
    assert set(expected["note"]) == {None, "too early", "unknown person"}
    queries.write_parquet(tmp_path / "queries.parquet")
    frame = session.read.parquet(str(tmp_path / "queries.parquet"))
    answers = spark.predict(model, frame, 3, exclude=["com.whatsapp"]).toArrow()
    assert_frame_equal(pl.DataFrame(answers), expected, check_dtypes=False, check_exact=True)

    model.save(f"{tmp_path}/model/")
    files = ("--queries", tmp_path / "queries.parquet", "-o", tmp_path / "answers.parquet")
    run("predict", tmp_path / "model", *files, "-k", 3, "--exclude", "com.whatsapp", "--spark", MASTER)
    assert_frame_equal(pl.read_parquet(tmp_path / "answers.parquet"), expected, check_dtypes=False, check_exact=True)


def test_evaluate_gives_the_figures_and_predictions_of_one_machine(raw, tmp_path, run):
    raw.write_csv(tmp_path / "log.csv")
    methods = [word for name in ("pretrained", "sta", "markov") for word in ("--method", name)]
    found = []
    for more in ([], ["--spark", MASTER]):
        path = tmp_path / f"{len(more)}.parquet"
        printed = run(
            "evaluate", tmp_path / "log.csv", *methods, "--within", "10m", "--json", "--predictions", path, *more
        ).stdout
        found.append((json.loads(printed), pl.read_parquet(path).sort("method", "user", maintain_order=True)))
    (expected, expected_rows), (result, rows) = found
    assert_frame_equal(rows, expected_rows)
    assert result == expected | {name: [pytest.approx(row) for row in expected[name]] for name in ("scores", "within")}


@pytest.mark.parametrize("name", ["model.apphabit", "model/"])
def test_a_saved_model_is_tested_and_updated_as_on_one_machine(tmp_path, monkeypatch, name):
    monkeypatch.setattr("apphabit.prediction.partitioned._PART_BYTES", 20_000)
    city, path, is_old = apphabit.simulate(users=6, days=3), f"{tmp_path}/{name}", pl.col("time").dt.day() < 5
    model = apphabit.fit(city.where(is_old).where_events(is_old), "pretrained")
    model.save(path)
    for table in ("launches", "events"):
        getattr(city, table).filter(~is_old).write_parquet(tmp_path / table)
    new = apphabit.read(tmp_path / "launches", events=tmp_path / "events")
    log = spark.read(tmp_path / "launches", events=tmp_path / "events")
    assert_frame_equal(spark.evaluate(log, model=path).scores, apphabit.evaluate(new, model=model).scores)
    assert spark.update(path, log) == model.update(new)
    assert_same_model(apphabit.load(path), model)


@pytest.mark.parametrize("split", ["user-time", "users"])
def test_the_other_splits(log, alone, split):
    result, expected = spark.evaluate(log, "mru", split=split), apphabit.evaluate(alone, "mru", split=split)
    assert result.tested_on == expected.tested_on
    assert_frame_equal(result.scores, expected.scores)


def test_user_picks_a_person_as_on_one_machine(log, alone):
    picked = pl.DataFrame(spark.read(log, user="u3").to_spark().toArrow())
    assert_frame_equal(picked, alone.launches.filter(user="u3"))


def test_rows_that_name_nobody_are_not_taken_for_one_person(frame):
    with pytest.raises(ApphabitError, match="names no person"):
        spark.read(frame.drop("user"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit log.csv -o model --method prme", "needs one machine"),
        ("fit log.csv -o model", "log.csv does not exist"),
        ("convert log.csv -o out.txt", "Cannot tell how to write"),
        ("convert log.csv -o file:///out.csv", "folder of Parquet files"),
        ("convert log.csv -o absent/out/", "Check its folder"),
        ("convert log.csv -o out.csv --protocol lsapp", "Leave out --protocol"),
        ("predict log.csv", "--queries from a model"),
    ],
)
def test_mistakes_are_refused_before_any_job(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in run(*arguments.split(), "--spark", MASTER, status=2).stderr


def test_an_unknown_master_is_refused(run):
    assert "no Spark master" in run("evaluate", "log.csv", "--spark", "cluster", status=2).stderr


def test_killing_an_executor_mid_job_changes_nothing(log, alone, tmp_path, monkeypatch):
    marker, tester = tmp_path / "killed", os.getpid()

    def dying_once(*arguments):
        ancestors = [os.getpid()]
        while ancestors[-1] > 1:
            ancestors.append(int(Path(f"/proc/{ancestors[-1]}/stat").read_text().rpartition(")")[2].split()[1]))
        # This worker was forked by a daemon, which the executor started.
        executor = ancestors[2]
        assert tester in ancestors[3:]
        assert b"ExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return fitting.states_of(*arguments)
        os.kill(executor, signal.SIGKILL)
        os._exit(1)

    # The stand-in goes to the executors, and a module's `__builtins__` may hold what cannot be pickled.
    names = {name: value for name, value in vars(fitting).items() if not name.startswith("__")}
    monkeypatch.setattr(spark.fitting, "fitting", SimpleNamespace(**names | {"states_of": dying_once}))
    model = spark.fit(log, "pretrained", output=f"{tmp_path}/model/")
    assert marker.exists()
    assert_same_model(model, apphabit.fit(alone, "pretrained"))
    assert len(list(tmp_path.glob("model/people/*"))) == 2


def test_measures_are_those_of_one_machine(tmp_path):
    city = apphabit.simulate(users=4, days=3)
    city.launches.join(city.apps, on="app").select("user", "time", "app", "category", "duration").write_csv(
        tmp_path / "log.csv"
    )
    city.events.write_csv(tmp_path / "events.csv")
    (tmp_path / "roster.csv").write_text("device,participant,end\nu1,A,2025-03-05\nu2,B,\nu3,C,\nu4,D,\nu9,E,\n")
    reading = {"events": tmp_path / "events.csv", "roster": tmp_path / "roster.csv"}

    alone = apphabit.measure(tmp_path / "log.csv", "day,segment", output=tmp_path / "alone.parquet", **reading)
    job = spark.write_measures(tmp_path / "log.csv", tmp_path / "spread.parquet", by="day,segment", **reading)
    assert alone["pickups"].sum() > 100
    tables = [
        pl.read_parquet(tmp_path / f"{name}.parquet").sort("user", maintain_order=True) for name in ("spread", "alone")
    ]
    assert_frame_equal(*tables)
    records = [json.loads((tmp_path / f"{name}.parquet.methods.json").read_text()) for name in ("spread", "alone")]
    assert records[0] == records[1]

    pooled = pl.DataFrame(spark.measure(job.log, "hour,group", pooled=True).toArrow())
    assert_frame_equal(pooled, apphabit.measure(tmp_path / "log.csv", "hour,group", pooled=True, **reading))
