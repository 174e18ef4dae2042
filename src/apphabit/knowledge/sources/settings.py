"""Settings of a lookup. The command's help imports this, so it imports no library."""

import re
from dataclasses import dataclass

from apphabit.errors import ApphabitError

# Each source's class, in the module of its name.
SOURCES = {"searxng": "SearXNG", "wikipedia": "Wikipedia", "itunes": "ITunes", "fdroid": "FDroid"}


@dataclass(frozen=True)
class LookupSettings:
    """Where to ask, and how patiently."""

    url: str | None = None  # by default the service's own
    language: str = "en"
    country: str = "us"
    contact: str | None = None
    snippets: int = 10
    pause: float | None = None  # seconds between calls; by default what the service asks for
    timeout: float = 20.0
    retries: int = 3

    def __post_init__(self) -> None:
        rules = {
            "language": (re.fullmatch(r"[A-Za-z]{2,12}(-[A-Za-z0-9]{2,12}){0,2}", self.language), "a code such as de"),
            "country": (re.fullmatch(r"[A-Za-z]{2}", self.country), "a two-letter code such as gb"),
            "contact": (
                self.contact is None or re.fullmatch(r"[ -~]*(@|https?://)[ -~]+", self.contact),
                "your email address or web page, in ASCII",
            ),
            "snippets": (1 <= self.snippets <= 100, "1 to 100"),
            "pause": (self.pause is None or 0 <= self.pause <= 3600, "0 to 3,600 seconds"),
            "timeout": (0 < self.timeout <= 3600, "more than 0 and up to 3,600 seconds"),
            "retries": (0 <= self.retries <= 20, "0 to 20"),
        }
        for name, (valid, wanted) in rules.items():
            if not valid:
                raise ApphabitError(f"Cannot look up with {name} = {getattr(self, name)!r}. Give {wanted}.")
