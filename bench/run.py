#!/usr/bin/env python3
"""Benchmarks Sluice against DuckDB in many scenarios, checks that the results are equal, and prints Markdown tables.

DuckDB, and a python3 with python-calamine, are searched for in the directory $PEERS and then on the PATH."""

import argparse
import operator
import os
import platform
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import nights
import tools
from data import write_file
from job import EXPORT_DIRECTORY, Job
from measure import DEFAULT_RUN_COUNT, BenchmarkError, Measurement, measure_job
from nights_project import PEERS, NightsProject
from scenarios import SCENARIOS
from scenarios.warehouses import WAREHOUSES

SIZES = {"small": 20_000, "large": 1_000_000}
MIN_ROW_COUNT = 1000
NIGHTS_SCENARIOS = {
    "nights": "A full export each night, with 1% of the orders revised",
    "nights-snapshot": "The same with mode = snapshot, and orders that vanish",
}
WAREHOUSE_TOOLS = {"postgres": "postgres", "sqlite": "sqlite3"}
BUILD_DIRECTORY = Path(__file__).resolve().parents[1] / "build"  # not /tmp, where fsync may be a no-op


@dataclass
class Suite:
    root: Path
    keep: bool
    run_count: int | None
    writer_pool: ProcessPoolExecutor  # a child's peak memory starts from its parent's, so this process stays small
    failed: bool = False

    def run_scenarios(self, names: list[str], size: int) -> None:
        print_heading(
            f"Size {size:,}",
            "Scenario",
            "Rows",
            "Sluice, s",
            "Per program, s",
            "MB",
            "Peer",
            "Peer, s",
            "MB",
            "Speedup",
            "CPU speedup",
        )
        for name in names:
            try:
                self.run_scenario(name, size)
            except BenchmarkError as error:
                self.report_error(name, error)

    def run_scenario(self, name: str, size: int) -> None:
        scenario, directory = SCENARIOS[name], self.create_project_directory(f"{name}-{size}")
        row_count = scenario.scale_row_count(size)
        missing_tools = [tool for tool in (*scenario.required_tools, "duckdb") if not tools.get_version(tool)]
        if "postgres" in missing_tools:
            print_row(name, f"{row_count:,}", "needs pg_virtualenv")
            return
        job = self.writer_pool.submit(write_scenario, name, directory, row_count).result()
        sluice, peer = measure_job(job, directory, not missing_tools, self.run_count)
        peer_cells = (
            [f"no {missing_tools[0]}"]
            if peer is None
            else [
                job.peer.name,
                f"{peer.seconds:.3f}",
                f"{peer.peak_megabytes:.0f}",
                f"{peer.seconds / sluice.seconds:.2f}",
                f"{peer.cpu_seconds / sluice.cpu_seconds:.2f}",
            ]
        )
        print_row(name, f"{row_count:,}", *format_measurement(sluice), *peer_cells)
        if not self.keep:
            shutil.rmtree(directory)

    def run_nights(self, name: str, size: int, night_count: int, warehouse_name: str) -> None:
        print_heading(
            f"{name}: {night_count} nights into {warehouse_name}, size {size:,}",
            "Night",
            "Runs",
            "Orders",
            "Sluice, s",
            "Per program, s",
            "MB",
            "Exports, MB",
            "Staging, MB",
            "Other data, MB",
            *(column for peer in PEERS for column in (f"{peer}, s", "Speedup")),
        )
        if warehouse_name == "postgres" and not tools.get_version("postgres"):
            print_row(name, "", "needs pg_virtualenv")
            return
        directory = self.create_project_directory(f"{name}-{size}")
        project = NightsProject(directory, size * 2 // 5, name == "nights-snapshot", WAREHOUSES[warehouse_name])
        has_peers = all(map(tools.get_version, ("duckdb", WAREHOUSE_TOOLS[warehouse_name])))
        runner, results = nights.NightsRunner(project, PEERS * has_peers, self.writer_pool), {}
        for result in runner.run_nights(night_count, self.run_count or DEFAULT_RUN_COUNT):
            results[result.night] = result.sluice
            exports, staging, total = (
                nights.measure_disk_megabytes(directory / part) for part in (EXPORT_DIRECTORY, "data/staging", "data")
            )
            print_row(
                str(result.night),
                str(result.run_count),
                f"{len(project.get_order_ids(result.night)):,}",
                *format_measurement(result.sluice),
                *(f"{disk:.1f}" for disk in (exports, staging, total - exports - staging)),
                *(f"{peer.seconds:.3f} | {peer.seconds / result.sluice.seconds:.2f}" for peer in result.peers),
            )
        last, baseline = results[night_count], results[nights.BASELINE_NIGHT]
        program_ratios = map(operator.truediv, last.command_seconds, baseline.command_seconds)
        print(
            f"\nNight {night_count} over night {nights.BASELINE_NIGHT}: {last.seconds / baseline.seconds:.2f};",
            "stage {:.2f}, transform {:.2f}, load {:.2f};".format(*program_ratios),
            f"CPU time {last.cpu_seconds / baseline.cpu_seconds:.2f}",
        )
        if not self.keep:
            shutil.rmtree(directory)

    def create_project_directory(self, name: str) -> Path:
        directory = self.root / name
        if directory.exists():
            raise BenchmarkError(f"{directory} exists: remove it, or give --keep another directory")
        (directory / EXPORT_DIRECTORY).mkdir(parents=True)
        return directory

    def report_error(self, name: str, error: BenchmarkError) -> None:
        self.failed = True
        print_row(name, "", "failed")
        print(f"bench: {name}: {error}", file=sys.stderr)


def write_scenario(name: str, directory: Path, row_count: int) -> Job:
    """Writes the project of scenario `name`, with a script per implementation that repeats its run."""
    job = SCENARIOS[name].make_job(directory, row_count)
    for script, implementation in ("sluice.sh", job.sluice), ("peer.sh", job.peer):
        write_file(
            directory / script,
            [f"{line}\n" for line in ("set -e", implementation.setup_command, *implementation.commands)],
        )
    return job


def format_measurement(measurement: Measurement) -> list[str]:
    return [
        f"{measurement.seconds:.3f}",
        " + ".join(f"{step:.2f}" for step in measurement.command_seconds),
        f"{measurement.peak_megabytes:.0f}",
    ]


def print_row(*row: str) -> None:
    print("| " + " | ".join(row) + " |", flush=True)


def print_heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    print_row(*columns)
    print_row("---", *["--:"] * (len(columns) - 1))


def parse_size(text: str) -> int:
    if text in SIZES or (text.isdigit() and int(text) >= MIN_ROW_COUNT):
        return SIZES.get(text) or int(text)
    raise argparse.ArgumentTypeError(f"give small, large, or a number of rows from {MIN_ROW_COUNT} up")


def parse_arguments() -> argparse.Namespace:
    descriptions = {scenario.name: scenario.description for scenario in SCENARIOS.values()} | NIGHTS_SCENARIOS
    epilog = "scenarios:\n" + "\n".join(f"  {name:18}{description}" for name, description in descriptions.items())
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, epilog=epilog
    )
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", default=list(descriptions), help="default: all")
    tools.add_bin_option(parser)
    parser.add_argument(
        "--size", type=parse_size, action="append", help="small, large or a number of rows; default: both"
    )
    parser.add_argument("--runs", type=int, metavar="N", help="default: 3, or fewer where a run takes seconds")
    parser.add_argument(
        "--nights", type=int, default=nights.DEFAULT_NIGHT_COUNT, metavar="N", help="default: %(default)s"
    )
    parser.add_argument(
        "--warehouse", choices=WAREHOUSES, default="postgres", help="of the nights scenarios; default: %(default)s"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each scenario's project in DIR/SCENARIO-SIZE")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.scenarios if name not in descriptions]:
        parser.error(f"there is no scenario {unknown[0]}; --help lists them")
    if arguments.nights < nights.MIN_NIGHT_COUNT:
        parser.error(f"--nights {arguments.nights}: expected at least {nights.MIN_NIGHT_COUNT}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    tools.set_environment(arguments.bin)
    names = [name for name in arguments.scenarios if name in SCENARIOS]
    nights_names = [name for name in arguments.scenarios if name in NIGHTS_SCENARIOS]
    required_tools = {"duckdb", *(tool for name in names for tool in SCENARIOS[name].required_tools)}
    if nights_names:
        required_tools.add(WAREHOUSE_TOOLS[arguments.warehouse])
    print(
        f"{len(os.sched_getaffinity(0))} cores, {platform.machine()};",
        ", ".join(tools.get_version(tool) or f"no {tool}" for tool in sorted(required_tools)),
        flush=True,
    )
    with ExitStack() as stack:
        if "postgres" in required_tools and tools.get_version("postgres"):
            stack.enter_context(tools.run_postgres_server())
        BUILD_DIRECTORY.mkdir(exist_ok=True)
        root = arguments.keep or Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD_DIRECTORY))
        )
        suite = Suite(root, bool(arguments.keep), arguments.runs, stack.enter_context(ProcessPoolExecutor(1)))
        for size in arguments.size or SIZES.values():
            if names:
                suite.run_scenarios(names, size)
            for name in nights_names:
                try:
                    suite.run_nights(name, size, arguments.nights, arguments.warehouse)
                except BenchmarkError as error:
                    suite.report_error(name, error)
    return int(suite.failed)


if __name__ == "__main__":
    sys.exit(main())
