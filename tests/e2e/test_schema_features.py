"""Syntax of PostgreSQL 16 to 18, auxiliary objects and defaults in ddl.sql."""

import time
import uuid

import harness
from load_helpers import dump_schema

NEWER_DDL = (harness.ROOT / "tests/e2e/ddl/postgres18.sql").read_text()
NEWER_EXPORTS = {
    "rooms.csv": 'id,valid,rate\n1,"[2024-01-01,2024-02-01)",10\n1,"[2024-02-01,2024-03-01)",12\n',
    "bookings.csv": 'id,room,period\n1,1,"[2024-01-20,2024-02-10)"\n',
    "items.csv": 'id,price,booking,enforced,document,name\n1,-5,9,false,"{""size"":3}",cup\n2,1,1,false,{},\n3,1,1,true,{},mug\n'}

AUXILIARY_DDL = """
CREATE COLLATION words (locale = 'C');
CREATE TEXT SEARCH DICTIONARY words (TEMPLATE = simple);
CREATE TEXT SEARCH CONFIGURATION words (COPY = english);
ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH words;
CREATE FUNCTION is_near(int, int) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN abs($1 - $2) < 2;
CREATE OPERATOR ~~~ (FUNCTION = is_near, LEFTARG = int, RIGHTARG = int);
CREATE TYPE size AS ENUM ('1');
CREATE CAST (int AS size) WITH INOUT;
CREATE TABLE notes (id int PRIMARY KEY, body text COLLATE words, terms tsvector GENERATED ALWAYS AS (to_tsvector('words', body)) STORED);
CREATE STATISTICS notes_statistics ON id, body FROM notes;
CREATE VIEW near AS SELECT id::size, terms, pg_collation_for(body) FROM notes WHERE id ~~~ 2;
"""


class NewerSyntax(harness.TestCase):
    def load_and_check_rows(self, ddl, postgres):
        project = self.create_project(ddl, NEWER_EXPORTS, postgres=postgres)
        project.run_programs()
        self.assertEqual(project.query_rows("SELECT id, doubled, tripled, booking FROM items"), [("1", "-10", "-15", "9")])
        self.assertEqual(sorted(finding["rule"] for finding in project.read_findings(action="rejected")), ["check", "not_null"])
        self.assertEqual(project.query_value("SELECT count(*) FROM rooms"), "2")
        self.assertEqual(project.query_value("SELECT count(*) FROM bookings"), "1")
        project.run_programs()
        return project

    def test_script_loads_into_sqlite(self):
        self.load_and_check_rows(NEWER_DDL, postgres=False)

    @harness.require_postgres(18)
    def test_script_and_dump_produce_same_definitions_as_psql(self):
        query = """SELECT conname, replace(replace(pg_get_constraintdef(oid), ' NOT VALID', ''), 'public.', '') FROM pg_constraint
                   WHERE conrelid::regclass::text IN ('rooms', 'bookings', 'items')
                   UNION SELECT attname, attgenerated::text FROM pg_attribute WHERE attrelid = 'items'::regclass
                   UNION SELECT viewname, definition FROM pg_views WHERE schemaname = 'public'
                   UNION SELECT indexname, indexdef FROM pg_indexes WHERE tablename = 'items' ORDER BY 1, 2"""
        reference = self.create_database()
        harness.run_psql(reference, NEWER_DDL)
        dump = dump_schema(reference)
        for name, ddl in ("script", NEWER_DDL), ("dump", dump):
            with self.subTest(name):
                project = self.load_and_check_rows(ddl, postgres=True)
                self.assertEqual(project.query_rows(query), harness.run_psql(reference, query))
                self.assertEqual(project.query_rows("SELECT *, list_items() FROM sizes, item_count"), [("1", "3", "1", "[1]")])
        self.load_and_check_rows(dump, postgres=False)

    @harness.require_postgres(18)
    def test_temporal_key_allows_corrected_rows(self):
        for key in "", ", UNIQUE (id, valid)":
            with self.subTest(key):
                ddl = f"CREATE TABLE t (id int4range, valid daterange, rate int, PRIMARY KEY (id, valid WITHOUT OVERLAPS){key})"
                project = self.create_project(ddl, config={"sources/t.ini": "[source]\nmode = snapshot\n"}, postgres=True)
                for end, rate in ("02-01", "10"), ("02-01", "11"), ("01-15", "12"):
                    project.write_export("t.csv", f'id,valid,rate\n"[1,2)","[2024-01-01,2024-{end})",{rate}\n')
                    project.run_programs()
                    self.assertEqual(project.query_value("SELECT rate FROM t"), rate)

    @harness.for_each_warehouse
    def test_typo_in_view_is_reported_with_its_line(self, postgres):
        project = self.create_project("CREATE TABLE t (a int);\nCREATE VIEW v AS SELECT a FORM t;", {"t.csv": "a\n1\n"}, postgres=postgres)
        self.assertRegex(project.run_stage_and_transform().stderr, r'ddl.sql:2: .*syntax error at or near "t"')
        if postgres:
            self.assertRegex(project.run_program("load", expected_exit_code=2).stderr, r"ddl.sql:2: .*syntax error")


