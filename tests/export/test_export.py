"""One file, so that one worker compiles the kernels. Every log here is simulated."""

import copy
import functools
import json
import os
import random
import re
import shutil
import subprocess
import threading
import zlib
from datetime import UTC, datetime, timedelta, timezone
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import apphabit
from apphabit.export import protocol
from apphabit.export.targets import TARGETS
from apphabit.export.writing import MOST_BYTES
from apphabit.logs.rules import built_in_names
from apphabit.prediction.engine.state import TAIL, view
from apphabit.prediction.engine.units import AHEAD, AT_LAUNCH, WITHIN
from apphabit.prediction.habit import biases, population
from apphabit.prediction.unfitted import unfitted
from tests.export.script import USER, Answer, Call, assert_agree, in_python, parsed, text_of

DRIVERS = Path(__file__).with_name("drivers")
BERLIN = timezone(timedelta(hours=1))
NOON = datetime(2025, 3, 10, 12, tzinfo=BERLIN)
# Android's libraries need nothing of Android, so they run here as well.
EVERYWHERE = ["c linux-x86_64", "node wasm32", "java android-x86_64", "c linux-arm64", "c android-arm64"]
EACH_BINDING = EVERYWHERE[:3]


@pytest.fixture(scope="module")
def log():
    return apphabit.simulate(users=13, days=6)


@pytest.fixture(scope="module")
def fitted(log):
    """A model of all but u1, with biases throughout."""
    model = apphabit.fit(log.launches.filter(pl.col("user") != "u1"), "pretrained")
    model.method.biases = random_biases(model.vocabulary.popularity)
    model.observe("u2", "org.example.only-mine", NOON)
    return model


def random_biases(popularity):
    size = biases._FIRST_LINE + (biases._FIRST_APP + min(len(popularity), biases._MOST_APPS)) * biases._LINE
    tables = np.random.default_rng(0).normal(0, 0.1, (2, size)).astype(np.float32)
    tables[abs(tables) < 0.05] = tables[:, 100:1000] = 0
    return tables


@pytest.fixture
def model(fitted):
    return copy.deepcopy(fitted)


