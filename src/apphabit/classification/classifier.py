"""A classifier: a taxonomy, a user's labels, and the model that a method learns from them."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from apphabit import storage
from apphabit.classification.evidence import EVIDENCE, LabelledApps, with_entries
from apphabit.classification.full import shipped
from apphabit.classification.learners.maxent import Floats
from apphabit.classification.packing import packed, unpacked
from apphabit.classification.settings import CONTEXT_METHODS, DEFAULT_METHOD, METHODS
from apphabit.errors import ApphabitError
from apphabit.knowledge.catalogue import app_key, catalogued
from apphabit.knowledge.encoder import Encoder
from apphabit.knowledge.taxonomy import Rule, Taxonomy

if TYPE_CHECKING:
    from apphabit.classification.full.method import Full
    from apphabit.classification.full.zero_shot import ZeroShot

KIND = "classifier"
LABELLED = pl.Schema({**EVIDENCE, "category": pl.String()})


@dataclass(frozen=True, eq=False)
class Classifier:
    """Sorts apps into `taxonomy`. It learns on first use, and may be shared between threads.

    `labelled` holds the evidence and the category, as the user spelt it, of each labelled app.
    """

    taxonomy: Taxonomy = field(default_factory=Taxonomy.built_in)
    labelled: pl.DataFrame = field(default_factory=LABELLED.to_frame, repr=False)
    method: str = DEFAULT_METHOD
    encoder: Encoder | None = None
    _saved: Mapping[str, NDArray[Any]] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        check_method(self.method)
        if self.method != DEFAULT_METHOD and self.labelled.is_empty():
            raise ApphabitError(f"The method {self.method} learns from labels alone. Give --labels, or use full.")

    @cached_property
    def examples(self) -> LabelledApps:
        """The labelled apps, as the methods take them."""
        numbers = {
            label: self.taxonomy.number(label) for label in self.labelled["category"].unique(maintain_order=True)
        }
        labels = np.array([numbers[label] for label in self.labelled["category"]], int)
        return LabelledApps(with_entries(self.labelled), labels, self.taxonomy)

    @property
    def trusts_catalogue(self) -> bool:
        """Whether catalogued apps keep their category. Correcting one app must not move others that are known."""
        return self.method == DEFAULT_METHOD and self.taxonomy == Taxonomy.built_in()

    @property
    def uses_contexts(self) -> bool:
        """Whether contexts can tell anything. What they mean is learnt from labelled apps that have them."""
        return self.method in CONTEXT_METHODS and self.labelled["contexts"].count() > 0

    def own_labels(self, apps: pl.DataFrame) -> pl.Series:
        """The number of the category that the user's labels or rules give each app, or null. `apps` has an `entry`."""
        given = self.labelled.select("app", key=app_key(pl.col("app")), label=self.examples.labels)
        alike = given.unique("key", keep="last")
        exact = pl.col("app").replace_strict(given["app"], given["label"], default=None, return_dtype=pl.Int64)
        close = app_key(pl.col("app")).replace_strict(alike["key"], alike["label"], default=None, return_dtype=pl.Int64)
        labels = apps.select(label=pl.coalesce(exact, close)).to_series()
        if not self.taxonomy.rules:
            return labels
        texts = zip(apps["app"], apps["name"], catalogued(apps["entry"])["name"], strict=True)
        return labels.fill_null(pl.Series([self.taxonomy.by_rule(*known) for known in texts], dtype=pl.Int64))

    def probabilities(self, apps: pl.DataFrame) -> Floats:
        """App × category, from evidence with an `entry` and, if the user's labels are to win, a `label`."""
        return self._answered(apps, lambda unknown: self.trained(unknown))

    def probabilities_after(self, examples: LabelledApps, apps: pl.DataFrame) -> Floats:
        """`probabilities` as they would be with `examples` in place of this classifier's own labelled apps."""
        return self._answered(apps, lambda unknown: self._learn(examples)(unknown))

    def prepared(self, examples: LabelledApps) -> LabelledApps:
        """The same apps with columns for what the method reads of each, which it then need not work out again.

        An app's row depends on no other app and on no label, so the folds of a cross-validation may share it.
        """
        if self.method == DEFAULT_METHOD:
            from apphabit.classification.full import method

            apps = method.prepared(examples.apps, _zero_shot(self.taxonomy, self.encoder).builtin)
        else:
            from apphabit.classification.paper import snippets

            apps = snippets.prepared(examples.apps)
        return LabelledApps(apps, examples.labels, examples.taxonomy)

    def _answered(self, apps: pl.DataFrame, model: Callable[[pl.DataFrame], Floats]) -> Floats:
        """The `model` is asked only about the apps that neither a label nor the catalogue settles."""
        found = np.zeros((apps.height, len(self.taxonomy)), np.float32)
        labels = apps.get_column("label", default=pl.Series([None] * apps.height, dtype=pl.Int64))
        left = labels.is_null().to_numpy().copy()
        found[~left, labels.drop_nulls().to_numpy()] = 1
        if self.trusts_catalogue:
            catalogued = left & apps["entry"].is_not_null().to_numpy()
            found[catalogued] = shipped.probabilities(apps["entry"].filter(catalogued).to_numpy())
            left &= ~catalogued
        if left.any():
            found[left] = model(apps.filter(left))
        return found

    @cached_property
    def trained(self) -> Callable[[pl.DataFrame], Floats]:
        """The method's own function from evidence to probabilities."""
        return self._full.probabilities if self.method == DEFAULT_METHOD else self._learn(self.examples)

    def _learn(self, examples: LabelledApps) -> Callable[[pl.DataFrame], Floats]:
        if self.method == DEFAULT_METHOD:
            return self._fit_full(examples).probabilities
        from apphabit.classification.paper import methods

        return methods.fit(self.method, examples)

    @cached_property
    def _full(self) -> "Full":
        from apphabit.classification.full.method import Full

        if self._saved:
            return Full.from_arrays(self._saved, self.taxonomy, self.encoder)
        return self._fit_full(self.examples)

    def _fit_full(self, examples: LabelledApps) -> "Full":
        from apphabit.classification.full.method import Full

        return Full.fit(examples, _zero_shot(self.taxonomy, self.encoder))

    def ready(self) -> "Classifier":
        """Learn now, and not on first use."""
        _ = self.trained
        return self

    def with_encoder(self, encoder: Encoder | None) -> "Classifier":
        """The same classifier with no encoder, or with another one, for which it learns again from its labels."""
        learnt = self._full.to_arrays() if "_full" in vars(self) else self._saved
        alike = encoder is None or (self.encoder is not None and encoder.identity == self.encoder.identity)
        return replace(self, encoder=encoder, _saved=learnt if alike else {})

    def save(self, path: storage.AnyPath) -> None:
        """Write the taxonomy, the labelled apps and, for `full`, what was learnt from them."""
        learnt = self._full.to_arrays() if self.method == DEFAULT_METHOD else {}
        manifest = {
            "method": self.method,
            "taxonomy": asdict(self.taxonomy),
            "features": _features(),
            "encoded": self.encoder is not None,
            "encoder": self.encoder and self.encoder.identity,
        }
        storage.save(path, KIND, manifest, {"labelled": packed(self.labelled), **learnt})

    @classmethod
    def load(cls, path: storage.AnyPath, encoder: Encoder | None = None) -> "Classifier":
        """Read a classifier. One saved with another catalogue or encoder learns again from its labels."""
        manifest, arrays = storage.load(path, KIND)
        saved = manifest["taxonomy"]
        rules = tuple(Rule(*rule) for rule in saved.get("rules", ()))
        taxonomy = Taxonomy(tuple(saved["categories"]), tuple(saved["descriptions"]), saved["origin"], rules)
        labelled = unpacked(arrays.pop("labelled"))
        encoder = encoder if manifest["encoded"] else None
        alike = manifest["features"] == _features() and (encoder is None or encoder.identity == manifest.get("encoder"))
        return cls(taxonomy, labelled, manifest["method"], encoder, arrays if alike else {})


def check_method(method: str) -> None:
    """Refuse a method that does not exist."""
    if method not in METHODS:
        raise ApphabitError(f"There is no classification method {method!r}. Choose from {', '.join(METHODS)}.")


@lru_cache(maxsize=1)
def _zero_shot(taxonomy: Taxonomy, encoder: Encoder | None) -> "ZeroShot":
    """The folds of a cross-validation share this, since it does not depend on labels."""
    from apphabit.classification.full.builtin import Builtin
    from apphabit.classification.full.zero_shot import ZeroShot

    return ZeroShot(taxonomy, Builtin(encoder))


def _features() -> str:
    from apphabit.classification.full.method import VERSION

    return f"{VERSION}-{shipped.array('fingerprint').tobytes().hex()}-{zlib.crc32(repr(shipped.weights()).encode())}"
