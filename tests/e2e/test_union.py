"""`from` with several tables, a source's own time zone, and the source_* functions, through the three programs."""

import json

import harness

CHANNELS = "CREATE TABLE web (id integer PRIMARY KEY, {web}); CREATE TABLE till (id integer PRIMARY KEY, {till});"
UNION = "[table]\nfrom = web | till\n"


class UnionTestCase(harness.TestCase):
    def create_union(self, columns, sales, exports, rules="", config=None, postgres=False):
        ddl = CHANNELS.format(web=columns[0], till=columns[1]) + f"CREATE TABLE sales ({sales});"
        return self.create_project(ddl, dict(zip(["web.csv", "till.csv"], exports)),
                                   {"tables/sales.ini": UNION + rules, **(config or {})}, postgres=postgres)

    def assert_rows(self, project, table, expected):
        self.assertEqual(sorted(project.read_processed_text(table).splitlines()[1:]), expected)


class UnionTest(UnionTestCase):
    @harness.for_each_warehouse
    def test_columns_are_merged_and_filtered_rows_are_deleted(self, postgres):
        project = self.create_union(
            ["total integer, coupon varchar(3)", "total numeric(6,2)"],
            "channel text, id integer, total numeric, coupon text, PRIMARY KEY (channel, id)",
            ["id,total,coupon\n1,5,ABC\n", "id,total\n1,2.50\n2,3.25\n"],
            "where = total > 0\n[set]\nchannel = source_name()\n", postgres=postgres)
        project.run_programs()
        self.assert_rows(project, "sales", ["till,1,2.50,", "till,2,3.25,", "web,1,5,ABC"])
        self.assertEqual(project.read_findings(), [])
        project.write_export("till_2.csv", "id,total\n2,0\n")
        project.run_programs()
        self.assertEqual(project.query_value("SELECT count(*) FROM sales"), "2")
        harness.assert_matches_rebuild(project)

    def test_incompatible_types_are_refused_only_if_the_column_is_used(self):
        columns, exports = ["paid date", "paid text"], ["id,paid\n1,2024-05-01\n", "id,paid\n2,yes\n"]
        self.create_union(columns, "id integer", exports).run_stage_and_transform()
        result = self.create_union(columns, "paid text", exports).run_stage_and_transform(expected_exit_code=2)
        self.assertIn('date in "web" and text in "till"', result.stderr)

    def test_later_table_wins_a_shared_key_with_a_conflict(self):
        project = self.create_union(["total integer, coupon text", "total integer"], "id integer PRIMARY KEY, total integer, coupon text",
                                    ["id,total,coupon\n1,5,A\n", "id,total\n1,6\n"])
        project.run_stage_and_transform()
        self.assert_rows(project, "sales", ["1,6,"])
        self.assertEqual([finding["rule"] for finding in project.read_findings()], ["conflict"])
        self.assertIn("from lists later", project.run_program("transform", "--explain", "sales", "1").stdout)

    def test_aggregate_dates_each_finding_by_its_own_table(self):
        project = self.create_union(["units integer"] * 2, "total integer", ["id,units\n1,2\n", "id,units\n1,5\n2,0\n"],
                                    "[aggregate]\ntotal = sum(10 / units)\n")
        project.run_stage_and_transform()
        project.write_export("web_2.csv", "id,units\n2,1\n3,0\n")
        project.run_stage_and_transform()
        self.assert_rows(project, "sales", ["17"])
        self.assertEqual(project.read_row_counts("sales")["rejected"], 2)
        self.assertEqual([(finding["file"], finding["status"]) for finding in project.read_findings()],
                         [("data/processed/web.csv", "new"), ("data/processed/till.csv", "open")])
        harness.assert_matches_rebuild(project)

    def test_elements_follow_their_own_source_and_a_hold_keeps_the_other_table(self):
        export = 'id,items\n{},"[{{""price"": ""1.234""}}]"\n'
        project = self.create_union(["items jsonb"] * 2, "id integer, price numeric", [export.format(1), export.format(2)],
                                    "unnest = items\n", {"sources/web.ini": "[source]\ndecimal = point\n"})
        project.run_stage_and_transform(expected_exit_code=1)
        self.assert_rows(project, "sales", ["1,1.234"])
        [hold] = project.read_findings(rule="ambiguous")
        self.assertEqual(hold["file"], "data/processed/till.csv")
        project.write_config("sources/till.ini", "[source]\ndecimal = comma\n")
        project.run_stage_and_transform()
        self.assert_rows(project, "sales", ["1,1.234", "2,1234"])


