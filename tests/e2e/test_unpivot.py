"""`unpivot`: each cell under a matching header is a row."""

import random

import harness

RATES_DDL = "CREATE TABLE fx (currency text, day date, rate numeric(8,4) NOT NULL, PRIMARY KEY (currency, day));"
RULES = "[table]\nunpivot = *\nunpivot_into = currency | rate\n"


class UnpivotTest(harness.TestCase):
    def create_rates_project(self, exports, rules=RULES, ddl=RATES_DDL, source="", **options):
        return self.create_project(ddl, exports, {"tables/fx.ini": rules, "sources/fx.ini": f"[source]\n{source}\n"}, **options)

    def assert_rows(self, project, expected, table="fx"):
        self.assertCountEqual(project.read_processed_text(table).splitlines()[1:], expected)

    def test_matches_postgres_however_the_cells_are_split_over_nights(self):
        rng = random.Random(16)
        currencies = ["USD", "JPY", "GBP", "CHF", "BRL"]
        lines = [[f"{1000 + n}-05-17", *(rng.choice(["", "N/A", *[f"{rng.randrange(1, 999)}.25"] * 6]) for _ in currencies)]
                 for n in range(700)]
        values = ",".join("(" + ",".join(f"'{cell}'" for cell in line) + ")" for line in lines)
        expected = [",".join(row) for row in harness.run_psql(self.create_database(), f"""
            SELECT currency, day::date, rate::numeric(8,4) FROM (VALUES {values}) wide (day, {",".join(currencies)}),
            LATERAL (VALUES {",".join(f"('{name}', {name})" for name in currencies)}) cells (currency, rate)
            WHERE rate NOT IN ('', 'N/A')""")]
        for night_count, ddl in [(1, RATES_DDL), (3, RATES_DDL), (3, RATES_DDL.replace(", PRIMARY KEY (currency, day)", ""))]:
            project = self.create_rates_project({}, ddl=ddl, source="overlap = merge")
            for night in range(night_count):
                for part in range(2):
                    # Each column is in at least one night, and may be repeated in the others.
                    columns = [0, *(i for i in range(1, 6) if (i + part) % night_count == night or rng.random() < 0.3)]
                    rng.shuffle(columns)
                    project.write_export(f"fx_{night}_{part}.csv", "".join(
                        ",".join(line[i] for i in columns) + "\n" for line in [["day", *currencies], *lines[part::2]]))
                project.run_stage_and_transform()
            self.assert_rows(project, expected)
            self.assertEqual(project.read_findings(), [])

    def test_counts_findings_explain_and_corrections(self):
        project = self.create_rates_project({"fx.csv": "day,USD,JPY\n2024-05-02,1.07,oops\n2024-05-03,1.08,N/A\n"})
        project.run_stage_and_transform(expected_exit_code=None)
        counts = project.read_row_counts("fx")
        self.assertEqual([counts[name] for name in ("read", "kept", "filtered", "rejected")], [4, 2, 1, 1])
        [finding] = project.read_findings()
        self.assertEqual([finding[name] for name in ("file", "line", "column", "value", "key")],
                         ["fx.csv", "2", "rate", "oops", "JPY|2024-05-02"])
        self.assertIn("fx.csv, line 3 (run 1): kept", project.run_program("transform", "--explain", "fx", "USD", "2024-05-03", expected_exit_code=None).stdout)
        project.write_config("corrections.csv", "action,table,column,value,key,replacement,note\nreplace,fx,rate,oops,,165.5,\n")
        project.run_stage_and_transform()
        self.assert_rows(project, ["JPY,2024-05-02,165.5000", "USD,2024-05-02,1.0700", "USD,2024-05-03,1.0800"])

    def test_patterns_fold_names_and_skip_used_headers(self):
        project = self.create_project(
            "CREATE TABLE t (quota integer, period text, note text);",
            {"t.csv": "Quota,q 1,Q/2,Full Year,other\n7,N/A,b,c,d\n"},
            {"tables/t.ini": "[table]\nunpivot = Q* | full_year\nunpivot_into = period | note\n"})
        project.run_stage_and_transform()
        self.assert_rows(project, ["7,q 1,N/A", "7,Q/2,b", "7,Full Year,c"], "t")

    def test_set_converts_the_header_to_a_date(self):
        project = self.create_project(
            "CREATE TABLE t (shop text, month date, units integer, PRIMARY KEY (shop, month));",
            {"t.csv": "shop,Jan 2024,Feb 2024\nA,1,N/A\nB,,4\n"},
            {"tables/t.ini": "[table]\nunpivot = *\nunpivot_into = _month | _units\n"
                             "[set]\nmonth = ('1 ' || _month)::date\nunits = _units::integer * 2\n"})
        project.run_stage_and_transform()
        self.assert_rows(project, ["A,2024-01-01,2", "B,2024-02-01,8"], "t")

    def test_holds_a_file_without_a_match_or_with_ambiguous_cells(self):
        for export, message in [("day,EUR\n2024-05-02,1.5\n", 'no header matches "unpivot = USD"'),
                                ("day,USD\n2024-05-02,1.234\n", "more than one way")]:
            project = self.create_rates_project({"fx.csv": export}, RULES.replace("*", "USD"))
            project.run_stage_and_transform(expected_exit_code=1)
            self.assertIn(message, "".join(project.read_findings(action="held")[0].values()))

    def test_from_reads_canonical_values(self):
        project = self.create_project(
            RATES_DDL + "CREATE TABLE wide (day date, usd numeric, jpy numeric);", {"wide.csv": "day;usd;jpy\n2024-05-02;1,234;\n"},
            {"tables/fx.ini": RULES + "from = wide\n", "sources/wide.ini": "[source]\ndecimal = comma\n"})
        project.run_stage_and_transform()
        self.assert_rows(project, ["usd,2024-05-02,1.2340"])

    def test_snapshot_replaces_all_cells(self):
        project = self.create_rates_project({"fx_1.csv": "day,USD,JPY\n2024-05-02,1,2\n"}, source="mode = snapshot")
        project.run_stage_and_transform()
        project.write_export("fx_2.csv", "day,USD,GBP\n2024-05-02,3,4\n")
        project.run_stage_and_transform()
        self.assert_rows(project, ["GBP,2024-05-02,4.0000", "USD,2024-05-02,3.0000"])

    def test_line_wider_than_a_batch(self):
        indexes = range(1100)
        lines = [["day", *(f"c{i}" for i in indexes)], *([f"2024-05-0{day}", *(str(i + day) for i in indexes)] for day in (1, 2, 3))]
        project = self.create_rates_project({"fx.csv": "".join(",".join(line) + "\n" for line in lines)})
        project.run_stage_and_transform()
        self.assert_rows(project, [f"c{i},2024-05-0{day},{i + day}.0000" for i in indexes for day in (1, 2, 3)])

    def test_init_drafts_unpivot_for_months_and_years(self):
        for headers, column in [("Jan 2024,Feb 2024,Mar 2024", "month"), ("2024-01,2024-02,2024-03", "month"),
                                ("2021,2022,2023", "year"), ("a,b,c", None)]:
            project = self.create_project(None, {"sales.csv": f"Shop ID,{headers},Town\n" + "".join(
                f"S{n},{n}.5,,7,Fenlow\n" for n in range(12))})
            project.run_program("stage", "--init")
            project.run_programs()
            rows = project.read_processed_rows("sales")
            self.assertEqual(len(rows), 24 if column else 12)
            if column:
                self.assertIn(f"PRIMARY KEY (shop_id, {column})", project.read_file("ddl.sql"))
                self.assertIn({"shop_id": "S3", "town": "Fenlow", column: headers.split(",")[0], "value": "3.5"}, rows)

    def test_invalid_settings(self):
        for rules, message in [("unpivot = *", "needs two columns"), ("unpivot_into = currency | rate", 'needs "unpivot"'),
                               ("unpivot = *\nunpivot_into = curency | rate", 'Did you mean "currency"'),
                               ("unpivot = *\nunpivot_into = rate | rate", "twice"), ("unpivot = *\nunnest = a", "not both")]:
            project = self.create_rates_project({}, f"[table]\n{rules}\n")
            self.assertIn(message, project.run_program("stage", expected_exit_code=2).stderr)


if __name__ == "__main__":
    harness.main()
