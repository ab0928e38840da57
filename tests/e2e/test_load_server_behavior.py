"""load with PostgreSQL's own behavior: printed values, policies, statistics, special indexes, encodings and timeouts."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import harness
from load_helpers import STOCK_DDL, get_change_counts, query_lines, run_pipeline
from test_load_server import wait_until

SNAPSHOT_CONFIG = {"pipeline.ini": "[pipeline]\nmode = snapshot\n"}
STOCK_EXPORTS = {"stock.csv": "sku,units\nMUG,8\nJAR,2\n"}
# Two values of each type, neither as the server prints it, except for timestamptz.
REFORMATTED_VALUES = {"macaddr": ("08:00:2B:01:02:0A", "0800.2b01.020b"), "inet[]": ('"{10.0.0.1/32, 10.0.0.2}"', "{10.0.0.3/32}"),
                      "text[]": ('"{""a"", b}"', '"{c , ""d e""}"'), "money": ("1234.5", "7"), "money[]": ("{1.5}", "{2}"), "int4range": ('"[1,3]"', '"(4,6]"'),
                      "timestamptz": ("infinity", "-infinity")}


class ServerTestCase(harness.TestCase):
    def create_snapshot_project(self, ddl, exports=None):
        return self.create_project(ddl, exports, SNAPSHOT_CONFIG, postgres=True)

    def run_refused_load(self, project, exports=None):
        """Returns the stderr of a load that exits 3."""
        for name, content in (exports or {}).items():
            project.write_export(name, content)
        project.run_stage_and_transform()
        return project.run_program("load", expected_exit_code=3).stderr


class PrintedValues(ServerTestCase):
    def test_reformatted_values_are_recognized_in_keyed_and_keyless_tables(self):
        tables = {f"{kind}_{chr(97 + index)}": (f"{type_name} {constraint}", values)
                  for index, (type_name, values) in enumerate(REFORMATTED_VALUES.items())
                  for kind, constraint in (("keyed", "PRIMARY KEY"), ("keyless", ""))}
        project = self.create_snapshot_project("".join(f"CREATE TABLE {name} (v {column}, n int);" for name, (column, _) in tables.items()))

        def assert_change_counts(exports, expected):
            self.assertEqual({name: get_change_counts(table) for name, table in run_pipeline(project, exports).items()},
                             dict.fromkeys(tables, expected))

        assert_change_counts({f"{name}.csv": "v,n\n{},1\n{},2\n".format(*values) for name, (_, values) in tables.items()}, (2, 0, 0))
        project.execute_sql("".join(f"DELETE FROM {name} WHERE n = 1;" for name in tables) + "SELECT pg_stat_reset()")
        assert_change_counts({}, (1, 0, 0))
        assert_change_counts({f"{name}.csv": f"v,n\n{values[0]},1\n" for name, (_, values) in tables.items()}, (0, 0, 1))
        self.assertEqual({project.query_value(f"SELECT string_agg(n::text, ',') FROM {name}") for name in tables}, {"1"})

    def test_rows_of_a_receipt_with_another_text_format_are_not_duplicated(self):
        project = self.create_snapshot_project("CREATE TABLE t (v bytea);")
        run_pipeline(project, {"t.csv": "v\nabc\n"})
        project.execute_sql(f"ALTER DATABASE {project.database} SET bytea_output = escape")
        self.assertEqual(get_change_counts(run_pipeline(project, {"t.csv": "v\nabc\ndef\n"})["t"]), (1, 0, 0))
        self.assertEqual(get_change_counts(run_pipeline(project, {"t.csv": "v\ndef\n"})["t"]), (0, 0, 1))

    def test_value_that_is_too_long_is_refused_with_its_row(self):
        project = self.create_snapshot_project("CREATE TABLE t (v bit(2), n int);")
        self.assertIn('column "v", and the row has (v, n)=(101, 2)', self.run_refused_load(project, {"t.csv": "v,n\n10,1\n101,2\n"}))


class RowSecurity(ServerTestCase):
    def create_restricted_project(self, ddl, policies):
        role = f"writer_{uuid.uuid4().hex}"
        self.addCleanup(harness.run_psql, "postgres", f"DROP ROLE {role}")
        project = self.create_snapshot_project(ddl)
        project.execute_sql(f"{ddl} CREATE ROLE {role} LOGIN PASSWORD 'x'; GRANT ALL ON stock TO {role}; GRANT ALL ON SCHEMA public TO {role};"
                            f"ALTER TABLE stock ENABLE ROW LEVEL SECURITY; CREATE POLICY i ON stock FOR INSERT WITH CHECK (true); {policies}")
        project.env |= {"PGUSER": role, "PGPASSWORD": "x"}
        return project

    def test_rows_that_the_role_cannot_select_are_refused(self):
        project = self.create_restricted_project("CREATE TABLE stock (sku text, units int);", "")
        self.assertIn("Row-level security applies", self.run_refused_load(project, STOCK_EXPORTS))
        self.assertEqual(project.query_value("SELECT count(*) FROM stock"), "0")

    def test_skipped_update_is_refused_until_a_policy_allows_it(self):
        project = self.create_restricted_project(STOCK_DDL, "CREATE POLICY s ON stock FOR SELECT USING (true)")
        run_pipeline(project, STOCK_EXPORTS)
        self.assertIn("only 0 of 1 changed rows", self.run_refused_load(project, {"stock.csv": "sku,units\nMUG,9\nJAR,2\n"}))
        project.execute_sql("CREATE POLICY u ON stock FOR UPDATE USING (true)")
        self.assertEqual(get_change_counts(run_pipeline(project)["stock"]), (0, 1, 0))


class ExternalEdits(ServerTestCase):
    def test_edits_without_statistics_are_restored(self):
        project = self.create_snapshot_project(STOCK_DDL, STOCK_EXPORTS)
        run_pipeline(project)
        for edit in ("UPDATE stock SET units = 0; SELECT pg_stat_force_next_flush(); SELECT pg_stat_reset()",
                     "ALTER TABLE stock DROP units; ALTER TABLE stock ADD units integer"):
            project.execute_sql(edit)
            self.assertEqual(get_change_counts(run_pipeline(project)["stock"]), (0, 2, 0), edit)

    def test_load_with_nothing_new_does_not_compare_rows(self):
        """A load that compares a table's rows writes its receipt again."""
        project = self.create_snapshot_project("CREATE TABLE t (v macaddr PRIMARY KEY);", {"t.csv": "v\n0800.2b01.020b\n"})
        run_pipeline(project)
        receipt_version = project.query_value("SELECT xmin FROM _sluice_loads")
        run_pipeline(project)
        self.assertEqual(project.query_value("SELECT xmin FROM _sluice_loads"), receipt_version)