def runner(language, target, folder, program):
    """Build a driver against an export, and return the command that runs it."""
    library = (folder / TARGETS[target].library).parent
    if language == "node":
        return [program("node"), shutil.copy(DRIVERS / "replay.mjs", folder)]
    if language == "java":
        sources = [folder / "java/apphabit/AppHabit.java", DRIVERS / "Replay.java"]
        options = ["-J-XX:TieredStopAtLevel=1", "--release", "8", "-Xlint:all,-options", "-Werror"]
        subprocess.run([program("javac"), *options, "-d", folder, *sources], check=True)
        options = ["-XX:TieredStopAtLevel=1", "-Xcheck:jni", f"-Djava.library.path={library}"]
        return [program("java"), *options, "-cp", folder, "Replay"]
    is_arm = target.endswith("arm64")
    compiler = program("aarch64-linux-gnu-gcc" if is_arm else "gcc")
    linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-lapphabit", "-o", folder / "replay"]
    subprocess.run([compiler, "-Wall", "-Wextra", "-Werror", f"-I{folder}", DRIVERS / "replay.c", *linking], check=True)
    emulator = [program("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu"] if is_arm else []
    return [*emulator, folder / "replay"]


def replayed(command, model, calls):
    done = subprocess.run(
        command, input=text_of(calls), stdout=subprocess.PIPE, encoding="utf-8", check=True, timeout=300
    )
    return [parsed(model, call, line) for call, line in zip(calls, done.stdout.split("\n")[:-1], strict=True)]


@pytest.fixture(scope="module")
def exported(fitted, tmp_path_factory):
    @functools.cache
    def exported(target):
        folder = tmp_path_factory.mktemp(target)
        apphabit.export_model(fitted, target=target, output=folder)
        return folder

    return exported


@pytest.fixture(scope="module")
def commands(exported, program):
    return functools.cache(lambda language, target: runner(language, target, exported(target), program))


@pytest.fixture
def on(commands, model):
    """Make some calls on a device, from its start."""
    return lambda device, calls: replayed(commands(*device.split()), model, calls)


@pytest.fixture(scope="module")
def life(log):
    """u1's days as a launcher would see them, with every kind of call and of untidiness among them."""
    draw, calls, apps = (
        random.Random(0),
        [],
        log.launches.filter(user="u1")["app"].unique(maintain_order=True).to_list(),
    )
    strangers = ["org.example.new", "日本語のアプリ", "org.example.Ünused"]
    rows = pl.concat([log.events, log.launches], how="diagonal").filter(user="u1").sort("time", maintain_order=True)
    for row in rows.iter_rows(named=True):
        at, app, chance = row["time"].replace(tzinfo=BERLIN), row["app"] or "", draw.random()
        if row["event"]:
            event = row["event"] if chance < 0.9 else draw.choice(["Screen ON", " screen-off", "call", "Kopfhörer"])
            calls.append(Call("event", at, app, event))
            continue
        some, typed = draw.sample(apps + strangers, 8), draw.choice(["m", "Ma", " MAß ", "ü", "Ü", "地図 "])
        asking = Call("predict", at, place=row["place"], question=draw.choice([AT_LAUNCH, AHEAD, WITHIN]))
        asking = asking._replace(seconds=draw.choice([60, 600, 5000, 86400]))
        steady = asking._replace(call="row", question=AT_LAUNCH, previous=some[2:7])
        launch = Call("observe", at, app, place=row["place"], seconds=row["duration"], typed=typed * (chance < 0.2))
        others = [
            asking._replace(candidates=some, exclude=some[:2], k=20),
            asking._replace(exclude=some),
            steady,
            steady._replace(candidates=some, pinned=[some[0], "org.example.pinned", some[0]], k=10),
            Call("search", at, typed=typed, candidates=[*some, app], k=9),
        ]
        rare = [
            asking._replace(at=at - timedelta(hours=3)),
            launch._replace(app=some[0], at=at - timedelta(hours=1)),
            launch._replace(
                app=draw.choice(["com.android.launcher3", "COM.ANDROID.SYSTEMUI.x", "Screen off (locked)"])
            ),
            launch._replace(at=at + timedelta(seconds=1)),
            launch._replace(place="elsewhere"),
            launch,
            Call("install", at, some[0]),
            Call("install", at, draw.choice(strangers)),
            Call("dismiss", app=some[0]),
            Call("restore", app=some[0]),
        ]
        calls += [asking, draw.choice(others), launch, *([draw.choice(rare)] if draw.random() < 0.3 else [])]
    calls.insert(len(calls) // 2, Call("remove", app=apps[2]))
    calls.insert(len(calls) // 3, Call("rename", app=apps[0], word="org.example.renamed"))
    return calls


@pytest.fixture(scope="module")
def lived(fitted, life):
    """Python's results, and its person at the end."""
    model = copy.deepcopy(fitted)
    return [in_python(model, call) for call in life], model


def assert_same_history(one, other):
    """All but what was learnt in floating point, which one processor rounds otherwise than another."""
    end = protocol.SAVED.itemsize + int(np.frombuffer(one, protocol.SAVED, 1)["state_bytes"][0])
    cells = view(np.frombuffer(one[protocol.SAVED.itemsize : end], np.uint8)).cells.nbytes
    assert one[protocol.CHECKED_FROM : end - cells] == other[protocol.CHECKED_FROM : end - cells]
    assert one[end:] == other[end:]


@pytest.mark.parametrize("device", EVERYWHERE)
def test_a_log_gives_on_every_device_what_it_gives_in_python(device, commands, life, lived, tmp_path):
    (expected, model), saved = lived, tmp_path / "saved"
    *results, _ = replayed(commands(*device.split()), model, [*life, Call("save", word=saved)])
    assert {*protocol.OUTCOMES} - {"too_old"} <= {each for each in expected if isinstance(each, str)}
    assert_agree(life, results, expected)
    assert_same_history(saved.read_bytes(), apphabit.save_person(model, USER))


@pytest.mark.parametrize("device", EACH_BINDING[1:])
@pytest.mark.parametrize("age", [timedelta(days=30), timedelta(minutes=50), timedelta(minutes=-5)])
def test_a_binding_with_a_clock_needs_no_time(device, age, on, model, monkeypatch):
    monkeypatch.setenv("TZ", "Etc/GMT-1")
    last = datetime.now(BERLIN).replace(microsecond=0) - age
    calls = [*(Call("observe", last - timedelta(days=9 - i), f"app{i % 3}") for i in range(10)), Call("predict")]
    found, expected = on(device, calls)[-1], [in_python(model, call) for call in calls][-1]
    assert dict(each[:2] for each in found.suggestions) == pytest.approx(
        dict(each[:2] for each in expected.suggestions), abs=0.02
    )


def test_a_browser_gives_what_python_gives(exported, commands, life, lived, program):
    from playwright.sync_api import sync_playwright

    commands("node", "wasm32")
    pages = functools.partial(SimpleHTTPRequestHandler, directory=exported("wasm32"))
    with ThreadingHTTPServer(("127.0.0.1", 0), pages) as server, sync_playwright() as browsers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        page = browsers.chromium.launch(executable_path=program("chromium"), args=flags).new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        lines = page.evaluate("async (script) => (await import('/replay.mjs')).replay(script)", text_of(life))
        server.shutdown()
    expected, model = lived
    assert_agree(
        life, [parsed(model, call, line) for call, line in zip(life, lines.split("\n"), strict=False)], expected
    )


def test_a_history_longer_than_the_tail_stays_the_same_as_in_python(on, model):
    draw, start = random.Random(1), NOON.replace(tzinfo=None) - timedelta(days=40)
    times = [start + timedelta(seconds=300 * i) for i in range(TAIL + 400)]
    calls = [Call("observe", at, f"app{int(draw.paretovariate(0.7)) % 300}") for at in times]
    calls += [Call("observe", start, "app1"), Call("observe", times[-50] + timedelta(seconds=100), "late")]
    calls += [Call("predict", times[-1], k=50), Call("predict", times[-20]), Call("predict", times[-1])]
    expected = [in_python(model, call) for call in calls]
    assert expected[-5:-3] == ["too_old", "accepted"]
    assert_agree(calls, on("c linux-x86_64", calls), expected)


def test_every_name_is_cleaned_as_in_python(on, model):
    names = [name.replace("*", "x.y").replace("[0-9]", "7") for _, name in built_in_names() if "|" not in name]
    spellings = [spelling for name in names for spelling in (name, name.upper(), f"{name}z", name[:-1] or "z")]
    calls = [Call("observe", NOON + timedelta(seconds=i), app) for i, app in enumerate(spellings)]
    assert on("node wasm32", calls) == [in_python(model, call) for call in calls]


@pytest.mark.parametrize("device", EACH_BINDING)
def test_a_person_moves_between_python_and_a_device(device, on, lived, tmp_path):
    model, there, back = lived[1], tmp_path / "there", tmp_path / "back"
    there.write_bytes(apphabit.save_person(model, USER))
    asking = Call("predict", NOON, k=20)
    results = on(device, [Call("observe", NOON, "gone"), Call("load", word=there), asking, Call("save", word=back)])
    assert_agree([asking], results[2:3], [in_python(model, asking)])
    assert back.read_bytes() == there.read_bytes()
    # A model with other codes.
    other = unfitted()
    other.observe("someone", "first", NOON)
    apphabit.load_person(other, "moved", back.read_bytes())
    assert apphabit.save_person(other, "moved") == there.read_bytes()


def test_a_person_saved_in_format_1_still_loads(on, model, tmp_path):
    released = Path(__file__).parents[1] / "released/2/person.bin"
    calls = [Call("load", word=released), Call("predict", NOON, k=1000)]
    results = on("c linux-x86_64", calls)
    assert_agree(calls, results, [in_python(model, call) for call in calls])
    named = {each.app for each in results[1].suggestions}
    assert named & {"mail", "Карты", "dismissed"} == {"mail", "Карты"}
    assert view(model.states[USER]).head[["launches", "events"]].item() == (30, 30)
    assert list(model.vocabulary.events.values()) == ["headphones"]


def test_a_removed_app_leaves_no_trace_in_the_saved_person(on, tmp_path):
    launches = [
        Call("observe", NOON + timedelta(hours=i), app, typed="a") for i, app in enumerate(["kept", "secret"] * 3)
    ]
    on("c linux-x86_64", [*launches, Call("remove", app="secret"), Call("save", word=tmp_path / "saved")])
    assert b"kept" in (tmp_path / "saved").read_bytes()
    assert b"secret" not in (tmp_path / "saved").read_bytes()


def flipped(saved, draw, end=None):
    damaged = bytearray(saved)
    for bit in draw.sample(range(8 * (end or len(saved))), draw.choice([1, 1, 2, 8])):
        damaged[bit // 8] ^= 1 << bit % 8
    return damaged


@pytest.mark.parametrize("device", EACH_BINDING)
def test_damaged_bytes_are_refused_and_change_nothing(device, on, lived, tmp_path):
    saved, draw = apphabit.save_person(lived[1], USER), random.Random(2)
    copies = [flipped(saved, draw, draw.choice([40, None])) for _ in range(150)]
    copies += [b"", saved[:20], saved[:-1], saved + b"\0", bytes(len(saved)), saved + bytes(3_000_000)]
    calls = [Call("load", word=tmp_path / str(number)) for number in range(len(copies) + 1)]
    for call, content in zip(calls, [saved, *copies], strict=True):
        call.word.write_bytes(content)
    results = on(device, [*calls, Call("save", word=tmp_path / "after")])
    assert results == [None, *["damaged"] * len(copies), None]
    assert (tmp_path / "after").read_bytes() == saved
    for content in copies:
        with pytest.raises(apphabit.ApphabitError, match="damaged"):
            apphabit.load_person(lived[1], USER, content)


def sealed(damaged):
    damaged[protocol.CHECKED_FROM - 4 : protocol.CHECKED_FROM] = zlib.crc32(damaged[protocol.CHECKED_FROM :]).to_bytes(
        4, "little"
    )
    return damaged


@pytest.mark.parametrize("device", ["c linux-x86_64", "node wasm32"])
def test_damage_behind_a_right_checksum_never_crashes(device, commands, model, life, tmp_path):
    """Such a person is refused or is harmless. A short history puts most of the flips where they matter."""
    early = life[:300]
    for call in early:
        in_python(model, call)
    saved, draw, calls = apphabit.save_person(model, USER), random.Random(3), []
    at, app = max(call.at for call in early if call.at), next(call.app for call in early if call.call == "observe")
    uses = [Call("predict", at, question=question, seconds=600) for question in (AT_LAUNCH, AHEAD, WITHIN)]
    uses += [Call("observe", at, "new"), Call("row", at), Call("search", at, typed="m", candidates=[app])]
    uses += [Call("observe", at - timedelta(hours=1), app), Call("remove", app=app), Call("predict", at)]
    for number in range(1000):
        (tmp_path / str(number)).write_bytes(sealed(flipped(saved, draw, draw.choice([120, 2000, None]))))
        calls += [Call("load", word=tmp_path / str(number)), *uses]
    command = commands(*device.split())
    printed = subprocess.run(
        command, input=text_of(calls).encode(), stdout=subprocess.PIPE, check=True, timeout=300
    ).stdout
    assert 0.1 < printed.count(b"damaged") / (len(calls) / (len(uses) + 1)) < 0.9


def test_a_person_from_a_newer_version_is_refused(on, lived, tmp_path):
    newer = bytearray(apphabit.save_person(lived[1], USER))
    newer[protocol.CHECKED_FROM] += 1
    (tmp_path / "newer").write_bytes(sealed(newer))
    assert on("c linux-x86_64", [Call("load", word=tmp_path / "newer")]) == ["newer"]
    with pytest.raises(apphabit.ApphabitError, match="newer"):
        apphabit.load_person(unfitted(), USER, bytes(newer))


@pytest.mark.parametrize("device", EACH_BINDING)
def test_mistakes_get_errors(device, on):
    launch, asking = Call("observe", NOON, "mail"), Call("predict", NOON)
    cases = [
        (launch, "accepted"),
        (launch._replace(app=""), "bad_text"),
        (Call("event", NOON), "bad_text"),
        (Call("rename", app="mail"), "bad_text"),
        (launch._replace(at=datetime(1970, 1, 21, tzinfo=UTC)), "bad_time"),
        (launch._replace(at=datetime(9000, 1, 1, tzinfo=UTC)), "bad_time"),
        (launch._replace(seconds=-1), "bad_number"),
        (launch._replace(app="a" * 1025), "too_long"),
        (launch._replace(app="a" * 3_000_000), "too_long"),
        (asking._replace(candidates=["a"] * 4097), "too_long"),
        (asking._replace(candidates=["a" * 1000] * 300), "too_long"),
        (asking._replace(k=0), "bad_number"),
        (asking._replace(k=1001), "bad_number"),
        (asking._replace(question=WITHIN, seconds=10), "bad_number"),
        (asking._replace(call="row", k=1, pinned=["a", "b"]), "bad_number"),
        (asking._replace(at=NOON - timedelta(days=3)), "too_early"),
        (asking._replace(candidates=[]), Answer(1, [])),
        (launch, "duplicate"),
    ]
    calls, expected = zip(*cases, strict=True)
    assert on(device, calls) == list(expected)


@pytest.mark.parametrize("device", EACH_BINDING)
def test_rewinding_undoes_a_clock_that_was_ahead(device, on):
    launch, asking = Call("observe", NOON, "mail"), Call("predict", NOON + timedelta(hours=1))
    wrong = Call("observe", NOON + timedelta(days=300), "game")
    results = on(device, [launch, asking, wrong, asking, Call("rewind", asking.at), asking])
    assert results[3] == "too_early"
    assert results[5] == results[1]


def test_names_that_have_gone_make_room_after_a_load(on, tmp_path):
    installs = [Call("install", NOON, f"{number:01000}") for number in range(700)]
    saving = [Call("save", word=tmp_path / "saved"), Call("load", word=tmp_path / "saved")]
    churn = [call._replace(call=kind) for call in installs for kind in ("install", "remove")]
    assert on("c linux-x86_64", [*churn, installs[-1], *saving, installs[-1]])[-4:] == ["full", None, None, None]


@pytest.mark.parametrize("target", TARGETS)
def test_an_export_is_small_and_holds_no_person(target, exported):
    library = (exported(target) / TARGETS[target].library).read_bytes()
    assert len(library) <= MOST_BYTES
    assert b"com.whatsapp" in library
    assert b"only-mine" not in library
    assert not (exported(target) / "person.bin").exists()


@pytest.mark.parametrize("target", [name for name in TARGETS if name != "wasm32"])
def test_a_library_needs_no_other_and_suits_large_pages(target, exported, program):
    command = [
        program("readelf"),
        "-W",
        "--dynamic",
        "--segments",
        "--dyn-syms",
        exported(target) / TARGETS[target].library,
    ]
    described = subprocess.check_output(command, text=True)
    assert not re.search(r"NEEDED|TEXTREL|UND \w|RWE", described)
    assert "[libapphabit.so]" in described
    assert all(name.startswith(("apphabit_", "Java_")) for name in re.findall(r"GLOBAL +DEFAULT +\d+ (\w+)", described))
    page = 16384 if target.startswith("android") else TARGETS[target].page_bytes
    assert {int(line.split()[-1], 16) for line in re.findall(r"^ +LOAD .*", described, re.MULTILINE)} == {page}


def test_a_large_population_is_cut_to_fit(model, tmp_path, program, caplog):
    words, count = model.vocabulary, 20_000
    for number in range(count):
        words.code(f"org.example.popular.number{number}")
    words.recount(np.stack([np.full(len(words.ids), 9), 10**6 // np.arange(1, len(words.ids) + 1)]))
    model.method.biases = random_biases(words.popularity)
    places = [(population.AT_PLACE << 32 | place, 0, 0.5) for place in range(1, count)]
    model.method.population = np.array(places, population.SHARE)
    with caplog.at_level("INFO", "apphabit"):
        targets = ["wasm32", "android-arm64", "linux-x86_64"]
        sizes = [apphabit.export_model(model, target=each, output=tmp_path)[0].stat().st_size for each in targets]
    assert 0.8 * MOST_BYTES < min(sizes) <= max(sizes) <= MOST_BYTES
    assert "each place" in caplog.text
    assert "popular apps" in caplog.text
    assert len(model.method.population) == len(places)
    (answer,) = replayed(runner("node", "wasm32", tmp_path, program), model, [Call("predict", NOON)])
    assert [each.app for each in answer.suggestions] == words.ids[:5]


def in_node(program, folder, script):
    script = f'import {{ load }} from "./apphabit.mjs"; const model = await load(); {script}'
    command = [program("node"), "--input-type=module", "-e", script]
    return json.loads(subprocess.check_output(command, cwd=folder, env=os.environ | {"TZ": "Asia/Kolkata"}))


def test_the_command_exports_a_named_person_privately(run, model, tmp_path, program):
    model.save(tmp_path / "model")
    command = ["export", tmp_path / "model", "--target", "wasm32", "-o", tmp_path / "web"]
    assert "knows no 'nobody'" in run(*command, "--user", "nobody", status=2).output
    assert not (tmp_path / "web").exists()
    run(*command, "--user", "u2")
    assert (tmp_path / "web/person.bin").stat().st_mode & 0o077 == 0
    found = in_node(program, tmp_path / "web", "console.log(JSON.stringify(model.predict({ k: 1000 })))")
    assert "org.example.only-mine" in [each["app"] for each in found]
    assert found[0]["probability"] == pytest.approx(model.predict("u2")[0].probability, abs=1e-3)
    assert "holds a person" in run(*command, status=2).output


def test_with_no_model_a_device_learns_by_its_own_clock(run, tmp_path, program):
    run("export", "--target", "wasm32", "-o", tmp_path)
    script = """
        const fault = (call) => { try { call(); } catch (error) { return error.code; } };
        const first = model.predict();
        model.observe({ app: "mail", at: new Date(Date.now() - 600_000) });
        model.observe({ app: "chat" });
        const times = ["2025-02-30T08:00", "yesterday", NaN, Date.now() + 3 * 86_400_000];
        const faults = [...times.map((at) => ({ app: "a", at })), { app: "a\\0b" }, { app: 7 }];
        const refused = faults.map((launch) => fault(() => model.observe(launch)));
        console.log(JSON.stringify([first, model.predict(), refused, [...model.save()]]));
    """
    first, found, refused, saved = in_node(program, tmp_path, script)
    assert first == []
    assert refused == ["bad_time"] * 4 + ["bad_text"] * 2
    model = unfitted()
    apphabit.load_person(model, "me", bytes(saved))
    assert model.default_time().time.utcoffset() == timedelta(hours=5.5)
    assert [each["app"] for each in found] == [each.app for each in model.predict()]
    assert {each["app"]: each["detail"] for each in found} == {"mail": 600, "chat": 0}


def test_another_method_is_refused(log, tmp_path):
    with pytest.raises(apphabit.ApphabitError, match="not mru"):
        apphabit.export_model(apphabit.fit(log, "mru"), target="wasm32", output=tmp_path)


def test_the_manual_has_every_code_and_its_examples_run(exported, program, tmp_path):
    page = (Path(__file__).parents[2] / "docs/export.md").read_text("utf-8")
    assert all(f"| `{name}` | {words} |" in page for name, words in protocol.REASONS.values())
    assert all(f"`{name}`" in page for name, _ in protocol.ERRORS.values())
    examples, folder = (
        dict(re.findall(r"^```(js|c)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)),
        exported("linux-x86_64"),
    )
    command = [program("node"), "--input-type=module", "-e", examples["js"]]
    assert "com.whatsapp" in subprocess.check_output(command, cwd=exported("wasm32"), text=True)
    (tmp_path / "example.c").write_text(examples["c"])
    subprocess.run([program("gcc"), "example.c", "-I", folder, "-L", folder, "-lapphabit"], cwd=tmp_path, check=True)
    assert b"com.whatsapp" in subprocess.check_output(tmp_path / "a.out", env={"LD_LIBRARY_PATH": folder})
