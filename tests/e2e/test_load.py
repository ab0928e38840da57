"""Behavior of load that is common to SQLite and PostgreSQL."""

import random
import shutil
import sqlite3
from contextlib import closing

import harness
from load_helpers import STOCK_DDL, get_change_counts, query_lines, run_pipeline

SNAPSHOT = "[source]\nmode = snapshot\n"
LATEST = {"tables/stock.ini": "[table]\nlatest = seen\n"}


class Merging(harness.TestCase):
    @harness.for_each_warehouse
    def test_only_changed_rows_are_sent(self, postgres):
        project = self.create_project(STOCK_DDL, postgres=postgres)
        first = run_pipeline(project, {"stock_1.csv": "sku,units\nMUG,1\nJAR,2\nPOT,3\n"})["stock"]
        self.assertEqual((first["created"], get_change_counts(first)), (True, (3, 0, 0)))
        second = run_pipeline(project, {"stock_2.csv": "sku,units\nMUG,1\nJAR,5\nURN,4\n"})["stock"]
        self.assertEqual((second["sent"], get_change_counts(second)), (2, (1, 1, 0)))
        self.assertEqual(run_pipeline(project)["stock"]["sent"], 0)
        self.assertIn("up to date", project.run_program("load").stderr)
        self.assertEqual(query_lines(project, "SELECT sku, units FROM stock ORDER BY 1"), ["JAR 5", "MUG 1", "POT 3", "URN 4"])
        with closing(sqlite3.connect(project.path / "data/ledger.db")) as ledger:
            self.assertEqual(ledger.execute("SELECT inserted, updated FROM loads").fetchall(), [(3, 0), (1, 1)])

    @harness.for_each_warehouse
    def test_dry_run_changes_nothing(self, postgres):
        project = self.create_project(STOCK_DDL, config={"sources/stock.ini": SNAPSHOT}, postgres=postgres)
        self.assertEqual(get_change_counts(run_pipeline(project, {"stock.csv": "sku\nMUG\nJAR\n"}, "--dry-run")["stock"]), (2, 0, 0))
        self.assertEqual(list(project.path.glob("data/warehouse*")) + list(project.path.glob("data/loaded*")), [])
        self.assertTrue(run_pipeline(project)["stock"]["created"])
        dry_run_stats = run_pipeline(project, {"stock.csv": "sku,units\nMUG,1\nPOT,\n"}, "--dry-run")["stock"]
        self.assertEqual(query_lines(project, "SELECT sku FROM stock ORDER BY 1"), ["JAR", "MUG"])
        self.assertEqual((get_change_counts(dry_run_stats), get_change_counts(run_pipeline(project)["stock"])), ((1, 1, 1),) * 2)

    @harness.for_each_warehouse
    def test_loaded_rows_revert_when_processed_reverts(self, postgres):
        project = self.create_project(STOCK_DDL, config=LATEST, postgres=postgres)
        run_pipeline(project, {"stock_1.csv": "sku,units,seen\nMUG,1,2024-01-01\n", "stock_2.csv": "sku,units,seen\nMUG,2,2024-02-01\n"})
        project.run_program("stage", "--forget", "stock_2.csv")
        run_pipeline(project)
        self.assertEqual(query_lines(project, "SELECT * FROM stock"), ["MUG 1 2024-01-01"])

    @harness.for_each_warehouse
    def test_external_changes_are_overwritten_unless_newer(self, postgres):
        project = self.create_project(STOCK_DDL, config=LATEST, postgres=postgres)
        run_pipeline(project, {"stock.csv": "sku,units,seen\nJAR,1,2024-01-01\nMUG,2,2024-01-01\nPOT,3,2024-01-01\n"})
        project.execute_sql("DELETE FROM stock WHERE sku = 'JAR'; UPDATE stock SET units = 99;"
                            "UPDATE stock SET seen = '2024-06-01' WHERE sku = 'POT';" +
                            "SELECT pg_stat_force_next_flush();" * project.uses_postgres)
        result = run_pipeline(project)["stock"]
        self.assertEqual((get_change_counts(result), result["outranked"]), ((1, 1, 0), 1))
        self.assertEqual(query_lines(project, "SELECT sku, units FROM stock ORDER BY 1"), ["JAR 1", "MUG 2", "POT 99"])
        self.assertEqual(run_pipeline(project)["stock"]["sent"], 0)

    def test_large_file_with_scattered_and_reverted_changes(self):
        """The merge with the receipts must detect ranges of inserted rows, deleted rows and reverted values."""
        project, rng = self.create_project(STOCK_DDL, config={"sources/stock.ini": SNAPSHOT}), random.Random(8)
        expected_units = {}
        for _ in range(8):
            gap = rng.randrange(3000)
            rows = {f"S{n:04}": int(rng.random() < 0.02) for n in range(3000) if not gap <= n < gap + rng.choice((3, 200))}
            result = run_pipeline(project, {"stock.csv": "sku,units\n" + "".join(f"{k},{v}\n" for k, v in rows.items())})["stock"]
            self.assertEqual((result["inserted"], result["updated"], result["deleted"]),
                             (len(rows.keys() - expected_units), sum(expected_units.get(k, v) != v for k, v in rows.items()), len(expected_units.keys() - rows)))
            expected_units = rows
            self.assertEqual(dict(project.query_rows("SELECT sku, units FROM stock")), {k: str(v) for k, v in expected_units.items()})

    @harness.for_each_warehouse
    def test_rows_swap_unique_values(self, postgres):
        for column_definition in "text", "text NOT NULL", "integer NOT NULL", "char(1) NOT NULL CHECK (badge > '0')":
            ddl = (f"CREATE TABLE staff (id integer PRIMARY KEY, badge {column_definition} UNIQUE, note text);"
                   "CREATE TABLE doors (id integer PRIMARY KEY, who integer REFERENCES staff);")
            project = self.create_project(ddl, {"doors.csv": "id,who\n1,1\n"}, postgres=postgres)
            with self.subTest(column_definition):
                run_pipeline(project, {"staff_1.csv": "id,badge\n1,1\n2,2\n3,3\n5,5\n"})
                project.execute_sql("UPDATE staff SET note = 'mine'")
                result = run_pipeline(project, {"staff_2.csv": "id,badge\n1,2\n2,3\n3,1\n4,5\n5,6\n"})["staff"]
                self.assertEqual(get_change_counts(result), (1, 4, 0))
                self.assertEqual(query_lines(project, "SELECT * FROM staff ORDER BY 1"),
                                 ["1 2 mine", "2 3 mine", "3 1 mine", "4 5 -", "5 6 mine"])

    @harness.for_each_warehouse
    def test_generated_ids_are_resolved(self, postgres):
        ddl = """CREATE TABLE items (id serial PRIMARY KEY, sku text NOT NULL UNIQUE, parent_id integer REFERENCES items);
                 CREATE TABLE sales (number integer PRIMARY KEY, item_id integer NOT NULL REFERENCES items);"""
        config = {"tables/items.ini": "[set]\nparent_id = lookup(items.id, sku => parent)\n",
                  "tables/sales.ini": "[set]\nitem_id = lookup(items.id, sku => sku)\n"}
        project = self.create_project(ddl, config=config, postgres=postgres)
        run_pipeline(project, {"items_1.csv": "sku,parent\nA,M\nM,\n", "sales_1.csv": "number,sku\n1,A\n2,M\n"})
        result = run_pipeline(project, {"items_2.csv": "sku,parent\nB,Z\nZ,\nM,Z\n", "sales_2.csv": "number,sku\n2,B\n3,Z\n"})
        self.assertEqual(get_change_counts(result["items"]), (2, 1, 0))
        self.assertEqual(query_lines(project, "SELECT i.sku, p.sku FROM items i LEFT JOIN items p ON p.id = i.parent_id ORDER BY 1"),
                         ["A M", "B Z", "M Z", "Z -"])
        self.assertEqual(query_lines(project, "SELECT number, sku FROM sales JOIN items ON id = item_id ORDER BY 1"),
                         ["1 A", "2 B", "3 Z"])

    @harness.for_each_warehouse
    def test_database_fills_generated_and_default_columns(self, postgres):
        ddl = """CREATE TABLE notes (code text PRIMARY KEY, n serial, a integer, twice numeric(8,2) GENERATED ALWAYS AS (a * 2.5) STORED,
                                     made timestamptz NOT NULL DEFAULT now(), token uuid NOT NULL DEFAULT gen_random_uuid());"""
        project = self.create_project(ddl, postgres=postgres)
        run_pipeline(project, {"notes_1.csv": "code,a,made\nA,1,\nB,2,2024-01-01T00:00:00Z\n"})
        before = project.query_rows("SELECT n, made, token FROM notes WHERE code = 'A'")
        run_pipeline(project, {"notes_2.csv": "code,a,made\nA,3,\nC,4,\n"})
        self.assertEqual(project.query_rows("SELECT n, made, token FROM notes WHERE code = 'A' AND twice = 7.5"), before)
        self.assertEqual(query_lines(project, "SELECT count(DISTINCT n), count(DISTINCT token), count(date(made)) FROM notes"), ["3 3 3"])
        self.assertRegex(before[0][2], r"^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$")

    @harness.for_each_warehouse
    def test_group_whose_key_is_null_is_updated(self, postgres):
        ddl = "CREATE TABLE sales (id integer PRIMARY KEY, till text, coins integer); CREATE TABLE tills (till text, coins integer);"
        config = {"tables/tills.ini": "[table]\nfrom = sales\nkey = till\n[aggregate]\ncoins = sum(coins)\n"}
        project = self.create_project(ddl, config=config, postgres=postgres)
        run_pipeline(project, {"sales_1.csv": "id,till,coins\n1,A,1\n2,,2\n"})
        run_pipeline(project, {"sales_2.csv": "id,till,coins\n3,,5\n"})
        self.assertEqual(query_lines(project, "SELECT * FROM tills ORDER BY coins"), ["A 1", "- 7"])

    @harness.for_each_warehouse
    def test_pivot_adds_columns_and_nulls_unused_ones(self, postgres):
        ddl = "CREATE TABLE sales (id integer PRIMARY KEY, who text, item text, n integer); CREATE TABLE wide (who text PRIMARY KEY);"
        config = {"tables/wide.ini": "[table]\nfrom = sales\npivot = item\n[aggregate]\nqty = sum(n)\n"}
        project = self.create_project(ddl, config=config, postgres=postgres)
        run_pipeline(project, {"sales_1.csv": "id,who,item,n\n1,A,jar,1\n2,B,mug,2\n"})
        run_pipeline(project, {"sales_2.csv": "id,who,item,n\n2,B,pot,3\n"})
        self.assertEqual(query_lines(project, "SELECT * FROM wide ORDER BY 1"), ["A 1 - -", "B - - 3"])

    @harness.for_each_warehouse
    def test_schema_mismatch_prints_migration_statements(self, postgres):
        project = self.create_project(STOCK_DDL, {"stock.csv": "sku,units\nMUG,1\n"}, postgres=postgres)
        project.execute_sql("CREATE TABLE stock (sku text NOT NULL, extra text); INSERT INTO stock VALUES ('MUG', 'x')")
        project.execute_sql(project.run_programs(expected_exit_code=2).stderr.split("Run: ")[1])
        project.run_program("load")
        self.assertEqual(query_lines(project, "SELECT sku, extra, units FROM stock"), ["MUG x 1"])

    @harness.for_each_warehouse
    def test_trigger_error_identifies_row(self, postgres):
        rows = "".join(f"S{n:03},{n}\n" for n in range(100) if n != 37)
        project = self.create_project(STOCK_DDL, {"stock.csv": f"sku,units\n{rows}S037,500\n"}, postgres=postgres)
        project.execute_sql(STOCK_DDL + ("""
            CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'over the cap'; END $$;
            CREATE CONSTRAINT TRIGGER cap AFTER INSERT ON stock INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.units > 99)
            EXECUTE FUNCTION refuse();""" if project.uses_postgres else
                    "CREATE TRIGGER cap BEFORE INSERT ON stock WHEN NEW.units > 99 BEGIN SELECT RAISE(ABORT, 'over the cap'); END"))
        self.assertRegex(project.run_programs(expected_exit_code=3).stderr, r'"stock".*over the cap.*\(sku\)=\(S037\)')
        self.assertEqual(project.query_value("SELECT count(*) FROM stock"), "0")

    @harness.for_each_warehouse
    def test_foreign_key_that_only_the_warehouse_has_is_enforced(self, postgres):
        project = self.create_project(STOCK_DDL, {"stock.csv": "sku,units\nJAR,1\nMUG,7\n"}, postgres=postgres)
        project.execute_sql("CREATE TABLE sizes (n integer PRIMARY KEY); INSERT INTO sizes VALUES (1);" +
                            STOCK_DDL.replace("units integer", "units integer REFERENCES sizes"))
        self.assertRegex(project.run_programs(expected_exit_code=3).stderr, r'"stock".*(?i:foreign key).*=\((MUG|7)\)')
        self.assertEqual(project.query_value("SELECT count(*) FROM stock"), "0")

    @harness.for_each_warehouse
    def test_newer_receipt_version_is_rejected(self, postgres):
        project = self.create_project(STOCK_DDL, postgres=postgres)
        run_pipeline(project, {"stock.csv": "sku\nMUG\n"})
        project.execute_sql("UPDATE _sluice_loads SET version = version + 1")
        self.assertIn("newer", project.run_program("load", expected_exit_code=2).stderr)