class SourceTimeZoneTest(UnionTestCase):
    ZONES = {"sources/web.ini": "[source]\ntimezone = Asia/Tokyo\n", "sources/till.ini": "[source]\ntimezone = America/Sao_Paulo\n"}

    def test_conversions_use_the_zone_of_the_row(self):
        for pipeline in "", "timezone = Europe/Lisbon\n":
            with self.subTest(pipeline):
                project = self.create_union(["day date"] * 2, "id integer, paid timestamptz", ["id,day\n1,2024-05-01\n", "id,day\n2,2024-05-01\n"],
                                            "[set]\npaid = day + time '12:00'\n", self.ZONES | {"pipeline.ini": "[pipeline]\n" + pipeline})
                project.run_stage_and_transform()
                self.assert_rows(project, "sales", ["1,2024-05-01 03:00:00+00", "2,2024-05-01 15:00:00+00"])

    def test_latest_compares_instants_across_sources(self):
        project = self.create_project("CREATE TABLE t (id integer PRIMARY KEY, changed timestamp);",
                                      {"till.csv": "id,changed\n1,2024-05-01 10:00\n", "web.csv": "id,changed\n1,2024-05-01 20:00\n"},
                                      self.ZONES | {"tables/t.ini": "[table]\nsource = web | till\nlatest = changed\n"})
        project.run_stage_and_transform()
        self.assert_rows(project, "t", ["1,2024-05-01 10:00:00"])


class SourceFunctionTest(UnionTestCase):
    DDL = "CREATE TABLE fees (memo text, amount integer, title text);"
    RULES = {"tables/fees.ini": "[set]\ntitle = source_title(1)\n"}

    def test_title_loses_quotes_and_trailing_delimiters(self):
        exports = {"fees_1.csv": '"Fees; ""EUR""";\nmemo;amount\na;1\n', "fees_2.csv": "May\t\nmemo\tamount\nb\t2\n", "fees_3.csv": "memo,amount\nc,3\n"}
        project = self.create_project(self.DDL, exports, self.RULES)
        project.run_stage_and_transform()
        self.assertEqual([row["title"] for row in project.read_processed_rows("fees")], ['Fees; "EUR"', "May", ""])

    def test_equal_rows_under_another_title_are_held(self):
        project = self.create_project(self.DDL, {f"fees_{month}.csv": f"{month}\nmemo,amount\na,1\nb,2\n" for month in ("April", "May")}, self.RULES)
        project.run_stage_and_transform(expected_exit_code=1)
        self.assertIn("source_title()", project.read_findings(rule="ambiguous")[0]["message"])

    def test_file_without_staged_titles_is_read_again_or_reported(self):
        project = self.create_project(self.DDL, {"fees_1.csv": "April\nmemo,amount\na,1\n", "fees_2.csv": "May\nmemo,amount\nb,2\n"})
        project.run_stage_and_transform()
        manifest = json.loads(project.read_file("data/staging/manifest.json"))
        for entry in manifest["arrivals"]:
            del entry["titles"], entry["titles_staged"]
        project.write_file("data/staging/manifest.json", json.dumps(manifest))
        (project.path / "data/import_manual/fees_1.csv").unlink()
        project.write_config("tables/fees.ini", self.RULES["tables/fees.ini"])
        project.run_stage_and_transform()
        self.assert_rows(project, "fees", ["a,1,", "b,2,May"])
        self.assertEqual([finding["file"] for finding in project.read_findings(rule="missing_title")], ["fees_1.csv"])

    def test_invalid_calls_are_refused(self):
        for call, message in ("source_title(0)", "from 1 to 100"), ("source_title(1)", "needs an export"):
            project = self.create_union(["a text"] * 2, "a text", ["id,a\n1,x\n"] * 2, f"[set]\na = {call}\n")
            self.assertIn(message, project.run_stage_and_transform(expected_exit_code=2).stderr)


if __name__ == "__main__":
    harness.main()
