"""A text file of numbers in rows, as a script or a spreadsheet saves it."""

import json
import math
import re
from pathlib import Path

import numpy as np

from ipnet_ros.errors import InputError

# A spreadsheet's errors, such as #DIV/0! and #N/A, are no comments.
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")


def read_number_table(path: Path, *layouts: str) -> np.ndarray:
    """Returns (rows, columns). Each of `layouts` names the columns of a form that is accepted.

    Commas, semicolons, tabs or spaces part the numbers. Comments after #, empty rows, and a title
    or header above the first row are left out.
    """
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    columns_by_count = {len(layout.split()): layout.split() for layout in layouts}
    expected = " or ".join(f"'{layout}'" for layout in layouts)

    header: list[str] = []
    rows: list[list[float]] = []
    for line_number, line in enumerate(text.splitlines(), 1):
        cells = _cells(_COMMENT.sub("", line))
        numbers = [number for number in map(_as_number, cells) if number is not None]
        if not cells:
            continue
        if not rows and not re.match(r"[-+\N{MINUS SIGN}.]*\d", cells[0]) and len(numbers) < 2:
            header = cells
            continue
        is_a_layout = len(cells) == len(rows[0]) if rows else len(cells) in columns_by_count
        if len(numbers) < len(cells) or not is_a_layout:
            raise InputError(
                f"{path}, line {line_number}: every row must be {expected}, "
                f"as numbers with a decimal point; not {line.strip()[:80]!r}"
            )
        rows.append(numbers)
    if not rows:
        raise InputError(f"{path} has no rows of {expected}")
    columns = columns_by_count[len(rows[0])]
    if _names_other_columns(header, columns):
        raise InputError(f"{path} has the columns '{' '.join(header)}', not '{' '.join(columns)}'")
    return np.array(rows)


def _cells(line: str) -> list[str]:
    # Beside a semicolon or a tab, a comma is a decimal one, and must not part two numbers.
    separator = next((each for each in ";\t," if each in line.strip()), None)
    cells = [cell.strip().strip("\"'") for cell in line.split(separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _as_number(cell: str) -> float | None:
    try:
        number = float(cell)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _names_other_columns(header: list[str], columns: list[str]) -> bool:
    """Whether a header's axes, as in qw or tool_x, stand where other columns are expected."""

    def axes(names: list[str]) -> list[str]:
        return [name[-1].lower() if name.lower().endswith(tuple("xyzw")) else "" for name in names]

    named, expected = axes(header), axes(columns)
    return sum(map(bool, named)) > 1 and named != expected
