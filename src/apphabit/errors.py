"""Errors that a user can fix."""


class ApphabitError(ValueError):
    """A mistake in the input or the request. The message names the cause and the fix."""
