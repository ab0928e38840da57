"""Writes columns as an xlsx workbook, the way Excel does: shared strings, cell references and serial dates."""

import io
import zipfile
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import cache
from itertools import chain, count
from pathlib import Path

from data import Column, write_lines

SCHEMA_URL = "http://schemas.openxmlformats.org"
MAIN_NAMESPACE = f'xmlns="{SCHEMA_URL}/spreadsheetml/2006/main"'
RELATIONSHIPS_URL = f"{SCHEMA_URL}/officeDocument/2006/relationships"
CELL_ATTRIBUTES = {"text": ' t="s"', "date": ' s="1"', "timestamp": ' s="2"'}


@cache
def format_serial_date(text: object) -> str:
    return f"{(datetime.fromisoformat(str(text)) - datetime(1899, 12, 30)) / timedelta(days=1):.17g}"


def format_relationships(**targets: str) -> str:
    items = (
        f'<Relationship Id="{kind}" Type="{RELATIONSHIPS_URL}/{kind}" Target="{path}"/>'
        for kind, path in targets.items()
    )
    return f'<Relationships xmlns="{SCHEMA_URL}/package/2006/relationships">{"".join(items)}</Relationships>'


def make_row_template(attributes: Sequence[str]) -> str:
    """Returns a str.format template whose first argument is the row number. Supports up to 26 columns."""
    cells = (
        f'<c r="{chr(ord("A") + i)}{{0}}"{attribute}><v>{{{i + 1}}}</v></c>' for i, attribute in enumerate(attributes)
    )
    return f'<row r="{{0}}">{"".join(cells)}</row>'


def write_workbook(path: Path, columns: Sequence[Column]) -> None:
    """Text cells must not contain characters that XML escapes."""
    strings: dict[object, int] = {}

    def intern_string(text: object) -> int:
        return strings.setdefault(text, len(strings))

    def encode_cells(column: Column) -> Iterable[object]:
        if column.type not in CELL_ATTRIBUTES:
            return column.values
        if column.type == "text":
            return map(intern_string, column.values)
        return map(format_serial_date, column.values)

    header = make_row_template([CELL_ATTRIBUTES["text"]] * len(columns)).format(
        1, *(intern_string(c.name) for c in columns)
    )
    rows = map(
        make_row_template([CELL_ATTRIBUTES.get(c.type, "") for c in columns]).format,
        count(2),
        *map(encode_cells, columns),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        with io.TextIOWrapper(archive.open("xl/worksheets/sheet1.xml", "w"), "utf-8") as sheet:
            write_lines(
                chain([f"<worksheet {MAIN_NAMESPACE}><sheetData>", header], rows, ["</sheetData></worksheet>"]), sheet
            )
        archive.writestr(
            "xl/sharedStrings.xml", f"<sst {MAIN_NAMESPACE}>{''.join(f'<si><t>{s}</t></si>' for s in strings)}</sst>"
        )
        archive.writestr(
            "xl/styles.xml",
            f'<styleSheet {MAIN_NAMESPACE}><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/>'
            '<xf numFmtId="22"/></cellXfs></styleSheet>',
        )
        archive.writestr(
            "xl/workbook.xml",
            f'<workbook {MAIN_NAMESPACE} xmlns:r="{RELATIONSHIPS_URL}"><sheets>'
            '<sheet name="Sales" sheetId="1" r:id="worksheet"/></sheets></workbook>',
        )
        archive.writestr(
            "xl/_rels/workbook.xml.rels",
            format_relationships(
                worksheet="worksheets/sheet1.xml", sharedStrings="sharedStrings.xml", styles="styles.xml"
            ),
        )
        archive.writestr("_rels/.rels", format_relationships(officeDocument="xl/workbook.xml"))
