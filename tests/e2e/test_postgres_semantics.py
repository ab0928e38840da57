"""Arrays, money, citext and CHECK constraints mean in transform what they mean in a real PostgreSQL."""

import csv
import io

import harness
from load_helpers import get_change_counts, query_lines, run_pipeline

KEEP_GOING = {"pipeline.ini": "[pipeline]\nmax_rejected = 100%\n"}
ARRAYS = {
    "integer[]": ["{1,2}", "{ 1 , NULL }", '{"1"}', "{}", "{{1,2},{3,4}}", "{{1},{2,3}}", "{{1},2}", "{1,}", "{1", "{1}x", "1",
                  "[0:1]={1,2}", "[1:2]={1,2}", "[1:3]={1,2}", "{2147483648}", "{x}", "{{{{{{{1}}}}}}}"],
    "varchar(3)[]": ["{a b}", '{"",null,"NULL"}', "{abcd}", r'{"a\"b",a\,b}', '{" a "}', "{N/A}", '{"a"b}'],
    "numeric(4,1)[]": ["{1.25,-0.04}", "{1000}"],
    "timestamptz[]": ['{"2024-03-05 14:30-03"}', "{infinity}"],
    "boolean[]": ["{yes,OFF}", "{maybe}"],
    "char(2)[]": ["{a}"],
    "mood[]": ["{sad,NULL}", "{Sad}"],
}
PATTERNS = [r"^\d+$", r"^\D+$", r"^\w+$", r"^[\W\d]+$", r"\s", r"^\S+$", r"^[A-Z\u00C0-\u00DD]", r"\mb", r"a\M", r"\yb\y", r"a\Y",
            r"\Aa\Z", "a$", "^a.b$", "(?n)^b$", "(?n)a[^x]b", r"a\b", r"a\Bb", r"\x0061$", "(?i)^[[:lower:]]+$", "***=a.b",
            "(?x) a \\  b # comment", "a{,2}", "^[]a-]+$", r"^(.)\1$", "[[:<:]]b", "^[^[:alpha:][:digit:]]+$", r"^[^\v]+$",
            *(f"^[[:{name}:]]+$" for name in "alpha alnum upper lower digit xdigit space blank punct graph print cntrl".split())]
SUBJECTS = ["a", "aa", "A", "123", "１２３", "٣", "²", "Évora", "ÉÀ", "é", "a_b", "a b", "a\u00a0b", "a\u2003b", "a\nb", "a\n", "a.b",
            "a\\b", "a\b", "$+", "«»", "]-", "किताब", "a{,2}", "\v", " ", "\t", "\u00a0"]
CITEXT_CHECKS = ["v = 'ab'", "v <> 'éa'", "v IN ('ab', 'ÉA', 'x')", "v::text = 'ab'", "v = 'ab'::text", "v < 'B'", "v LIKE 'a%'",
                 "v !~ '^a'", "v = ANY (ARRAY['ab', 'x'])", "v = ANY (ARRAY['ab'::citext, 'x'::citext])", "upper(v) <> 'ab'",
                 "CASE v WHEN 'ab' THEN false ELSE true END", "coalesce(v, '') = 'AB'", "v IS DISTINCT FROM 'AB'"]


def format_csv(header, rows):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows([header, *rows])
    return out.getvalue()


def quote(text):
    return "'" + text.replace("'", "''") + "'"


