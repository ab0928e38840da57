"""reports/status.json as load writes it, and its alerts. Time passes by moving the recorded times back."""

import datetime
import json
import re
import socket
import sqlite3
import subprocess
import time
from contextlib import closing

import harness

DDL = "CREATE TABLE stock (sku text PRIMARY KEY, units integer); CREATE TABLE notes (id integer PRIMARY KEY);"
HOUR, DAY = 3600, 86400


class StatusTestCase(harness.TestCase):
    def setUp(self):
        self.project = self.create_project(DDL)
        self.export_count = 0

    def add_export(self, row_count=10, extra_rows=""):
        self.export_count += 1
        rows = "".join(f"S{self.export_count}-{index},1\n" for index in range(row_count))
        self.project.write_export(f"stock_{self.export_count}.csv", f"sku,units\n{rows}{extra_rows}")

    def advance_time(self, seconds):
        def shift_time(match):
            return (datetime.datetime.fromisoformat(match[0]) - datetime.timedelta(seconds=seconds)).isoformat()
        manifest = self.project.path / "data/staging/manifest.json"
        if manifest.exists():
            manifest.write_text(re.sub(r"\d{4}-\d\d-\d\dT[\d:]{8}", shift_time, manifest.read_text()))
        history = json.loads(self.project.read_file("data/history.json"))
        history |= {"first_time": history["first_time"] - seconds, "times": [value - seconds for value in history["times"]]}
        self.project.write_file("data/history.json", json.dumps(history))

    def run_daily(self, day_count):
        for _ in range(day_count):
            self.add_export()
            self.assert_run("ok")
            self.advance_time(DAY)

    def assert_run(self, verdict, *alerts, expected_exit_code=0):
        self.project.run_programs(expected_exit_code=expected_exit_code)
        status = self.project.read_status()
        self.assertEqual((status["verdict"], [(alert["rule"], alert.get("source") or alert["file"]) for alert in status["alerts"]]),
                         (verdict, list(alerts)), status)
        return status


