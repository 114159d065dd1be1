"""Lists of places, as people keep them in spreadsheets."""

import csv
import io
import json
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import shapely
from pyproj.exceptions import ProjError

from fieldapp.errors import InputError
from fieldapp.projection import WGS84, transformer
from fieldapp.routing.notations import positions
from fieldapp.routing.place_names import fold

# Each is matched with a whole heading after `fold`, which turns `#geo +lat` into `geo lat`.
# Earlier patterns win.
_UNIT = r"(?: (?:dd|deg\w*|decimal|wgs ?84|[nsew]|m))*"
_LATITUDE = (
    rf"(?:.* )?(?:gps)?lat(?:itude?)?{_UNIT}",
    rf"(?:point )?y ?(?:coord\w*)?{_UNIT}",
    "northing.*",
)
_LONGITUDE = (
    rf"(?:.* )?(?:gps)?(?:long?|lng|longitude?){_UNIT}", rf"(?:point )?x ?(?:coord\w*)?{_UNIT}",
    "easting.*",
)  # fmt: skip
_BOTH = (
    r"lat\w* (?:lon|lng)\w*|(?:geo |gps )?coord\w*|position|gps|mgrs|usng|plus ?code|wkt|geometry",
    "location",
)
NAME = (
    "name|nom|nombre|nome|loc name",
    "(?:facility|place|site|village|settlement|location|hospital|camp) ?name|name of .*",
    "(?:loc )?name .*|title|label",
    r"(?!(?:adm|district|region|province|country|contact|org|meta)).*name",
    "place|site|facility|village|location",
)
KIND = (
    "kind|type|tipo|loc type",
    "(?:loc )?amenity",
    "(?:facility|place|site) ?type|category|(?:meta )?healthcare|fclass|class|sym",
)
_EXPONENT = r"-?\d(?:\.\d+)?[Ee][-+]\d\d?"
_ROWS_ABOVE_HEADER = 50

Row = tuple[shapely.Point | None, dict[str, str]]


def read_place_list(path: Path, crs: str | None = None) -> list[Row]:
    """Each row's point in WGS84, or None if it has none that can be read, and its name and kind."""
    data = path.read_bytes()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    try:
        headings, rows = _table(text, path)
    except csv.Error as error:
        raise InputError(f"Cannot read {path}: {error}. Check its quotes.") from error
    where = _position_columns(headings)
    others = [[] if number in where else names for number, names in enumerate(headings)]
    wanted = {"name": _column(others, NAME), "kind": _column(others, KIND)}
    if wanted["name"] is None:  # a heading in another language, most likely
        spare = (n for n, names in enumerate(others) if names and n != wanted["kind"])
        worded = (n for n in spare if any(re.search(r"[^\W\d]", _cell(r, n)) for r in rows[:20]))
        wanted["name"] = next(worded, None)
    found = []
    for row in rows:
        cells = [_cell(row, number) for number in where]
        if crs is None and all(re.fullmatch(r"\d{5,8}(?:[.,]\d*)?", cell) for cell in cells):
            raise InputError(
                f"The coordinates in {path} ({', '.join(cells)}) are not degrees. Name their "
                "system with --crs, such as EPSG:32645."
            )
        # A decimal comma in a file of commas spills into the next column.
        spilt = any(cell.strip() for cell in row[len(headings) :])
        point = None if spilt else _projected(cells, crs) if crs else _point(cells)
        found.append((point, {key: _cell(row, n) for key, n in wanted.items() if n is not None}))
    return found


def first_tag(tags: dict[str, str], patterns: Sequence[str]) -> str:
    """The value of the field whose name fits best."""
    number = _column([[fold(key)] for key in tags], patterns)
    return "" if number is None else list(tags.values())[number]


def _table(text: str, path: Path) -> tuple[list[list[str]], list[list[str]]]:
    """Each column's headings (HXL adds a second), and the rows below them."""
    for delimiter in "\t;|,":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        for header in islice(reader, _ROWS_ABOVE_HEADER):
            headings = [[fold(cell)] for cell in header]
            if len(header) < 2 or not _position_columns(headings):
                continue
            start = reader.line_num
            rest = io.StringIO(
                "".join(io.StringIO(text, newline="").readlines()[start:]), newline=""
            )
            body = csv.reader(rest, delimiter=delimiter, skipinitialspace=True)
            rows = [row for row in body if any(map(str.strip, row)) and row != header]
            if any(len(row) < len(header) and "\n" in row[-1] for row in rows):
                raise csv.Error("a quotation mark is never closed")
            if rows and all(cell.strip().startswith("#") for cell in rows[0] if cell.strip()):
                for names, tag in zip(headings, rows.pop(0), strict=False):
                    names.append(fold(tag))
            return headings, rows
    raise InputError(
        f"Cannot find the coordinates in {path}. Head two columns Latitude and Longitude."
    )


def _position_columns(headings: list[list[str]]) -> tuple[int, ...]:
    """Latitude and longitude, or the one column that holds both."""
    lat, lon = _column(headings, _LATITUDE), _column(headings, _LONGITUDE)
    if lat is not None and lon is not None:
        return lat, lon
    both = _column(headings, _BOTH)
    return () if both is None else (both,)


def _column(headings: list[list[str]], patterns: Sequence[str]) -> int | None:
    for pattern in patterns:
        for number, names in enumerate(headings):
            if any(re.fullmatch(pattern, name) for name in names):
                return number
    return None


def _cell(row: list[str], number: int) -> str:
    return row[number].strip() if number < len(row) else ""


def _point(cells: list[str]) -> shapely.Point | None:
    if len(cells) == 2:
        cells = [re.sub(r"(?<=\d),(?=\d)", ".", cell) for cell in cells]
        cells = [f"{float(c):.9f}" if re.fullmatch(_EXPONENT, c) else c for c in cells]
    elif match := re.fullmatch(r"POINT ?Z? ?\((\S+) (\S+?)(?: \S+)?\)", cells[0], re.IGNORECASE):
        cells = [match[2], match[1]]
    try:
        found = positions(";".join(cells), None) if all(cells) else []
    except InputError:
        return None
    # Out of range is kept, so that swapped columns can be recognised. 0,0 stands for "unknown".
    if len(found) != 1 or found[0].lat == found[0].lon == 0:
        return None
    return shapely.Point(found[0].lon, found[0].lat)


def _projected(cells: list[str], crs: str) -> shapely.Point | None:
    try:
        to_wgs84 = transformer(crs, WGS84)
    except ProjError as error:
        raise InputError(f"--crs {crs} is not known. Give one such as EPSG:32645.") from error
    try:
        north, east = (float(cell.replace(",", ".")) for cell in cells)
    except ValueError:
        return None
    return shapely.Point(to_wgs84.transform(east, north))
