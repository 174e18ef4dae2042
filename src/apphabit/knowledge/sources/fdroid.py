"""F-Droid's index of free Android apps. It is one download, so no app's name leaves the computer."""

from functools import cached_property
from typing import Any

from apphabit.knowledge.sources.client import Failure, Manners, Refusal
from apphabit.knowledge.sources.source import Answer, Query, Source
from apphabit.knowledge.sources.text import is_id, pieces, plain, sentences

_BLOCKED = "Run again later, or give a mirror's repo address with --url"


class FDroid(Source):
    """The summary, categories and description of an app, by package id, or by name if it has no id."""

    manners = Manners(pause=2, advice={403: _BLOCKED, 429: _BLOCKED}, most_bytes=300_000_000)

    def address(self) -> str:
        return self.settings.url or "https://f-droid.org/repo"

    def queries(self, app: str, name: str | None) -> list[Query]:
        return [Query(app, is_id=True) if is_id(app) else Query((name or app).casefold())]

    def ask(self, query: Query) -> Answer:
        name, summary, categories, description = self._index.get(query, ("", "", "", ""))
        return Answer((sentences(name, summary, categories), *pieces(description)), plain(name) or None)

    @cached_property
    def _index(self) -> dict[Query, tuple[str, str, str, str]]:
        try:
            return self.client.get("/index-v2.json", {}, self._entries)
        except Failure as failure:
            raise Refusal(str(failure)) from failure

    def _entries(self, index: Any) -> dict[Query, tuple[str, str, str, str]]:
        entries = {}
        for app, package in index["packages"].items():
            metadata = package["metadata"]
            name, summary, description = (self._local(metadata.get(key)) for key in ("name", "summary", "description"))
            entry = (name, summary, ", ".join(metadata.get("categories") or ()), description)
            entries[Query(app, is_id=True)] = entries[Query(name.casefold())] = entry
        return entries

    def _local(self, translations: dict[str, str] | None) -> str:
        """The text in the chosen language, or else in English, or else in any."""
        wanted = self.settings.language.lower()

        def distance(locale: str) -> tuple[bool, ...]:
            language = locale.partition("-")[0]
            return locale.lower() != wanted, language != wanted.partition("-")[0], locale != "en-US", language != "en"

        return str(translations[min(translations, key=distance)]) if translations else ""
