"""The one exception and the one warning that the package raises on purpose."""

import warnings


class HedgerowError(ValueError):
    """A mistake in the input or the options. The message is one line that names the cause."""


class HedgerowWarning(UserWarning):
    """Something the user should know about a result that is still right."""


def note(message: str) -> None:
    """Warn in the library; the command prints these as notes on standard error."""
    warnings.warn(message, HedgerowWarning, stacklevel=3)


def require(holds: object, message: str) -> None:
    """Raise ``message`` unless ``holds`` is true."""
    if not holds:
        raise HedgerowError(message)
