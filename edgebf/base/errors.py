"""The one exception for input that edgebf refuses."""


class InputError(ValueError):
    """Bad input. The message names the file, the field or line, and the cause.

    >>> from edgebf import load_scenario
    >>> load_scenario("missing.json")
    Traceback (most recent call last):
    edgebf.base.errors.InputError: missing.json: cannot be read: No such file or directory
    """
