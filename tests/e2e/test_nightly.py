"""bin/nightly in its installed layout, started with an empty environment as under cron."""

import datetime
import fcntl
import json
import os
import re
import shutil
import subprocess
import zoneinfo

import harness

DDL = "CREATE TABLE stock (sku text PRIMARY KEY, units integer);"
MUG, JAR = "sku,units\nMUG,1\n", "sku,units\nJAR,2\n"
HELD = "sku,units\nPOT,many\n"
NOTIFY = "NOTIFY_COMMAND='cat > told; echo $SLUICE_EXIT >> codes'\n"


class NightlyTestCase(harness.TestCase):
    def setUp(self):
        self.home = self.create_temp_directory()
        install_directory = self.home / "my programs"
        install_directory.mkdir()
        shutil.copy(harness.ROOT / "bin/nightly", install_directory)
        for program in harness.PROGRAMS:
            (install_directory / program).symlink_to(harness.BIN / program)
        (self.home / "nightly").symlink_to(install_directory / "nightly")
        self.project = self.create_project(DDL)

    def run_nightly(self, *arguments, expected_exit_code=0):
        sanitizers = [f"{name}={value}" for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")]
        return harness.run_command("env", "-i", f"HOME={self.home}", *sanitizers, self.home / "nightly", "-C", self.project.path,
                                   *arguments, expected_exit_code=expected_exit_code, cwd="/")

    def query_loaded_skus(self):
        return [sku for (sku,) in self.project.query_rows("SELECT sku FROM stock ORDER BY sku")]

    def assert_status(self, **expected):
        status = self.project.read_status()
        self.assertEqual({key: status[key] for key in expected}, expected, status)

    def replace_program(self, name, script):
        path = self.home / "my programs" / name
        path.unlink()
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o700)

    def read_logs(self):
        return "".join(path.read_text() for path in sorted((self.project.path / "data/logs").glob("????-??-??.log")))


