import random
import re
import sqlite3
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

import apphabit
from apphabit.service.database import FILE_NAME, FORMAT_VERSION, Snapshot, open_database
from apphabit.service.people import JournalLimit, People
from apphabit.service.suggestions import suggest
from tests.service.support import START, bytes_in, contents, event, log_of

WEEK = 7 * 24 * 60
SHORT = JournalLimit(least=5, a_person=0)


@contextmanager
def opened(folder, model=None, limit=SHORT):
    with open_database(folder) as database:
        people = People(model or apphabit.fit(None, "markov"), database, limit)
        del model
        yield people


def send(people, *events):
    return people.ingest([{**each, "time": datetime.fromisoformat(each["time"])} for each in events]).outcomes


def held(people):
    for user in people.model.users:
        people.catch_up(user)
    return contents(people.model)


def fitted(events):
    return apphabit.fit(log_of(events), "markov")


def stream(chance, with_offsets):
    """Weeks of events with ties, repeats and noise, arriving up to a week late and more than once."""
    now, arrivals = START, []
    for _ in range(chance.randint(1, 150)):
        now += timedelta(seconds=chance.choice([0, 0, 1e-6, 0.3, 30, 60, 60.000001, 4000, 200_000]))
        when = now.astimezone(timezone(timedelta(hours=chance.choice([-5, 2, 5.5]))))
        sent = {
            "user": chance.choice("aab"),
            "app": chance.choice(["mail", "mail", "maps", "chat", "com.android.systemui"]),
            "time": (when if with_offsets else now.replace(tzinfo=None)).isoformat(),
            "place": chance.choice([None, "", "home", "work"]),
        }
        for _ in range(chance.choice([1, 1, 2, 3])):
            arrivals.append((now + timedelta(days=chance.choice([0, 1e-3, 7]) * chance.random()), sent))
    return [sent for _, sent in sorted(arrivals, key=lambda arrival: arrival[0])]


@given(st.integers(0, 2**32), st.booleans())
def test_any_order_with_retries_and_restarts_ends_as_the_file_does(seed, with_offsets):
    chance = random.Random(seed)
    events = stream(chance, with_offsets)
    expected = contents(fitted(events))
    with TemporaryDirectory() as folder:
        while events:
            with opened(Path(folder)) as people:
                for _ in range(12):
                    size = chance.randint(1, 15)
                    assert "too_old" not in send(people, *events[:size])
                    people.catch_up(chance.choice("abc"))
                    events = events[size:]
        assert held(people) == expected
        with opened(Path(folder)) as people:
            assert held(people) == expected


def test_each_event_gets_its_outcome(tmp_path):
    now = datetime.now(UTC)
    with opened(tmp_path) as people:
        send(people, event("ana", "mail", place="home"))
        cases = [
            (event("ana", "maps", -WEEK), "accepted"),
            (event("ana", "maps", -WEEK - 1), "too_old"),
            (event("ana", "mail"), "duplicate"),
            (event("ana", "chat", place="work"), "conflict"),
            (event("ana", "com.android.systemui", 1), "noise"),
            (event("bo", "mail", time="1970-01-02T00:00Z"), "too_old"),
            (event("bo", "mail", time=(now + timedelta(hours=1)).isoformat()), "future"),
            (event("bo", "mail", time=(now + timedelta(hours=15)).replace(tzinfo=None).isoformat()), "future"),
            (event("cy", "mail", time=(now + timedelta(minutes=5)).isoformat()), "accepted"),
            (event("di", "mail", time=(now + timedelta(hours=14)).replace(tzinfo=None).isoformat()), "accepted"),
        ]
        assert send(people, *(sent for sent, _ in cases)) == [outcome for _, outcome in cases]
        assert people.model.users == ["ana", "cy", "di"]


def test_a_first_batch_may_span_months_in_any_order(tmp_path):
    events = [event("ana", f"app{day % 5}", -day * 24 * 60) for day in range(90)]
    with opened(tmp_path) as people:
        assert set(send(people, *events)) == {"accepted"}
        assert held(people) == contents(fitted(events))


