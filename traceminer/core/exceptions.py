"""Errors that are shown to the user as a message, without a traceback."""


class TraceminerError(Exception):
    """Something the user can put right; the message names the cause."""
