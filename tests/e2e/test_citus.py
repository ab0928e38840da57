"""load against a Citus cluster. CITUS_URL is the coordinator's URL; each test uses a separate schema."""

import os
import random
import unittest
import uuid

import harness
from load_helpers import get_change_counts, run_pipeline

CITUS_URL = os.environ.get("CITUS_URL", "")
DDL = """CREATE SCHEMA s;
CREATE TABLE s.towns (name text PRIMARY KEY);
CREATE TABLE s.buyers (id serial PRIMARY KEY, email text NOT NULL UNIQUE, town text REFERENCES s.towns);
CREATE TABLE s.orders (number bigint PRIMARY KEY, buyer_id integer REFERENCES s.buyers, seen timestamptz);
CREATE TABLE s.items (number bigint REFERENCES s.orders, sku text, units integer, PRIMARY KEY (number, sku));
CREATE TABLE s.visits (buyer_id integer NOT NULL REFERENCES s.buyers, page text);
"""
BUYER_LOOKUP = "[set]\nbuyer_id = lookup(buyers.id, email => email)\n"
CONFIG = {"pipeline.ini": "[pipeline]\nmode = snapshot\n", "tables/items.ini": "[table]\ndistribute = number\n",
          "tables/orders.ini": "[table]\ndistribute = number\nlatest = seen\n" + BUYER_LOOKUP,
          "tables/visits.ini": "[table]\ndistribute = buyer_id\n" + BUYER_LOOKUP}
RUNS = ({"towns.csv": "name\nFenlow\nSaltmere\n", "buyers.csv": "email,town\nilse,Fenlow\ncorin,Saltmere\n",
         "orders.csv": "number,email,seen\n1,ilse,2024-01-01T00:00Z\n2,corin,2024-01-01T00:00Z\n",
         "items.csv": "number,sku,units\n1,MUG,1\n1,JAR,2\n2,MUG,3\n", "visits.csv": "email,page\nilse,a\nilse,a\ncorin,b\n"},
        {"towns.csv": "name\nFenlow\n", "buyers.csv": "email,town\nilse,Fenlow\nmaud,Fenlow\n",
         "orders.csv": "number,email,seen\n1,maud,2023-01-01T00:00Z\n3,ilse,2024-02-01T00:00Z\n",
         "items.csv": "number,sku,units\n1,MUG,5\n3,POT,1\n", "visits.csv": "email,page\nilse,a\nmaud,c\n"})


class WithoutCitus(harness.TestCase):
    @harness.for_each_warehouse
    def test_distribute_has_no_effect_without_citus(self, postgres):
        project = self.create_project(DDL, config=CONFIG, postgres=postgres)
        self.assertEqual(get_change_counts(run_pipeline(project, RUNS[0])["items"]), (3, 0, 0))