class Status(StatusTestCase):
    @harness.for_each_warehouse
    def test_successful_and_refused_load(self, postgres):
        self.project = self.create_project(DDL, postgres=postgres)
        self.add_export(3)
        status = self.assert_run("ok")
        self.assertRegex(status.pop("time"), r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$")
        self.assertRegex(status.pop("report"), "^[0-9a-f]{32}$")
        tables = {name: {"inserted": count, "updated": 0, "deleted": 0} for name, count in (("stock", 3), ("notes", 0))}
        self.assertEqual(status, {"verdict": "ok", "exit": 0, "loaded": True, "step": None, "message": None, "tables": tables,
                                  "alerts": [], "interval_seconds": None})
        self.project.write_config("tables/stock.ini", "[table]\nwhere = units > 1\n")
        status = self.assert_run("act", expected_exit_code=2)
        self.assertEqual([status[key] for key in ("exit", "loaded", "step", "tables", "report")], [2, False, "load", {}, None])
        self.assertIn("load --prune", status["message"])

    def test_unreachable_database_is_recorded_without_its_password(self):
        self.add_export()
        self.assert_run("ok")
        with socket.socket() as reserved_socket:  # bound and not listening, so connections are refused
            reserved_socket.bind(("127.0.0.1", 0))
            self.project.env["DATABASE_URL"] = f"postgresql://shop:sesame@127.0.0.1:{reserved_socket.getsockname()[1]}/shop"
            status = self.assert_run("act", expected_exit_code=3)
        self.assertEqual([status[key] for key in ("exit", "loaded", "step")], [3, False, "load"])
        page = self.project.read_file("reports/index.html")
        self.assertIn("cannot connect to PostgreSQL", page)
        self.assertNotIn("sesame", page + json.dumps(status))

    def test_report_identifies_the_loaded_result(self):
        self.add_export()
        report = self.assert_run("ok")["report"]
        self.assertEqual(self.assert_run("ok")["report"], report)
        self.add_export()
        self.project.run_stage_and_transform()
        self.assertEqual(self.project.read_status()["report"], report)
        self.assertNotEqual(self.assert_run("ok")["report"], report)

    def test_report_changes_with_values_that_change_no_count(self):
        self.add_export()
        report = self.assert_run("ok")["report"]
        self.project.write_config("tables/stock.ini", "[set]\nsku = lower(sku)\n")
        self.project.run_stage_and_transform()
        self.project.run_program("load", "--prune")
        self.assertNotEqual(self.project.read_status()["report"], report)

    def test_dry_run_records_nothing(self):
        self.add_export()
        self.project.run_stage_and_transform()
        self.project.run_program("load", "--dry-run")
        self.assertEqual([*self.project.path.glob("*/status.json"), *self.project.path.glob("*/history.json")], [])

    def test_killed_load_is_recorded_as_unfinished(self):
        self.add_export()
        self.assert_run("ok")
        with closing(sqlite3.connect(self.project.path / "data/warehouse.db")) as database:
            database.execute("BEGIN EXCLUSIVE")
            with subprocess.Popen([harness.BIN / "load", "-C", self.project.path], env=harness.build_environment(),
                                  stderr=subprocess.DEVNULL) as process:
                while "did not finish" not in self.project.read_file("reports/status.json") and process.poll() is None:
                    time.sleep(0.01)
                process.kill()
        status = self.project.read_status()
        self.assertEqual([status[key] for key in ("verdict", "exit", "loaded", "step")], ["act", None, False, "load"])
        self.assert_run("ok")

    def test_findings_count_in_the_first_run_that_loads_them(self):
        self.add_export(extra_rows="JAR,some\n")
        self.project.run_stage_and_transform()
        self.project.run_program("load", env={"DATABASE_URL": "no address"}, expected_exit_code=2)
        self.assert_run("look")
        self.assert_run("ok")
        self.add_export()
        self.assert_run("ok")
        self.add_export(extra_rows="POT,many\nJAR,1\n")  # the number of rejected rows stays the same
        self.assert_run("look")

    def test_accepted_findings_do_not_count(self):
        self.project.write_config("corrections.csv", "action,table,column,value,key,replacement,note\naccept,stock,units,some,,,\n")
        self.add_export(extra_rows="JAR,some\n")
        self.assert_run("ok")
        self.assertEqual([finding["status"] for finding in self.project.read_findings()], ["accepted"])

    def test_held_file_needs_action_and_load_keeps_its_exit_code(self):
        self.add_export(0, "POT,many\n")
        self.project.run_stage_and_transform(expected_exit_code=1)
        self.project.run_program("load")
        status = self.project.read_status()
        self.assertEqual((status["verdict"], status["exit"], status["loaded"]), ("act", 0, True))
        self.assertIn("stock_1.csv: held back", status["message"])

    def test_interval_ignores_retries(self):
        self.run_daily(2)
        for _ in range(4):
            self.assertAlmostEqual(self.assert_run("ok")["interval_seconds"], DAY, delta=HOUR)


class Alerts(StatusTestCase):
    def test_unknown_file_alerts_until_it_is_ignored(self):
        self.add_export()
        self.project.write_export("may/Read me.txt", "text\n")
        for _ in range(2):
            self.assert_run("act", ("unknown_file", "may/Read me.txt"))
        self.project.write_export("photos.zip", b"PK\x03\x04damaged")
        self.project.write_config("pipeline.ini", "[pipeline]\nignore = read* | *.zip | *.csv\n")
        self.assert_run("ok")
        self.assertEqual((self.project.read_findings(), self.project.read_row_counts("stock")["kept"]), ([], 10))

    def test_expect_every_from_pipeline_skips_a_source_without_exports(self):
        self.project.write_config("pipeline.ini", "[pipeline]\nexpect_every = 1 day\n")
        self.add_export()
        self.assert_run("ok")
        self.advance_time(23 * HOUR)
        self.assert_run("ok")
        self.advance_time(HOUR - 300)  # the next scheduled run, after a slow fetch
        self.assert_run("act", ("overdue", "stock"))
        self.assertNotIn("overdue", self.project.read_file("reports/summary.json"))
        self.add_export()
        self.assert_run("ok")

    def test_expected_source_without_any_export_is_overdue(self):
        self.project.write_config("sources/stock.ini", "[source]\nexpect_every = 2 weeks\n")
        self.assert_run("ok")
        self.advance_time(15 * DAY)
        self.assert_run("act", ("overdue", "stock"))

    def test_overdue_is_learned_from_seven_arrivals(self):
        self.run_daily(6)
        self.advance_time(2 * DAY)
        self.assert_run("ok")
        self.run_daily(1)  # the longest gap is now 3 days
        self.advance_time(4 * DAY)
        self.assert_run("ok")
        self.advance_time(2 * DAY)
        self.assert_run("act", ("overdue", "stock"))
        self.project.write_config("sources/stock.ini", "[source]\nexpect_every = never\n")
        self.assert_run("ok")

    def test_volume(self):
        self.run_daily(6)
        self.add_export(1)
        self.assert_run("ok")
        for row_counts, is_unusual in ([4], True), ([], False), ([50], False), ([30, 21], True), ([3, 2], False):
            for row_count in row_counts:
                self.add_export(row_count)
            self.assert_run(*(["look", ("volume", "stock")] if is_unusual else ["ok"]))

    def test_invalid_settings(self):
        for line, expected in (("expect_every = 3", "whole number and a unit"), ("expect_every = 0 days", "cannot be"),
                               ("ignore = *.pdf", "[pipeline]")):
            self.project.write_config("sources/stock.ini", f"[source]\n{line}\n")
            self.assertIn(expected, self.project.run_programs(expected_exit_code=2).stderr)


if __name__ == "__main__":
    harness.main()
