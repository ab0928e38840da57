"""Runs many nights of full exports, to measure how time, memory and disk grow with the archive."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from job import EXPORT_DIRECTORY, RESET_SLUICE, Job
from measure import Measurement, check_results, run_commands, select_median
from nights_project import NightsProject

DEFAULT_NIGHT_COUNT = 40
BASELINE_NIGHT = 4
MIN_NIGHT_COUNT = BASELINE_NIGHT + 2  # there is one saved state at a time
REPORTED_NIGHTS = (1, 2, BASELINE_NIGHT, 10, 20, 30, 40, 100, 200, 300)  # and the last


@dataclass(frozen=True)
class NightResult:
    night: int
    run_count: int
    sluice: Measurement
    peers: list[Measurement]


@dataclass
class NightsRunner:
    project: NightsProject
    peers: tuple[str, ...]
    writer_pool: Executor

    def __post_init__(self) -> None:
        self.implementations = [self.project.make_implementation(peer) for peer in (None, *self.peers)]

    def run_untimed(self, *commands: str) -> None:
        run_commands(commands, self.project.directory)

    def run_night(self, night: int) -> list[Measurement]:
        """Delivers the exports of `night`, and runs Sluice and then each peer."""
        self.writer_pool.submit(self.project.write_night, night).result()
        measurements = []
        for implementation in self.implementations:
            if night == 1:
                self.run_untimed(implementation.setup_command)
            os.sync()  # otherwise the timed fsync calls would include writing back earlier dirty pages
            measurements.append(run_commands(implementation.commands, self.project.directory))
        return measurements

    def compare_results(self) -> None:
        for peer in self.implementations[1:]:
            check_results(Job(self.implementations[0], peer), self.project.directory)

    def copy_databases(self, source_suffix: str, target_suffix: str) -> None:
        """Copies the server's databases. Those of SQLite are saved with the project's other files."""
        if not self.project.warehouse.url:
            return
        for database in map(self.project.get_database, (None, *self.peers)):
            source, target = database + source_suffix, database + target_suffix
            self.run_untimed(f"dropdb --if-exists {target}", f"createdb --strategy=file_copy -T {source} {target}")

    def save_state(self) -> None:
        self.copy_databases("", "_saved")
        self.run_untimed(f"tar -cf saved.tar --format=posix --exclude={EXPORT_DIRECTORY} data reports peer")

    def restore_state(self, later_nights: range) -> None:
        exports = " ".join(self.project.get_export_path("*", night) for night in later_nights)
        self.run_untimed(RESET_SLUICE, f"rm -r peer {exports}", "tar -xf saved.tar")
        self.copy_databases("_saved", "")

    def run_nights(self, night_count: int, run_count: int) -> Iterator[NightResult]:
        """Yields the reported nights. BASELINE_NIGHT and the last night are the median of `run_count` runs.

        A repeated run starts from the state of two nights earlier, and does not time the night in between:
        restored files have new inodes, so that night invalidates what Sluice has cached."""
        repeated_nights = {BASELINE_NIGHT, night_count} if run_count > 1 else set()
        self.project.write_config()
        for night in range(1, night_count + 1):
            runs = [self.run_night(night)]
            is_reported = night in REPORTED_NIGHTS or night == night_count
            if is_reported:
                self.compare_results()
            while night in repeated_nights and len(runs) < run_count:
                self.restore_state(range(night - 1, night + 1))
                self.run_night(night - 1)
                runs.append(self.run_night(night))
                self.compare_results()
            if is_reported:
                sluice, *peers = map(select_median, zip(*runs))
                yield NightResult(night, len(runs), sluice, peers)
            if night + 2 in repeated_nights:
                self.save_state()


def measure_disk_megabytes(directory: Path) -> float:
    """Sums the file sizes under `directory`, counting hard-linked files once."""
    sizes = {
        status.st_ino: status.st_size for path in directory.rglob("*") if path.is_file() for status in [path.stat()]
    }
    return sum(sizes.values()) / 2**20
