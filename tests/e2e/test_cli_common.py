"""Behavior common to the three programs: arguments, messages, terminal output, signals, locking and the ledger."""

import fcntl
import json
import os
import pty
import shlex
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import harness

DDL = "CREATE TABLE stock (id int PRIMARY KEY, name text);"
EXPORTS = {"stock.csv": "id,name\n1,bolt\n"}
ROW_COUNT = 400_000


def start_program(project, program, *arguments, stderr, **env):
    return subprocess.Popen([harness.BIN / program, "-C", project.path, *arguments], stdin=subprocess.DEVNULL, stderr=stderr,
                            env=harness.build_environment(**env), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))


def run_on_terminal(project, program, *arguments, on_start=lambda process: None, **env):
    """Runs `program` with stderr on a pseudoterminal and returns that output. Calls `on_start` with the process."""
    master_fd, slave_fd = pty.openpty()
    with start_program(project, program, *arguments, stderr=slave_fd, **{"TERM": "xterm"} | env) as process, open(master_fd, "rb", 0) as reader:
        os.close(slave_fd)
        on_start(process)
        output = b""
        with suppress(OSError):  # reading the master raises EIO once the slave is closed
            while chunk := reader.read(4096):
                output += chunk
    return output.decode()


def suspend_during_staging(project, process):
    """Sends SIGSTOP to `process` once it has created the source's staging directory."""
    while process.poll() is None and not (project.path / "data/staging/stock").exists():
        time.sleep(0.0005)
    process.send_signal(signal.SIGSTOP)


def query_ledger(project, sql):
    with closing(sqlite3.connect(project.path / "data/ledger.db")) as db:
        return db.execute(sql).fetchall()


class CommandLine(harness.TestCase):
    def test_help_example_has_valid_arguments(self):
        for program in harness.PROGRAMS:
            text = harness.run_command(harness.BIN / program, "--help").stdout
            example = shlex.split(text.split("Example:\n")[1].split("\n")[0])
            arguments = example[example.index(program) + 1:]
            self.assertEqual(harness.run_command(harness.BIN / program, *arguments, "--help").stdout, text)
            self.assertRegex(harness.run_command(harness.BIN / program, "--version").stdout, rf"^{program} \(Sluice\) \d")

    def test_json_output_contains_result_or_error(self):
        project = self.create_project(DDL, EXPORTS)
        for program in harness.PROGRAMS:
            result = project.run_program(program, "--json", "--quiet")
            report = json.loads(result.stdout)
            self.assertEqual((report["program"], report["exit"], result.stderr), (program, 0, ""))
            self.assertGreater(len(report), 2)
            error = json.loads(project.run_program(program, "--strct", "--json", expected_exit_code=2).stdout)["error"]
            self.assertEqual(error["hint"], 'Did you mean "--strict"?')

    def test_config_or_ddl_error_has_location_and_suggestion(self):
        for name, text, message in [
            ("config/tables/stock.ini", "[set]\n\nnme = 1\n", r'config/tables/stock.ini:3: .*"nme".*\n  hint: Did you mean "name"'),
            ("ddl.sql", "CREATE TABLE stock (\nid integr);", r'ddl.sql:2: .*integr.*\n  hint: Did you mean "integer"')]:
            project = self.create_project(DDL, EXPORTS)
            project.write_file(name, text)
            for program in harness.PROGRAMS:
                self.assertRegex(project.run_program(program, "--quiet", expected_exit_code=2).stderr, f"^{program}: {message}")
            self.assertFalse((project.path / "data/staging").exists())

    def test_non_project_directory_is_not_modified(self):
        directory = self.create_temp_directory()
        for program in harness.PROGRAMS:
            self.assertIn("stage --init", harness.run_command(harness.BIN / program, cwd=directory, expected_exit_code=2).stderr)
            self.assertIn("cannot enter", harness.run_command(harness.BIN / program, "-C", directory / "none", expected_exit_code=2).stderr)
        self.assertEqual(list(directory.iterdir()), [])

    def test_concurrent_run_is_rejected(self):
        project = self.create_project(DDL, EXPORTS)
        with open(project.write_file("data/.lock", "")) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for program in harness.PROGRAMS:
                self.assertIn("another run", project.run_program(program, expected_exit_code=3).stderr)


