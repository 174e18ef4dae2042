"""The three questions: what each may see, and what the answers mean."""

from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import apphabit
from apphabit import ApphabitError
from apphabit.evaluation import metrics
from apphabit.logs.log import EVENTS
from apphabit.prediction.replay import Replay

START = datetime(2025, 3, 3, 8)
APPS = ["mail", "maps", "chat"]
# A gap, then a launch with its duration or an event with its app.
steps = st.lists(
    st.tuples(
        st.sampled_from([1, 20, 70, 3000]),
        st.sampled_from([None, None, "unlock", "screen_off", "notification", "call"]),
        st.sampled_from(APPS),
        st.sampled_from([None, 0.5, 30.0, 5000.0]),
    ),
    max_size=25,
)


@cache
def model_for(method):
    return apphabit.fit(method=method)


def table_of(rows):
    times = [START + timedelta(seconds=int(time)) for time in np.cumsum([row[0] for row in rows])]
    schema = {"gap": int, "event": str, "app": str, "duration": float}
    table = pl.DataFrame(rows, schema, orient="row").with_columns(time=pl.Series(times), user=pl.lit("me"))
    return table.with_columns(utc_offset=pl.lit(None, pl.Int32), launches_before=pl.lit(0, pl.UInt16))


def replay_of(table, model):
    launches = table.filter(pl.col("event").is_null()).drop("event").with_columns(test=True)
    return Replay(launches, table.drop_nulls("event").select(EVENTS.names()), model.vocabulary, 1)


@pytest.mark.parametrize("method", ["pretrained", "markov"])
@given(steps, steps, steps, st.sampled_from([71.0, 9000.0]))
def test_no_answer_draws_on_later_events_or_on_a_use_that_has_not_ended(method, past, one, other, longer):
    model, answers = model_for(method), []
    for future, duration in ((one, None), (other, longer)):
        # The last two launches are 70 s apart, so the first of them has not ended in either log.
        table = table_of(
            [*past, (70, None, "mail", duration), (70, None, "maps", duration), *future, (9**6, None, "chat", 1.0)]
        )
        replay, count = replay_of(table, model), sum(row[1] is None for row in past) + 2
        cases = [replay.next_app(model, ahead=ahead, top=True)["top", "confidence"] for ahead in (False, True)]
        within = replay.within(model, 600)[1]["probability"]
        answers.append((cases[0][:count].rows(), cases[1][: count + 1].rows(), within[:count].to_list()))
    assert answers[0] == answers[1]


@pytest.mark.parametrize("method", ["pretrained", "markov"])
@given(steps)
def test_a_replay_answers_as_a_live_model_does(method, rows):
    table = table_of([(gap + 61, *rest) for gap, *rest in [(0, None, "mail", None), *rows]])
    live = apphabit.fit(method=method)
    replay = replay_of(table, live)
    at_launch, ahead, just_after = [], [], []
    for row in table.iter_rows(named=True):
        if row["event"]:
            live.observe_event("me", row["event"], row["time"], row["app"])
        else:
            at_launch.append([each.app for each in live.predict("me", row["time"], k=10)])
            ahead.append([each.app for each in just_after])
            live.observe("me", row["app"], row["time"], duration=row["duration"])
            just_after = live.predict("me", k=10)
    assert replay.next_app(live, top=True)["top"].to_list() == at_launch
    assert replay.next_app(live, ahead=True, top=True)["top"].to_list() == ahead


@given(steps)
def test_one_pass_for_both_questions_answers_as_two_do(rows):
    model = model_for("pretrained")
    replay = replay_of(table_of([(0, None, "mail", None), *rows]), model)
    at_launch, ahead = replay.at_launch_and_ahead(model, top=True, row=True)
    assert at_launch.equals(replay.next_app(model, top=True, row=True))
    assert ahead.equals(replay.next_app(model, ahead=True))


@given(steps)
def test_within_is_graded_by_what_was_opened(rows):
    table, model = table_of([(1, None, "mail", None), *rows]), model_for("sta")
    launches = table.filter(pl.col("event").is_null()).select("time", "app").rows()
    windows = [
        {app for later, app in launches[i + 1 :] if later <= time + timedelta(minutes=2)}
        for i, (time, _) in enumerate(launches)
        if time + timedelta(minutes=2) <= table["time"].max()
    ]
    by_app, anything = replay_of(table, model).within(model, 120)
    assert anything["opened"].to_list() == [bool(window) for window in windows]
    assert len(by_app) == len(windows) * len({app for _, app in launches})
    assert by_app["opened"].sum() == sum(map(len, windows))