class SpecialColumnsAndIndexes(ServerTestCase):
    def test_type_outside_the_search_path_is_matched_by_its_whole_name(self):
        project = self.create_snapshot_project("""CREATE SCHEMA s; SET search_path = s; CREATE TYPE moods AS ENUM ('a');
                                                  CREATE TABLE s.t (k int PRIMARY KEY, v moods, list moods[]);""", {"t.csv": "k,v\n1,a\n"})
        for _ in range(2):
            run_pipeline(project)
        project.execute_sql("CREATE TYPE s.mood AS ENUM ('a'); ALTER TABLE s.t ALTER v TYPE s.mood USING v::text::s.mood")
        self.assertIn("moods", project.run_program("load", expected_exit_code=2).stderr)

    def test_identity_always_column_follows_the_export(self):
        project = self.create_snapshot_project("CREATE TABLE t (k text PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY UNIQUE, v text);")
        run_pipeline(project, {"t.csv": "k,n,v\nA,1,a\nB,2,b\nC,3,c\n"})
        self.assertEqual(get_change_counts(run_pipeline(project, {"t.csv": "k,n,v\nA,2,a\nB,1,b\nC,3,d\n"})["t"]), (0, 3, 0))
        self.assertEqual(query_lines(project, "SELECT * FROM t ORDER BY k"), ["A 2 a", "B 1 b", "C 3 d"])
        project.execute_sql("CREATE TABLE child (k text REFERENCES t ON DELETE CASCADE)")
        self.assertIn('GENERATED ALWAYS column "n"', self.run_refused_load(project, {"t.csv": "k,n,v\nA,7,a\nB,1,b\nC,3,d\n"}))

    def test_rows_trade_values_under_special_indexes(self):
        for index in "(v) WHERE k > 0", "(v) NULLS NOT DISTINCT", "(lower(v))":
            with self.subTest(index):
                project = self.create_snapshot_project(f"CREATE TABLE t (k int PRIMARY KEY, v text); CREATE UNIQUE INDEX i ON t {index};")
                run_pipeline(project, {"t.csv": "k,v\n1,a\n2,\n3,c\n4,d\n"})
                self.assertEqual(get_change_counts(run_pipeline(project, {"t.csv": "k,v\n1,\n2,a\n3,d\n4,c\n"})["t"]), (0, 4, 0))
                self.assertEqual(query_lines(project, "SELECT * FROM t ORDER BY k"), ["1 -", "2 a", "3 d", "4 c"])


