"""load deletes the rows that processed no longer has, and the exceptions."""

import gzip
import shutil
import uuid

import harness
from load_helpers import STOCK_DDL, get_change_counts, query_lines, run_pipeline

SNAPSHOTS = {"pipeline.ini": "[pipeline]\nmode = snapshot\n"}
SCAN_MESSAGE = "for the rows to delete"


def run_verbose(project, exports=None, expected_exit_code=0):
    for name, content in (exports or {}).items():
        project.write_export(name, content)
    return project.run_programs("--verbose", expected_exit_code=expected_exit_code).stderr


class Deletion(harness.TestCase):
    @harness.for_each_warehouse
    def test_rows_are_found_by_key_and_retried_by_key(self, postgres):
        ddl = """CREATE TABLE items (id serial PRIMARY KEY, sku text NOT NULL UNIQUE);
                 CREATE TABLE sales (item_id integer REFERENCES items, day date, PRIMARY KEY (item_id, day));"""
        config = SNAPSHOTS | {"tables/sales.ini": "[set]\nitem_id = lookup(items.id, sku => sku)\n"}
        project = self.create_project(ddl, config=config, postgres=postgres)
        run_pipeline(project, {"items.csv": 'sku\nA\n"B,""1"\nC\n', "sales.csv": "sku,day\nA,2024-01-01\nA,2024-01-02\nC,2024-01-01\n"})
        project.execute_sql("CREATE TABLE theirs (id integer REFERENCES items ON DELETE CASCADE);"
                            "INSERT INTO theirs SELECT id FROM items WHERE sku LIKE 'B%'")
        messages = run_verbose(project, {"items.csv": "sku\nA\n", "sales.csv": "sku,day\nA,2024-01-02\n"}) + run_verbose(project)
        self.assertEqual(messages.count("other rows refer to them"), 2)
        self.assertEqual(query_lines(project, "SELECT sku, day FROM items LEFT JOIN sales ON id = item_id ORDER BY 1"), ["A 2024-01-02", 'B,"1 -'])
        project.execute_sql("DELETE FROM theirs")
        messages += run_verbose(project)
        self.assertEqual(query_lines(project, "SELECT sku FROM items"), ["A"])
        self.assertNotIn(SCAN_MESSAGE, messages)
        self.assertEqual(list(project.path.glob("data/cache/previous-*")), [])

    def test_lost_or_corrupt_cache_costs_only_a_scan(self):
        for damage_cache in shutil.rmtree, lambda cache: [path.write_text("sku,units,seen\nMUG,,\n") for path in cache.glob("*-stock.csv")]:
            project = self.create_project(STOCK_DDL, config=SNAPSHOTS)
            run_pipeline(project, {"stock.csv": "sku\nMUG\nJAR\n"})
            project.write_export("stock.csv", "sku\nMUG\n")
            project.run_stage_and_transform()
            damage_cache(project.path / "data/cache")
            self.assertIn(SCAN_MESSAGE, project.run_program("load", "--verbose").stderr)
            self.assertEqual(query_lines(project, "SELECT sku FROM stock"), ["MUG"])

    def test_postgres_reads_only_the_deleted_rows(self):
        project = self.create_project(STOCK_DDL, config=SNAPSHOTS, postgres=True)
        rows = [f"S{n:05}\n" for n in range(20000)]
        run_pipeline(project, {"stock.csv": "".join(["sku\n", *rows])})
        project.execute_sql("""
            CREATE TABLE reads (row_count bigint);
            CREATE FUNCTION log_reads() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                INSERT INTO reads SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'stock';
                RETURN NULL; END $$;
            CREATE TRIGGER log_reads AFTER DELETE ON stock EXECUTE FUNCTION log_reads();""")
        result = run_pipeline(project, {"stock.csv": "".join(["sku\n", *(row for n, row in enumerate(rows) if n % 5000 != 7)])})
        self.assertEqual(get_change_counts(result["stock"]), (0, 0, 4))
        self.assertLess(int(project.query_value("SELECT row_count FROM reads")), 100)

    @harness.for_each_warehouse
    def test_chain_is_deleted_up_to_its_referenced_row(self, postgres):
        ddl = "CREATE TABLE nodes (id integer PRIMARY KEY, parent integer REFERENCES nodes ON DELETE CASCADE);"
        project = self.create_project(ddl, postgres=postgres)
        run_pipeline(project, {"nodes_1.csv": "id,parent\n0,\n",
                               "nodes_2.csv": "id,parent\n" + "".join(f"{n},{n - 1}\n" for n in range(1, 3000))})
        project.execute_sql("INSERT INTO nodes VALUES (-1, 1000)")
        project.run_program("stage", "--forget", "nodes_2.csv")
        result = run_pipeline(project)["nodes"]
        self.assertEqual((result["deleted"], result["left"]), (1999, 1000))
        self.assertEqual(query_lines(project, "SELECT count(*), max(id) FROM nodes"), ["1002 1000"])

    @harness.for_each_warehouse
    def test_identical_row_without_annotation_is_deleted_first(self, postgres):
        project = self.create_project("CREATE TABLE tips (id serial PRIMARY KEY, coins integer, remark text);", config=SNAPSHOTS, postgres=postgres)
        run_pipeline(project, {"tips.csv": "coins\n1\n1\n1\n2\n"})
        project.execute_sql("UPDATE tips SET remark = 'checked' WHERE id = 1")
        run_pipeline(project, {"tips.csv": "coins\n1\n2\n"})
        self.assertEqual(query_lines(project, "SELECT coins, remark FROM tips ORDER BY 1"), ["1 checked", "2 -"])

    @harness.for_each_warehouse
    def test_annotated_row_stays_until_its_annotation_is_cleared(self, postgres):
        project = self.create_project(STOCK_DDL, config=SNAPSHOTS, postgres=postgres)
        run_pipeline(project, {"stock.csv": "sku\nMUG\nJAR\nPOT\n"})
        project.execute_sql("ALTER TABLE stock ADD COLUMN remark text; UPDATE stock SET remark = 'mine' WHERE sku = 'JAR'")
        for exports in {"stock.csv": "sku\nMUG\n"}, {}:
            self.assertIn("--prune", run_verbose(project, exports, 1))
            self.assertEqual(query_lines(project, "SELECT sku FROM stock ORDER BY 1"), ["JAR", "MUG"])
        project.execute_sql("UPDATE stock SET remark = NULL")
        self.assertEqual(run_pipeline(project)["stock"]["deleted"], 1)

    def test_column_of_a_forgotten_file_is_no_annotation(self):
        project = self.create_project(STOCK_DDL)
        run_pipeline(project, {"stock.csv": "sku,units\nMUG,1\n"})
        project.run_program("stage", "--forget", "stock.csv")
        self.assertEqual(run_pipeline(project)["stock"]["deleted"], 1)

    def test_hold_suspends_deletion_in_dependent_tables_until_the_file_is_replaced(self):
        ddl = """CREATE TABLE teams (id integer PRIMARY KEY); CREATE TABLE menu (dish text PRIMARY KEY);
                 CREATE TABLE players (id integer PRIMARY KEY, team integer REFERENCES teams);"""
        project = self.create_project(ddl, config={f"sources/{name}.ini": "[source]\nmode = snapshot\n" for name in ("players", "menu")})
        run_pipeline(project, {"teams.csv": "id\n1\n", "players.csv": "id,team\n7,1\n8,1\n", "menu.csv": "dish\npie\nsoup\n"})
        exports = {"teams_2.csv.gz": b"\x1f\x8b\x08 cut off", "players.csv": "id,team\n7,1\n", "menu.csv": "dish\npie\n"}
        self.assertIn("deletion is suspended", run_verbose(project, exports, 1))
        project.run_program("load", "--prune", expected_exit_code=1)
        self.assertEqual(query_lines(project, "SELECT (SELECT count(*) FROM players), count(*) FROM menu"), ["2 1"])
        self.assertEqual(run_pipeline(project, {"teams_2.csv.gz": gzip.compress(b"id\n2\n")})["players"]["deleted"], 1)

    def test_config_change_and_removed_rows_in_one_run_are_refused(self):
        project = self.create_project(STOCK_DDL, config=SNAPSHOTS)
        run_pipeline(project, {"stock.csv": "sku,units\nMUG,1\nJAR,1\n"})
        project.write_config("tables/stock.ini", "[table]\nwhere = units > 0\n")
        self.assertIn("--prune", run_verbose(project, {"stock.csv": "sku,units\nMUG,2\n"}, 2))
        self.assertEqual(query_lines(project, "SELECT sku, units FROM stock ORDER BY 1"), ["JAR 1", "MUG 1"])

    def test_delete_no_is_silent_and_can_be_removed(self):
        project = self.create_project(STOCK_DDL, config=SNAPSHOTS | {"tables/stock.ini": "[table]\ndelete = no\n"})
        run_pipeline(project, {"stock.csv": "sku\nMUG\nJAR\n"})
        self.assertEqual(run_pipeline(project, {"stock.csv": "sku\nMUG\n"})["stock"]["left"], 1)
        self.assertEqual(project.run_program("load", "--quiet").stderr, "")
        project.write_config("tables/stock.ini", "")
        self.assertEqual(run_pipeline(project)["stock"]["deleted"], 1)

    def test_role_without_delete_loads_the_rest(self):
        role = f"role_{uuid.uuid4().hex}"
        project = self.create_project(STOCK_DDL, config=SNAPSHOTS, postgres=True)
        project.execute_sql(f"{STOCK_DDL} CREATE ROLE {role} LOGIN PASSWORD 'x'; GRANT CREATE ON SCHEMA public TO {role};"
                            f"GRANT SELECT, INSERT, UPDATE ON stock TO {role}")
        project.env |= {"PGUSER": role, "PGPASSWORD": "x"}
        run_pipeline(project, {"stock.csv": "sku\nMUG\nJAR\n"})
        self.assertIn("GRANT DELETE ON public.stock", run_verbose(project, {"stock.csv": "sku\nMUG\nPOT\n"}, 1))
        project.execute_sql(f"GRANT DELETE ON stock TO {role}")
        self.assertEqual(get_change_counts(run_pipeline(project)["stock"]), (0, 0, 1))

    def test_row_that_a_trigger_keeps_is_not_counted_as_deleted(self):
        project = self.create_project(STOCK_DDL, config=SNAPSHOTS)
        run_pipeline(project, {"stock.csv": "sku\nMUG\nJAR\nPOT\n"})
        project.execute_sql("CREATE TRIGGER keep BEFORE DELETE ON stock WHEN OLD.sku = 'JAR' BEGIN SELECT RAISE(IGNORE); END")
        result = run_pipeline(project, {"stock.csv": "sku\nMUG\n"})["stock"]
        self.assertEqual((result["deleted"], result["left"]), (1, 1))


if __name__ == "__main__":
    harness.main()