class Nightly(NightlyTestCase):
    def test_successful_run_is_silent_and_logged(self):
        self.project.write_export("stock.csv", MUG)
        self.project.write_file(".env", NOTIFY)
        result = self.run_nightly()
        self.assertEqual((result.stdout, result.stderr, self.query_loaded_skus()), ("", "", ["MUG"]))
        self.assertFalse((self.project.path / "told").exists())
        self.assertRegex(self.read_logs(), r"(?s) stage\n.*stock.csv.* transform\n.* load\n.*exit 0\n$")
        self.assertEqual((self.project.path / "data/logs").stat().st_mode & 0o077, 0)

    def test_data_error_continues_and_notifies(self):
        self.project.write_export("stock_1.csv", MUG)
        self.project.write_export("stock $(touch ran).csv", HELD)
        self.project.write_file(".env", NOTIFY)
        result = self.run_nightly(expected_exit_code=1)
        self.assertEqual((self.query_loaded_skus(), self.project.read_file("codes")), (["MUG"], "1\n"))
        self.assertIn("stock $(touch ran).csv", self.project.read_file("told"))
        self.assertEqual(result.stderr, self.project.read_file("told"))
        self.assertFalse((self.project.path / "ran").exists())

    def test_strict_notifies_of_a_rejected_row(self):
        self.project.write_export("stock.csv", MUG + "JAR,some\n")
        self.run_nightly()
        self.run_nightly("--strict", expected_exit_code=1)
        self.assert_status(verdict="act", exit=1, loaded=True, step="transform")

    def test_invalid_config_stops_run(self):
        self.project.write_config("sources/stock.ini", "[source]\nfils = a\n")
        self.project.write_file(".env", NOTIFY)
        self.run_nightly(expected_exit_code=2)
        self.assertIn("stock.ini:2", self.project.read_file("told"))
        self.assertNotIn(" transform\n", self.read_logs())
        self.assert_status(verdict="act", exit=2, loaded=False, step="stage", report=None)
        self.assertIn("stock.ini:2", self.project.read_status()["message"])
        self.assertIn("stock.ini:2", self.project.read_file("reports/index.html"))

    def test_config_error_in_transform_replaces_a_good_status(self):
        self.project.write_export("stock.csv", MUG)
        self.run_nightly()
        self.assert_status(verdict="ok", exit=0, loaded=True, step=None, message=None)
        self.project.write_config("tables/stock.ini", "[set]\nunits = no_such_function(units)\n")
        self.run_nightly(expected_exit_code=2)
        self.assert_status(verdict="act", exit=2, loaded=False, step="transform", tables={})
        self.assertIn("no_such_function", self.project.read_status()["message"])

    def test_killed_run_is_recorded_as_unfinished(self):
        self.project.write_export("stock.csv", MUG)
        self.run_nightly()
        self.replace_program("transform", "kill -KILL $PPID")
        self.run_nightly(expected_exit_code=-9)
        self.assert_status(verdict="act", exit=None, loaded=False, step="nightly")

    def test_notify_on_selects_the_verdicts_that_notify(self):
        for notify_on, expected in ("", "look act"), ("look", "look act"), ("act", "act"), ("ok", "look ok act"):
            with self.subTest(notify_on):
                self.project = self.create_project(DDL, {"stock.csv": MUG + "JAR,some\n"})
                self.project.write_file(".env", f"NOTIFY_ON={notify_on}\nNOTIFY_COMMAND='echo $SLUICE_VERDICT >> verdicts'\n")
                outputs = {"look": self.run_nightly().stderr, "ok": self.run_nightly().stderr}
                self.project.write_export("renamed.csv", JAR)
                outputs["act"] = self.run_nightly(expected_exit_code=1).stderr
                self.assertEqual(self.project.read_file("verdicts").split(), expected.split())
                self.assertEqual([verdict for verdict, output in outputs.items() if output], expected.split())
                self.assertIn('"renamed.csv" matches no source', outputs["act"])
                self.assert_status(verdict="act", exit=1, loaded=True)

    def test_invalid_notify_on_is_a_config_error(self):
        self.project.write_file(".env", NOTIFY + "NOTIFY_ON=always\n")
        self.run_nightly(expected_exit_code=2)
        self.assertIn("NOTIFY_ON must be", self.project.read_file("told"))
        self.assert_status(verdict="act", exit=2, loaded=False, step="settings")

    def test_scheduled_time_occurs_once_a_day_in_every_time_zone(self):
        hour, minute = map(int, re.search(r"OnCalendar=\S+ (\d+):(\d+)", (harness.ROOT / "scripts/sluice@.timer").read_text()).groups())
        self.assertIn(f"\n{minute} {hour} * * * ", (harness.ROOT / "scripts/sluice.crontab").read_text())
        times = [datetime.datetime(2027, 1, 1, hour, minute) + datetime.timedelta(days=day) for day in range(365)]
        for zone in map(zoneinfo.ZoneInfo, zoneinfo.available_timezones()):
            # The offset of a skipped or repeated time depends on `fold`.
            self.assertEqual([time for time in times if zone.utcoffset(time) != zone.utcoffset(time.replace(fold=1))], [], zone)

    def test_env_file_accepts_windows_encodings_and_is_never_executed(self):
        self.project.write_export("stock.csv", HELD)
        text = "# ours\nDATABASE_URL=\nOTHER=$(touch ran)`touch ran`\n" + NOTIFY
        for encoding in "utf-8-sig", "utf-16":
            self.project.write_file(".env", text.replace("\n", "\r\n").encode(encoding))
            self.run_nightly(expected_exit_code=1)
        self.assertEqual(self.project.read_file("codes"), "1\n1\n")
        self.assertFalse((self.project.path / "ran").exists())

    def test_concurrent_run_is_rejected(self):
        self.project.write_export("stock.csv", MUG)
        with self.project.write_file("data/nightly.lock", "").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.assertIn("still running", self.run_nightly(expected_exit_code=3).stderr)
        self.assertFalse((self.project.path / "data/staging").exists())

    def test_interrupted_run_is_reported_and_releases_lock(self):
        self.project.write_export("stock.csv", MUG)
        transform = self.home / "my programs/transform"
        self.replace_program("transform", "kill -TERM $PPID")
        self.assertIn("interrupted", self.run_nightly(expected_exit_code=3).stderr)
        self.assertNotIn(" load\n", self.read_logs())
        self.assert_status(verdict="act", exit=3, loaded=False)
        transform.unlink()
        transform.symlink_to(harness.BIN / "transform")
        self.run_nightly()
        self.assertEqual(self.query_loaded_skus(), ["MUG"])

    def test_database_url_is_read_from_env_file_and_password_is_not_logged(self):
        self.project = self.create_project(DDL, {"stock.csv": MUG}, postgres=True)
        url = "DATABASE_URL=postgresql://{PGUSER}:{PGPASSWORD}@{PGHOST}:{PGPORT}/".format(**self.project.env)
        self.project.write_file(".env", url + "absent")
        output = self.run_nightly(expected_exit_code=3).stderr
        self.assertIn("absent", output)
        self.assert_status(verdict="act", exit=3, loaded=False, step="load")
        output += self.project.read_file("reports/status.json")
        self.project.write_file(".env", url + self.project.database)
        self.assertEqual((self.run_nightly().stderr, self.query_loaded_skus()), ("", ["MUG"]))
        self.assertNotIn(self.project.env["PGPASSWORD"], output + self.read_logs())

    def test_unwritable_log_is_reported_and_run_continues(self):
        self.project.write_export("stock.csv", MUG)
        self.project.write_file("data/logs", "not a folder")
        self.project.write_file(".env", NOTIFY)
        self.run_nightly(expected_exit_code=3)
        self.assertIn("cannot write", self.project.read_file("told"))
        self.assertEqual(self.query_loaded_skus(), ["MUG"])

    def test_notify_command_failure_fails_run(self):
        self.project.write_export("stock.csv", HELD)
        self.project.write_file(".env", "NOTIFY_COMMAND=false\n")
        self.assertIn("NOTIFY_COMMAND failed", self.run_nightly(expected_exit_code=3).stderr)
        self.assert_status(verdict="act", exit=3, loaded=True, step="notify")

    def test_usage_errors_create_no_files(self):
        self.assertIn("--frob", self.run_nightly("--frob", expected_exit_code=2).stderr)
        self.assertIn("cannot enter", self.run_nightly("-C", self.home / "absent", expected_exit_code=2).stderr)
        self.assertIn("no ddl.sql", self.run_nightly("-C", self.home, expected_exit_code=2).stderr)
        self.assertFalse((self.home / "data").exists())

    def test_database_url_is_not_shown(self):
        self.assertEqual(self.project.run_program("stage", "--setting", "DATABASE_URL", expected_exit_code=2,
                                                  env={"DATABASE_URL": "postgresql://u:secret@/d"}).stdout, "")


