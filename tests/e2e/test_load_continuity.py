"""Deletion by default never loses a row that staging cannot make again, whichever state was lost, restored or copied."""

import itertools
import random
import shutil
from collections import Counter

import harness
from load_helpers import query_lines, run_pipeline

DDL = """CREATE TABLE orders (id integer PRIMARY KEY, state text);
         CREATE TABLE menu (dish text PRIMARY KEY, serves integer);
         CREATE TABLE tips (coins integer);"""
CONFIG = {"tables/orders.ini": "[table]\nwhere = state <> 'cancelled'\n", "sources/menu.ini": "[source]\nmode = snapshot\n",
          "sources/tips.ini": "[source]\noverlap = append\n"}
TABLES = "orders", "menu", "tips"
STATE_PATHS = {"staging": "data/staging", "cache": "data/cache", "id": "data/loaded.json", "warehouse": "data/warehouse.db"}
VERSIONS = "current", "lost", "restored", "copied"
SAMPLE_SIZE = 10


def build_exports(suffix, orders, menu, tips):
    files = {"orders": f"id,state {orders}", "menu": f"dish,serves {menu}", "tips": f"coins {tips}"}
    return {f"{table}_{suffix}.csv": text.replace(" ", "\n") + "\n" for table, text in files.items()}


FIRST_RUN = build_exports(1, "1,paid 2,paid 3,paid", "soup,1 pie,1 tart,1", "1 1 2")
SECOND_RUN = build_exports(2, "1,refunded 4,paid", "soup,2 pie,2 stew,2", "3")
SECOND_RUN_OF_COPY = build_exports(2, "2,cancelled 5,paid", "soup,3 flan,3", "4")
THIRD_RUN = build_exports(3, "3,cancelled 6,paid", "soup,4 rice,4", "1 5")


def read_warehouse(project):
    return {table: sorted(query_lines(project, f"SELECT * FROM {table}")) for table in TABLES}


def read_processed(project):
    return {table: sorted(" ".join(row.values()) for row in project.read_processed_rows(table)) for table in TABLES}


def count_keys(rows_by_table):
    return Counter((table, row.split()[0]) for table, rows in rows_by_table.items() for row in rows)


def remove_path(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def load_exports(project, exports, *arguments):
    """Deletes the exports afterwards, so that staging is their only copy."""
    run_pipeline(project, exports, *arguments)
    for name in exports:
        (project.path / "data/import_manual" / name).unlink()


class Continuity(harness.TestCase):
    def clone_database(self, database):
        name = self.create_database()
        harness.run_psql("postgres", f"DROP DATABASE {name}; CREATE DATABASE {name} TEMPLATE {database}")
        return name

    def clone_project(self, project, database):
        return harness.Project(shutil.copytree(project.path, self.create_temp_directory() / "project"), database)

    def create_versions(self, postgres):
        """Returns a project after two runs, its backup after one, and a copy of that backup that diverged."""
        current = self.create_project(DDL, config=CONFIG, postgres=postgres)
        load_exports(current, FIRST_RUN)
        restored, copied = (self.clone_project(current, self.clone_database(current.database) if postgres else None) for _ in range(2))
        load_exports(current, SECOND_RUN)
        (copied.path / "data/loaded.json").unlink()  # the copy gets another project id
        load_exports(copied, SECOND_RUN_OF_COPY)
        return {"current": current, "restored": restored, "copied": copied}

    def assemble_project(self, projects, choice, postgres):
        project = self.create_project(DDL, THIRD_RUN, CONFIG, postgres and choice["warehouse"] == "lost")
        for name, version in choice.items():
            if version == "lost":
                continue
            if postgres and name == "warehouse":
                project = harness.Project(project.path, self.clone_database(projects[version].database))
                continue
            source = projects[version].path / STATE_PATHS[name]
            (shutil.copytree if source.is_dir() else shutil.copy)(source, project.path / STATE_PATHS[name])
        return project

    def check_combination(self, projects, contents, choice, postgres):
        project = self.assemble_project(projects, choice, postgres)
        staging, warehouse = choice["staging"], choice["warehouse"]
        result = project.run_programs(expected_exit_code=None)
        if warehouse in ("lost", staging) or warehouse == "restored" and staging != "lost":
            self.assertEqual((result.returncode, read_warehouse(project)), (0, read_processed(project)), result.stderr)
            return
        has_same_id = choice["id"] != "lost" and (choice["id"] == "copied") == (warehouse == "copied")
        if staging != "lost" or has_same_id:
            self.assertEqual((result.returncode, read_warehouse(project)), (2, contents[warehouse]), result.stderr)
            result = project.run_program("load", "--keep-existing")
        self.assertEqual(result.returncode, 0, result.stderr)
        project.run_program("load")
        self.assertGreaterEqual(count_keys(read_warehouse(project)), count_keys(contents[warehouse]) | count_keys(read_processed(project)))

    @harness.for_each_warehouse
    def test_each_combination_of_lost_restored_and_copied_state(self, postgres):
        projects = self.create_versions(postgres)
        contents = {version: read_warehouse(project) for version, project in projects.items()}
        # An orthogonal array: any three of the four states occur in every combination of their versions.
        choices = [{name: VERSIONS[index] for name, index in zip(STATE_PATHS, indexes)}
                   for indexes in itertools.product(range(len(VERSIONS)), repeat=len(STATE_PATHS)) if sum(indexes) % len(VERSIONS) == 0]
        for choice in random.Random(12).sample(choices, SAMPLE_SIZE) if postgres or harness.SANITIZER else choices:
            with self.subTest(**choice):
                self.check_combination(projects, contents, choice, postgres)

    def test_restaging_under_the_same_run_number_is_refused_until_prune(self):
        projects = self.create_versions(False)
        project = self.assemble_project(projects, {"staging": "restored", "id": "current", "warehouse": "current"}, False)
        self.assertIn("--keep-existing", project.run_programs(expected_exit_code=2).stderr)
        project.run_program("load", "--prune", "--keep-existing", expected_exit_code=2)
        project.run_program("load", "--prune")
        self.assertEqual(read_warehouse(project), read_processed(project))
        project.run_program("load")

    def test_backup_from_before_forget_is_refused(self):
        project = self.create_versions(False)["current"]
        backup = self.clone_project(project, None)
        project.run_program("stage", "--forget", "orders_2.csv")
        run_pipeline(project)
        shutil.copy(project.path / "data/warehouse.db", backup.path / "data")
        backup.run_programs(expected_exit_code=2)
        self.assertEqual(read_warehouse(backup), read_processed(project))

    def test_receipt_adopted_by_its_rows_needs_prune_to_delete(self):
        project = self.create_project(DDL, config=CONFIG)
        load_exports(project, FIRST_RUN)
        for name in "staging", "id":
            remove_path(project.path / STATE_PATHS[name])
        load_exports(project, FIRST_RUN)
        self.assertEqual(read_warehouse(project), read_processed(project))
        project.write_export("menu_2.csv", "dish,serves\nsoup,1\npie,1\n")
        self.assertIn("--prune", project.run_programs(expected_exit_code=1).stderr)
        self.assertIn("tart 1", read_warehouse(project)["menu"])
        project.run_program("load", "--prune")
        load_exports(project, THIRD_RUN)
        self.assertEqual(read_warehouse(project), read_processed(project))


if __name__ == "__main__":
    harness.main()
