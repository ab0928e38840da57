"""A scenario writes a project and returns a job: equivalent shell commands for Sluice and for a peer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from data import Column, format_csv_lines, write_file

EXPORT_DIRECTORY = "data/import_manual"
RESET_SLUICE = f"find data -mindepth 1 -maxdepth 1 ! -path {EXPORT_DIRECTORY} -exec rm -r {{}} + && rm -rf reports"
SLUICE_COMMANDS = tuple(f"{program} --quiet $SLUICE_OPTIONS" for program in ("stage", "transform", "load"))
DUCKDB_COMMAND = "duckdb -bail -init /dev/null -f peer.sql"
RESET_PEER = "rm -rf peer && mkdir peer"


@dataclass(frozen=True)
class Implementation:
    name: str
    setup_command: str  # before each run, not timed
    commands: tuple[str, ...]
    result_command: str  # prints the lines that must be equal for both implementations


@dataclass(frozen=True)
class Job:
    sluice: Implementation
    peer: Implementation
    ordered: bool = False  # whether the order of the lines must be equal too


@dataclass(frozen=True)
class Scenario:
    name: str
    description: str
    make_job: Callable[[Path, int], Job]
    scale_row_count: Callable[[int], int]  # maps --size to this scenario's row count
    required_tools: tuple[str, ...]  # in addition to DuckDB; keys of tools.VERSION_COMMANDS


SCENARIOS: dict[str, Scenario] = {}
JobFactory = Callable[[Path, int], Job]


def register_scenario(
    scale_row_count: Callable[[int], int] = int, required_tools: tuple[str, ...] = ()
) -> Callable[[JobFactory], JobFactory]:
    """Returns a decorator that registers make_NAME_job as the scenario NAME, described by its docstring."""

    def register(make_job: JobFactory) -> JobFactory:
        name = make_job.__name__.removeprefix("make_").removesuffix("_job").replace("_", "-")
        SCENARIOS[name] = Scenario(name, make_job.__doc__ or "", make_job, scale_row_count, required_tools)
        return make_job

    return register


def format_column_definitions(columns: Sequence[Column]) -> str:
    return ", ".join(f"{column.name} {column.type}" for column in columns)


def format_create_table(table: str, columns: Sequence[Column], *table_elements: str) -> str:
    return f"CREATE TABLE {table} ({', '.join([format_column_definitions(columns), *table_elements])});\n"


def write_project(directory: Path, ddl: str, rules: Mapping[str, str], source_settings: str = "") -> None:
    """Writes ddl.sql, the config of each table in `rules`, and `source_settings` for the source `sales`."""
    write_file(directory / "ddl.sql", [ddl])
    for table, text in rules.items():
        write_file(directory / f"config/tables/{table}.ini", [text, "\n"])
    if source_settings:
        write_file(directory / "config/sources/sales.ini", ["[source]\n", source_settings, "\n"])


def format_duckdb_types(columns: Sequence[Column], text_columns: Sequence[str] = ()) -> str:
    return "{" + ", ".join(f"'{c.name}': '{'text' if c.name in text_columns else c.type}'" for c in columns) + "}"


def format_read_csv(
    path: str, columns: Sequence[Column], options: str = "delim = ','", text_columns: Sequence[str] = ()
) -> str:
    """Returns a DuckDB read_csv call with an explicit dialect and types, which Sluice has to detect."""
    return (
        f"read_csv('{path}', auto_detect = false, header = true, quote = '\"', escape = '\"', {options}, "
        f"columns = {format_duckdb_types(columns, text_columns)})"
    )


def write_export(directory: Path, name: str, columns: Sequence[Column], text_columns: Sequence[str] = ()) -> str:
    """Writes a plain CSV export, and returns the SQL that reads it."""
    write_file(directory / EXPORT_DIRECTORY / f"{name}.csv", format_csv_lines(columns))
    return format_read_csv(f"{EXPORT_DIRECTORY}/{name}.csv", columns, text_columns=text_columns)


def make_cleaning_job(
    directory: Path,
    tables: Mapping[str, str],
    setup_sql: str = "",
    findings_query: str = "",
    unpack_command: str = "",
    ordered: bool = False,
) -> Job:
    """Returns a job that writes a processed file per table. `tables` maps each name to its DuckDB query.

    DuckDB runs `setup_sql` before the queries, and `unpack_command` runs before DuckDB. `findings_query`
    selects the rows to report, whose count must equal Sluice's."""
    queries = {**tables, "findings": findings_query} if findings_query else tables
    write_file(
        directory / "peer.sql",
        [
            f"SET preserve_insertion_order = {ordered};\n{setup_sql}\n",
            *(f"COPY ({query}) TO 'peer/{name}.csv';\n" for name, query in queries.items()),
        ],
    )

    def format_result_command(output_directory: str, findings_path: str) -> str:
        return (
            "cat "
            + " ".join(f"{output_directory}/{name}.csv" for name in tables)
            + f" && wc -l <{findings_path}" * bool(findings_query)
        )

    return Job(
        Implementation(
            "Sluice",
            RESET_SLUICE,
            SLUICE_COMMANDS[:2],
            format_result_command("data/processed", "reports/inconsistencies.csv"),
        ),
        Implementation(
            "DuckDB",
            RESET_PEER,
            (unpack_command, DUCKDB_COMMAND) if unpack_command else (DUCKDB_COMMAND,),
            format_result_command("peer", "peer/findings.csv"),
        ),
        ordered,
    )


def format_latest_query(validity_condition: str = "true") -> str:
    """Returns a query for the newest valid row per id in DuckDB's table `staged`."""
    latest_rowids = f"SELECT arg_max(rowid, updated_at) FROM staged WHERE {validity_condition} GROUP BY id"
    return f"FROM staged WHERE rowid IN ({latest_rowids})"


def make_keyed_job(
    directory: Path, columns: Sequence[Column], relation: str, source_settings: str = "", unpack_command: str = ""
) -> Job:
    """Returns the default job: a typed table `sales` with the newest row per id. DuckDB reads from `relation`."""
    write_project(
        directory,
        format_create_table("sales", columns, "PRIMARY KEY (id)"),
        {"sales": "[table]\nlatest = updated_at"},
        source_settings,
    )
    return make_cleaning_job(
        directory,
        {"sales": format_latest_query()},
        f"CREATE TABLE staged AS FROM {relation};",
        unpack_command=unpack_command,
    )
