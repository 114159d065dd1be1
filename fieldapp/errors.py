"""The errors that users are meant to read."""


class InputError(Exception):
    """Unusable input. The message names the cause and the remedy; commands exit with 2."""


class Cancelled(Exception):
    """Raised by a progress callback to stop a long job, keeping what it has finished."""
