"""load against a PostgreSQL database that has other users and existing objects."""

import socket
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import harness
from load_helpers import STOCK_DDL, get_change_counts, open_transaction, query_lines, run_pipeline, wait_for_blocked_query


class SharedDatabase(harness.TestCase):
    def create_pending_project(self, **options):
        project = self.create_project(STOCK_DDL, postgres=True, **options)
        run_pipeline(project, {"stock_1.csv": "sku,units,seen\nMUG,1,2024-01-01\n"})
        project.write_export("stock_2.csv", "sku,units,seen\nJAR,2,2024-02-01\nMUG,3,2024-02-01\n")
        project.run_stage_and_transform()
        return project

    def test_merge_does_not_block_readers_and_keeps_newer_concurrent_write(self):
        project = self.create_pending_project(config={"tables/stock.ini": "[table]\nlatest = seen\n"})
        with ThreadPoolExecutor() as pool, open_transaction(project, "SELECT * FROM stock"):
            with open_transaction(project, "UPDATE stock SET units = 9, seen = '2024-03-01'"):
                load = pool.submit(project.run_program, "load")
                wait_for_blocked_query(project)
                self.assertEqual(query_lines(project, "SELECT sku, units FROM stock"), ["MUG 1"])
            load.result()
        self.assertEqual(query_lines(project, "SELECT sku, units FROM stock ORDER BY 1"), ["JAR 2", "MUG 9"])

    def test_lock_timeout_is_reported(self):
        project = self.create_pending_project()
        with open_transaction(project, "LOCK stock IN SHARE MODE"):
            result = project.run_program("load", env={"PGOPTIONS": "-c lock_timeout=100"}, expected_exit_code=3)
        self.assertRegex(result.stderr, r'(?s)"stock".*lock timeout.*--lock-timeout')
        self.assertEqual(project.query_value("SELECT count(*) FROM stock"), "1")

    def test_sigterm_interrupts_lock_wait(self):
        project = self.create_pending_project()
        with open_transaction(project, "LOCK stock IN SHARE MODE"), subprocess.Popen(
                [harness.BIN / "load", "-C", project.path, "--lock-timeout", "600"], env=harness.build_environment(**project.env),
                stderr=subprocess.PIPE, text=True) as load:
            wait_for_blocked_query(project)
            load.terminate()
            self.assertIn("interrupted", load.communicate(timeout=60)[1])

    def test_concurrent_projects_create_same_table(self):
        projects = [harness.Project(self.create_temp_directory(), database) for database in [self.create_database()] * 3]
        for number, project in enumerate(projects):
            project.write_file("ddl.sql", STOCK_DDL)
            project.write_export("stock.csv", f"sku\nS{number}\n")
            project.run_stage_and_transform()
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda project: project.run_program("load"), projects))
        self.assertEqual(query_lines(projects[0], "SELECT sku FROM stock ORDER BY 1"), ["S0", "S1", "S2"])

    def test_role_with_only_dml_privileges(self):
        role = f"writer_{uuid.uuid4().hex}"
        self.addCleanup(harness.run_psql, "postgres", f"DROP ROLE {role}")
        ddl = STOCK_DDL + "CREATE TABLE tips (id serial PRIMARY KEY, coins integer);"
        project = self.create_project(ddl, config={"sources/stock.ini": "[source]\nmode = snapshot\n",
                                                  "sources/tips.ini": "[source]\noverlap = append\n"}, postgres=True)
        project.execute_sql(f"{ddl} CREATE ROLE {role} LOGIN PASSWORD 'x'; GRANT USAGE ON SEQUENCE tips_id_seq TO {role};"
                            f"GRANT SELECT, INSERT, UPDATE, DELETE ON stock, tips TO {role}")
        project.env |= {"PGUSER": role, "PGPASSWORD": "x"}
        run_pipeline(project, {"stock.csv": "sku,units\nMUG,1\nJAR,2\n", "tips_1.csv": "coins\n1\n1\n"})
        result = run_pipeline(project, {"stock.csv": "sku,units\nMUG,3\nPOT,4\n", "tips_2.csv": "coins\n1\n2\n"})
        self.assertEqual((get_change_counts(result["stock"]), get_change_counts(result["tips"])), ((1, 1, 1), (2, 0, 0)))
        self.assertEqual([get_change_counts(table) for table in run_pipeline(project).values()], [(0, 0, 0)] * 2)

    def test_schemas_partitions_and_other_ddl_objects(self):
        ddl = """CREATE SCHEMA shop; CREATE DOMAIN shop.coins AS numeric(8,2) CHECK (VALUE >= 0);
            CREATE TABLE shop.sales (id integer, day date, paid shop.coins, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
            CREATE TABLE shop.sales_24 PARTITION OF shop.sales FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
            CREATE TABLE shop.log (id integer);
            CREATE FUNCTION shop.note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO shop.log VALUES (NEW.id); RETURN NEW; END $$;
            CREATE TRIGGER note AFTER INSERT ON shop.sales FOR EACH ROW EXECUTE FUNCTION shop.note();
            CREATE MATERIALIZED VIEW shop.first AS SELECT sum(paid) FROM shop.sales;
            DROP TABLE IF EXISTS precious;"""
        project = self.create_project(ddl, config={"sources/sales.ini": "[source]\nmode = snapshot\n"}, postgres=True)
        project.execute_sql("CREATE TABLE precious ()")
        run_pipeline(project, {"sales.csv": "id,day,paid\n1,2024-05-01,2.5\n2,2024-05-01,1\n"})
        project.write_export("sales.csv", "id,day,paid\n1,2024-05-01,4\n3,2025-05-01,1\n")
        self.assertIn("2025-05-01", project.run_programs(expected_exit_code=3).stderr)
        project.write_file("ddl.sql", ddl + "CREATE INDEX by_day ON shop.sales (day); CREATE TABLE shop.sales_25 PARTITION OF shop.sales "
                                            "FOR VALUES FROM ('2025-01-01') TO ('2026-01-01');")
        self.assertEqual(get_change_counts(run_pipeline(project, {}, "--prune")["sales"]), (1, 1, 1))
        self.assertEqual(query_lines(project, "SELECT sum, (SELECT count(*) FROM shop.log), 'shop.by_day'::regclass, 'precious'::regclass "
                                              "FROM shop.first"), ["5.00 3 shop.by_day precious"])

    def test_pg_dump_output_is_valid_ddl(self):
        project = self.create_pending_project()
        project.execute_sql("ALTER TABLE stock ADD id serial UNIQUE; CREATE VIEW low AS SELECT sku FROM stock WHERE units < 3")
        project.write_file("ddl.sql", harness.run_command("pg_dump", "--schema-only", project.database, env=project.env).stdout)
        for database in project.database, self.create_database():
            target_project = harness.Project(project.path, database)
            target_project.run_programs()
            self.assertEqual(query_lines(target_project, "SELECT * FROM low"), ["JAR"])

    def test_schema_mismatch_prints_working_migration(self):
        project = self.create_project("""CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TABLE a (id integer PRIMARY KEY);
            CREATE TABLE b (id bigint PRIMARY KEY, a integer REFERENCES a, name varchar(9), m mood, n numeric(8,2) NOT NULL);""",
                                      {"b.csv": "id,name,m,n\n1,,glad,1.5\n"}, postgres=True)
        project.execute_sql("""CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE a (id integer PRIMARY KEY);
            CREATE TABLE b (id integer, a integer, name varchar(5) NOT NULL, m mood, n numeric(8,1), more text NOT NULL);""")
        project.execute_sql(project.run_programs(expected_exit_code=2).stderr.split("Run: ")[1])
        project.run_program("load")
        self.assertEqual(query_lines(project, "SELECT id, m, n FROM b"), ["1 glad 1.50"])

    def test_bulk_load_restores_constraints_unchanged(self):
        ddl = ("CREATE TABLE a (id integer CONSTRAINT \"Odd\" PRIMARY KEY, n integer CONSTRAINT noted UNIQUE);"
               "CREATE TABLE b (id integer PRIMARY KEY, a integer REFERENCES a ON DELETE CASCADE DEFERRABLE);")
        rows = "".join(f"{n},{n}\n" for n in range(20000))
        project = self.create_project(ddl, postgres=True)
        project.execute_sql(ddl + "COMMENT ON CONSTRAINT noted ON a IS 'kept'; CREATE VIEW v AS SELECT id, a FROM b GROUP BY id")
        query = ("SELECT conname, pg_get_constraintdef(oid), obj_description(oid), oid FROM pg_constraint "
                 "WHERE conrelid IN ('a'::regclass, 'b'::regclass) ORDER BY 1")
        before = project.query_rows(query)
        run_pipeline(project, {"a.csv": "id,n\n" + rows, "b.csv": "id,a\n" + rows})
        after = project.query_rows(query)
        self.assertEqual([row[:3] for row in after], [row[:3] for row in before])
        self.assertEqual([row[0] for row in after if row not in before], ["Odd", "b_a_fkey"])

    def test_restored_backup_is_updated(self):
        project = self.create_pending_project()
        backup = harness.run_command("pg_dump", "--clean", project.database, env=project.env).stdout
        project.run_program("load")
        project.execute_sql(backup)
        self.assertEqual(get_change_counts(run_pipeline(project)["stock"]), (1, 1, 0))

    def test_switching_from_postgres_to_sqlite_must_be_explicit(self):
        project = self.create_pending_project()
        (project.path / "data/ledger.db").unlink()
        sqlite_project = harness.Project(project.path)
        self.assertIn("DATABASE_URL", sqlite_project.run_program("load", expected_exit_code=2).stderr)
        self.assertIn("warehouse.db", sqlite_project.run_program("load", env={"DATABASE_URL": ""}).stderr)

    def test_password_is_never_printed_or_stored(self):
        project = self.create_pending_project()
        with socket.socket() as unlistening_socket:
            unlistening_socket.bind(("127.0.0.1", 0))
            port = unlistening_socket.getsockname()[1]
            for url, exit_code in ((f"postgresql://me:hunter2@127.0.0.1:{port}/shop", 3),
                                   (f"postgresql://me:hunter2@/{project.database}", 3),
                                   (f"host=127.0.0.1 port={port} password=hunter2", 3),
                                   (f"postgresql://me:a@hunter2@127.0.0.1:{port}/shop", 2),
                                   (f"postgresql://me:hunter2/a@127.0.0.1:{port}/shop", 2),
                                   (f"postgresql://me:hunter2%@127.0.0.1:{port}/shop", 2),
                                   (f"postgresql+psycopg2://me:hunter2@127.0.0.1:{port}/shop", 2),
                                   (f"host=127.0.0.1 port={port} password=a hunter2", 2)):
                with self.subTest(url):
                    result = project.run_program("load", "--json", "--verbose", env={"DATABASE_URL": url}, expected_exit_code=exit_code)
                    self.assertNotIn("hunter2", result.stdout + result.stderr)
                    self.assertEqual(result.stderr.count("\n"), 1 if exit_code == 3 else 2)
        self.assertNotIn(b"hunter2", (project.path / "data/ledger.db").read_bytes())

    def test_password_is_read_from_pgpass(self):
        project = self.create_pending_project()
        pgpass_path = project.write_file("pgpass", f"*:*:*:*:{project.env.pop('PGPASSWORD')}\n")
        pgpass_path.chmod(0o600)
        self.assertIn("password", project.run_program("load", env={"PGPASSFILE": str(project.path / "none")}, expected_exit_code=3).stderr)
        project.run_program("load", env={"PGPASSFILE": str(pgpass_path)})
        self.assertEqual(project.query_value("SELECT count(*) FROM stock"), "2")


if __name__ == "__main__":
    harness.main()
