"""load plans from transform's delta where that gives the same result, and merges as the receipts predict."""

import json
import random
import re
import signal

import harness
from load_helpers import get_change_counts, query_lines, run_pipeline
from test_fault_injection import run_traced

DDL = "CREATE TABLE stock (id integer PRIMARY KEY, units integer, version integer);"
CONFIG = "[table]\nlatest = version\nwhere = units > 0\n"
USES_DELTA = "comparing only the delta"
ROW_COUNT = 200


class StockTestCase(harness.TestCase):
    def create_stock(self, postgres, config="", ddl=DDL):
        """Returns a project that has loaded ROW_COUNT rows, and whose next transform writes a delta."""
        project = self.create_project(ddl, config={"tables/stock.ini": CONFIG + config}, postgres=postgres)
        self.version = 0
        self.export_units(project, dict.fromkeys(range(ROW_COUNT), 1))
        self.export_units(project, {0: 2})
        project.run_program("load")
        return project

    def export_units(self, project, units):
        """Stages and transforms a newer version of each id in `units`. A row with 0 units leaves processed."""
        self.version += 1
        project.write_export(f"stock_{self.version}.csv",
                             "id,units,version\n" + "".join(f"{key},{count},{self.version}\n" for key, count in units.items()))
        project.run_stage_and_transform()

    def run_load(self, project, expected_path, *arguments):
        """Asserts that load's message about the table contains `expected_path`, and returns the table's statistics."""
        result = project.run_program("load", "--verbose", "--json", *arguments)
        self.assertRegex(result.stderr, f'table "stock": .*{re.escape(expected_path)}')
        self.assertNotIn("for the rows to delete", result.stderr if expected_path == USES_DELTA and not arguments else "")
        return json.loads(result.stdout)["tables"]["stock"]

    def assert_loaded(self, project, other_rows=()):
        expected = [tuple(row.values()) for row in project.read_processed_rows("stock")]
        self.assertCountEqual(project.query_rows("SELECT id, units, version FROM stock"), [*expected, *other_rows])