def test_average_precision_by_hand():
    steps = pl.DataFrame({"step": [9, 5, 1], "cases": [1, 3, 6], "hits": [1, 1, 0]})
    assert metrics.average_precision(steps) == pytest.approx((1 / 1 + 2 / 4) / 2)


@pytest.fixture(params=["pretrained", "frecency"])
def bursts(request):
    """Mail and, 30 s later, maps: every three hours."""
    times = [START + timedelta(hours=3 * (i // 2), seconds=30 * (i % 2)) for i in range(201)]
    return apphabit.fit(pl.DataFrame({"time": times, "app": [APPS[i % 2] for i in range(201)]}), request.param), times[
        -1
    ]


def test_time_that_has_passed_is_evidence(bursts):
    model, last = bursts
    at_once, later = (model.predict(at=last + timedelta(minutes=wait), within="10m").any_launch for wait in (0, 20))
    assert later < 0.3 < 0.6 < at_once


def test_chances_grow_with_the_time_and_never_pass_that_of_any_launch(bursts):
    model, last = bursts
    answers = [
        model.predict(at=last + timedelta(minutes=5), within=span) for span in ("1m", 600, timedelta(hours=5), "24h")
    ]
    chances = [answer.any_launch for answer in answers]
    assert chances == sorted(chances)
    assert all(0 <= each.probability <= answer.any_launch + 1e-6 < 1.001 for answer in answers for each in answer)
    assert min(each.probability for each in answers[-1]) > 0.7


@pytest.mark.parametrize("span", ["1m", "10m", "30m"])
def test_in_a_long_pause_no_app_has_all_the_chance_of_a_launch(span):
    log = apphabit.simulate(users=8, days=7)
    model = apphabit.fit(log, "pretrained")
    for user in model.users:
        answer = model.predict(user, datetime(2025, 3, 10, 3), within=span)
        assert answer[0].probability < 0.95 * answer.any_launch


def test_no_time_means_ahead(bursts):
    model, last = bursts
    assert model.predict() == model.predict(at=last, ahead=True)
    assert model.predict().any_launch is None


@pytest.mark.parametrize("within", ["10", "30s", "2 days", "soon"])
def test_a_span_out_of_range_is_refused(within):
    with pytest.raises(ApphabitError, match=r"1m to 24h|with a unit"):
        model_for("sta").predict(within=within)


def test_a_table_asks_its_own_questions_and_keeps_its_other_columns(bursts, run, tmp_path):
    model, last = bursts
    at = last + timedelta(minutes=1)
    model.save(tmp_path / "m")
    (tmp_path / "q.csv").write_text(
        f"user,time,ahead,within,campaign,rank\nme,{at},,,007,9\nme,{at},yes,,b,9\nme,{at},no,,c,9\nme,{at},,1h,d,9\n"
        f"you,{at},,,e,9\nme,{last - timedelta(hours=1)},no,,f,9\n"
    )
    printed = run(
        "predict", tmp_path / "m", "--queries", tmp_path / "q.csv", "-o", f"{tmp_path}/out/", "--within", "10m", "-k", 1
    )
    answers = pl.read_parquet(tmp_path / "out")
    asked = [{"within": "10m"}, {"ahead": True}, {}, {"within": "1h"}]
    expected = [model.predict("me", at, k=1, **question) for question in asked]
    assert answers["app", "probability", "reason", "any_launch"].rows()[:4] == [(*e[0], e.any_launch) for e in expected]
    assert answers["campaign"].to_list() == ["007", *"bcdef"]
    assert answers["query_rank"].to_list() == ["9"] * 6
    assert answers["note"].to_list() == [None] * 4 + ["unknown person", "early"]
    assert answers["app"][5] == model.predict("me", last - timedelta(hours=1))[0].app
    assert printed.stderr.count(": 1. Their note is") == 2


def test_a_table_with_types_keeps_them():
    model = apphabit.fit(pl.DataFrame({"time": [START], "app": "mail"}), "sta")
    others = pl.DataFrame({"ticket": [7, None], "price": [0.1, 1e-9], "paid": [True, False], "day": START.date()})
    assert (
        model.predict_many(others.rename({"day": "due"}).with_columns(user=pl.lit("me")))[
            "ticket", "price", "paid", "due"
        ].rows()
        == others.rows()
    )
