#!/usr/bin/env python3
"""Benchmarks Sluice against its peers on a project written by generate.py, and checks each result.

DuckDB, and a python3 with Polars, are searched for in the directory $PEERS and then on the PATH.
The benchmarks `postgres` and `night` start a temporary PostgreSQL server with pg_virtualenv."""

import argparse
import json
import shlex
import sys
from contextlib import ExitStack
from pathlib import Path

SHOP_DIRECTORY = Path(__file__).resolve().parent
sys.path.insert(0, str(SHOP_DIRECTORY.parent))

import tools
from job import EXPORT_DIRECTORY, RESET_SLUICE, SLUICE_COMMANDS, Implementation
from measure import BenchmarkError, Measurement, measure_implementation, run_commands, select_median

DATABASE_URL = "postgresql:///shop"
PEER_DIRECTORY = shlex.quote(str(SHOP_DIRECTORY / "peers"))
CHECK_COMMAND = shlex.join([sys.executable, str(SHOP_DIRECTORY / "check.py"), "."])
RESET_FILES = f"{RESET_SLUICE} && rm -f {EXPORT_DIRECTORY}/orders_2025_01_01.csv && mkdir data/processed reports"
RESET_DATABASE = "psql -Xq postgres -c 'DROP DATABASE IF EXISTS shop' -c 'CREATE DATABASE shop' -c CHECKPOINT"
POSTGRES_BENCHMARKS = ("postgres", "night")


def define_implementations(benchmark: str) -> list[Implementation]:
    """Returns the implementations of `benchmark`, Sluice first. Each result_command fails on a wrong result."""
    reset_commands = (RESET_FILES, RESET_DATABASE) if benchmark in POSTGRES_BENCHMARKS else (RESET_FILES,)

    def make_implementation(
        name: str, commands: tuple[str, ...], check_options: str = "", setup_commands: tuple[str, ...] = ()
    ) -> Implementation:
        return Implementation(
            name, " && ".join(reset_commands + setup_commands), commands, f"{CHECK_COMMAND} {check_options}"
        )

    stage, transform, load = SLUICE_COMMANDS
    sluice_postgres = (stage, transform, f"DATABASE_URL={DATABASE_URL} {load}")
    duckdb = f"duckdb -bail -init /dev/null <{PEER_DIRECTORY}"
    psql = f"psql -Xq -v ON_ERROR_STOP=1 {DATABASE_URL} -f {PEER_DIRECTORY}"
    duckdb_clean = f"{duckdb}/clean_duckdb.sql"
    duckdb_tuned = (duckdb_clean, f"{psql}/load_tuned.sql")
    sqlite_import = f"sqlite3 -bail -init /dev/null data/warehouse.db <{PEER_DIRECTORY}/load_sqlite.sql"
    postgres_options = f"--postgres {DATABASE_URL}"
    night_options = f"{postgres_options} --expected next_night/expected.json"
    return {
        "clean": [
            make_implementation("sluice", (stage, transform), "--reports"),
            make_implementation("duckdb", (duckdb_clean,)),
            make_implementation("polars", (f"python3 {PEER_DIRECTORY}/clean_polars.py",)),
        ],
        "sqlite": [
            make_implementation("sluice", (stage, transform, f"DATABASE_URL= {load}"), "--sqlite"),
            make_implementation("duckdb+import", (duckdb_clean, sqlite_import), "--sqlite"),
        ],
        "postgres": [
            make_implementation("sluice", sluice_postgres, postgres_options),
            make_implementation("duckdb+tuned", duckdb_tuned, postgres_options),
            make_implementation("duckdb+copy", (duckdb_clean, f"{psql}/load_plain.sql"), postgres_options),
        ],
        "night": [
            make_implementation(
                "sluice", sluice_postgres, night_options, (*sluice_postgres, f"cp next_night/*.csv {EXPORT_DIRECTORY}")
            ),
            make_implementation(
                "duckdb+upsert", (f"{duckdb}/night_duckdb.sql", f"{psql}/night_upsert.sql"), night_options, duckdb_tuned
            ),
            make_implementation("first-night", sluice_postgres, postgres_options),
            make_implementation("nothing-new", sluice_postgres, postgres_options, sluice_postgres),
        ],
    }[benchmark]


def measure_alternately(
    implementations: list[Implementation], directory: Path, run_count: int
) -> dict[str, list[Measurement]]:
    """Runs the implementations in rotation, and checks the result of the first run of each."""
    measurements: dict[str, list[Measurement]] = {implementation.name: [] for implementation in implementations}
    for run_index in range(run_count):
        for implementation in implementations:
            measurements[implementation.name].append(measure_implementation(implementation, directory))
            if run_index == 0:
                run_commands([implementation.result_command], directory)
    run_commands([RESET_FILES], directory)
    return measurements


def print_results(measurements: dict[str, list[Measurement]], as_json: bool) -> None:
    results = {
        name: {"seconds": select_median(runs).seconds, "megabytes": max(run.peak_megabytes for run in runs)}
        for name, runs in measurements.items()
    }
    if as_json:
        print(json.dumps(results))
        return
    baseline = next(iter(results))
    for name, result in results.items():
        print(
            f"{name:16} {result['seconds']:7.2f} s {result['megabytes']:6.0f} MB "
            f"{result['seconds'] / results[baseline]['seconds']:6.2f} x {baseline}"
        )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=["clean", "sqlite", *POSTGRES_BENCHMARKS])
    parser.add_argument("directory", type=Path, help="written by generate.py; earlier results in it are deleted")
    tools.add_bin_option(parser)
    parser.add_argument("--only", action="append", metavar="NAME", help="run only this implementation; repeatable")
    parser.add_argument("--runs", type=int, default=5, metavar="N", help="default: 5")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    arguments = parser.parse_args()
    names = [implementation.name for implementation in define_implementations(arguments.benchmark)]
    if unknown_names := [name for name in arguments.only or () if name not in names]:
        parser.error(f"--only {unknown_names[0]}: expected one of {', '.join(names)}")
    if arguments.runs < 1:
        parser.error(f"--runs {arguments.runs}: expected at least 1")
    if not (arguments.directory / "next_night/expected.json").exists():
        parser.error(f"{arguments.directory} was not written by generate.py: it has no next_night/expected.json")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    tools.set_environment(arguments.bin)
    implementations = [
        implementation
        for implementation in define_implementations(arguments.benchmark)
        if not arguments.only or implementation.name in arguments.only
    ]
    with ExitStack() as stack:
        if arguments.benchmark in POSTGRES_BENCHMARKS:
            if not tools.get_version("postgres"):
                raise SystemExit(f"bench: the benchmark {arguments.benchmark} requires pg_virtualenv and psql")
            stack.enter_context(tools.run_postgres_server())
        try:
            print_results(measure_alternately(implementations, arguments.directory, arguments.runs), arguments.json)
        except BenchmarkError as error:
            print(f"bench: {error}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
