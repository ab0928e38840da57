"""Fixtures and helper functions for the tests of load."""

import json
import subprocess
from contextlib import contextmanager

import harness

STOCK_DDL = "CREATE TABLE stock (sku text PRIMARY KEY, units integer, seen date);"


def query_lines(project, sql):
    return [" ".join(cell or "-" for cell in row) for row in project.query_rows(sql)]


def run_pipeline(project, exports=None, *arguments):
    """Writes `exports`, runs the three programs with `arguments` for load, and returns load's per-table statistics."""
    for name, content in (exports or {}).items():
        project.write_export(name, content)
    project.run_stage_and_transform()
    return json.loads(project.run_program("load", "--json", *arguments).stdout)["tables"]


def get_change_counts(table):
    return table["inserted"], table["updated"], table["deleted"]


@contextmanager
def open_transaction(project, sql):
    """Runs `sql` in a transaction on a second connection, and commits when the context exits."""
    with subprocess.Popen(["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", project.database], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True, env=harness.build_environment(**project.env)) as psql:
        print(f"BEGIN; {sql}; SELECT 'ready';", file=psql.stdin, flush=True)
        assert "ready\n" in psql.stdout
        yield
        print("COMMIT;", file=psql.stdin)


def wait_for_blocked_query(project):
    project.execute_sql("""DO $$ BEGIN FOR i IN 1..6000 LOOP
        PERFORM pg_stat_clear_snapshot(), pg_sleep(0.01);
        IF EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock') THEN RETURN; END IF;
        END LOOP; RAISE 'nobody waits'; END $$""")


def dump_schema(database):
    return harness.run_command("pg_dump", "--schema-only", "--exclude-schema=*sluice*", "--exclude-table=*sluice*", "--no-owner",
                               database, env=harness.get_postgres_environment()).stdout