@harness.require_program("rclone")
class LocalRemotes(NightlyTestCase):
    def test_fetch_and_publish(self):
        self.project.write_file(".env", "FETCH_FROM=far in\nPUBLISH_TO=far out\n")
        self.project.write_file("far in/may/stock 1.csv", MUG)
        self.assertEqual(self.run_nightly().stderr, "")
        fetched = self.project.path / "data/import_manual/may/stock 1.csv"
        before = fetched.stat().st_ctime_ns
        self.project.write_file("far in/stock_2.csv", JAR)
        self.run_nightly()
        self.assertEqual((self.query_loaded_skus(), fetched.stat().st_ctime_ns), (["JAR", "MUG"], before))
        self.assertEqual(self.project.read_file("far out/processed/stock.csv"), self.project.read_processed_text("stock"))
        for name in "processed/manifest.json", "reports/summary.json", "reports/index.html":
            self.assertTrue((self.project.path / "far out" / name).is_file(), name)

    def test_failed_fetch_is_a_failure_and_local_exports_still_load(self):
        self.project.write_export("stock_1.csv", MUG)
        self.project.write_export(".incoming/stock_2.csv", JAR[:-3])  # partial file left by a killed fetch
        self.project.write_file(".env", "FETCH_FROM=absent\n" + NOTIFY)
        self.run_nightly(expected_exit_code=3)
        self.assertIn("fetch failed", self.project.read_file("told"))
        self.assert_status(verdict="act", exit=3, loaded=True, step="fetch")
        self.assertEqual(self.query_loaded_skus(), ["MUG"])

    def test_publish_failure_is_reported_without_secrets(self):
        self.project.write_file(".env", "PUBLISH_TO=:nosuch,account=a,key=hush+/==,sas_url='x?sv=1&sig=hush':box\n")
        output = self.run_nightly(expected_exit_code=3).stderr + self.read_logs()
        self.assertIn("publish failed", output)
        self.assert_status(verdict="act", exit=3, loaded=True, step="publish")
        self.assertNotIn("hush", output + self.project.read_file("reports/status.json"))

    def test_only_loaded_tables_are_published_and_only_own_files_are_removed(self):
        self.project.write_file("ddl.sql", DDL + 'CREATE TABLE "old [*]" (id integer); CREATE TABLE private (id integer);')
        self.project.write_config("tables/private.ini", "[table]\nload = no\n")
        self.project.write_file(".env", "PUBLISH_TO=out\n")
        directory = self.project.write_file("out/processed/old notes.csv", "not from this project").parent
        self.run_nightly()
        self.assertEqual(sorted(os.listdir(directory)), ["manifest.json", "old [*].csv", "old notes.csv", "stock.csv"])
        self.project.write_file("ddl.sql", DDL + "CREATE TABLE private (id integer);")
        self.run_nightly()
        self.assertEqual(sorted(os.listdir(directory)), ["manifest.json", "old notes.csv", "stock.csv"])
        self.assertEqual([table["table"] for table in json.loads((directory / "manifest.json").read_text())["tables"]], ["stock"])

    def test_kill_while_publishing_is_recorded_as_unfinished(self):
        self.project.write_export("stock.csv", MUG)
        self.project.write_file(".env", "PUBLISH_TO=out\n")
        self.replace_program("load", f"""[ "$1" != --list-published ] || {{ kill -KILL "$(cat nightly.pid)"; exit 3; }}\nexec '{harness.BIN}/load' "$@" """)
        harness.run_command("sh", "-c", 'echo $$ > nightly.pid; exec "$0"', self.home / "nightly", cwd=self.project.path,
                            expected_exit_code=-9)
        self.assert_status(verdict="act", exit=None, loaded=True, step="publish")

    def test_published_status_is_final_also_after_a_failure(self):
        self.project.write_export("stock.csv", MUG + "JAR,some\n")
        for setting, exit_code, verdict in ("", 0, "look"), ("DATABASE_URL=no address", 2, "act"):
            self.project.write_file(".env", f"PUBLISH_TO=out\n{setting}\n")
            self.run_nightly(expected_exit_code=exit_code)
            self.assert_status(verdict=verdict, exit=exit_code)
            for name in "reports/status.json", "reports/index.html":
                self.assertEqual(self.project.read_file(f"out/{name}"), self.project.read_file(name))
        self.project.write_config("sources/stock.ini", "[source]\nfils = a\n")
        self.run_nightly(expected_exit_code=2)
        self.assertIn("stock.ini:2", self.project.read_file("out/reports/index.html"))

    def test_change_of_the_same_size_is_transferred_over_webdav(self):
        export = self.project.write_file("served/in/stock.csv", MUG)
        server = subprocess.Popen(["rclone", "serve", "webdav", "--config", "", "--addr", "127.0.0.1:0", "--dir-cache-time", "0s", "served"],
                                  env=harness.build_environment(), cwd=self.project.path, stderr=subprocess.PIPE, text=True)
        self.addCleanup(server.communicate)
        self.addCleanup(server.kill)
        url = next(match[0] for line in server.stderr if (match := re.search(r"http://127.0.0.1:\d+", line)))
        self.project.write_file(".env", f"FETCH_FROM=:webdav,url='{url}':in\nPUBLISH_TO=:webdav,url='{url}':out\n")
        for text in MUG, MUG.replace("1", "2"):
            export.write_text(text)
            self.run_nightly()
            self.assertEqual(self.project.read_file("served/out/processed/stock.csv"), text)