class Deltas(StockTestCase):
    def test_ids_are_generated_in_the_order_of_a_file_that_is_not_in_key_order(self):
        ddl = "CREATE TABLE stock (number serial PRIMARY KEY, id integer UNIQUE NOT NULL, units integer, version integer);"
        project = self.create_stock(False, "order = id DESC\n", ddl)
        new_ids = range(ROW_COUNT, ROW_COUNT + 5)
        self.export_units(project, dict.fromkeys(new_ids, 1))
        project.run_program("load")
        self.assertEqual(project.query_rows(f"SELECT id FROM stock WHERE id >= {ROW_COUNT} ORDER BY number"),
                         [(str(key),) for key in reversed(new_ids)])

    @harness.for_each_warehouse
    def test_random_nights_with_rows_that_stay(self, postgres):
        rng = random.Random(17)
        project = self.create_stock(postgres, ddl=DDL + "CREATE TABLE theirs (id integer REFERENCES stock);")
        referenced = {1, 2, 3}
        project.execute_sql("INSERT INTO theirs VALUES (1), (2), (3)")
        project.run_program("load")
        loaded = {int(row["id"]): tuple(row.values()) for row in project.read_processed_rows("stock")}
        for _ in range(6):
            units = {key: rng.choice([0, 0, 1, 2]) for key in [*referenced, *rng.sample(range(ROW_COUNT - 8, ROW_COUNT + 8), 8)]}
            self.export_units(project, units)
            rows = {key: (str(key), str(count), str(self.version)) for key, count in units.items() if count}
            deleted = (units.keys() - rows.keys() - referenced) & loaded.keys()
            expected_counts = len(rows.keys() - loaded.keys()), len(rows.keys() & loaded.keys()), len(deleted)
            result = self.run_load(project, USES_DELTA)
            self.assertEqual((get_change_counts(result), result["left"]), (expected_counts, len(referenced - rows.keys())))
            loaded = {key: row for key, row in (loaded | rows).items() if key not in deleted}
            self.assert_loaded(project, [loaded[key] for key in referenced - rows.keys()])
        # A comparison of every row with the log that the deltas wrote finds no further change.
        self.export_units(project, dict.fromkeys(referenced, 5))
        (project.path / "data/cache/delta-stock.csv.json").unlink()
        result = self.run_load(project, "no valid delta")
        self.assertEqual((result["sent"], get_change_counts(result), result["left"]), (3, (0, 3, 0), 0))
        self.assert_loaded(project)

    def test_kept_rows_return_and_are_pruned(self):
        project = self.create_stock(False, "delete = no\n")
        for units, expected in ({1: 0, 2: 0}, (0, 0, 2)), ({1: 4, 3: 0, 900: 1}, (1, 1, 2)):
            self.export_units(project, units)
            result = self.run_load(project, USES_DELTA)
            self.assertEqual((result["inserted"], result["updated"], result["left"]), expected)
        self.assertEqual(self.run_load(project, USES_DELTA, "--prune")["deleted"], 2)
        self.assert_loaded(project)

    def test_identical_keyless_rows_that_stay_are_counted(self):
        config = {"pipeline.ini": "[pipeline]\nmode = snapshot\n", "tables/stock.ini": "[table]\ndelete = no\n"}
        project = self.create_project("CREATE TABLE stock (units integer);", config=config)
        for units, expected in ("1112345678", (10, 0)), ("12345678", (0, 2)), ("112345679", (1, 2)):
            result = run_pipeline(project, {"stock.csv": "\n".join(["units", *units, ""])})["stock"]
            self.assertEqual((result["inserted"], result["left"]), expected)
        self.assertEqual(self.run_load(project, USES_DELTA, "--prune")["deleted"], 2)
        self.assertEqual(query_lines(project, "SELECT units FROM stock ORDER BY 1"), list("112345679"))

    def test_unusable_delta_is_ignored(self):
        project = self.create_stock(False)
        for key, name in enumerate(["added-stock.csv", "removed-stock.csv", "delta-stock.csv.json"]):
            for damage in (lambda path: path.unlink()), (lambda path: path.write_bytes(path.read_bytes()[:-2] + b"x\n")):
                self.export_units(project, {key: 7, 10 + self.version: 0})
                damage(project.path / "data/cache" / name)
                self.assertEqual(get_change_counts(self.run_load(project, "no valid delta")), (0, 1, 1))
        self.export_units(project, {5: 8})
        self.export_units(project, {6: 8})
        self.assertEqual(get_change_counts(self.run_load(project, "does not have the delta's base")), (0, 2, 0))
        self.assert_loaded(project)

    @harness.for_each_warehouse
    def test_edited_file_or_corrupt_receipt_is_refused(self, postgres):
        project = self.create_stock(postgres)
        self.export_units(project, {1: 7})
        text = project.read_processed_text("stock")
        project.write_file("data/processed/stock.csv", text.replace("\n50,1,", "\n50,9,"))
        for arguments in ["--dry-run"], []:
            messages = project.run_program("load", "--verbose", *arguments, expected_exit_code=2).stderr
            self.assertRegex(messages, f"(?s){USES_DELTA}.*not as transform wrote it")
        self.assertEqual(project.query_value("SELECT units FROM stock WHERE id = 1"), "1")
        project.write_file("data/processed/stock.csv", text)
        project.execute_sql("DELETE FROM _sluice_rows")
        self.assertIn("is corrupt", project.run_program("load", expected_exit_code=3).stderr)

    @harness.for_each_warehouse
    def test_kill_around_the_commit(self, postgres):
        project = self.create_stock(postgres)
        project.run_program("load")  # only the second load compares every definition
        syscall, commit_pattern = ("sendto", "COMMIT") if postgres else ("fdatasync", "warehouse.db>")
        self.export_units(project, {1: 0, 2: 9, 901: 1})
        _, trace = run_traced(project, "load", "-e", f"trace={syscall}")
        commit_number = next(number for number, line in enumerate(trace.splitlines(), 1) if commit_pattern in line)
        for number in range(commit_number - 2 + postgres, commit_number + 1 + postgres):
            self.export_units(project, {10 * self.version: 0, 2: number, 900 + self.version: 1})
            result, _ = run_traced(project, "load", "-e", f"trace={syscall}", "-e", f"inject={syscall}:signal=KILL:when={number}",
                                   arguments=["--verbose"])
            self.assertEqual(result.returncode, -signal.SIGKILL)
            self.assertIn(USES_DELTA, result.stderr)
            project.run_program("load")
            self.assert_loaded(project)

    @harness.for_each_warehouse
    def test_row_of_another_writer_is_tried_again(self, postgres):
        project = self.create_stock(postgres)
        project.execute_sql("INSERT INTO stock VALUES (900, 5, 99), (901, 5, 0)")
        project.run_program("load")
        self.export_units(project, {1: 3, 900: 3, 901: 3, 902: 3})
        result = self.run_load(project, USES_DELTA)
        self.assertEqual((get_change_counts(result), result["outranked"]), ((1, 2, 0), 1))
        self.export_units(project, {2: 3})
        self.assertEqual(self.run_load(project, "another writer's rows")["outranked"], 1)


