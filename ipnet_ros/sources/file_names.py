"""What the names of a recording's files say: which belong together, and when each was taken."""

import re
from collections.abc import Sequence
from datetime import datetime, timezone
from decimal import Decimal
from itertools import pairwise
from statistics import median
from typing import NamedTuple

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_DATE_AND_TIME = re.compile(r"(?<!\d)(20\d\d)" + r"\D?(\d\d)" * 5 + r"(?:\D?(\d{1,9}))?(?!\d)")
_SECONDS_AND_FRACTION = re.compile(r"(?<![\d.])(\d{10})[_-](\d{1,9})(?!\d)")
_OTHER_IMAGE = re.compile(
    r"(?<![a-z])(n?ir|ab|conf|seg|vis)(?![a-z])"
    r"|infra|amplitude|intensity|confidence|mask|label|segment|disparity|thermal"
)

_UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
_UNIX_TIMES_S = (10**9, 2**31)
_FRAME_PERIODS_S = (0.004, 4)  # A factor of 1000 apart, so that only one unit fits.
_LONGEST_FRAME_STEP = 10  # Whole numbers that are farther apart are times.


class Times(NamedTuple):
    seconds: list[Decimal]  # One for each name.
    guessed_unit: str | None  # Set if the names might be frame numbers instead.


def series(name: str) -> str:
    """The name with a * for each number, which the files of one sequence share."""
    return _NUMBER.sub("*", name.lower())


def names_other_image(name: str) -> bool:
    """Whether a name says infrared, or another one-channel image that is not depth."""
    return bool(_OTHER_IMAGE.search(name.lower()))


def natural_order(name: str) -> tuple[list[str | Decimal], str]:
    """A sort key that puts 2.png before 10.png, and 0.25.png before 0.5.png."""
    parts = re.split(f"({_NUMBER.pattern})", name.lower())
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)], name


def mixes_sequences(names: Sequence[str]) -> bool:
    """Whether one number counts cameras or takes, as in cam0_17.png and cam1_17.png."""
    if _clock_times(names):
        return False
    return any(2 * len(set(column)) <= len(names) for column in _changing_numbers(names))


def counter(names: Sequence[str]) -> list[Decimal] | None:
    """The number that differs in every name. Of a frame number and a time, it is the time."""
    unique = [column for column in _changing_numbers(names) if len(set(column)) == len(names)]
    return max(unique, key=max, default=None)


def times_in(names: Sequence[str]) -> Times | None:
    """When each file was taken, or None if the names hold frame numbers or nothing of use."""
    if seconds := _clock_times(names):
        return Times(seconds, None)
    values = counter(names)
    if values is None:
        return None
    step = _median_step(values)
    for per_second in _UNITS.values():
        is_unix_time = _UNIX_TIMES_S[0] <= values[0] / per_second < _UNIX_TIMES_S[1]
        if is_unix_time and 0.001 <= step / per_second <= 60:
            return Times([value / per_second for value in values], None)
    are_whole = all(value == int(value) for value in values)
    if are_whole and step <= _LONGEST_FRAME_STEP:
        return None
    for unit, per_second in _UNITS.items():
        seconds = [value / per_second for value in values]
        is_frame_period = _FRAME_PERIODS_S[0] <= step / per_second < _FRAME_PERIODS_S[1]
        if is_frame_period and max(seconds) < _UNIX_TIMES_S[1]:
            return Times(seconds, unit if are_whole else None)
    return None


def frame_numbers_in(names: Sequence[str]) -> list[int] | None:
    """Each file's frame number, or None if the names hold none."""
    values = counter(names)
    if values is None or any(value != int(value) for value in values):
        return None
    return [int(value) for value in values]


def _changing_numbers(names: Sequence[str]) -> list[list[Decimal]]:
    """For each place in the names whose number changes, that number in every name."""
    rows = [[Decimal(text) for text in _NUMBER.findall(name)] for name in names]
    if len({len(row) for row in rows}) > 1:
        return []
    return [list(column) for column in zip(*rows, strict=True) if len(set(column)) > 1]


def _clock_times(names: Sequence[str]) -> list[Decimal] | None:
    """Seconds since 1970, if every name spells out a different time in several numbers."""
    for read in (_dates_and_times, _seconds_and_fractions):
        seconds = read(names)
        # A fixed time followed by a frame number would give steps that are too short.
        is_unique = len(set(seconds)) == len(names) > 1
        if is_unique and _median_step(seconds) >= _FRAME_PERIODS_S[0]:
            return seconds
    return None


def _dates_and_times(names: Sequence[str]) -> list[Decimal]:
    """Reads names like 2024-05-17_09-30-12.033, as UTC."""
    seconds = []
    for match in filter(None, map(_DATE_AND_TIME.search, names)):
        *fields, fraction = match.groups("0")
        try:
            moment = datetime.strptime(" ".join(fields), "%Y %m %d %H %M %S")
        except ValueError:
            return []
        whole_seconds = int(moment.replace(tzinfo=timezone.utc).timestamp())
        seconds.append(Decimal(f"{whole_seconds}.{fraction}"))
    return seconds


def _seconds_and_fractions(names: Sequence[str]) -> list[Decimal]:
    """Reads names like 1700000000_033000000. Fractions of unequal length are nanoseconds."""
    pairs = [match.groups() for match in map(_SECONDS_AND_FRACTION.search, names) if match]
    is_padded = len({len(fraction) for _, fraction in pairs}) == 1
    digits = 0 if is_padded else 9
    return [Decimal(f"{seconds}.{fraction.zfill(digits)}") for seconds, fraction in pairs]


def _median_step(values: Sequence[Decimal]) -> Decimal:
    return median(later - earlier for earlier, later in pairwise(sorted(values)))
