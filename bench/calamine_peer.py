"""Reads a workbook's first sheet with python-calamine. With --print, writes it as CSV."""

import csv
import sys

from python_calamine import CalamineWorkbook


def main(path: str, *options: str) -> None:
    rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    if "--print" in options:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([f"{cell:.15g}" if isinstance(cell, float) else cell for cell in row] for row in rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
