"""Drift from ddl.sql, load --migrate, materialized views and SQLite's views."""

import random

import harness
from load_helpers import query_lines

EXPORTS = {"buyers.csv": "id,name\n1,Ilse\n2,Cora\n",
           "sales.csv": "id,buyer,net,code,town\n1,1,100,A,Fenlow\n2,2,50,B,Ketter\n3,2,7,C,Ketter\n"}
SCHEMA = """
CREATE TABLE buyers (id integer PRIMARY KEY, name {name_type}{name_null});
CREATE TABLE sales (id integer PRIMARY KEY, buyer integer{reference}, net {net_type}{check}, code varchar(4){unique},
    status text{default}, gross numeric(12,2) GENERATED ALWAYS AS (net * {rate}) STORED{town});
CREATE INDEX sales_index ON sales ({indexed});
CREATE FUNCTION get_rate() RETURNS numeric LANGUAGE sql AS $$ SELECT {rate} $$;
CREATE VIEW totals AS SELECT buyer, sum(net) AS net{count} FROM sales WHERE id > {minimum} GROUP BY buyer;
CREATE MATERIALIZED VIEW named AS SELECT name, net FROM totals JOIN buyers ON id = buyer;
"""
# These only advance, since a migration neither narrows a type nor drops a column.
PROGRESSIONS = {"name_type": ["varchar(5)", "varchar(20)", "text"], "net_type": ["integer", "bigint", "numeric(24,2)"],
                "town": ["", ", town text NOT NULL"]}
CHOICES = {"name_null": ["", " NOT NULL"], "unique": ["", " UNIQUE"], "rate": ["1.19", "1.07"], "minimum": ["0", "1"],
           "reference": ["", " REFERENCES buyers", " REFERENCES buyers ON DELETE CASCADE ON UPDATE RESTRICT"],
           "check": ["", " CHECK (net > 0)", " CHECK (net BETWEEN 1 AND 500 AND code IN ('A', 'B', 'C'))"],
           "default": ["", " DEFAULT 'new'", " DEFAULT 'open'"], "indexed": ["buyer", "buyer, code"],
           "count": ["", ", count(*) AS sale_count"]}
INITIAL = {name: values[0] for name, values in (PROGRESSIONS | CHOICES).items()}
POSTGRES_DEFINITIONS = """
SELECT concat_ws(' ', attrelid::regclass, attname, format_type(atttypid, atttypmod), attnotnull, pg_get_expr(adbin, adrelid))
FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attrelid IN ('sales'::regclass, 'buyers'::regclass) AND attnum > 0 AND NOT attisdropped
UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint
    WHERE conrelid = 'sales'::regclass AND contype NOT IN ('c', 'n')
UNION ALL SELECT conname FROM pg_constraint WHERE conrelid = 'sales'::regclass AND contype = 'c'
UNION ALL SELECT indexdef FROM pg_indexes WHERE tablename = 'sales'
UNION ALL VALUES (pg_get_viewdef('totals')), (pg_get_viewdef('named')), (get_rate()::text)"""


def read_state(project):
    if project.uses_postgres:
        definitions = query_lines(project, POSTGRES_DEFINITIONS)
    else:
        definitions = [line.rstrip(", ") for (sql,) in project.query_rows(
            "SELECT sql FROM sqlite_schema WHERE name IN ('buyers', 'sales', 'totals', 'named')") for line in sql.splitlines()]
    town = ", town" * ("town" in project.read_file("ddl.sql"))
    queries = ("SELECT * FROM buyers", f"SELECT id, buyer, net, code, gross{town} FROM sales", "SELECT * FROM totals", "SELECT * FROM named")
    return sorted(definitions), [sorted(query_lines(project, sql)) for sql in queries]


def change_schema(project, **changes):
    project.write_file("ddl.sql", SCHEMA.format(**INITIAL | changes))
    project.run_stage_and_transform()