class Predictions(harness.TestCase):
    def test_existing_key_is_found_where_no_index_refuses_it_at_once(self):
        ddl = """CREATE TABLE deferred (id integer PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, units integer);
                 CREATE TABLE inherited (id integer PRIMARY KEY, units integer);
                 CREATE TABLE numbered (id integer PRIMARY KEY, units integer, number serial);"""
        tables = "deferred", "inherited", "numbered"
        project = self.create_project(ddl, postgres=True)
        run_pipeline(project, {f"{table}_1.csv": "id,units\n1,1\n" for table in tables})
        project.execute_sql("""CREATE TABLE heir () INHERITS (inherited); INSERT INTO heir VALUES (3, 0);
                               INSERT INTO deferred VALUES (3, 0); INSERT INTO numbered VALUES (3, 0, -1);""")
        result = run_pipeline(project, {f"{table}_2.csv": "id,units\n1,2\n2,2\n3,2\n" for table in tables})
        for table in tables:
            self.assertEqual(get_change_counts(result[table]), (1, 2, 0))
            self.assertEqual(query_lines(project, f"SELECT id, units FROM {table} ORDER BY 1"), ["1 2", "2 2", "3 2"])
        self.assertEqual(project.query_value("SELECT number FROM numbered WHERE id = 2"), "2")

    def test_postgres_looks_up_only_the_updated_rows_once(self):
        project = self.create_project(DDL, config={"tables/stock.ini": CONFIG}, postgres=True)
        run_pipeline(project, {"stock_1.csv": "id,units,version\n" + "".join(f"{n},1,1\n" for n in range(20000))})
        project.execute_sql("""
            CREATE TABLE scans (scan_count bigint);
            CREATE FUNCTION log_scans() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                INSERT INTO scans SELECT idx_scan FROM pg_stat_xact_user_tables WHERE relname = 'stock';
                RETURN NULL; END $$;
            CREATE TRIGGER log_scans AFTER INSERT ON _sluice_loads EXECUTE FUNCTION log_scans();""")
        result = run_pipeline(project, {"stock_2.csv": "id,units,version\n" + "".join(f"{n},2,2\n" for n in range(0, 40000, 400))})
        self.assertEqual(get_change_counts(result["stock"]), (50, 50, 0))
        self.assertIn(int(project.query_value("SELECT scan_count FROM scans")), range(50, 60))


if __name__ == "__main__":
    harness.main()
