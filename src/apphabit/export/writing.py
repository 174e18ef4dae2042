"""Writing an export: a library with its bindings, and a person only if one is named."""

from pathlib import Path

from apphabit import storage
from apphabit.errors import ApphabitError
from apphabit.export import linking, sources
from apphabit.export.person import save_person
from apphabit.export.tables import Tables, tables_within
from apphabit.export.targets import TARGETS, Target
from apphabit.prediction.habit.method import Habit
from apphabit.prediction.model import Model, load
from apphabit.prediction.settings import FitSettings
from apphabit.prediction.unfitted import unfitted
from apphabit.progress import note, warn

MOST_BYTES = 500_000
PERSON = "person.bin"
# The same for every target, so that all give the same answers. The rest of MOST_BYTES is for the code.
_TABLE_BYTES = 315_000


def export_model(
    model: Model | storage.AnyPath | None = None, *, target: str, output: storage.AnyPath, user: str | None = None
) -> list[Path]:
    """Write a library for a device into the folder `output`, with its bindings, and return the files.

    `target` is one of `TARGETS`. Without a `model` the library has the shipped weights, and knows no app until it is
    shown one. With `user`, that person's history is written beside it.
    """
    if target not in TARGETS:
        raise ApphabitError(f"There is no target {target!r}. Choose one of: {', '.join(TARGETS)}.")
    if model is None and user is not None:
        raise ApphabitError(f"Give the model that knows {user!r}.")
    linking.check_installed()
    storage.check_writable_folder(output)
    if user is None and Path(output, PERSON).exists():
        raise ApphabitError(f"{output} holds a person, in {PERSON}. Move that file, or give another folder.")
    model = model if isinstance(model, Model) else unfitted() if model is None else load(model)
    with model.lock:
        tables, files = _tables_of(model), {} if user is None else {PERSON: save_person(model, user)}
    device = TARGETS[target]
    files |= {name: sources.source(name, person=None if user is None else PERSON) for name in device.bindings}
    files = {device.library: _library(device, tables), **files}
    for name, content in files.items():
        Path(output, name).parent.mkdir(parents=True, exist_ok=True)
        with storage.replacing(Path(output, name), private=name == PERSON) as scratch:
            scratch.write_bytes(content)
    return [Path(output, name) for name in files]


def _tables_of(model: Model) -> Tables:
    if not isinstance(model.method, Habit):
        raise ApphabitError(
            f"Only the methods habit and pretrained run on a device, not {model.name}. Fit one of them."
        )
    words = model.vocabulary
    tables = tables_within(_TABLE_BYTES, model.method, words)
    if not tables.has_places:
        note(f"To stay within {MOST_BYTES // 1000} kB, the library leaves out which apps are popular at each place.")
    if tables.apps < len(words.offered):
        note(f"The library has room for {tables.apps:,} of the model's {len(words.offered):,} popular apps.")
    if tables.apps and words.min_users < FitSettings.min_users:
        warn(f"The model was fitted with --min-users {words.min_users}, so the library names apps that few people use.")
    return tables


def _library(target: Target, tables: Tables) -> bytes:
    included = {
        "library.c": sources.source("library.c", memory_bytes=tables.memory_bytes),
        "apphabit.h": sources.source("apphabit.h"),
        "runtime.c": (sources.FOLDER / "runtime.c").read_bytes(),
        "tables.bin": tables.content,
    }
    return linking.library(target, included)