class AuxiliaryObjects(harness.TestCase):
    def test_objects_of_script_and_dump_reach_the_server(self):
        reference = self.create_database()
        harness.run_psql(reference, AUXILIARY_DDL)
        for name, ddl in ("script", AUXILIARY_DDL), ("dump", dump_schema(reference)):
            with self.subTest(name):
                project = self.create_project(ddl, {"notes.csv": "id,body\n1,running\n"}, postgres=True)
                project.run_programs()
                project.write_export("notes_2.csv", "id,body\n7,walking\n")
                project.run_programs()
                self.assertEqual(project.query_rows("SELECT * FROM near"), [("1", "'running':1", "words")])
                self.assertEqual(project.query_value("SELECT stxname FROM pg_statistic_ext"), "notes_statistics")


class Defaults(harness.TestCase):
    @harness.for_each_warehouse
    def test_not_null_domain_gets_its_default(self, postgres):
        ddl = """CREATE DOMAIN stamp AS timestamptz NOT NULL DEFAULT now();
                 CREATE DOMAIN quantity AS int NOT NULL DEFAULT 7;
                 CREATE TABLE t (id int PRIMARY KEY, seen stamp, created stamp, units quantity)"""
        project = self.create_project(ddl, {"t.csv": "id,seen,units\n1,,\n2,2024-01-01 00:00:00Z,1\n"}, postgres=postgres)
        project.run_programs()
        project.write_export("t_2.csv", "id,seen,units\n1,,2\n3,,\n")
        project.run_programs()
        self.assertEqual(project.query_rows("SELECT id, units FROM t WHERE seen IS NOT NULL AND created IS NOT NULL ORDER BY id"),
                         [("1", "2"), ("2", "1"), ("3", "7")])

    def test_uuid_defaults_on_sqlite(self):
        project = self.create_project("CREATE TABLE t (n int, a uuid PRIMARY KEY DEFAULT uuidv7(), b uuid NOT NULL DEFAULT uuidv4())",
                                      {"t.csv": "n\n1\n2\n"})
        start_milliseconds = int(time.time() * 1000)
        project.run_programs()
        rows = project.query_rows("SELECT a, b FROM t")
        self.assertEqual([[uuid.UUID(cell).version for cell in row] for row in rows], [[7, 4]] * 2)
        self.assertTrue(start_milliseconds <= uuid.UUID(rows[0][0]).int >> 80 <= time.time() * 1000)

    def test_current_date_is_local_midnight_on_sqlite(self):
        project = self.create_project("CREATE TABLE t (n int, a timestamp DEFAULT CURRENT_DATE, b timestamptz DEFAULT CURRENT_DATE)",
                                      {"t.csv": "n\n1\n"})
        project.env["TZ"] = "XXX-2"
        project.run_programs()
        self.assertEqual(project.query_rows("SELECT substr(a, 12), substr(b, 12) FROM t"), [("00:00:00", "22:00:00+00:00")])


if __name__ == "__main__":
    harness.main()