def test_a_restart_reads_a_snapshot_and_a_short_tail(tmp_path):
    events = [event("ana", f"app{hour % 7}", hour * 60) for hour in range(3000)]
    with opened(tmp_path, limit=JournalLimit(100, 0)) as people:
        for start in range(0, len(events), 50):
            send(people, *events[start : start + 50])
    with open_database(tmp_path) as database:
        assert len(list(database.entries())) <= 150
        assert [len(snapshot.events) < 24 * 200 for snapshot in database.snapshots()] == [True]
        assert held(People(apphabit.fit(None, "markov"), database)) == contents(fitted(events))


def test_a_person_of_the_model_file_is_continued(tmp_path):
    known = [event("ana", "mail", 0), event("ana", "maps", 10)]
    later = [event("ana", "chat", 30), event("ana", "maps", 10.5), event("ana", "mail", 20)]
    with opened(tmp_path, fitted(known)) as people:
        assert send(people, *known) == ["too_old"] * 2
        for sent in later:
            send(people, sent)
        assert held(people) == contents(fitted(known + later))


def test_events_with_offsets_continue_a_model_of_wall_clocks(tmp_path):
    known = [event("ana", "mail", time="2025-04-07T07:50")]
    later = [event("ana", "mail", -9.5), event("ana", "mail")]
    with opened(tmp_path, fitted(known)) as people:
        assert send(people, event("ana", "maps", -20), *later) == ["too_old", "accepted", "accepted"]
        assert held(people) == contents(fitted(known + later))


@pytest.mark.parametrize("offsets", ["- - +09 - +09", "+09 - - -05 -", "- -05 - - -05"])
@pytest.mark.parametrize("limit", [JournalLimit(), JournalLimit(0, 0)], ids=["journal", "snapshots"])
def test_a_time_with_no_offset_takes_that_of_its_neighbours(tmp_path, offsets, limit):
    events = [
        event("ana", f"app{at}", time=f"2025-04-07T08:0{at}{'' if offset == '-' else offset + ':00'}")
        for at, offset in enumerate(offsets.split())
    ]
    with opened(tmp_path, limit=limit) as people:
        assert [send(people, sent) for sent in events] == [["accepted"]] * len(events)
        assert set(send(people, *events)) == {"duplicate"}
        assert held(people) == contents(fitted(events))
    with opened(tmp_path) as people:
        assert held(people) == contents(fitted(events))


def test_a_time_with_no_offset_is_future_by_the_person_s_own_clock(tmp_path):
    now = datetime.now(UTC)
    with opened(tmp_path) as people:
        send(people, event("ana", "mail", time=now.isoformat()))
        ahead = (now + timedelta(hours=1)).replace(tzinfo=None)
        assert send(people, event("ana", "maps", time=ahead.isoformat())) == ["future"]


def test_under_another_model_file_the_service_keeps_whom_it_has_heard_from(tmp_path):
    first, live = [event("ana", "mail"), event("bo", "mail")], [event("ana", "maps", 5), event("cy", "chat", 5)]
    refitted = [event(user, app, at) for user in ("ana", "bo", "cy") for at, app in enumerate(["zoo", "chat", "ant"])]
    with opened(tmp_path, fitted(first)) as people:
        send(people, *live)
    with opened(tmp_path, fitted(refitted)) as people:
        assert held(people) == {**contents(fitted(first + live)), "bo": contents(fitted(refitted))["bo"]}


def test_a_full_disk_changes_nothing(tmp_path):
    batch = [event("ana", f"app{i}", 1 + i) for i in range(2000)]
    with open_database(tmp_path) as database:
        people = People(fitted([event("ana", "mail")]), database)
        before = held(people)
        database._run("PRAGMA max_page_count = 10")
        with pytest.raises(sqlite3.OperationalError, match="full"):
            send(people, *batch)
        assert held(people) == before
        database._run("PRAGMA max_page_count = 10000")
        assert set(send(people, *batch)) == {"accepted"}
    with opened(tmp_path) as people:
        assert held(people) == contents(fitted([event("ana", "mail"), *batch]))


def test_erasing_leaves_no_bytes_however_rows_have_moved(tmp_path):
    chance, users = random.Random(0), [f"person-{i:03}" for i in range(120)]
    with opened(tmp_path, limit=JournalLimit(300, 0)) as people:
        for minute in range(40):
            send(people, *(event(user, f"own-{user}-{minute % 9}", minute * 2) for user in chance.sample(users, 60)))
        expected = held(people)
        for user in chance.sample(users, 80):
            assert user.encode() in bytes_in(tmp_path)
            assert people.erase(user)
            assert user.encode() not in bytes_in(tmp_path)
            assert not any(user in app for app in people.model.vocabulary.ids)
            del expected[user]
    with opened(tmp_path) as people:
        assert held(people) == expected


