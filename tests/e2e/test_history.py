"""[table] history: one row for each run of equal versions of a key."""

import random
from datetime import date, timedelta

import harness

DDL = "CREATE TABLE buyers (id integer, town text, valid_from date, valid_to date, PRIMARY KEY (id, valid_from));"
SETTINGS = "[table]\nkey = id\nlatest = _changed\nhistory = valid_from | valid_to\n"
SET = "[set]\n_changed = changed::date\n"
HEADER = "id,town,changed\n"
TOLERANT_SOURCE = "[source]\nmax_rejected = 100%\n"
SNAPSHOT_SOURCE = TOLERANT_SOURCE + "mode = snapshot\nparts = no\n"
EXPECTED_SQL = """
WITH winners AS (SELECT DISTINCT ON (id, changed) * FROM versions ORDER BY id, changed, sequence DESC),
marked AS (SELECT *, town IS DISTINCT FROM lag(town) OVER w OR row_number() OVER w = 1 AS is_start
           FROM winners WINDOW w AS (PARTITION BY id ORDER BY changed)),
runs AS (SELECT id, town, changed, lead(changed) OVER (PARTITION BY id ORDER BY changed) FROM marked WHERE is_start)
SELECT * FROM runs WHERE town IS DISTINCT FROM 'hidden' ORDER BY id, changed"""


