"""Injects SIGKILL, SIGINT or an I/O error with strace at each system call that modifies a file.

After each fault the warehouse must be in the state before or after the run, and the next run must
reach the state after. Of consecutive writes to one file only the first and last are tested, and
ledger writes only in stage. SLUICE_EVERY_FAULT=1 tests every call.
"""

import os
import re
import shutil
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import harness

DDL = """
CREATE TABLE buyers (id integer PRIMARY KEY, name text);
CREATE TABLE tips (buyer integer REFERENCES buyers, coins integer);
"""
CONFIG = {"tables/buyers.ini": "[table]\nwhere = name <> 'removed'\n"}
RUNS = (  # the second run deletes buyer 4, and a tip that refers to it
    {"buyers.csv": "id,name\n1,Ilse\n2,Corin\n4,Odo\n", "tips_1.csv": "buyer,coins\n1,2\n1,2\n3,9\n4,7\n"},
    {"buyers.csv": "id,name\n2,Corin V.\n3,Maud\n4,removed\n", "tips_2.csv": "buyer,coins\n2,5\nmalformed\n"},
)
STATES = (  # warehouse contents before the first run, and after each run
    ([], []),
    (["1 Ilse", "2 Corin", "4 Odo"], ["1 2", "1 2", "4 7"]),
    (["1 Ilse", "2 Corin V.", "3 Maud"], ["1 2", "1 2", "2 5", "3 9"]),
)
MUTATING_SYSCALLS = "write,pwrite64,writev,ftruncate,fsync,fdatasync,syncfs,?rename,?renameat,renameat2,?unlink,unlinkat," \
           "?mkdir,mkdirat,?link,linkat,copy_file_range"
EVERY_FAULT = bool(os.environ.get("SLUICE_EVERY_FAULT"))


class SystemCall(NamedTuple):
    name: str
    number: int  # 1-based, among calls with this name (for fsync: on this file)
    paths: list[str]  # relative to the project directory

    def build_injection_options(self, project, fault, persistent=False):
        """Returns strace options. strace counts per thread and any thread may call fsync, so fsync is selected by path."""
        path_filter = ("-P", project.path.resolve() / self.paths[0]) * (self.name == "fsync")
        when = f"{self.number}+" if persistent else self.number
        return *path_filter, "-e", f"trace={self.name}", "-e", f"inject={self.name}:{fault}:when={when}"


def read_warehouse_state(project):
    try:
        return tuple(sorted(" ".join(row) for row in project.query_rows(f"SELECT * FROM {t}")) for t in ("buyers", "tips"))
    except sqlite3.OperationalError as error:
        if not re.search("no such table: buyers|unable to open", str(error)):
            raise
        return STATES[0]


def run_traced(project, program, *options, arguments=()):
    """Runs a program under strace, and returns its result and the trace."""
    trace = project.path.parent / "trace"
    result = harness.run_command("strace", "-f", "-qq", "-y", "-o", trace, *options, harness.BIN / program, "-C", project.path,
                                 "--threads", "1", *arguments, expected_exit_code=None,
                                 env=project.env | {"ASAN_OPTIONS": "detect_leaks=0"})  # the leak check cannot run under ptrace
    return result, trace.read_text(errors="replace")


def list_mutating_calls(project, program, arguments=()):
    """Returns the system calls that modify the project's files during a successful run of `program`."""
    result, trace = run_traced(project, program, "-s", "0", "-e", f"trace={MUTATING_SYSCALLS}", arguments=arguments)
    assert result.returncode == 0, result.stderr
    counts, calls = Counter(), []
    for thread, name, call_arguments in re.findall(r"^(\d+) +(\w+)\((.*)", trace, re.M):
        paths = [a or b for a, b in re.findall(r'\d<(/[^>]*)>|"([^"]+)"', call_arguments)]
        call_key = name, paths[0] if name == "fsync" else thread
        counts[call_key] += 1
        if paths and "ENOENT" not in call_arguments:
            paths = [os.path.relpath(project.path / path, project.path.resolve()) for path in paths]
            calls.append(SystemCall(name, counts[call_key], paths))
    return calls


def select_calls(calls, program):
    if EVERY_FAULT:
        return calls
    call_keys = [None, *((call.name, call.paths) for call in calls), None]
    selected = [call for call, before, call_key, after in zip(calls, call_keys, call_keys[1:], call_keys[2:])
                if not before == call_key == after and (program == "stage" or "ledger" not in call.paths[0])]
    return selected[::5] if harness.SANITIZER else selected


