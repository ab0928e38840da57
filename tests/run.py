"""Runs cmocka programs and end-to-end test modules in parallel. Usage: tests/run.py [--postgres] TEST...

--postgres selects only the tests that depend on the server's version.
The last output line has the result counts. It is also appended to the file that SLUICE_RESULTS_FILE names.
The exit code is 1 if a test failed or none passed. With CI=true, a skip that is_skip_allowed() rejects is a failure.
"""

import itertools
import multiprocessing
import os
import re
import subprocess
import sys
import time
import unittest
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "e2e"))
import harness


@dataclass
class JobResult:
    passed_count: int = 0
    failed_count: int = 0
    skip_reasons: list[str] = field(default_factory=list)  # one reason per skipped test
    output: str = ""
    seconds: float = 0
    cpu_seconds: float = 0  # excludes the shared PostgreSQL server


Job = Path | unittest.TestSuite
JOBS: dict[str, Job] = {}  # filled before the workers fork


def is_skip_allowed(reason: str) -> bool:
    """In CI, a test may be skipped only for Citus, for a missing ../shared, as not applicable under a sanitizer,
    or because it is left to the step that has a newer PostgreSQL."""
    if os.environ.get("CI") != "true":
        return True
    return reason.startswith(("CITUS_URL ", "../shared", harness.OLD_SERVER_REASON)) or (bool(harness.SANITIZER) and "sanitizer" in reason.lower())


def apply_skip_policy(job_result: JobResult) -> None:
    """Counts each skip that is not allowed as a failure."""
    for reason in [reason for reason in job_result.skip_reasons if not is_skip_allowed(reason)]:
        job_result.skip_reasons.remove(reason)
        job_result.failed_count += 1
        job_result.output += f"\nskip not allowed with CI=true: {reason}"


def parse_cmocka_skip_reasons(output: str) -> list[str]:
    """Returns, for each skipped test, the last line that it printed before skip(), or else its name."""
    reasons = {}
    for previous_line, line in itertools.pairwise(["", *output.splitlines()]):
        if match := re.fullmatch(r"\[ +SKIPPED +\] (\w+)", line):  # the summary lists each test a second time
            reasons.setdefault(match[1], match[1] if previous_line.startswith("[") else previous_line)
    return list(reasons.values())


def run_cmocka(program: Path) -> JobResult:
    result = subprocess.run([program], cwd=harness.ROOT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, timeout=600, check=False)
    output = result.stdout.decode(errors="replace")
    passed_count = len(re.findall(r"^\[ +OK \]", output, re.M))
    failed_names = set(re.findall(r"^\[ +FAILED +\] (\w+)$", output, re.M))
    skip_reasons = parse_cmocka_skip_reasons(output)
    is_abnormal_exit = result.returncode != 0 or not (passed_count or skip_reasons)
    return JobResult(passed_count, max(len(failed_names), is_abnormal_exit), skip_reasons, f"{output}exit {result.returncode}")


class CountingResult(unittest.TestResult):
    passed_count = 0

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.passed_count += 1


def run_suite(suite: unittest.TestSuite) -> JobResult:
    result = CountingResult()
    result.buffer = True
    suite.run(result)
    failures = result.errors + result.failures
    return JobResult(result.passed_count, len(failures) + len(result.unexpectedSuccesses),
                     [reason for _, reason in result.skipped] + ["expected to fail"] * len(result.expectedFailures),
                     "".join(f"--- {test}\n{traceback}" for test, traceback in failures))


def run_job(name: str) -> JobResult:
    job, start, cpu_start = JOBS[name], time.monotonic(), sum(os.times()[:4])
    try:
        job_result = run_cmocka(job) if isinstance(job, Path) else run_suite(job)
    except subprocess.TimeoutExpired as error:
        job_result = JobResult(failed_count=1, output=str(error))
    job_result.seconds, job_result.cpu_seconds = time.monotonic() - start, sum(os.times()[:4]) - cpu_start
    apply_skip_policy(job_result)
    return job_result


def depends_on_server_version(test: unittest.TestCase) -> bool:
    """Whether `test` has require_postgres(), or is a load or schema test that is not bound to SQLite."""
    name = test.id().rpartition(".")[2]
    return hasattr(getattr(test, name), "min_postgres_version") or (
        test.id().startswith(("test_load", "test_schema", "test_migrat")) and not name.endswith("_on_sqlite"))


def list_jobs(path: Path, postgres_only: bool) -> Iterator[tuple[str, Job]]:
    """A cmocka program is one job, and so is each class of a Python file."""
    if path.suffix != ".py":
        yield path.name, path.resolve()
        return
    for suite in unittest.defaultTestLoader.loadTestsFromName(path.stem):
        tests = list(suite) if isinstance(suite, unittest.TestSuite) else [suite]
        tests = [test for test in tests if not postgres_only or depends_on_server_version(test)]
        if tests:
            yield f"{path.stem}.{type(tests[0]).__name__}", unittest.TestSuite(tests)


def main() -> int:
    paths = [Path(argument) for argument in sys.argv[1:] if argument != "--postgres"]
    JOBS.update(job for path in reversed(paths) for job in list_jobs(path, "--postgres" in sys.argv))
    if any(isinstance(job, unittest.TestSuite) for job in JOBS.values()):
        try:
            harness.get_postgres_environment()  # one server for all the workers
        except unittest.SkipTest:
            pass  # each test that needs the server reports its own skip
    total: Counter[str] = Counter()
    worker_count = len(os.sched_getaffinity(0)) + 1  # tests spend part of their time waiting for the disk
    with ProcessPoolExecutor(worker_count, multiprocessing.get_context("fork")) as pool:
        names = {pool.submit(run_job, name): name for name in JOBS}
        for future in as_completed(names):
            job_result = future.result()
            total.update(passed=job_result.passed_count, failed=job_result.failed_count, skipped=len(job_result.skip_reasons))
            status = "FAIL" if job_result.failed_count else "ok" if job_result.passed_count else "skip"
            print(f"{status:4} {names[future]} ({job_result.passed_count} in {job_result.seconds:.1f} s, {job_result.cpu_seconds:.1f} s of CPU)")
            for reason, count in Counter(job_result.skip_reasons).items():
                print(f"     skipped {count}: {reason}")
            print(job_result.output + "\n" if job_result.failed_count else "", end="", flush=True)
    line = f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped"
    print(line)
    if results_path := os.environ.get("SLUICE_RESULTS_FILE"):
        with open(results_path, "a", encoding="utf-8") as file:
            print(line, file=file)
    return 1 if total["failed"] or not total["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
