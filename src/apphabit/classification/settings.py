"""The methods, and the defaults that the command shows. Imports no library."""

METHODS = ("full", "me", "me-t", "me-c", "me-t-c", "wvac", "htac")
DEFAULT_METHOD = METHODS[0]
CONTEXT_METHODS = ("full", "me-c", "me-t-c")
TOP = 3
REVIEW_BELOW = 0.7
FOLDS = 10
