"""The methods, and the defaults that the commands show. Imports no library."""

from dataclasses import dataclass

from apphabit.errors import ApphabitError

METHODS = ("full", "me", "me-t", "me-c", "me-t-c", "wvac", "htac")
DEFAULT_METHOD = METHODS[0]
CONTEXT_METHODS = ("full", "me-c", "me-t-c")
TOP = 3
REVIEW_BELOW = 0.7
FOLDS = 10


@dataclass(frozen=True)
class PatternSettings:
    """When a context is a pattern of an app for a person."""

    support: int = 2
    confidence: float = 0.5
    max_length: int | None = None  # features in a context; by default any number of up to eight features
    shortest: bool = False  # leave out a context that contains a shorter pattern of the same person and app

    def __post_init__(self) -> None:
        if not 1 <= self.support < 2**63:
            raise ApphabitError(f"The support is {self.support}. Give a number of records, 1 or more.")
        if not 0 <= self.confidence <= 1:
            raise ApphabitError(f"The confidence is {self.confidence}. Give a share from 0 to 1.")
        if self.max_length is not None and self.max_length < 1:
            raise ApphabitError(f"The greatest length is {self.max_length}. Give 1 or more.")
