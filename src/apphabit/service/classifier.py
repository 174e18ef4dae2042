"""Classifying in a worker process, where a long job cannot keep the interpreter's lock from other requests."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from apphabit.service.schemas import App, Apps, Classified

if TYPE_CHECKING:
    from apphabit.classification.classifier import Classifier

_NICENESS = 10


@cache
def _classifier(path: Path | None) -> "Classifier":
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    from apphabit.api.classify import load_classifier, train_classifier

    return train_classifier(offline=True) if path is None else load_classifier(path, offline=True)


def classify_apps(path: Path | None, asked: Apps) -> list[Classified]:
    """Classify with the saved classifier at `path`, or the built-in one. Nothing is downloaded."""
    if not asked["apps"]:
        return []
    classifier = _classifier(path)
    import polars as pl

    from apphabit.api.classify import classify

    table = pl.DataFrame(asked["apps"], dict.fromkeys(App.__annotations__, pl.String))
    options: dict[str, Any] = {"k": asked["k"]} if "k" in asked else {}
    return cast(list[Classified], classify(table, model=classifier, offline=True, **options).to_dicts())