class Failures(ServerTestCase):
    def test_value_that_the_encoding_cannot_store_is_located(self):
        for encoding, type_name, value in ("LATIN1", "text", "5 €"), ("SQL_ASCII", "varchar(3)", "äöü"):
            with self.subTest(encoding):
                project = self.create_snapshot_project(f"CREATE TABLE t (k int PRIMARY KEY, a text, b {type_name});")
                harness.run_psql("postgres", f"DROP DATABASE {project.database};"
                                             f"CREATE DATABASE {project.database} TEMPLATE template0 ENCODING '{encoding}' LOCALE 'C'")
                self.assertRegex(self.run_refused_load(project, {"t.csv": f"k,a,b\n1,é,x\n2,y,{value}\n3,z,\n"}),
                                 r'table "t".*column "b", and the row has \(k\)=\(2\)')

    def create_project_with_trigger(self, body):
        project = self.create_snapshot_project(STOCK_DDL, STOCK_EXPORTS)
        project.execute_sql(f"{STOCK_DDL} CREATE SEQUENCE attempts; CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body};"
                            "RETURN NULL; END $$; CREATE TRIGGER f AFTER INSERT ON stock EXECUTE FUNCTION f()")
        return project

    def test_deadlock_and_serialization_failure_are_retried(self):
        project = self.create_project_with_trigger(
            "CASE nextval('attempts') WHEN 1 THEN RAISE deadlock_detected; WHEN 2, 3 THEN RAISE serialization_failure; ELSE NULL; END CASE")
        self.assertEqual(run_pipeline(project)["stock"]["inserted"], 2)

    def test_retries_are_limited(self):
        self.assertEqual(self.run_refused_load(self.create_project_with_trigger("RAISE deadlock_detected")).count("trying again"), 3)

    @harness.require_postgres(17)
    def test_transaction_timeout_is_reported(self):
        project = self.create_project_with_trigger("PERFORM set_config('transaction_timeout', '50ms', false), pg_sleep(100)")
        self.assertIn("exceeded the server's transaction_timeout", self.run_refused_load(project))

    def test_statement_timeout_does_not_limit_the_wait_for_another_load(self):
        project = self.create_snapshot_project(STOCK_DDL, STOCK_EXPORTS)
        project.run_stage_and_transform()
        # The lock is released once load has waited longer than its statement_timeout.
        hold_lock = """DO $$ BEGIN PERFORM pg_advisory_xact_lock(126909663503205);
            FOR i IN 1..1000 LOOP PERFORM pg_sleep(0.02);
                EXIT WHEN EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND waitstart < clock_timestamp() - interval '2.2s');
            END LOOP; END $$"""
        with ThreadPoolExecutor() as pool:
            holder = pool.submit(project.execute_sql, hold_lock)
            wait_until(lambda: holder.done() or project.query_rows(
                "SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database WHERE locktype = 'advisory' AND datname = current_database()"))
            project.run_program("load", env={"PGOPTIONS": "-c statement_timeout=2s"})
            holder.result()
        self.assertEqual(project.query_value("SELECT count(*) FROM stock"), "2")


if __name__ == "__main__":
    harness.main()
