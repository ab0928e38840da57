"""[table] external = yes: stage reads the table from the warehouse, and load never changes it."""

import json

import harness
from load_helpers import query_lines

ACCOUNTS_DDL = "CREATE TABLE accounts (id serial PRIMARY KEY, code text UNIQUE, tier text DEFAULT 'basic');"
ORDERS_DDL = "CREATE TABLE orders (id int PRIMARY KEY, account int NOT NULL REFERENCES accounts, tier text);"
EXTERNAL_CONFIG = {"tables/accounts.ini": "[table]\nexternal = yes\n"}
ORDERS_CONFIG = {"tables/orders.ini": "[set]\naccount = lookup(accounts.id, code => code)\ntier = lookup(accounts.tier, account)\n",
                 "pipeline.ini": "[pipeline]\nmax_rejected = 100%\nmode = snapshot\n"}


def list_snapshot_files(project):
    return list(project.path.glob("data/staging/accounts@warehouse/*"))


class ExternalTables(harness.TestCase):
    def create_orders_project(self, postgres):
        project = self.create_project(ACCOUNTS_DDL + ORDERS_DDL, {"orders.csv": "id,code\n10,A\n11,B\n"},
                                      EXTERNAL_CONFIG | ORDERS_CONFIG, postgres=postgres)
        project.execute_sql("""CREATE TABLE accounts (id integer PRIMARY KEY, code text UNIQUE, tier text, secret text);
                               INSERT INTO accounts VALUES (7, 'A', 'gold', 'hidden')""")
        return project

    @harness.for_each_warehouse
    def test_children_follow_the_table(self, postgres):
        project = self.create_orders_project(postgres)
        project.run_programs()
        self.assertEqual(query_lines(project, "SELECT * FROM orders"), ["10 7 gold"])
        constraint_sql = ("SELECT confrelid::regclass FROM pg_constraint WHERE contype = 'f'" if postgres
                          else "SELECT \"table\" FROM pragma_foreign_key_list('orders')")
        self.assertEqual(project.query_value(constraint_sql), "accounts")
        manifest = project.read_file("data/staging/manifest.json")
        project.execute_sql("UPDATE accounts SET secret = 'other'")
        self.assertEqual(json.loads(project.run_program("stage", "--json").stdout)["staged"], [])
        self.assertEqual(project.read_file("data/staging/manifest.json"), manifest)

        project.execute_sql("INSERT INTO accounts VALUES (8, 'B', NULL, 'hidden'); UPDATE accounts SET code = 'Z' WHERE id = 7")
        project.run_programs()
        self.assertEqual(query_lines(project, "SELECT * FROM orders"), ["11 8 -"])
        self.assertEqual(query_lines(project, "SELECT * FROM accounts ORDER BY 1"), ["7 Z gold other", "8 B - hidden"])
        self.assertEqual([file.read_text() for file in list_snapshot_files(project)], ["_line,id,code,tier\n2,7,Z,gold\n3,8,B,\n"])
        self.assertEqual(project.run_program("load", "--list-published", "published.json").stdout, "orders.csv\n")
        harness.assert_matches_rebuild(project)

        project.execute_sql("DELETE FROM orders; DELETE FROM accounts")
        project.run_programs(expected_exit_code=1)
        self.assertEqual(project.read_processed_rows("accounts"), [])
        self.assertEqual({finding["file"] for finding in project.read_findings()}, {"orders.csv"})
        project.run_program("stage", "--verify")

    @harness.for_each_warehouse
    def test_values_are_read_as_stored(self, postgres):
        ddl = "CREATE TABLE accounts (name text DEFAULT 'x', amount numeric(9,3), day date, seen timestamptz, active boolean);"
        settings = "[pipeline]\nnulls = none\ndecimal = comma\ndates = dmy\nskip_rows = Total\ntimezone = Asia/Tokyo\n"
        project = self.create_project(ddl, config=EXTERNAL_CONFIG | {"pipeline.ini": settings}, postgres=postgres)
        project.execute_sql(ddl + """INSERT INTO accounts VALUES (' a ', 1.250, '2024-03-04', '2024-03-04 12:00:00+00:00', true),
            ('none', 1.250, NULL, NULL, false), ('', NULL, NULL, NULL, NULL), (NULL, NULL, NULL, NULL, NULL),
            ('Total', 2.5, NULL, NULL, NULL), ('"x",\n7.8E+12', NULL, NULL, NULL, NULL)""")
        project.env |= {"PGOPTIONS": "-c DateStyle=SQL,DMY -c TimeZone=America/Lima"}
        project.run_stage_and_transform()
        self.assertCountEqual(project.read_processed_text("accounts").splitlines()[1:],
                              [" a ,1.250,2024-03-04,2024-03-04 12:00:00+00,t", "none,1.250,,,f", '"",,,,', ",,,,",
                               "Total,2.500,,,", '"""x"",', '7.8E+12",,,,'])
        self.assertEqual(project.read_row_counts("accounts")["read"], 6)
        self.assertEqual(project.read_findings(), [])
        project.execute_sql("DELETE FROM accounts WHERE name = ' a ' AND active; "
                            "INSERT INTO accounts VALUES (' a ', 1.250, '2024-03-04', '2024-03-04 12:00:00+00:00', true)")
        self.assertEqual(json.loads(project.run_program("stage", "--json").stdout)["staged"], [])

    @harness.for_each_warehouse
    def test_migration_changes_only_the_child(self, postgres):
        project = self.create_orders_project(postgres)
        project.write_file("ddl.sql", ACCOUNTS_DDL + ORDERS_DDL.replace(" REFERENCES accounts", ""))
        project.run_programs()
        view_ddl = "CREATE VIEW codes AS SELECT o.id, a.code FROM orders o JOIN accounts a ON a.id = o.account;"
        project.write_file("ddl.sql", ACCOUNTS_DDL + ORDERS_DDL + view_ddl)
        self.assertIn("FOREIGN KEY", project.run_programs(expected_exit_code=1).stderr)
        project.run_program("load", "--migrate")
        project.run_program("load")
        self.assertEqual(query_lines(project, "SELECT * FROM codes"), ["10 A"])
        project.execute_sql("INSERT INTO accounts (id) VALUES (9)")
        self.assertIsNone(project.query_value("SELECT tier FROM accounts WHERE id = 9"))
        project.execute_sql("ALTER TABLE accounts RENAME TO former_accounts")
        self.assertIn('"accounts" does not exist', project.run_program("load", expected_exit_code=2).stderr)

    def test_value_of_another_type_rejects_its_row(self):
        project = self.create_project("CREATE TABLE accounts (id int PRIMARY KEY, opened date);", config=EXTERNAL_CONFIG)
        project.execute_sql("CREATE TABLE accounts (id, opened); INSERT INTO accounts VALUES (1, 'soon'), (2, '2024-01-02')")
        project.run_stage_and_transform()
        self.assertEqual([(finding["file"], finding["column"], finding["value"]) for finding in project.read_findings()],
                         [("accounts@warehouse", "opened", "soon")])
        self.assertEqual(project.read_processed_text("accounts"), "id,opened\n2,2024-01-02\n")
        project.execute_sql("INSERT INTO accounts VALUES (3, x'ff')")
        self.assertIn("is not UTF-8 text in row 3", project.run_program("stage", expected_exit_code=2).stderr)

    def test_last_snapshot_serves_while_the_warehouse_is_unreachable(self):
        project = self.create_orders_project(postgres=True)
        unreachable = {"DATABASE_URL": f"postgresql://me:s3cret@/shop?host={self.create_temp_directory()}"}
        failure = project.run_program("stage", env=unreachable, expected_exit_code=3).stderr
        self.assertRegex(failure, '"accounts" has no snapshot yet.*cannot connect')
        self.assertIn("has no snapshot yet", project.run_program("transform", expected_exit_code=2).stderr)
        project.run_program("stage")
        warning = project.run_program("stage", env=unreachable).stderr
        self.assertRegex(warning, '"accounts" cannot be read, so its snapshot of .* is used: cannot connect')
        self.assertNotIn("s3cret", failure + warning)
        project.run_program("transform")
        self.assertEqual(project.read_processed_text("orders"), "id,account,tier\n10,7,gold\n")
        self.assertEqual(len(project.read_findings(rule="stale_snapshot")), 1)
        project.run_program("load")
        self.assertEqual([(alert["rule"], alert["verdict"]) for alert in project.read_status()["alerts"]], [("stale_snapshot", "look")])
        project.run_programs()
        self.assertEqual((project.read_status()["alerts"], project.read_findings(rule="stale_snapshot")), ([], []))
        project.write_file("ddl.sql", ACCOUNTS_DDL.replace("code text", "secret text, code text") + ORDERS_DDL)
        self.assertIn("no snapshot with all its columns", project.run_program("stage", env=unreachable, expected_exit_code=3).stderr)

    @harness.for_each_warehouse
    def test_missing_table_or_column_is_a_setup_error(self, postgres):
        project = self.create_project(ACCOUNTS_DDL, config=EXTERNAL_CONFIG, postgres=postgres)
        self.assertRegex(project.run_program("stage", expected_exit_code=2).stderr, r'(?s)"accounts" does not exist in .*Create it there')
        project.execute_sql("CREATE TABLE accounts (id integer)")
        self.assertIn('has no column "code", "tier"', project.run_program("stage", expected_exit_code=2).stderr)

    def test_loaded_table_becomes_external_and_back(self):
        project = self.create_project(ACCOUNTS_DDL, {"accounts.csv": "code\nA\n"})
        project.run_programs()
        (project.path / "data/import_manual/accounts.csv").unlink()
        project.execute_sql("UPDATE accounts SET code = 'B'")
        config = project.write_config("tables/accounts.ini", "[table]\nexternal = yes\n")
        project.run_stage_and_transform()
        project.run_program("load", "--prune")
        self.assertEqual(project.read_processed_text("accounts"), "id,code,tier\n1,B,basic\n")
        self.assertEqual(query_lines(project, "SELECT * FROM accounts"), ["1 B basic"])
        config.unlink()
        project.run_stage_and_transform()
        self.assertEqual(project.read_processed_text("accounts"), "code,tier\nA,basic\n")
        self.assertEqual(list_snapshot_files(project), [])

    def test_old_snapshot_is_not_overdue(self):
        project = self.create_orders_project(postgres=False)
        project.write_config("pipeline.ini", "[pipeline]\nmax_rejected = 100%\nexpect_every = 1 day\n")
        project.run_program("stage")
        manifest = project.read_file("data/staging/manifest.json")
        project.write_file("data/staging/manifest.json", manifest.replace(json.loads(manifest)["runs"][0], "2020-01-01T00:00:00Z"))
        project.run_programs(expected_exit_code=None)
        self.assertEqual([alert["source"] for alert in project.read_status()["alerts"]], ["orders"])

    def test_other_rules_are_refused(self):
        project = self.create_project(ACCOUNTS_DDL, config={"tables/accounts.ini": "[table]\nexternal = yes\nwhere = id > 1\n"})
        self.assertIn('accounts.ini:3: "where" cannot be used with external', project.run_program("stage", expected_exit_code=2).stderr)


if __name__ == "__main__":
    harness.main()
