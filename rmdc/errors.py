"""The one exception that reaches users as a message, without a traceback."""


class InputError(ValueError):
    """Bad input or usage. The message names the file, the line and the value where it can."""