@unittest.skipUnless(CITUS_URL, "CITUS_URL is not set")
class CitusCluster(harness.TestCase):
    def setUp(self):
        self.schema = f"test_{uuid.uuid4().hex}"
        self.addCleanup(self.query_cluster, "DROP SCHEMA IF EXISTS s CASCADE")

    def substitute_schema(self, sql):
        return sql.replace(" s.", f" {self.schema}.").replace(" s;", f" {self.schema};").replace(" s ", f" {self.schema} ")

    def query_cluster(self, sql):
        return harness.run_command("psql", "-XqAt", CITUS_URL, "-c", self.substitute_schema(sql)).stdout.split()

    def create_cluster_project(self, config=None):
        project = self.create_project(self.substitute_schema(DDL), config=CONFIG | (config or {}))
        project.env = {"DATABASE_URL": CITUS_URL}
        return project

    def test_second_run_inserts_updates_and_deletes(self):
        project = self.create_cluster_project()
        run_pipeline(project, RUNS[0])
        self.assertEqual(self.query_cluster("SELECT relname, citus_table_type, (SELECT count(*) FROM pg_constraint WHERE conrelid = c.oid "
                                            "AND contype = 'f') FROM citus_tables JOIN pg_class c ON oid = table_name "
                                            f"WHERE relnamespace = '{self.schema}'::regnamespace ORDER BY 1"),
                         ["buyers|reference|1", "items|distributed|1", "orders|distributed|1", "towns|reference|0",
                          "visits|distributed|1"])
        expected = {"towns": (0, 0, 1), "buyers": (1, 0, 1), "orders": (1, 1, 1), "items": (1, 1, 2), "visits": (1, 0, 2)}
        for options in ("--dry-run",), ():
            self.assertEqual({name: get_change_counts(table) for name, table in run_pipeline(project, RUNS[1], *options).items()}, expected)
        self.assertEqual(self.query_cluster("SELECT email, sku, units FROM s.items JOIN s.orders USING (number) JOIN s.buyers "
                                            "ON id = buyer_id ORDER BY 1"), ["ilse|POT|1", "maud|MUG|5"])
        self.assertEqual([table["sent"] for table in run_pipeline(project).values()], [0] * 5)

    def test_warehouse_matches_processed_after_random_runs(self):
        """Citus chooses a query plan by table type, so this mixes reference and distributed tables."""
        ddl = """CREATE SCHEMA s; CREATE TABLE s.parents (k integer PRIMARY KEY, v integer NOT NULL UNIQUE, seen integer);
                 CREATE TABLE s.children (k date PRIMARY KEY, v integer REFERENCES s.parents, seen integer);"""
        project = self.create_project(self.substitute_schema(ddl), config={
            "pipeline.ini": "[pipeline]\nmode = snapshot\n", "tables/parents.ini": "[table]\nlatest = seen\n",
            "tables/children.ini": "[table]\ndistribute = k\nlatest = seen\n"})
        project.env = {"DATABASE_URL": CITUS_URL}
        rng = random.Random(3)
        for _ in range(3):
            keys = rng.sample(range(12), 8)
            tables = {"parents": [f"{k},{v},{rng.randrange(3)}" for k, v in zip(keys, rng.sample(range(9), 8))],
                      "children": [f"2024-01-{k:02},{rng.choice(keys)},{rng.randrange(3)}" for k in rng.sample(range(1, 13), 8)]}
            run_pipeline(project, {f"{name}.csv": "\n".join(["k,v,seen", *rows, ""]) for name, rows in tables.items()})
            for name, rows in tables.items():
                self.assertCountEqual(self.query_cluster(f"SELECT concat_ws(',', k, v, seen) FROM s.{name}"), rows)

    def test_referenced_and_annotated_rows_stay_until_they_are_free(self):
        project = self.create_cluster_project()
        run_pipeline(project, RUNS[0])
        self.query_cluster("ALTER TABLE s.items ADD COLUMN remark text")
        self.query_cluster("UPDATE s.items SET remark = 'mine' WHERE number = 2")
        for name, content in RUNS[1].items():
            project.write_export(name, content)
        self.assertRegex(project.run_programs(expected_exit_code=1).stderr, "(?s)orders.*other rows refer.*items.*someone filled")
        self.assertEqual(self.query_cluster("SELECT number, sku FROM s.items ORDER BY 1"), ["1|MUG", "2|MUG", "3|POT"])
        self.query_cluster("UPDATE s.items SET remark = NULL")
        self.assertEqual([table["deleted"] for table in run_pipeline(project).values()], [1, 1, 1, 1, 0])

    def test_external_updates_are_restored(self):
        project = self.create_cluster_project()
        run_pipeline(project, RUNS[0])
        self.query_cluster("UPDATE s.items SET units = 9 WHERE number = 2")
        self.query_cluster("UPDATE s.buyers SET town = 'Fenlow'")
        self.assertEqual({name: table["updated"] for name, table in run_pipeline(project).items() if table["updated"]},
                         {"buyers": 1, "items": 1})

    def test_row_that_needs_the_unique_value_of_a_stale_row_is_left_out(self):
        ddl = "CREATE SCHEMA s; CREATE TABLE s.seats (hall integer, id integer, label text, PRIMARY KEY (hall, id), UNIQUE (hall, label));"
        project = self.create_project(self.substitute_schema(ddl), config={
            "pipeline.ini": "[pipeline]\nmode = snapshot\n", "tables/seats.ini": "[table]\ndistribute = hall\ndelete = no\n"})
        project.env = {"DATABASE_URL": CITUS_URL}
        run_pipeline(project, {"seats.csv": "hall,id,label\n1,1,a\n"})
        project.write_export("seats.csv", "hall,id,label\n1,2,a\n1,3,b\n")
        project.run_programs(expected_exit_code=1)
        self.assertEqual(self.query_cluster("SELECT id FROM s.seats ORDER BY 1"), ["1", "3"])

    def test_self_referencing_rows_are_deleted(self):
        ddl = """CREATE SCHEMA s; CREATE TABLE s.nodes (tree integer, id integer, parent integer, PRIMARY KEY (tree, id),
                                                        FOREIGN KEY (tree, parent) REFERENCES s.nodes);"""
        project = self.create_project(self.substitute_schema(ddl), config={
            "pipeline.ini": "[pipeline]\nmode = snapshot\n", "tables/nodes.ini": "[table]\ndistribute = tree\n"})
        project.env = {"DATABASE_URL": CITUS_URL}
        run_pipeline(project, {"nodes.csv": "tree,id,parent\n1,1,\n1,2,1\n1,3,2\n2,1,\n2,2,1\n3,1,\n"})
        self.query_cluster("INSERT INTO s.nodes VALUES (1, 9, 2)")
        run_pipeline(project, {"nodes.csv": "tree,id,parent\n3,1,\n"})
        self.assertEqual(self.query_cluster("SELECT tree, id FROM s.nodes ORDER BY 1, 2"), ["1|1", "1|2", "1|9", "3|1"])

    def test_constraint_violation_on_worker_rolls_back_every_table(self):
        project = self.create_cluster_project()
        run_pipeline(project, RUNS[0])
        self.query_cluster("ALTER TABLE s.items ADD CONSTRAINT few CHECK (units < 5)")
        for name, content in RUNS[1].items():
            project.write_export(name, content)
        self.assertRegex(project.run_programs(expected_exit_code=3).stderr, "few.*MUG")
        self.assertEqual(self.query_cluster("SELECT email FROM s.buyers ORDER BY 1"), ["corin", "ilse"])

    def test_keys_unsupported_by_citus_are_rejected(self):
        for table, column, name in ("orders", "seen", "orders_pkey"), ("items", "sku", "items_number_fkey"):
            with self.subTest(name):
                project = self.create_cluster_project({f"tables/{table}.ini": f"[table]\ndistribute = {column}\n"})
                self.assertRegex(project.run_programs(expected_exit_code=2).stderr, f"ddl.sql:.*{name}")
                self.assertEqual(self.query_cluster(f"SELECT to_regnamespace('{self.schema}')"), [])


if __name__ == "__main__":
    harness.main()
