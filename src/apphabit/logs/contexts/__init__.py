"""Contexts: what was true, as feature-value pairs, each time an app was used."""

from apphabit.logs.contexts.records import Contexts, from_log

__all__ = ["Contexts", "from_log"]