class Migration(harness.TestCase):
    def create_loaded_project(self, postgres, **changes):
        project = self.create_project(SCHEMA.format(**INITIAL | changes), EXPORTS, postgres=postgres)
        project.run_programs()
        return project

    @harness.for_each_warehouse
    def test_random_migrations_match_a_fresh_load(self, postgres):
        generator, settings = random.Random(15), dict(INITIAL)
        project = self.create_loaded_project(postgres)
        for _ in range(8):
            for name in generator.sample(sorted(settings), 5):
                values = PROGRESSIONS.get(name)
                settings[name] = (values[min(values.index(settings[name]) + 1, len(values) - 1)] if values
                                  else generator.choice(CHOICES[name]))
            change_schema(project, **settings)
            project.run_program("load", "--migrate")
            project.run_program("load")
            self.assertEqual(read_state(project), read_state(self.create_loaded_project(postgres, **settings)), settings)

    @harness.for_each_warehouse
    def test_drift_is_reported_until_migrated(self, postgres):
        project = self.create_loaded_project(postgres)
        change_schema(project, rate="1.07", minimum="1")
        before = read_state(project)
        for _ in range(2):
            report = project.run_program("load", expected_exit_code=1).stderr
            self.assertIn('view "totals"', report)
            self.assertIn("gross", report)
        statements = report.split("these statements:")[1]
        self.assertIn(statements, project.run_program("load", "--migrate", "--dry-run").stderr)
        self.assertEqual(read_state(project), before)
        self.assertIn(statements, project.run_program("load", "--migrate").stderr)
        self.assertEqual(query_lines(project, "SELECT id FROM sales WHERE gross = 107"), ["1"])

    @harness.for_each_warehouse
    def test_other_writers_data_survives_and_a_failure_changes_nothing(self, postgres):
        project = self.create_loaded_project(postgres)
        project.execute_sql("ALTER TABLE sales ADD remark text CHECK (remark <> ''); CREATE INDEX theirs ON sales (gross, remark);"
                            "INSERT INTO sales (id, buyer, net, remark) VALUES (9, 77, 1, 'mine')")
        before = read_state(project)
        for changes in {"town": ", town text NOT NULL"}, {"reference": " REFERENCES buyers"}:
            change_schema(project, rate="1.07", **changes)
            self.assertIn("This statement failed", project.run_program("load", "--migrate", expected_exit_code=3).stderr)
        change_schema(project)
        self.assertEqual(read_state(project), before)
        change_schema(project, rate="1.07", net_type="bigint")
        project.run_program("load", "--migrate")
        self.assertEqual(query_lines(project, "SELECT id, remark, gross FROM sales WHERE id = 9"), ["9 mine 1.07"])
        project.execute_sql("DROP INDEX theirs")

    def test_narrowing_is_refused(self):
        project = self.create_loaded_project(True, name_type="text")
        change_schema(project)
        self.assertIn("can lose data", project.run_program("load", "--migrate", expected_exit_code=2).stderr)

    def test_restored_dump_and_reformatting_are_no_drift(self):
        changes = {name: values[-1] for name, values in CHOICES.items()}
        original = self.create_loaded_project(True, **changes)
        dump = harness.run_command("pg_dump", "--inserts", original.database, env=original.env).stdout
        project = harness.Project(original.path, self.create_database())
        harness.run_command("psql", "-X", "-v", "ON_ERROR_STOP=1", project.database, input=dump.encode(), env=project.env)
        project.write_file("ddl.sql", project.read_file("ddl.sql").replace("SELECT", "select /* note */\n"))
        project.run_programs()
        project.run_program("load")
        project.execute_sql("ALTER TABLE sales ALTER status SET DEFAULT 'edited'")
        self.assertIn("edited", project.run_program("load", expected_exit_code=1).stderr)

    def test_enum_label_and_wildcard_view(self):
        ddl = ("CREATE TYPE size AS ENUM ({}); CREATE TABLE cups (id integer PRIMARY KEY, size size{});"
               "CREATE VIEW all_cups AS SELECT * FROM cups;")
        project = self.create_project(ddl.format("'s', 'l'", ""), {"cups.csv": "id,size,ml\n1,l,400\n"}, postgres=True)
        project.run_programs()
        project.execute_sql("ALTER TABLE cups ADD remark text; GRANT SELECT ON all_cups TO PUBLIC")
        project.run_program("load")
        project.write_file("ddl.sql", ddl.format("'s', 'm', 'l'", ", ml integer"))
        project.write_export("cups_2.csv", "id,size,ml\n2,m,300\n")
        project.run_stage_and_transform()
        project.run_program("load", "--migrate")
        project.run_program("load")
        self.assertEqual(query_lines(project, "SELECT ml FROM all_cups ORDER BY size"), ["300", "400"])
        self.assertEqual(project.query_value("SELECT has_table_privilege('public', 'all_cups', 'SELECT')"), "t")

    @harness.for_each_warehouse
    def test_materialized_views_follow_their_tables(self, postgres):
        ddl = SCHEMA.format(**INITIAL) + "CREATE MATERIALIZED VIEW grand AS SELECT sum(net) AS net FROM named WITH NO DATA;"
        project = self.create_project(ddl, EXPORTS, postgres=postgres)
        project.run_programs()
        project.write_export("sales_2.csv", "id,buyer,net,code\n4,1,3,D\n")
        project.run_programs()
        self.assertEqual(project.query_value("SELECT net FROM grand"), "160")

    def test_sqlite_omits_views_with_another_meaning(self):
        omitted = {"halves": "n / 2", "matches": "name LIKE 'a%'", "next_days": "day + 1", "casts": "CAST(name AS date)",
                   "uppers": "upper(name)", "unknowns": '"missing"'}
        ddl = "CREATE TABLE items (id integer PRIMARY KEY, n numeric(5,1), name text, day date);"
        ddl += "".join(f"CREATE VIEW {name} AS SELECT {expression} AS value FROM items;" for name, expression in omitted.items())
        ddl += "CREATE VIEW smallest AS SELECT id FROM public.items ORDER BY abs(n), id DESC LIMIT 1;"
        project = self.create_project(ddl, {"items.csv": "id,n,name,day\n1,,a,2024-01-01\n2,3,b,2024-01-02\n"})
        warnings = project.run_programs().stderr
        for name in omitted:
            self.assertIn(f'view "{name}" is not available', warnings)
        self.assertEqual(query_lines(project, "SELECT name FROM sqlite_schema WHERE type = 'view'"), ["smallest"])
        self.assertEqual(project.query_value("SELECT id FROM smallest"), "2")


if __name__ == "__main__":
    harness.main()