def test_a_snapshot_that_sqlite_has_moved_about_leaves_no_copy(tmp_path):
    chance, keys = random.Random(0), range(1, 600)
    with open_database(tmp_path) as database:
        with database.transaction():
            for key in chance.choices(keys, k=6000):
                database.store(Snapshot(key, f"person-{key}", 0, "[]", b"", bytes(chance.randrange(900))))
            for key in keys[::2]:
                database.erase(f"person-{key}", key)
        database.flush()
    assert {int(key) for key in re.findall(rb"person-(\d+)", bytes_in(tmp_path))} == set(keys[1::2])


def test_erasing_keeps_an_app_that_another_has_only_just_opened(tmp_path):
    with opened(tmp_path) as people:
        send(people, event("ana", "rare"), event("bo", "rare"))
        people.erase("ana")
        assert held(people) == contents(fitted([event("bo", "rare")]))


def test_suggestions_go_on_while_someone_is_erased(tmp_path, monkeypatch):
    answers, forget = [], apphabit.Model.forget

    def forget_and_ask(model, user):
        with model.lock:
            forget(model, user)
            answers.append(pool.submit(suggest, people, "bo", "").result(timeout=60))

    monkeypatch.setattr(apphabit.Model, "forget", forget_and_ask)
    with opened(tmp_path) as people, ThreadPoolExecutor(1) as pool:
        send(people, event("ana", "rare"), event("bo", "maps"))
        people.erase("ana")
        assert answers == [suggest(people, "bo", "")]


@pytest.mark.parametrize("method", ["habit", "cap", "prme"])
def test_erasing_leaves_the_model_that_the_library_does_and_no_other(tmp_path, method):
    log = apphabit.simulate(users=6, days=2)
    apphabit.fit(log, method, **({"samples": 10_000} if method == "cap" else {})).save(tmp_path / "model")
    library = apphabit.load(tmp_path / "model")
    library.forget("u1")
    library.save(tmp_path / "expected")
    with opened(tmp_path / "data", apphabit.load(tmp_path / "model")) as people:
        old = [weakref.ref(each) for each in (people.model.method, people.model.vocabulary, people.model.states["u1"])]
        people.erase("u1")
        assert [each() for each in old] == [None] * 3
        assert people.model.predict("u2") == library.predict("u2")
        people.model.save(tmp_path / "left")
    assert (tmp_path / "left").read_bytes() == (tmp_path / "expected").read_bytes()


def test_someone_erased_can_start_again_without_their_past(tmp_path):
    known = [event("ana", "mail"), event("bo", "maps")]
    with opened(tmp_path, fitted(known)) as people:
        people.erase("ana")
        send(people, event("ana", "chat", -5))
    with opened(tmp_path, fitted(known)) as people:
        assert held(people) == contents(fitted([known[1], event("ana", "chat", -5)]))


def test_erasing_is_not_confirmed_while_a_reader_holds_the_log(tmp_path):
    with open_database(tmp_path) as database:
        database._run("PRAGMA busy_timeout = 0")
        people = People(apphabit.fit(None, "markov"), database)
        send(people, event("anastasia", "mail"))
        with closing(sqlite3.connect(tmp_path / FILE_NAME)) as backup:
            backup.execute("BEGIN").execute("SELECT * FROM journal").fetchall()
            with pytest.raises(sqlite3.OperationalError, match="another program"):
                people.erase("anastasia")
        assert people.erase("anastasia")
        assert b"anastasia" not in bytes_in(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (f"PRAGMA user_version = {FORMAT_VERSION + 1}", "newer apphabit"),
        ("PRAGMA application_id = 7", "another program"),
    ],
)
def test_a_database_that_is_not_ours_to_read_is_refused(tmp_path, change, message):
    with open_database(tmp_path) as database:
        database._run(change)
    with pytest.raises(apphabit.ApphabitError, match=message), open_database(tmp_path):
        pass


def test_a_damaged_database_is_refused(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(b"not a database" * 100)
    with pytest.raises(apphabit.ApphabitError, match="restore a backup"), open_database(tmp_path):
        pass
