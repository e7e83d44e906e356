"""Every error that the package raises on purpose."""


class Error(Exception):
    """Base of the package's errors; the message is one line that names the cause."""


class InputError(Error, ValueError):
    """An image, calibration or recording that cannot be used."""


class OptionError(Error, ValueError):
    """An option that is out of range or cannot be honoured."""


class WeightsError(Error):
    """A weights file that is damaged, foreign or too new."""
