"""From exports into each warehouse. The peer is DuckDB, followed by the warehouse's own client."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from data import Column, cycle_pool, format_csv_lines, generate_timestamp, make_id_range, make_sales_columns, write_file
from job import (
    DUCKDB_COMMAND,
    EXPORT_DIRECTORY,
    RESET_PEER,
    RESET_SLUICE,
    SLUICE_COMMANDS,
    Implementation,
    Job,
    format_column_definitions,
    make_keyed_job,
    register_scenario,
    write_export,
)


@dataclass(frozen=True)
class Warehouse:
    """In a command, {} is the name of a database; in peer_database, of a peer; in first_load_script, the columns."""

    peer_name: str
    recreate_command: str
    client_command: str
    url: str
    dump_argument: str
    sluice_database: str
    peer_database: str
    first_load_script: str
    begin_script: str
    import_command: str

    def format_import(self, table: str, columns: Sequence[Column], path: str) -> str:
        """Returns a script that reads the CSV file `path` into a new temporary table."""
        import_command = self.import_command.format(table=table, path=path)
        return f"CREATE TEMP TABLE {table} ({format_column_definitions(columns)});\n{import_command}\n"


SQLITE = Warehouse(
    peer_name="DuckDB, sqlite3",
    recreate_command="rm -f {}",
    client_command="sqlite3 -bail -init /dev/null {}",
    url="",
    dump_argument="\"SELECT id, customer, product, city, status, quantity, printf('%.2f', price), ordered_on, "
    'datetime(updated_at) FROM sales"',
    sluice_database="data/warehouse.db",
    peer_database="peer/{}.db",
    first_load_script="CREATE TABLE sales ({}, PRIMARY KEY (id));\n.import --csv --skip 1 peer/sales.csv sales\n",
    begin_script="PRAGMA foreign_keys = ON;\nBEGIN;\n",
    import_command=".import --csv --skip 1 --schema temp {path} {table}",
)

POSTGRES = Warehouse(
    peer_name="DuckDB, psql",
    recreate_command="dropdb --if-exists {0} 2>/dev/null && createdb -E UTF8 -T template0 {0}",
    client_command="psql -Xq -v ON_ERROR_STOP=1 {}",
    url="postgresql:///sluice",
    dump_argument="-c 'COPY sales TO STDOUT'",
    sluice_database="sluice",
    peer_database="{}",
    first_load_script="BEGIN;\nCREATE TABLE sales ({});\n"
    "\\copy sales FROM peer/sales.csv (FORMAT csv, HEADER, FREEZE)\n"
    "ALTER TABLE sales ADD PRIMARY KEY (id);\nCOMMIT;\n",
    begin_script="BEGIN;\n",
    import_command="\\copy {table} FROM {path} (FORMAT csv, HEADER)",
)

WAREHOUSES = {"postgres": POSTGRES, "sqlite": SQLITE}


def make_first_load_job(directory: Path, row_count: int, warehouse: Warehouse) -> Job:
    columns = make_sales_columns(make_id_range(row_count))
    make_keyed_job(directory, columns, write_export(directory, "sales", columns))
    write_file(directory / ".env", [f"DATABASE_URL={warehouse.url}\n"])
    write_file(directory / "first.sql", [warehouse.first_load_script.format(format_column_definitions(columns))])
    sluice_client = warehouse.client_command.format(warehouse.sluice_database)
    peer_database = warehouse.peer_database.format("peer")
    peer_client = warehouse.client_command.format(peer_database)
    return Job(
        Implementation(
            "Sluice",
            f"{RESET_SLUICE} && {warehouse.recreate_command.format(warehouse.sluice_database)}",
            SLUICE_COMMANDS,
            f"{sluice_client} {warehouse.dump_argument}",
        ),
        Implementation(
            warehouse.peer_name,
            f"{RESET_PEER} && {warehouse.recreate_command.format(peer_database)}",
            (DUCKDB_COMMAND, f"{peer_client} <first.sql"),
            f"{peer_client} {warehouse.dump_argument}",
        ),
    )


def make_merge_job(directory: Path, row_count: int, warehouse: Warehouse) -> Job:
    """The second night is timed. The peer reads only its new file."""
    first_job = make_first_load_job(directory, row_count, warehouse)
    later_times = Column(
        "updated_at", "timestamp", cycle_pool(lambda rng: generate_timestamp(rng).replace(year=2028), 10_061)
    )
    columns = make_sales_columns(
        [*range(1, row_count, 20), *range(row_count + 1, row_count + row_count // 20)], later_times
    )
    write_file(directory / "sales_late.csv", format_csv_lines(columns))
    write_file(
        directory / "late.sql",
        [(directory / "peer.sql").read_text().replace(f"{EXPORT_DIRECTORY}/sales.csv", "sales_late.csv")],
    )
    write_file(
        directory / "merge.sql",
        [
            warehouse.format_import("incoming", columns, "peer/sales.csv"),
            "INSERT INTO sales SELECT * FROM incoming WHERE true ON CONFLICT (id) DO UPDATE SET ",
            ", ".join(f"{column.name} = excluded.{column.name}" for column in columns[1:]),
            " WHERE excluded.updated_at >= sales.updated_at;\n",
        ],
    )
    setup_commands = [
        f"rm -f {EXPORT_DIRECTORY}/sales_late.csv",
        first_job.sluice.setup_command,
        *first_job.sluice.commands,
        f"cp sales_late.csv {EXPORT_DIRECTORY}",
    ]
    commands = (
        DUCKDB_COMMAND.replace("peer.sql", "late.sql"),
        f"{warehouse.client_command.format(warehouse.peer_database.format('peer'))} <merge.sql",
    )
    return Job(
        replace(first_job.sluice, setup_command=" && ".join(setup_commands)),
        replace(
            first_job.peer,
            setup_command=" && ".join([first_job.peer.setup_command, *first_job.peer.commands]),
            commands=commands,
        ),
    )


@register_scenario(scale_row_count=lambda row_count: 100, required_tools=("sqlite3",))
def make_tiny_job(directory: Path, row_count: int) -> Job:
    """All three programs on a project of 100 rows"""
    return make_first_load_job(directory, row_count, SQLITE)


@register_scenario(scale_row_count=lambda row_count: row_count // 2, required_tools=("sqlite3",))
def make_sqlite_job(directory: Path, row_count: int) -> Job:
    """A first load into SQLite"""
    return make_first_load_job(directory, row_count, SQLITE)


@register_scenario(scale_row_count=lambda row_count: row_count // 2, required_tools=("sqlite3",))
def make_sqlite_merge_job(directory: Path, row_count: int) -> Job:
    """A second night, which changes a twentieth of that table and adds as much"""
    return make_merge_job(directory, row_count, SQLITE)


@register_scenario(scale_row_count=lambda row_count: row_count // 2, required_tools=("postgres",))
def make_postgres_job(directory: Path, row_count: int) -> Job:
    """A first load into PostgreSQL; the peer uses COPY FREEZE and builds the key afterwards"""
    return make_first_load_job(directory, row_count, POSTGRES)


@register_scenario(scale_row_count=lambda row_count: row_count // 2, required_tools=("postgres",))
def make_postgres_merge_job(directory: Path, row_count: int) -> Job:
    """The same second night in PostgreSQL"""
    return make_merge_job(directory, row_count, POSTGRES)
