"""Turning names into safe queries, and replies into plain text."""

import re
import textwrap
import unicodedata
from html.parser import HTMLParser

_SNIPPET_CHARACTERS = 300
_QUERY_CHARACTERS = 200
_INLINE = {"a", "b", "code", "em", "i", "mark", "span", "strong", "sub", "sup", "u"}
_ID_FILLER = {"android", "app", "apps", "client", "free", "ios", "iphone", "main", "mobile", "release", "www"}


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag not in _INLINE:
            self.pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in self.CDATA_CONTENT_ELEMENTS:
            self.pieces.append(data)


def plain(html: str | None) -> str:
    """One line with no tags, entities or control characters, which no spreadsheet takes for a formula."""
    parser = _Text()
    parser.feed(html or "")
    parser.close()
    text = re.sub(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", "".join(parser.pieces))
    return text.lstrip("=+-@ ").rstrip()


def sentences(*parts: str | None) -> str:
    """The parts that are not empty, as one plain text."""
    texts = [text for part in parts if (text := plain(part))]
    return " ".join([text if text[-1] in ".!?" else f"{text}." for text in texts[:-1]] + texts[-1:])


def pieces(description: str | None) -> list[str]:
    """A description cut to the size of search snippets."""
    return [piece.lstrip("=+-@ ") for piece in textwrap.wrap(plain(description), _SNIPPET_CHARACTERS)]


def is_id(app: str) -> bool:
    """Whether this looks like a package or bundle id, and not like Booking.com or chrome.exe."""
    return bool(re.fullmatch(r"[a-z][\w-]*(\.[\w-]+)+", app, re.ASCII)) and not re.fullmatch(
        r"[^.]+\.(com|exe|app|io|fm)", app
    )


def guessed_name(app: str) -> str:
    """The words of an id that may be the app's name."""
    if not is_id(app):
        return app.removesuffix(".exe")
    parts = app.lower().split(".")[1:]
    return " ".join(dict.fromkeys(part for part in parts if part not in _ID_FILLER)) or parts[-1]


def search_words(name: str) -> str:
    """A name without what search engines take for operators: !bang, :language, site:, -word, OR and the like."""
    words = re.sub(r'[!:<>"*?~\\|()\x00-\x1f]', " ", name[:_QUERY_CHARACTERS].lower()).split()
    return " ".join(word for raw in words if (word := raw.lstrip("-+")))


def name_words(name: str) -> set[str]:
    """The words by which two names are compared."""
    folded = unicodedata.normalize("NFKD", re.sub("[™®]", "", name).casefold())
    return set(re.findall(r"\w+", "".join(letter for letter in folded if not unicodedata.combining(letter))))