class FaultTestCase(harness.TestCase):
    def create_project_before(self, run_number, program, postgres=False):
        """Returns a project in which `program` is the next step of run `run_number` (1-based)."""
        project = self.create_project(DDL, config=CONFIG, postgres=postgres)
        for number, exports in enumerate(RUNS[:run_number], 1):
            for name, content in exports.items():
                project.write_export(name, content)
            project.run_programs(programs=harness.PROGRAMS[:None if number < run_number else harness.PROGRAMS.index(program)])
        return project

    def clone_project(self, project):
        return harness.Project(shutil.copytree(project.path, self.create_temp_directory() / "project"))

    def assert_recovers(self, project, run_number, program):
        """Asserts that later programs see a consistent state, and that a full run completes and leaves no temporary files."""
        self.assertIn(read_warehouse_state(project), STATES[run_number - 1:run_number + 1])
        later_programs = harness.PROGRAMS[harness.PROGRAMS.index(program) + 1:]
        if later_programs:
            self.assertLessEqual(project.run_programs(programs=later_programs, expected_exit_code=None).returncode, 3)
            self.assertIn(read_warehouse_state(project), STATES[run_number - 1:run_number + 1])
        project.run_programs()
        self.assertEqual(read_warehouse_state(project), STATES[run_number])
        self.assertEqual([path for path in project.path.rglob(".*") if "lock" not in path.name], [])
        manifest = project.read_file("data/staging/manifest.json")
        self.assertCountEqual(set(re.findall(r'"path":"([^"]+)"', manifest)),
                              [str(path.relative_to(project.path)) for path in project.path.glob("data/staging/*/*")])


@harness.require_program("strace")
class InjectedFaults(FaultTestCase):
    def inject_at_each_call(self, run_number, fault, check_result, name_pattern=".", persistent=False):
        """Injects `fault` (strace syntax) at each call matching `name_pattern`; `check_result` gets the result and trace."""
        for program in harness.PROGRAMS:
            initial_project = self.create_project_before(run_number, program)
            calls = [c for c in select_calls(list_mutating_calls(self.clone_project(initial_project), program), program) if re.match(name_pattern, c.name)]
            self.assertTrue(calls or harness.SANITIZER, program)

            def inject_and_verify(call):
                project = self.clone_project(initial_project)
                try:
                    check_result(*run_traced(project, program, *call.build_injection_options(project, fault, persistent)))
                    self.assert_recovers(project, run_number, program)
                except AssertionError as error:
                    return f"{program}, at {call}: {error}"

            with ThreadPoolExecutor(os.cpu_count()) as pool:
                self.assertEqual("\n".join(filter(None, pool.map(inject_and_verify, calls))), "")

    def assert_killed(self, _, trace):
        self.assertIn("killed by SIGKILL", trace)

    def test_sigkill_in_first_run(self):
        self.inject_at_each_call(1, "signal=KILL", self.assert_killed, "." if EVERY_FAULT else "rename|mkdir|unlink")

    def test_sigkill_in_second_run(self):
        self.inject_at_each_call(2, "signal=KILL", self.assert_killed)

    def test_persistent_enospc(self):
        def check_result(result, trace):
            self.assertIn("INJECTED", trace)
            self.assertIn(result.returncode, (0, 3), result.stderr)  # 0 if only ledger or cache writes failed
            if result.returncode:
                self.assertRegex(result.stderr, "No space left|disk is full")

        self.inject_at_each_call(2, "error=ENOSPC", check_result, "pwrite|rename", persistent=True)

    def test_fsync_failure_is_reported(self):
        for program in "stage", "transform":
            initial_project = self.create_project_before(2, program)
            for call in list_mutating_calls(self.clone_project(initial_project), program):
                if call.name == "fsync" and not re.search("ledger|cache", call.paths[0]):
                    project = self.clone_project(initial_project)
                    result, _ = run_traced(project, program, *call.build_injection_options(project, "error=EIO"))
                    self.assertEqual((result.returncode, "Input/output error" in result.stderr), (3, True), call)
                    self.assert_recovers(project, 2, program)

    def test_sigint(self):
        def check_result(result, trace):
            self.assertIn("SIGINT", trace)
            self.assertTrue(result.returncode == 0 or "interrupted" in result.stderr, result)

        self.inject_at_each_call(2, "signal=INT", check_result, "f.*sync")

    def test_sigkill_at_each_message_to_postgres(self):
        project = self.create_project_before(1, "load", postgres=True)
        for run_number, exports in enumerate(RUNS, 1):
            for name, content in exports.items():
                project.write_export(name, content)
            project.run_stage_and_transform()
            for number in range(1, 1000, 5 if harness.SANITIZER else 1):
                result, _ = run_traced(project, "load", "-e", "trace=sendto", "-e", f"inject=sendto:signal=KILL:when={number}")
                created = project.query_value("SELECT to_regclass('buyers') IS NOT NULL") == "t"
                self.assertIn(read_warehouse_state(project) if created else STATES[0], STATES[run_number - 1:run_number + 1], number)
                if result.returncode == 0:
                    break
            self.assertGreater(number, 3)
            self.assertEqual((result.returncode, read_warehouse_state(project)), (0, STATES[run_number]))

    def test_sigkill_during_forget(self):
        initial_project, forget_arguments = self.create_project_before(2, "transform"), ("--forget", "tips_2.csv")
        for call in list_mutating_calls(self.clone_project(initial_project), "stage", forget_arguments):
            if call.paths[0].startswith("data/staging"):
                project = self.clone_project(initial_project)
                run_traced(project, "stage", *call.build_injection_options(project, "signal=KILL"), arguments=forget_arguments)
                project.run_program("transform")
                project.run_program("stage", *forget_arguments)
                self.assertEqual(len(list(project.path.glob("data/staging/tips/*"))), 1, call)

    def test_fsync_order_is_crash_safe(self):
        """Each file is synced before its rename, and its directory before the manifest's rename and before exit."""
        for program, directory in ("stage", "data/staging"), ("transform", "data/processed"):
            unsynced, manifest_count = set(), 0
            for call in list_mutating_calls(self.create_project_before(1, program), program):
                if not call.paths[-1].startswith(directory) and call.paths != ["data"]:
                    continue
                if "write" in call.name:
                    unsynced.add(call.paths[0])
                elif "sync" in call.name:
                    unsynced.discard(call.paths[0])
                elif re.match("rename|mkdir", call.name):
                    self.assertNotIn(call.paths[0], unsynced, call)
                    if call.paths[-1].endswith("/manifest.json"):
                        manifest_count += 1
                        self.assertLessEqual(unsynced, {directory} if program == "transform" else set(), call)
                    unsynced.add(os.path.dirname(call.paths[-1]))
            self.assertEqual((unsynced, manifest_count), (set(), 1), program)


