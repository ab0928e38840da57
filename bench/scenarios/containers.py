"""The rows of the scenario `plain`, in each container format."""

import gzip
import io
import shlex
import zipfile
from itertools import chain, islice
from pathlib import Path

from data import Column, format_csv_lines, format_rows, make_id_range, make_sales_columns, write_file, write_lines
from job import (
    EXPORT_DIRECTORY,
    RESET_SLUICE,
    SLUICE_COMMANDS,
    Implementation,
    Job,
    format_duckdb_types,
    format_read_csv,
    make_keyed_job,
    register_scenario,
)
from workbook import write_workbook

WORKBOOK_PATH = f"{EXPORT_DIRECTORY}/sales.xlsx"
CALAMINE_COMMAND = (
    f"python3 {shlex.quote(str(Path(__file__).resolve().parents[1] / 'calamine_peer.py'))} {WORKBOOK_PATH}"
)


@register_scenario()
def make_gzip_job(directory: Path, row_count: int) -> Job:
    """One gzip"""
    columns, name = make_sales_columns(make_id_range(row_count)), f"{EXPORT_DIRECTORY}/sales.csv.gz"
    with gzip.open(directory / name, "wt", compresslevel=3, encoding="utf-8") as file:
        write_lines(format_csv_lines(columns), file)
    return make_keyed_job(directory, columns, format_read_csv(name, columns))


@register_scenario()
def make_zip_job(directory: Path, row_count: int) -> Job:
    """A zip of four exports, which Python unpacks for DuckDB"""
    columns = make_sales_columns(make_id_range(row_count))
    lines = format_csv_lines(columns)
    header = next(lines)
    with zipfile.ZipFile(
        directory / EXPORT_DIRECTORY / "sales.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=3
    ) as archive:
        for file_index in range(4):
            with io.TextIOWrapper(archive.open(f"sales_{file_index}.csv", "w"), "utf-8") as file:
                write_lines(chain([header], islice(lines, row_count // 4)), file)
    return make_keyed_job(
        directory,
        columns,
        format_read_csv("peer/sales_*.csv", columns),
        unpack_command=f"python3 -m zipfile -e {EXPORT_DIRECTORY}/sales.zip peer",
    )


def make_object_template(columns: list[Column]) -> str:
    quoted_types = ("text", "date", "timestamp")
    return "{" + ", ".join(f'"{c.name}": ' + ('"%s"' if c.type in quoted_types else "%s") for c in columns) + "}"


@register_scenario()
def make_json_lines_job(directory: Path, row_count: int) -> Job:
    """One JSON object on each line"""
    columns, name = make_sales_columns(make_id_range(row_count)), f"{EXPORT_DIRECTORY}/sales.jsonl"
    write_file(directory / name, format_rows(make_object_template(columns) + "\n", columns))
    return make_keyed_job(
        directory,
        columns,
        f"read_json('{name}', format = 'newline_delimited', columns = {format_duckdb_types(columns)})",
    )


@register_scenario()
def make_json_array_job(directory: Path, row_count: int) -> Job:
    """One JSON array of objects"""
    columns, name = make_sales_columns(make_id_range(row_count)), f"{EXPORT_DIRECTORY}/sales.json"
    objects = format_rows(",\n" + make_object_template(columns), columns)
    write_file(directory / name, chain(["[", next(objects)[1:]], objects, ["\n]\n"]))
    return make_keyed_job(
        directory, columns, f"read_json('{name}', format = 'array', columns = {format_duckdb_types(columns)})"
    )


@register_scenario(scale_row_count=lambda row_count: row_count // 5, required_tools=("calamine",))
def make_xlsx_job(directory: Path, row_count: int) -> Job:
    """A workbook, which calamine turns into CSV for DuckDB"""
    columns = make_sales_columns(make_id_range(row_count))
    write_workbook(directory / WORKBOOK_PATH, columns)
    return make_keyed_job(
        directory,
        columns,
        format_read_csv("peer/read.csv", columns),
        unpack_command=f"{CALAMINE_COMMAND} --print >peer/read.csv",
    )


@register_scenario(scale_row_count=lambda row_count: row_count // 5, required_tools=("calamine",))
def make_xlsx_read_job(directory: Path, row_count: int) -> Job:
    """`stage` alone on that workbook, against calamine reading it into memory"""
    make_xlsx_job(directory, row_count)
    return Job(
        Implementation("Sluice", RESET_SLUICE, SLUICE_COMMANDS[:1], f"stage --print {WORKBOOK_PATH}"),
        Implementation("calamine", "true", (CALAMINE_COMMAND,), f"{CALAMINE_COMMAND} --print"),
        ordered=True,
    )
