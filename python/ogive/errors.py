"""The exceptions and warnings that ogive raises."""


class OgiveError(Exception):
    """The base of every exception of ogive's own."""


class DataError(OgiveError, ValueError):
    """The rows or columns cannot be used as they are."""


class DataTypeError(DataError, TypeError):
    """A column or an argument is of a type that ogive does not take."""


class SettingError(OgiveError, ValueError):
    """A setting is out of range, or cannot take effect."""


class LimitError(OgiveError, ValueError):
    """A size is past a stated limit."""


class FileError(OgiveError, ValueError):
    """A file is not a whole model that this version reads, or a value cannot go into one."""


class DivergenceError(OgiveError, ValueError, ArithmeticError):
    """Training or a simulation blew up."""


class IntervalError(OgiveError, ValueError):
    """The model cannot give an honest interval or set."""


class ExtrapolationError(OgiveError, ValueError):
    """Rows are outside what the model has seen, and `on_extrapolation` is "raise"."""


class DataWarning(UserWarning):
    """Something in the data was given a meaning that the user should know about."""


class ExtrapolationWarning(DataWarning):
    """Rows are outside what the model has seen, and `on_extrapolation` is "warn"."""