@harness.require_program("rclone")
@harness.require_program("azurite-blob")
class Azure(NightlyTestCase):
    def setUp(self):
        super().setUp()
        server = subprocess.Popen([harness.find_program("azurite-blob"), "--blobHost", "127.0.0.1", "--blobPort", "0", "--silent",
                                   "--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"],
                                  env=harness.build_environment(), cwd=self.home, stdout=subprocess.PIPE, text=True)
        self.addCleanup(server.communicate)
        self.addCleanup(server.kill)
        address = next(match[1] for line in server.stdout if (match := re.search(r"listens on (http://\S+)", line)))
        self.config_path = self.home / ".config/rclone/rclone.conf"
        self.config_path.parent.mkdir(parents=True)
        self.config_path.write_text(f"[azure]\ntype = azureblob\nuse_emulator = true\nendpoint = {address}/devstoreaccount1\n")

    def run_rclone(self, *arguments):
        return harness.run_command("rclone", "--config", self.config_path, *arguments).stdout

    def test_fetch_publish_and_nonexistent_path(self):
        self.run_rclone("copyto", self.project.write_file("upload", MUG), "azure:exports/shop/stock.csv")
        self.project.write_file(".env", "FETCH_FROM=azure:exports/shop\nPUBLISH_TO=azure:results\n")
        self.assertEqual(self.run_nightly().stderr, "")
        self.assertEqual(self.run_rclone("cat", "azure:results/processed/stock.csv"), MUG)
        for mistyped in "azure:exports/shpo", "azure:exprots":
            self.project.write_file(".env", f"FETCH_FROM={mistyped}\n")
            self.assertIn("fetch failed", self.run_nightly(expected_exit_code=3).stderr)


if __name__ == "__main__":
    harness.main()
