"""Runs a job's commands, measures them, and checks that Sluice and the peer produce the same result."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from job import Implementation, Job

DEFAULT_RUN_COUNT = 3
TIME_BUDGET_SECONDS = 2.5  # without --runs, a scenario that has taken this long is not repeated


class BenchmarkError(Exception):
    """A command failed, or the results differ."""


@dataclass(frozen=True)
class Measurement:
    command_seconds: tuple[float, ...]  # wall-clock time of each command
    cpu_seconds: float
    peak_megabytes: float

    @property
    def seconds(self) -> float:
        return sum(self.command_seconds)


def run_commands(commands: Sequence[str], directory: Path) -> Measurement:
    command_seconds, cpu_seconds, peak_megabytes = [], 0.0, 0.0
    for command in commands:
        with tempfile.TemporaryFile("w+") as output:
            start_time = time.perf_counter()
            child = subprocess.Popen(
                command, shell=True, cwd=directory, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            _, child.returncode, usage = os.wait4(child.pid, 0)
            command_seconds.append(time.perf_counter() - start_time)
            if child.returncode:
                output.seek(0)
                raise BenchmarkError(f"`{command}` failed:\n{output.read(2000)}")
        cpu_seconds += usage.ru_utime + usage.ru_stime
        peak_megabytes = max(peak_megabytes, usage.ru_maxrss / 1024)
    return Measurement(tuple(command_seconds), cpu_seconds, peak_megabytes)


def measure_implementation(implementation: Implementation, directory: Path) -> Measurement:
    run_commands([implementation.setup_command], directory)
    os.sync()  # otherwise the timed fsync calls would include writing back earlier dirty pages
    return run_commands(implementation.commands, directory)


def hash_result(implementation: Implementation, directory: Path, ordered: bool) -> int:
    with subprocess.Popen(implementation.result_command, shell=True, cwd=directory, stdout=subprocess.PIPE) as child:
        lines = child.stdout or ()
        hash_sum = sum(map(hash, enumerate(lines) if ordered else lines))
    if child.returncode or not hash_sum:
        raise BenchmarkError(f"`{implementation.result_command}` failed or printed nothing")
    return hash_sum


def check_results(job: Job, directory: Path) -> None:
    if hash_result(job.sluice, directory, job.ordered) != hash_result(job.peer, directory, job.ordered):
        raise BenchmarkError(
            f"the results differ: compare `{job.sluice.result_command}` with `{job.peer.result_command}`"
        )


def measure_job(
    job: Job, directory: Path, with_peer: bool, run_count: int | None
) -> tuple[Measurement, Measurement | None]:
    """Runs Sluice and the peer alternately, and returns the median run of each."""
    sluice_runs, peer_runs = [], []
    start_time = time.perf_counter()
    for _ in range(run_count or DEFAULT_RUN_COUNT):
        sluice_runs.append(measure_implementation(job.sluice, directory))
        if with_peer:
            peer_runs.append(measure_implementation(job.peer, directory))
        if not run_count and time.perf_counter() - start_time > TIME_BUDGET_SECONDS:
            break
    if with_peer:
        check_results(job, directory)
    return select_median(sluice_runs), select_median(peer_runs) if with_peer else None


def select_median(measurements: Sequence[Measurement]) -> Measurement:
    """Returns the run with the median wall-clock time; the lower median if the count is even."""
    return sorted(measurements, key=lambda measurement: measurement.seconds)[(len(measurements) - 1) // 2]
