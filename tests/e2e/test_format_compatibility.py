"""The current programs correctly read and update the projects that earlier releases wrote in tests/stored."""

import json
import shutil
import sqlite3
from contextlib import closing

import harness

STORED_DIRECTORIES = sorted(path.parent for path in (harness.ROOT / "tests/stored").glob("*/ddl.sql"))
EXPECTED_ROWS = {"buyers": ["1 Ilse 2024-03-02", "2 łucja 2024-03-01"], "prices": ["JAR 12", "MUG 4.75"],
                 "tips": ["1 2", "1 2", "2 7"]}


def read_warehouse_rows(project):
    return {table: sorted(" ".join(row) for row in project.query_rows(f"SELECT * FROM {table}")) for table in EXPECTED_ROWS}


def query_ledger(project, sql):
    with closing(sqlite3.connect(project.path / "data/ledger.db")) as ledger:
        return ledger.execute(sql).fetchall()


class StoredProjects(harness.TestCase):
    def copy_stored_project(self, directory):
        return harness.Project(shutil.copytree(directory, self.create_temp_directory() / "project"))

    def copy_stored_projects(self):
        self.assertTrue(STORED_DIRECTORIES)
        return map(self.copy_stored_project, STORED_DIRECTORIES)

    def test_run_without_new_exports_changes_nothing(self):
        for project in self.copy_stored_projects():
            self.assertEqual(read_warehouse_rows(project), EXPECTED_ROWS)
            runs = query_ledger(project, "SELECT program, started FROM runs ORDER BY id")
            project.run_stage_and_transform(expected_exit_code=1)
            self.assertEqual([(row["file"], row["line"], row["rule"]) for row in project.read_findings(action="rejected")],
                             [("buyers_1.csv", "4", "malformed"), ("tips.csv", "4", "foreign_key")])
            self.assertEqual([row["file"] for row in project.read_findings(action="held")], ["buyers_3.csv"])
            expected_exit_code = 0 if (project.path / "config/tables/prices.ini").exists() else 1  # delete = no, or a row awaits --prune
            load_stats = json.loads(project.run_program("load", "--json", expected_exit_code=expected_exit_code).stdout)["tables"]
            self.assertEqual({table: (stats["inserted"], stats["updated"], stats["left"]) for table, stats in load_stats.items()},
                             {"buyers": (0, 0, 0), "prices": (0, 0, 1), "tips": (0, 0, 0)})
            self.assertEqual(read_warehouse_rows(project), EXPECTED_ROWS)
            self.assertEqual(query_ledger(project, "SELECT program, started FROM runs ORDER BY id")[:-3], runs)

    def test_next_run_extends_stored_state(self):
        for project in self.copy_stored_projects():
            project.write_export("prices.csv", "sku,price\nMUG,4.50\nJAR,12.00\n")  # identical to an earlier version, so not the newest snapshot
            project.write_export("tips_test.csv", "buyer,coins\n1,999\n")  # forgotten
            project.write_export("tips.csv", "buyer,coins\n1,2\n1,2\n9,5\n2,7\n3,1\n")
            project.write_export("buyers_4.csv", "id,name,seen\n9,Corin,2024-03-03\n")
            project.write_config("sources/buyers.ini", "[columns]\nid = id | number\n")  # also restores the original encoding
            project.run_stage_and_transform()
            project.run_program("load", "--prune")
            self.assertEqual(read_warehouse_rows(project), {
                "buyers": ["1 Ilse 2024-03-02", "2 ³ucja 2024-03-01", "3 Maud 2024-03-02", "9 Corin 2024-03-03"],
                "prices": ["MUG 4.75"], "tips": ["1 2", "1 2", "2 7", "3 1", "9 5"]})

    def test_rows_left_by_first_release_are_deleted_only_by_prune(self):
        project = self.copy_stored_project(harness.ROOT / "tests/stored/0.1.0")
        project.write_export("prices.csv", "sku,price\nPOT,3.00\n")
        self.assertIn("--prune", project.run_programs(expected_exit_code=1).stderr)
        self.assertEqual(read_warehouse_rows(project)["prices"], ["JAR 12", "POT 3"])
        project.run_program("load", expected_exit_code=1)
        project.run_program("load", "--prune")
        self.assertEqual(read_warehouse_rows(project)["prices"], ["POT 3"])

    def test_lost_staging_is_refused(self):
        for project in self.copy_stored_projects():
            shutil.rmtree(project.path / "data/staging")
            project.write_export("prices.csv", "sku,price\nPOT,3.00\n")
            self.assertIn("--keep-existing", project.run_programs(expected_exit_code=2).stderr)
            self.assertEqual(read_warehouse_rows(project), EXPECTED_ROWS)

    def test_newer_format_versions_are_rejected_without_changes(self):
        def create_version_setter(name, field):
            return lambda project: project.write_file(name, json.dumps(json.loads(project.read_file(name)) | {field: 999}))

        def read_data_files(project):
            return {path: path.read_bytes() for path in project.path.glob("data/**/*.[cj]s*") if path.name != "history.json"}

        initial_project = self.copy_stored_project(STORED_DIRECTORIES[-1])
        initial_project.write_export("buyers_3.csv", "id,name,seen\n3,Maud,2024-03-02\n")
        initial_project.run_stage_and_transform()
        for programs, set_newer_version in (
                (("stage", "transform"), create_version_setter("data/staging/manifest.json", "version")),
                (("load",), create_version_setter("data/processed/manifest.json", "format")),
                (("load",), create_version_setter("data/loaded.json", "format")),
                (("load",), lambda project: project.execute_sql("UPDATE _sluice_loads SET version = 999")),
                (harness.PROGRAMS, lambda project: query_ledger(project, "PRAGMA user_version = 999"))):
            project = self.copy_stored_project(initial_project.path)
            project.write_export("tips_2.csv", "buyer,coins\n1,1\n")
            set_newer_version(project)
            before = read_data_files(project)
            for program in programs:
                result = project.run_program(program, expected_exit_code=None)
                self.assertTrue(result.returncode in (2, 3) and "newer" in result.stderr, result)
                self.assertEqual((read_data_files(project), read_warehouse_rows(project)), (before, EXPECTED_ROWS))


if __name__ == "__main__":
    harness.main()