class StaleRows(harness.TestCase):
    @harness.for_each_warehouse
    def test_referenced_row_is_not_deleted(self, postgres):
        project = self.create_project(STOCK_DDL, config={"sources/stock.ini": SNAPSHOT + "max_shrink = 100%\n"}, postgres=postgres)
        run_pipeline(project, {"stock.csv": "sku\nMUG\nJAR\n" + "".join(f"S{n}\n" for n in range(100))})
        project.execute_sql("CREATE TABLE theirs (sku text REFERENCES stock ON DELETE CASCADE); INSERT INTO theirs VALUES ('JAR')")
        run_pipeline(project, {"stock.csv": "sku\nMUG\n"})
        self.assertIn("1 row that", project.run_program("load").stderr)
        self.assertIn("1 row that", project.run_program("load", "--prune").stderr)
        self.assertEqual(query_lines(project, "SELECT sku FROM stock UNION ALL SELECT sku FROM theirs ORDER BY 1"), ["JAR", "JAR", "MUG"])
        project.execute_sql("DELETE FROM theirs")
        self.assertEqual(get_change_counts(run_pipeline(project)["stock"]), (0, 0, 1))

    @harness.for_each_warehouse
    def test_changed_keys_update_parents_children_and_unique_values(self, postgres):
        ddl = """CREATE TABLE items (sku text PRIMARY KEY, parent text REFERENCES items);
                 CREATE TABLE tags (tag text PRIMARY KEY, code integer NOT NULL UNIQUE);
                 CREATE TABLE sales (id integer PRIMARY KEY, sku text REFERENCES items);"""
        project = self.create_project(ddl, postgres=postgres)
        run_pipeline(project, {"items.csv": "sku,parent\na,b\nb,c\nc,c\n", "tags.csv": "tag,code\nx,1\n", "sales.csv": "id,sku\n1,a\n"})
        project.write_config("tables/items.ini", "[set]\nsku = upper(sku)\nparent = upper(parent)\n")
        project.write_config("tables/tags.ini", "[set]\ntag = upper(tag)\n")
        project.write_config("tables/sales.ini", "[set]\nsku = upper(sku)\n")
        self.assertIn("--prune", project.run_programs(expected_exit_code=2).stderr)
        project.run_program("load", "--prune")
        self.assertEqual(query_lines(project, "SELECT * FROM items ORDER BY 1") + query_lines(project, "SELECT * FROM tags, sales"),
                         ["A B", "B C", "C C", "X 1 1 A"])

    @harness.for_each_warehouse
    def test_replacement_parent_inherits_unique_value_and_children(self, postgres):
        ddl = """CREATE TABLE teams (id integer PRIMARY KEY, name text NOT NULL UNIQUE);
                 CREATE TABLE players (id integer PRIMARY KEY, team integer REFERENCES teams);"""
        project = self.create_project(ddl, config={"pipeline.ini": "[pipeline]\nmode = snapshot\n"}, postgres=postgres)
        run_pipeline(project, {"teams.csv": "id,name\n1,Red\n2,Blue\n", "players.csv": "id,team\n7,2\n"})
        project.execute_sql("INSERT INTO players VALUES (8, 2), (9, 1)")
        project.write_export("teams.csv", "id,name\n3,Blue\n")
        project.write_export("players.csv", "id,team\n7,3\n")
        project.run_stage_and_transform()
        self.assertIn("left out 1 new or changed row, such as (id)=(3)", project.run_program("load", expected_exit_code=1).stderr)
        self.assertEqual(query_lines(project, "SELECT * FROM teams ORDER BY 1"), ["1 Red", "2 Blue"])
        project.execute_sql("DELETE FROM players WHERE id = 8")
        project.run_program("load")
        self.assertEqual(query_lines(project, "SELECT * FROM teams ORDER BY 1"), ["1 Red", "3 Blue"])

    @harness.for_each_warehouse
    def test_two_projects_share_a_table(self, postgres):
        ddl = STOCK_DDL + "CREATE TABLE tips (coins integer);"
        first_project = self.create_project(ddl, config={"pipeline.ini": "[pipeline]\nmode = snapshot\n"}, postgres=postgres)
        second_project = harness.Project(shutil.copytree(first_project.path, self.create_temp_directory() / "other"), first_project.database)
        if not first_project.uses_postgres:
            (second_project.path / "data/warehouse.db").symlink_to(first_project.path / "data/warehouse.db")
        run_pipeline(first_project, {"stock.csv": "sku\nA\nB\nC\n", "tips.csv": "coins\n1\n2\n"})
        run_pipeline(second_project, {"stock.csv": "sku\nB\nD\n", "tips.csv": "coins\n1\n3\n"})
        run_pipeline(first_project, {"stock.csv": "sku\nA\n", "tips.csv": "coins\n2\n"})
        self.assertEqual(query_lines(first_project, "SELECT sku FROM stock ORDER BY 1") + query_lines(first_project, "SELECT * FROM tips ORDER BY 1"),
                         list("ABD123"))

    @harness.for_each_warehouse
    def test_lost_project_id_does_not_duplicate_rows(self, postgres):
        project = self.create_project("CREATE TABLE tips (coins integer);", config={"sources/tips.ini": "[source]\noverlap = append\n"},
                                      postgres=postgres)
        run_pipeline(project, {"tips_1.csv": "coins\n1\n1\n"})
        (project.path / "data/loaded.json").unlink()
        run_pipeline(project, {"tips_2.csv": "coins\n1\n2\n"})
        self.assertEqual(query_lines(project, "SELECT * FROM tips ORDER BY 1"), list("1112"))

    @harness.for_each_warehouse
    def test_warehouse_matches_each_random_snapshot(self, postgres):
        ddl = "CREATE TABLE keyed (k integer UNIQUE, v integer NOT NULL UNIQUE); CREATE TABLE loose (k integer, v integer);"
        project = self.create_project(ddl, config={"pipeline.ini": "[pipeline]\nmode = snapshot\n"}, postgres=postgres)
        rng = random.Random(5)
        for _ in range(6):
            keys = rng.sample(range(12), 8) + [None] * rng.randrange(3)
            tables = {"keyed": list(zip(keys, rng.sample(range(14), len(keys)))),
                      "loose": [(rng.choice((1, None)), rng.randrange(3)) for _ in range(rng.randrange(1, 12))]}
            texts = {name: [tuple(None if cell is None else str(cell) for cell in row) for row in rows]
                     for name, rows in tables.items()}
            run_pipeline(project, {f"{name}.csv": "k,v\n" + "".join(f"{k or ''},{v}\n" for k, v in rows)
                                   for name, rows in texts.items()})
            for name, rows in texts.items():
                self.assertCountEqual(project.query_rows(f"SELECT * FROM {name}"), rows)