class Terminal(harness.TestCase):
    def create_large_project(self):
        return self.create_project(DDL, {"stock.csv": "id,name\n" + "".join(f'{i},"{"a, b " * 20}"\n' for i in range(ROW_COUNT))})

    def test_color_requires_terminal_and_respects_no_color(self):
        project = self.create_project("nonsense")
        self.assertIn("\033[1;31mstage:\033[0m", run_on_terminal(project, "stage"))
        for output in (run_on_terminal(project, "stage", NO_COLOR="1"), run_on_terminal(project, "stage", TERM="dumb"),
                       project.run_program("stage", expected_exit_code=2).stderr):
            self.assertRegex(output, "^stage: ddl.sql:1: [^\033]*$")

    def test_progress_bar_is_drawn_and_erased(self):
        project = self.create_large_project()

        def delay_process(process):
            suspend_during_staging(project, process)
            time.sleep(0.6)
            process.send_signal(signal.SIGCONT)

        output = run_on_terminal(project, "stage", "--threads", "1", on_start=delay_process)
        self.assertRegex(output, r"\[[#.]{20}\] +\d+%  [\d.]+ MB/s  \d+ \w+ left")
        self.assertNotIn("MB/s", output.split("\r\033[K")[-1])

    def test_sigint_leaves_no_partial_file_and_next_run_completes(self):
        project = self.create_large_project()
        with start_program(project, "stage", "--threads", "1", stderr=subprocess.PIPE) as process:
            suspend_during_staging(project, process)
            process.send_signal(signal.SIGINT)
            process.send_signal(signal.SIGCONT)
            self.assertIn(b"interrupted", process.communicate()[1])
        self.assertEqual(process.returncode, 3)
        self.assertEqual(list(project.path.glob("data/staging/stock/*")), [])
        self.assertIn(f"{ROW_COUNT} rows", project.run_program("stage").stderr)


class Ledger(harness.TestCase):
    def test_runs_and_loads_are_recorded(self):
        project = self.create_project(DDL, EXPORTS)
        project.run_programs()
        project.write_file("ddl.sql", "nonsense")
        project.run_program("stage", expected_exit_code=2)
        self.assertEqual(query_ledger(project, "SELECT program, exit, error IS NULL FROM runs"),
                         [("stage", 0, 1), ("transform", 0, 1), ("load", 0, 1), ("stage", 2, 0)])
        self.assertEqual(query_ledger(project, "SELECT run, table_name, inserted FROM loads"), [(3, "stock", 1)])

    def test_newer_ledger_version_is_rejected_and_not_modified(self):
        project = self.create_project(DDL, EXPORTS)
        query_ledger(project, "PRAGMA user_version = 99")
        for program in harness.PROGRAMS:
            self.assertIn("version 99", project.run_program(program, expected_exit_code=3).stderr)
        self.assertEqual(query_ledger(project, "SELECT count(*) FROM sqlite_master"), [(0,)])

    def test_deleted_or_corrupt_ledger_loses_no_data(self):
        project = self.create_project(DDL, EXPORTS)
        project.run_programs()
        for run_number, corrupt_file in enumerate([os.remove, lambda path: path.write_text("not a database" * 99)], 2):
            corrupt_file(project.path / "data/ledger.db")
            project.write_export(f"stock_{run_number}.csv", f"id,name\n{run_number},nut\n")
            project.run_programs()
            self.assertEqual(project.query_value("SELECT count(*) FROM stock"), str(run_number))
            self.assertEqual(query_ledger(project, "SELECT count(*) FROM runs"), [(3,)])


if __name__ == "__main__":
    harness.main()
