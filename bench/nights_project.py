"""The project of the `nights` scenarios: each night's full exports, and the scripts of two peers."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

from data import (
    CITIES,
    STATUSES,
    Column,
    format_csv_lines,
    get_update_times,
    make_id_range,
    make_sales_columns,
    write_file,
)
from job import (
    EXPORT_DIRECTORY,
    SLUICE_COMMANDS,
    Implementation,
    format_column_definitions,
    format_create_table,
    format_latest_query,
    format_read_csv,
    write_project,
)
from scenarios.warehouses import Warehouse

REVISION_PERIOD = 100  # nights; each night revises one order in this many
GROWTH_DIVISOR = 1000  # each night adds one row for this many of the first night's
ORDERS_PER_CUSTOMER = 8
INVALID_ROW_COUNT = 5
SERVER_DIFF_PEER, DUCKDB_DIFF_PEER = PEERS = ("server_diff", "duckdb_diff")  # by what finds the changed rows


@dataclass(frozen=True)
class NightsProject:
    directory: Path
    row_count: int  # orders on the first night
    is_snapshot: bool
    warehouse: Warehouse

    def get_order_ids(self, night: int) -> range:
        """A snapshot loses as many orders as it gains."""
        added_count = (night - 1) * max(self.row_count // GROWTH_DIVISOR, 1)
        return range(1 + added_count * self.is_snapshot, 1 + self.row_count + added_count)

    def count_customers(self, night: int) -> int:
        return (self.get_order_ids(night).stop - 2) // ORDERS_PER_CUSTOMER + 1

    def make_tables(self, night: int) -> dict[str, list[Column]]:
        """Returns the columns of each table as of `night`, the parent first."""
        ids, first_customer_count = self.get_order_ids(night), self.count_customers(1)
        all_ids = make_id_range(ids.stop - 1)
        invalid_ids = {self.row_count - 7 * index for index in range(INVALID_ROW_COUNT)}
        revision_times = [str(datetime(2025, 1, 1, 12) + timedelta(days=day)) for day in range(night + 1)]

        def generate_revision_nights() -> Iterator[int]:
            """Yields the night of each order's last revision, or less than 2 if it has none."""
            return (night - (night - order_id * 37) % REVISION_PERIOD for order_id in all_ids)

        def get_customer(order_id: int) -> int:
            if order_id > self.row_count:
                return (order_id - 1) // ORDERS_PER_CUSTOMER + 1
            return order_id * 7919 % first_customer_count + 1

        statuses = (STATUSES[max(revision, 1) % len(STATUSES)] for revision in generate_revision_nights())
        quantities = ("many" if order_id in invalid_ids else order_id % 23 + 1 for order_id in all_ids)
        sales = make_sales_columns(
            all_ids,
            Column("customer", "integer", map(get_customer, all_ids)),
            Column("status", "text", statuses),
            Column("quantity", "integer", quantities),
            Column(
                "updated_at",
                "timestamp",
                (
                    revision_times[revision] if revision > 1 else creation_time
                    for revision, creation_time in zip(generate_revision_nights(), cycle(get_update_times()))
                ),
            ),
        )
        customer_ids = make_id_range(self.count_customers(night))
        return {
            "customers": [
                Column("id", "integer", customer_ids),
                Column("name", "text", map("Customer {}".format, customer_ids)),
                Column("city", "text", cycle(CITIES)),
            ],
            "sales": [Column(column.name, column.type, islice(column.values, ids.start - 1, None)) for column in sales],
        }

    def get_export_path(self, table: str, night: int) -> str:
        return f"{EXPORT_DIRECTORY}/{table}_{night:03}.csv"

    def write_config(self) -> None:
        tables = self.make_tables(1)
        write_project(
            self.directory,
            format_create_table("customers", tables["customers"], "PRIMARY KEY (id)")
            + format_create_table(
                "sales", tables["sales"], "PRIMARY KEY (id)", "FOREIGN KEY (customer) REFERENCES customers (id)"
            ),
            {"sales": "[table]\nlatest = updated_at"},
            "mode = snapshot" * self.is_snapshot,
        )
        write_file(self.directory / ".env", [f"DATABASE_URL={self.warehouse.url}\n"])

    def write_night(self, night: int) -> None:
        """Writes the exports of `night`, and the peers' scripts that read them."""
        tables = self.make_tables(night)
        for table, columns in tables.items():
            write_file(self.directory / self.get_export_path(table, night), format_csv_lines(columns))
        for peer in PEERS:
            write_file(self.directory / f"peer/{peer}/clean.sql", self.format_cleaning_script(peer, tables, night))
            write_file(self.directory / f"peer/{peer}/upsert.sql", self.format_upsert_script(peer, tables))

    def format_cleaning_script(self, peer: str, tables: dict[str, list[Column]], night: int) -> Iterator[str]:
        customers, sales = (
            format_read_csv(self.get_export_path(table, night), columns, text_columns=["quantity"])
            for table, columns in tables.items()
        )
        validity_condition = "try_cast(quantity AS integer) IS NOT NULL AND customer IN (SELECT id FROM customers)"
        yield "SET preserve_insertion_order = false;\n"
        yield f"CREATE TEMP TABLE customers AS FROM {customers};\nCREATE TEMP TABLE staged AS FROM {sales};\n"
        yield f"COPY (FROM staged WHERE NOT ({validity_condition})) TO 'peer/{peer}/findings.csv';\n"
        yield (
            "CREATE TEMP VIEW sales AS SELECT * REPLACE (try_cast(quantity AS integer) AS quantity) "
            f"{format_latest_query(validity_condition)};\n"
        )
        if peer == SERVER_DIFF_PEER:
            yield from (f"COPY {table} TO 'peer/{peer}/{table}.csv';\n" for table in tables)
            return
        yield f"ATTACH 'peer/{peer}/loaded.duckdb' AS loaded;\nBEGIN;\n"
        for table, columns in tables.items():
            yield f"CREATE TABLE IF NOT EXISTS loaded.{table} ({format_column_definitions(columns)});\n"
            yield (
                f"CREATE TEMP TABLE changed_{table} AS FROM temp.{table} AS new "
                f"ANTI JOIN loaded.{table} AS old USING ({', '.join(column.name for column in columns)});\n"
            )
            yield f"COPY changed_{table} TO 'peer/{peer}/{table}.csv';\n"
            yield f"DELETE FROM loaded.{table} WHERE id IN (SELECT id FROM changed_{table});\n"
            yield f"INSERT INTO loaded.{table} FROM changed_{table};\n"
        if self.is_snapshot:
            yield "CREATE TEMP TABLE vanished AS SELECT id FROM loaded.sales ANTI JOIN staged USING (id);\n"
            yield f"COPY vanished TO 'peer/{peer}/vanished.csv';\n"
            yield "DELETE FROM loaded.sales WHERE id IN (FROM vanished);\n"
        yield "COMMIT;\n"

    def format_upsert_script(self, peer: str, tables: dict[str, list[Column]]) -> Iterator[str]:
        yield self.warehouse.begin_script
        for table, columns in tables.items():
            names = [column.name for column in columns]
            old_row, new_row = (", ".join(f"{alias}.{name}" for name in names[1:]) for alias in ("old", "new"))
            is_loaded = f"old.id = new.id AND ({old_row}) IS NOT DISTINCT FROM ({new_row})"
            yield self.warehouse.format_import(f"incoming_{table}", columns, f"peer/{peer}/{table}.csv")
            yield f"ANALYZE incoming_{table};\nINSERT INTO {table} SELECT * FROM incoming_{table} AS new WHERE "
            yield f"NOT EXISTS (SELECT 1 FROM {table} AS old WHERE {is_loaded})" if peer == SERVER_DIFF_PEER else "true"
            yield f" ON CONFLICT (id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in names[1:])};\n"
        if self.is_snapshot and peer == SERVER_DIFF_PEER:
            yield "DELETE FROM sales WHERE id IN (SELECT id FROM sales EXCEPT SELECT id FROM incoming_sales);\n"
        elif self.is_snapshot:
            yield self.warehouse.format_import("vanished", tables["sales"][:1], f"peer/{peer}/vanished.csv")
            yield "DELETE FROM sales WHERE id IN (SELECT id FROM vanished);\n"
        yield "COMMIT;\n"

    def get_database(self, peer: str | None) -> str:
        """Returns the database of `peer`, or Sluice's for None."""
        return self.warehouse.peer_database.format(peer) if peer else self.warehouse.sluice_database

    def make_implementation(self, peer: str | None) -> Implementation:
        """Returns `peer`, or Sluice for None. Its setup_command precedes only the first night."""
        database = self.get_database(peer)
        client = self.warehouse.client_command.format(database)
        recreate_command = self.warehouse.recreate_command.format(database)
        dump_command = f"{client} {self.warehouse.dump_argument} && echo 'SELECT * FROM customers;' | {client}"
        if not peer:
            return Implementation(
                "Sluice", recreate_command, SLUICE_COMMANDS, f"{dump_command} && wc -l <reports/inconsistencies.csv"
            )
        return Implementation(
            peer,
            f"{recreate_command} && {client} <ddl.sql",
            (f"duckdb -bail -init /dev/null -f peer/{peer}/clean.sql", f"{client} <peer/{peer}/upsert.sql"),
            f"{dump_command} && wc -l <peer/{peer}/findings.csv",
        )