class Values(harness.TestCase):
    COLUMNS = {  # SQL type -> (exported value, value stored in SQLite)
        "boolean": ("sim", "1"), "smallint": ("-3", "-3"), "bigint": ("9223372036854775807", "9223372036854775807"),
        "numeric(12,2)": ("-0.07", "-0.07"), "numeric(30,2)": ("12345678901234567890.25", "12345678901234567890.25"),
        "numeric": ("0.00001000", "1e-05"), "real": ("1234567.0", "1234567.0"), "double precision": ("0.1", "0.1"),
        "text": ('"007,""\n\\.\n x"', '007,"\n\\.\n x'), "char(4)": ("é", "é"), "date": ("2024-02-29", "2024-02-29"),
        "time": ("23:59:59.5", "23:59:59.5"), "timetz": ("10:00:00-03", "10:00:00-03:00"),
        "timestamp": ("2024-01-01 10:00:00", "2024-01-01 10:00:00"),
        "timestamptz": ("2024-01-01T10:00:00.25-03:00", "2024-01-01 13:00:00.25+00:00"), "interval": ("1 day", "1 day"),
        "uuid": ("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",) * 2, "json": ('"[1,  2]"', "[1,  2]"), "jsonb": ('"[1,2]"', "[1, 2]"),
        "mood": ("glad", "glad")}

    @harness.for_each_warehouse
    def test_every_type_round_trips(self, postgres):
        """Keyless rows are identified by their values, so deleting one proves that each value round-trips."""
        for columns in self.COLUMNS, self.COLUMNS | {"inet": ("10.1.2.3",) * 2}:
            names = [f"c{n}" for n in range(len(columns))]
            ddl = ("CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TABLE every (n integer, "
                   + ", ".join(map(" ".join, zip(names, columns))) + ");")
            header, row = "n," + ",".join(names), ",".join(cell for cell, _ in columns.values())
            project = self.create_project(ddl, config={"sources/every.ini": SNAPSHOT}, postgres=postgres)
            run_pipeline(project, {"every.csv": f"{header}\n1,{row}\n2{',' * len(names)}\n"}, "--threads", "2")
            env = {"PGTZ": "Asia/Kathmandu", "PGDATESTYLE": "German"}
            project.write_export("every.csv", f"{header}\n3,{row}\n")
            project.run_stage_and_transform()
            project.run_program("load", env=env)
            expected = harness.parse_csv(project.read_processed_text("every"))[1][1:] if project.uses_postgres else [
                stored for _, stored in columns.values()]
            self.assertEqual(project.query_rows("SELECT * FROM every"), [("3", *expected)])

    def test_sqlite_rejects_rounding_in_existing_table(self):
        ddl = "CREATE TABLE sums (id integer PRIMARY KEY, total numeric(30,2));"
        project = self.create_project(ddl, {"sums.csv": "id,total\n1,12345678901234567890.25\n"})
        project.execute_sql(ddl)
        self.assertIn("would round", project.run_programs(expected_exit_code=2).stderr)

    def test_sqlite_writer_blocks_load_and_reader_does_not(self):
        project = self.create_project(STOCK_DDL)
        run_pipeline(project, {"stock_1.csv": "sku\nMUG\n"})
        with closing(sqlite3.connect(project.path / "data/warehouse.db", isolation_level=None)) as other:
            other.execute("BEGIN")
            self.assertEqual(len(other.execute("SELECT * FROM stock").fetchall()), 1)
            self.assertEqual(get_change_counts(run_pipeline(project, {"stock_2.csv": "sku\nJAR\n"})["stock"]), (1, 0, 0))
            other.execute("COMMIT")
            other.execute("BEGIN IMMEDIATE")
            self.assertIn("locked", project.run_program("load", "--lock-timeout", "1", expected_exit_code=3).stderr)

    def test_receipts_over_memory_limit_are_partitioned(self):
        project = self.create_project(STOCK_DDL, config={"sources/stock.ini": SNAPSHOT})
        run_pipeline(project, {"stock.csv": "sku,units\n" + "".join(f"S{n},1\n" for n in range(120000))})
        rows = "".join(f"S{n},{1 + (n % 1000 == 0)}\n" for n in range(500, 120300))
        result = run_pipeline(project, {"stock.csv": "sku,units\n" + rows}, "--memory", "1M")["stock"]
        self.assertEqual((result["sent"], get_change_counts(result)), (419, (300, 119, 500)))
        self.assertEqual(query_lines(project, "SELECT count(*), sum(units) FROM stock"), ["119800 119920"])


if __name__ == "__main__":
    harness.main()