class History(harness.TestCase):
    def create_buyers(self, settings="", source=TOLERANT_SOURCE, ddl=DDL, postgres=False):
        config = {"tables/buyers.ini": SETTINGS + settings + SET, "sources/buyers.ini": source}
        return self.create_project(ddl, config=config, postgres=postgres)

    def deliver_file(self, project, number, rows):
        """Stages and transforms one export, and returns the processed lines."""
        project.write_export(f"buyers_{number}.csv", HEADER + "".join(f"{row}\n" for row in rows))
        self.assertLess(project.run_stage_and_transform(expected_exit_code=None).returncode, 2)
        return [",".join(row.values()) for row in project.read_processed_rows("buyers")]

    def test_rows_equal_those_of_the_same_query_in_postgres(self):
        rng = random.Random(1)
        versions = [(rng.randrange(300), rng.choice(["a", "a", "b", "c,d", "hidden", ""]),
                     date(2024, 1, 1) + timedelta(rng.randrange(20))) for _ in range(3000)]
        lines = [f'{key},"{town}",{changed}' if town else f"{key},,{changed}" for key, town, changed in versions]
        where = "where = town IS DISTINCT FROM 'hidden'\n"
        project, single_run = self.create_buyers(where, postgres=True), self.create_buyers(where)
        for number in range(3):
            rows = self.deliver_file(project, number, lines[number * 1000:][:1000])
            project.run_program("load")
        values = [f"({index}, {key}, nullif('{town}', ''), '{changed}')" for index, (key, town, changed) in enumerate(versions)]
        project.execute_sql("CREATE TABLE versions (sequence integer, id integer, town text, changed date)")
        for start in range(0, len(versions), 1000):
            project.execute_sql("INSERT INTO versions VALUES " + ", ".join(values[start:start + 1000]))
        self.assertEqual(project.query_rows("SELECT * FROM buyers ORDER BY id, valid_from"), project.query_rows(EXPECTED_SQL))
        self.assertEqual(self.deliver_file(single_run, 0, lines), rows)
        filtered_count = sum(town == "hidden" for _, town, _ in versions)
        self.assertEqual(project.read_row_counts("buyers"), {
            "read": 3000, "kept": len(rows), "duplicate": 3000 - len(rows) - filtered_count, "filtered": filtered_count, "rejected": 0})
        harness.assert_matches_rebuild(project, "--threads", "4", "--memory", "1M")

    def test_rejected_version_is_reported_and_ends_nothing(self):
        project = self.create_buyers(ddl=DDL.replace("town text", "town varchar(3)"))
        rows = self.deliver_file(project, 1, ["1,a,2024-01-01", "1,too long,2024-02-01", "1,b,", "1,a,2024-03-01",
                                              "1,c,2024-04-01", "1,d,2024-04-01"])
        self.assertEqual(rows, ["1,a,2024-01-01,2024-04-01", "1,d,2024-04-01,"])
        self.assertEqual([(row["line"], row["status"]) for row in project.read_findings(action="rejected")], [("3", "new"), ("4", "new")])
        self.assertEqual([row["line"] for row in project.read_findings(rule="conflict")], ["6"])
        trace = project.run_program("transform", "--explain", "buyers", "1", expected_exit_code=None).stdout
        for expected in "kept, valid from 2024-01-01 to 2024-04-01", "changes nothing", "stands further down", "valid from 2024-04-01 on":
            self.assertIn(expected, trace)

    def test_key_ends_at_the_snapshot_that_lacks_it_in_any_order_of_arrival(self):
        snapshots = [["1,a,2024-01-01", "2,a,2024-01-01", "3,a,2024-01-01", "4,a,2024-01-01"],
                     ["1,a,2024-02-01", "4,too long,2024-02-01"],
                     ["1,b,2024-03-01", "2,a,2024-02-15", "4,a,2024-01-01"]]
        for order in (0, 1, 2), (2, 0, 1):
            project = self.create_buyers(source=SNAPSHOT_SOURCE, ddl=DDL.replace("town text", "town varchar(3)"))
            for number, index in enumerate(order):
                rows = self.deliver_file(project, number, snapshots[index])
            self.assertEqual(rows, ["1,a,2024-01-01,2024-03-01", "1,b,2024-03-01,", "2,a,2024-01-01,2024-02-01", "2,a,2024-02-15,",
                                    "3,a,2024-01-01,2024-02-01", "4,a,2024-01-01,"])
            self.assertEqual(project.read_row_counts("buyers"), {"read": 9, "kept": 6, "duplicate": 2, "filtered": 0, "rejected": 1})
            self.assertEqual(len(project.read_findings(action="rejected")), 1)

    def test_timestamps_with_offsets_are_ordered_as_instants(self):
        project = self.create_buyers(ddl=DDL.replace(" date", " timestamp"))
        project.write_config("tables/buyers.ini", SETTINGS + SET.replace("date", "timestamp"))
        self.assertEqual(self.deliver_file(project, 1, ["1,a,2024-01-01T12:00:00+02:00", "1,b,2024-01-01T11:00:00Z"]),
                         ["1,a,2024-01-01 10:00:00,2024-01-01 11:00:00", "1,b,2024-01-01 11:00:00,"])

    @harness.for_each_warehouse
    def test_fact_follows_a_version_whose_valid_from_moves(self, postgres):
        project = self.create_buyers(postgres=postgres, ddl="""
            CREATE TABLE buyers (buyer_key integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id integer, town text,
                valid_from date, valid_to date, is_current boolean GENERATED ALWAYS AS (valid_to IS NULL) STORED,
                UNIQUE (id, valid_from), CHECK (valid_to > valid_from));
            CREATE UNIQUE INDEX ON buyers (id) WHERE valid_to IS NULL;
            CREATE TABLE sales (sale integer PRIMARY KEY, buyer_key integer NOT NULL REFERENCES buyers);""")
        project.write_config("tables/sales.ini",
                             "[set]\nbuyer_key = lookup(buyers.buyer_key, id => buyer::integer, valid_from <= day::date)\n")
        select_ids = "SELECT buyer_key FROM buyers WHERE town <> 'b' ORDER BY id"
        project.write_export("sales_1.csv", "sale,buyer,day\n1,1,2024-07-01\n2,1,2024-05-01\n3,1,2024-02-01\n")
        self.deliver_file(project, 1, ["1,a,2024-01-01", "1,b,2024-06-01", "2,c,2024-01-01"])
        project.run_program("load")
        ids = project.query_rows(select_ids)
        self.deliver_file(project, 2, ["1,b,2024-04-01"])
        project.run_program("load")
        self.assertEqual(project.query_rows(select_ids), ids)
        self.assertEqual(project.query_rows("SELECT id, valid_from FROM buyers WHERE is_current ORDER BY id"),
                         [("1", "2024-04-01"), ("2", "2024-01-01")])
        self.assertEqual(project.query_rows("SELECT valid_from FROM sales JOIN buyers USING (buyer_key) ORDER BY sale"),
                         [("2024-04-01",), ("2024-04-01",), ("2024-01-01",)])

    def test_wrong_config_is_refused_with_a_hint(self):
        rules = SETTINGS + SET
        for ddl, config, expected in [
                (DDL, rules.replace("latest = _changed\n", ""), "latest = COLUMN"),
                (DDL, rules.replace("key = id\n", ""), "key = COLUMN"),
                (DDL, rules.replace("key = id", "key = id | valid_from"), "Remove it"),
                (DDL, rules.replace(" | valid_to", ""), "two columns"),
                (DDL, rules.replace("::date", "::timestamp"), "cast it to date"),
                (DDL, SETTINGS + "replace_by = id\n" + SET, "from = TABLE"),
                (DDL, SETTINGS + "order = valid_to DESC\n" + SET, "not known yet"),
                (DDL.replace("valid_to date", "valid_to text"), rules, "with one type"),
                (DDL.replace("valid_to date", "valid_to date NOT NULL"), rules, "NULL in the current row"),
                (DDL.replace("(id, valid_from)", "(id)"), rules, "make that key (id, valid_from)")]:
            with self.subTest(expected):
                project = self.create_project(ddl, {"buyers.csv": HEADER + "1,a,2024-01-01\n"}, {"tables/buyers.ini": config})
                self.assertIn(expected, project.run_stage_and_transform(expected_exit_code=2).stderr)


if __name__ == "__main__":
    harness.main()