class OtherFaults(FaultTestCase):
    @harness.for_each_warehouse
    def test_concurrent_runs(self, postgres):
        project = self.create_project_before(2, "stage", postgres)
        with ThreadPoolExecutor(4) as pool:
            for result in pool.map(lambda _: project.run_programs(expected_exit_code=None), range(4)):
                self.assertTrue(result.returncode == 0 or result.returncode == 3 and "another" in result.stderr, result)
        self.assert_recovers(project, 2, "load")

    def test_everything_except_staging_can_be_regenerated(self):
        initial_project = self.create_project_before(2, "load")
        for pattern in ("data/ledger.db*", "data/cache", "data/processed", "data/processed/tips.csv", "reports",
                        "data/import_manual", "data/warehouse.db*", "data/[!s]*"):
            with self.subTest(pattern):
                project = self.clone_project(initial_project)
                for path in list(project.path.glob(pattern)) or self.fail("nothing to delete"):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
                project.run_programs()
                self.assertEqual((read_warehouse_state(project), project.read_row_counts("tips")["kept"]), (STATES[2], 4))

    def test_corrupt_cache_does_not_affect_results(self):
        for corrupt_data in (lambda data: data[:len(data) // 2]), (lambda data: data.replace(b"Ilse", b"Else")), (lambda _: b""):
            project = self.create_project_before(2, "stage")
            for path in project.path.glob("data/cache/**/*"):
                if path.is_file():
                    path.write_bytes(corrupt_data(path.read_bytes()))
            self.assert_recovers(project, 2, "load")

    def test_load_rejects_modified_truncated_or_stale_processed_files(self):
        initial_project = self.create_project_before(2, "load")
        text = initial_project.read_processed_text("buyers")
        for name, content in (("data/processed/buyers.csv", text.replace("Maud", "Mard")),
                              ("data/processed/buyers.csv", text.removesuffix("3,Maud\n")),
                              ("config/tables/buyers.ini", CONFIG["tables/buyers.ini"] + "[set]\nname = btrim(name)\n")):
            with self.subTest(content):
                project = self.clone_project(initial_project)
                project.write_file(name, content)
                result = project.run_program("load", expected_exit_code=None)
                self.assertEqual((result.returncode in (2, 3), read_warehouse_state(project)), (True, STATES[1]))
                self.assertIn("transform", result.stderr)
                project.write_config("tables/buyers.ini", CONFIG["tables/buyers.ini"])
                self.assert_recovers(project, 2, "load")

    def test_modified_staged_file_is_rejected_and_can_be_restaged(self):
        project = self.create_project_before(2, "transform")
        [path] = (path for path in project.path.glob("data/staging/buyers/*") if "Maud" in path.read_text())
        path.write_text(path.read_text().replace("Maud", "Mard"))
        self.assertIn(path.name, project.run_program("transform", expected_exit_code=3).stderr)
        path.unlink()
        self.assert_recovers(project, 2, "load")


if __name__ == "__main__":
    harness.main()
