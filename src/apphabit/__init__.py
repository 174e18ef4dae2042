"""Predict the next app from usage logs, and sort apps into categories."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from apphabit.errors import ApphabitError as ApphabitError
    from apphabit.logs.table import Log as Log

# Each name is imported on first use, so that a program pays only for the libraries that it needs.
_HOMES = {
    "ApphabitError": "errors",
    "Log": "logs.table",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'apphabit' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"apphabit.{_HOMES[name]}"), name)
    return globals()[name]
