"""The one exception for input that edgebf refuses."""


class InputError(ValueError):
    """Bad input. The message names the file, the field or line, and the cause."""