class PostgresSemantics(harness.TestCase):
    def create_database(self):
        """In the locale C, character classes and lower() know only ASCII."""
        name = super().create_database()
        harness.run_psql("postgres", f"DROP DATABASE {name}")
        harness.run_psql("postgres", f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C.UTF-8'")
        return name

    def assert_checks_match_server(self, column_sql, checks, values, preamble=""):
        """Each of `checks` gets a table. `values` are exported in brackets, which protect their spaces from trimming."""
        export = format_csv(["id", "cell"], [(index, f"<{value}>") for index, value in enumerate(values)])
        tables = {f"t{index}": check for index, check in enumerate(checks)}
        project = self.create_project(
            preamble + "".join(f"CREATE TABLE {name} (id integer PRIMARY KEY, v {column_sql} CHECK ({check}));\n"
                               for name, check in tables.items()),
            {f"{name}.csv": export for name in tables},
            KEEP_GOING | {f"tables/{name}.ini": "[set]\nv = left(substr(cell, 2), -1)\n" for name in tables}, postgres=True)
        run_pipeline(project)
        rows = ", ".join(f"({index}, {quote(value)}::{column_sql})" for index, value in enumerate(values))
        differences = " UNION ALL ".join(
            f"SELECT {quote(check)}, id FROM (VALUES {rows}) r (id, v) WHERE ({check}) <> (id IN (SELECT id FROM {name}))"
            for name, check in tables.items())
        self.assertEqual([(check, values[int(index)]) for check, index in project.query_rows(differences)], [])

    def test_check_patterns_match_server(self):
        self.assert_checks_match_server("text", [f"v ~ {quote(pattern)}" for pattern in PATTERNS], SUBJECTS)

    def test_citext_checks_match_server(self):
        self.assert_checks_match_server("citext", CITEXT_CHECKS, ["ab", "AB", "Éa", "éA", "c"], "CREATE EXTENSION citext;")

    def test_arrays_match_server(self):
        tables = {f"t{index}": sql_type for index, sql_type in enumerate(ARRAYS)}
        project = self.create_project(
            "CREATE TYPE mood AS ENUM ('sad');" +
            "".join(f"CREATE TABLE {name} (id integer PRIMARY KEY, v {sql_type});" for name, sql_type in tables.items()),
            {f"{name}.csv": format_csv(["id", "v"], enumerate(ARRAYS[sql_type])) for name, sql_type in tables.items()},
            KEEP_GOING, postgres=True)
        run_pipeline(project)
        project.execute_sql("""CREATE FUNCTION print_array(cell text, type text) RETURNS text SET timezone = 'UTC' AS $$ BEGIN
            EXECUTE format('CREATE TEMP TABLE cells (v %s); INSERT INTO cells VALUES (%L)', type, cell);
            EXECUTE 'SELECT v::text FROM cells' INTO cell; DROP TABLE cells; RETURN cell;
            EXCEPTION WHEN data_exception OR program_limit_exceeded THEN RETURN NULL; END $$ LANGUAGE plpgsql""")
        for name, sql_type in tables.items():
            expected = project.query_rows("SELECT " + ", ".join(f"print_array({quote(cell)}, '{sql_type}')" for cell in ARRAYS[sql_type]))
            self.assertEqual({int(row["id"]): row["v"] for row in project.read_processed_rows(name)},
                             {index: text for index, text in enumerate(expected[0]) if text}, sql_type)

    def test_array_keeps_its_values_through_from(self):
        project = self.create_project(
            "CREATE TABLE a (id integer PRIMARY KEY, v numeric[], w numeric[]);"
            "CREATE TABLE b (id integer PRIMARY KEY, v numeric(5,2)[], w real[], days date[]);",
            {"a.csv": 'id;v;w\n1;{"1,234"};{"1,234"}\n'},
            {"pipeline.ini": "[pipeline]\ndecimal = comma\n",
             "tables/b.ini": "[table]\nfrom = a\n[set]\ndays = string_to_array(id || ' Mar 2024', ',')\n"})
        project.run_stage_and_transform()
        self.assertEqual(project.read_processed_text("b"), "id,v,w,days\n1,{1.23},{1.234},{2024-03-01}\n")

    @harness.for_each_warehouse
    def test_money_is_loaded_as_a_number(self, postgres):
        project = self.create_project("CREATE TABLE t (price money CHECK (price <> '$7.00'::money), fees money[]);",
                                      config=KEEP_GOING, postgres=postgres)
        run_pipeline(project, {"t.csv": 'price;fees\n49,90;{"-1,5",NULL}\n7;\n92233720368547758.08;\n-92233720368547758.07;\n'})
        sql = "SELECT price::numeric, fees::numeric[] FROM t ORDER BY 1" if postgres else "SELECT * FROM t ORDER BY 1 DESC"
        self.assertEqual(query_lines(project, sql),
                         ["-92233720368547758.07 -", f"{'49.90' if postgres else '49.9'} {{-1.50,NULL}}"])
        project.execute_sql("DELETE FROM t WHERE fees IS NULL")
        self.assertEqual(get_change_counts(run_pipeline(project)["t"]), (1, 0, 0))

    def test_text_column_of_first_release_still_takes_money(self):
        project = self.create_project("CREATE TABLE t (id integer PRIMARY KEY, price text);")
        run_pipeline(project, {"t.csv": "id,price\n1,49.90\n"})
        project.write_file("ddl.sql", "CREATE TABLE t (id integer PRIMARY KEY, price money);")
        run_pipeline(project, {"t_2.csv": "id,price\n2,$5.25\n"})
        self.assertEqual(query_lines(project, "SELECT id, price + 0 FROM t ORDER BY 1"), ["1 49.9", "2 5.25"])

    def test_money_is_read_back_whatever_its_notation(self):
        project = self.create_project("CREATE TABLE t (price money, fees money[]);",
                                      config={"sources/t.ini": "[source]\nmode = snapshot\n"}, postgres=True)
        run_pipeline(project, {"t.csv": "price;fees\n1.234,50;{1234.5}\n2;{-3}\n"})
        self.assertEqual(get_change_counts(run_pipeline(project, {"t.csv": "price;fees\n2;{-3}\n"})["t"]), (0, 0, 1))

    @harness.for_each_warehouse
    def test_citext_keys_ignore_case(self, postgres):
        project = self.create_project(
            """CREATE EXTENSION citext;
            CREATE TABLE buyers (email citext PRIMARY KEY, alias citext UNIQUE, town text);
            CREATE TABLE orders (id integer PRIMARY KEY, email citext REFERENCES buyers, town text);""",
            config=KEEP_GOING | {"tables/orders.ini": "[set]\ntown = lookup(buyers.town, upper(email))\n"}, postgres=postgres)
        run_pipeline(project, {"buyers.csv": "email,alias,town\nilse@x,i,Fenlow\nzed@x,I,Marl\némile@x,e,Dorn\n",
                               "orders.csv": "id,email\n1,Ilse@X\n"})
        tables = run_pipeline(project, {"buyers_2.csv": "email,alias,town\nILSE@x,i,Ketter\n"})
        self.assertEqual(get_change_counts(tables["buyers"]), (0, 1, 0))
        run_pipeline(project, {"buyers_3.csv": "email,alias,town\nÉmile@x,e,Tarn\n"})
        self.assertEqual(query_lines(project, "SELECT email, town FROM buyers ORDER BY town"), ["ILSE@x Ketter", "Émile@x Tarn"])
        self.assertEqual(query_lines(project, "SELECT o.email, o.town FROM orders o JOIN buyers USING (email)"), ["Ilse@X Ketter"])

    @harness.for_each_warehouse
    def test_citext_reference_ignores_case_of_any_letter(self, postgres):
        project = self.create_project(
            """CREATE EXTENSION citext;
            CREATE TABLE buyers (name citext PRIMARY KEY, sponsor citext REFERENCES buyers);
            CREATE TABLE orders (id integer PRIMARY KEY, name citext REFERENCES buyers);""",
            config={"sources/buyers.ini": "[source]\nmode = snapshot\n"}, postgres=postgres)
        run_pipeline(project, {"buyers.csv": "name,sponsor\né,\nö,É\nx,\ny,\n", "orders.csv": "id,name\n1,É\n"})
        run_pipeline(project, {"orders_2.csv": "id,name\n2,Ö\n"})
        self.assertEqual(query_lines(project, "SELECT id, name FROM orders ORDER BY id"), ["1 É", "2 Ö"])
        project.execute_sql("INSERT INTO orders VALUES (3, 'X')")
        tables = run_pipeline(project, {"buyers.csv": "name,sponsor\né,\nö,É\n"})
        self.assertEqual(get_change_counts(tables["buyers"]), (0, 0, 1))
        self.assertEqual(query_lines(project, "SELECT name FROM buyers WHERE name IN ('x', 'y')"), ["x"])

    @harness.for_each_warehouse
    def test_generated_id_is_found_by_citext_key_in_any_case(self, postgres):
        project = self.create_project(
            """CREATE EXTENSION citext;
            CREATE TABLE buyers (id serial PRIMARY KEY, name citext UNIQUE);
            CREATE TABLE tiers (id serial PRIMARY KEY, name citext, since integer, UNIQUE (name, since));
            CREATE TABLE orders (id integer PRIMARY KEY, buyer_id integer REFERENCES buyers, tier_id integer REFERENCES tiers);""",
            config={"tables/orders.ini": "[set]\nbuyer_id = lookup(buyers.id, buyer)\n"
                                         "tier_id = lookup(tiers.id, name => tier, since <= day)\n"}, postgres=postgres)
        run_pipeline(project, {"buyers.csv": "name\né\nÖ\n", "tiers.csv": "name,since\nÅl,1\nÅl,5\n",
                               "orders.csv": "id,buyer,tier,day\n1,É,åL,7\n"})
        run_pipeline(project, {"orders_2.csv": "id,buyer,tier,day\n2,ö,ål,2\n"})
        self.assertEqual(query_lines(project, "SELECT o.id, b.name, since FROM orders o JOIN buyers b ON b.id = buyer_id "
                                              "JOIN tiers t ON t.id = tier_id ORDER BY 1"), ["1 é 5", "2 Ö 1"])

    def test_migration_removes_citext_foreign_key_of_earlier_release(self):
        project = self.create_project("CREATE TABLE b (n citext PRIMARY KEY); CREATE TABLE o (id int PRIMARY KEY, n citext REFERENCES b);",
                                      {"b.csv": "n\né\n", "o.csv": "id,n\n1,É\n"})
        project.run_stage_and_transform()
        project.execute_sql(
            'CREATE TABLE "b" (\n    "n" text NOT NULL,\n    CONSTRAINT "b_pkey" PRIMARY KEY ("n")\n) WITHOUT ROWID;'
            'CREATE TABLE "o" (\n    "id" integer PRIMARY KEY,\n    "n" text,\n'
            '    CONSTRAINT "o_n_fkey" FOREIGN KEY ("n") REFERENCES "b" ("n")\n)')
        self.assertIn("load --migrate", project.run_program("load", expected_exit_code=3).stderr)
        project.run_program("load", "--migrate")
        self.assertEqual(query_lines(project, "SELECT id, n FROM o"), ["1 É"])

    def test_wrong_check_is_refused_as_by_server(self):
        database = self.create_database()
        for check in ["lenght(name) > 2", "name > 1", "length(id) > 2", "id > 'many'", "id + 1", "name + 1 > 0",
                      "id IN (SELECT 1)", "similarity(name, 'a') > 0"]:
            with self.subTest(check):
                ddl = f"CREATE TABLE t (id integer PRIMARY KEY, name text, CONSTRAINT wrong CHECK ({check}));"
                self.assertRaises(AssertionError, harness.run_psql, database, ddl)
                result = self.create_project(ddl, {"t.csv": "id,name\n1,a\n"}).run_stage_and_transform(expected_exit_code=2)
                self.assertIn('CHECK "wrong"', result.stderr)

    @harness.for_each_warehouse
    def test_unevaluated_check_is_reported_for_sqlite_on_every_run(self, postgres):
        checks = ["sha256(name::bytea) IS NOT NULL", "similarity(name, 'a') >= 0", "is_short(name)", "t.id > 0",
                  "name ~ '[[=a=]]'", "id::numeric <> 'NaN'", "length(name, id) > 0"]
        project = self.create_project(
            "CREATE EXTENSION pg_trgm; CREATE FUNCTION is_short(text) RETURNS boolean LANGUAGE sql RETURN length($1) < 9;"
            "CREATE FUNCTION length(text, integer) RETURNS integer LANGUAGE sql RETURN $2;"
            "CREATE TABLE t (id integer PRIMARY KEY, name text CONSTRAINT evaluated CHECK (name <> ''), " +
            ", ".join(f"CONSTRAINT c{index} CHECK ({check})" for index, check in enumerate(checks)) + ");",
            {"t.csv": "id,name\n1,a\n"}, postgres=postgres)
        for _ in range(2):
            project.run_stage_and_transform()
            warnings = project.run_program("load").stderr
            self.assertEqual([f'CHECK "c{index}"' in warnings for index in range(len(checks))], [not postgres] * len(checks))
            self.assertNotIn('"evaluated"', warnings)


if __name__ == "__main__":
    harness.main()
