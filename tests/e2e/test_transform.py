"""transform: held files, the cache, reports, --explain, threads and memory limits."""

import json
import random
import re

import harness

ORDERS_DDL = """CREATE TABLE buyers (id integer PRIMARY KEY, name text NOT NULL);
CREATE TABLE orders (id integer PRIMARY KEY, buyer integer REFERENCES buyers, price numeric(8,2), day date);"""
OUTPUT_FILES = ["reports/summary.json", "reports/inconsistencies.csv", "reports/missing_parents.csv", "reports/index.html",
                "data/processed/manifest.json"]


def parse_built_tables(verbose_log):
    return re.findall(r"(?:rebuilding|resuming) ([^\s:]+)", verbose_log)


class InputFiles(harness.TestCase):
    def test_format_detected_at_end_of_file_applies_to_all_rows(self):
        rows = "".join(f"{number};03/04/2024;1.500\n" for number in range(60000))
        project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, day date, n numeric(9,3));",
                                      {"t.csv": f"id;day;n\n{rows}" + "60000;03/25/2024;2,5\n" * 600})
        project.run_stage_and_transform()
        self.assertEqual({(row["day"], row["n"]) for row in project.read_processed_rows("t")}, {("2024-03-04", "1500.000"), ("2024-03-25", "2.500")})
        self.assertEqual(project.read_row_counts("t")["read"], 60600)
        self.assertEqual([(file["dates"], file["decimal"]) for file in project.read_summary()["files"]], [("mdy", "comma")])

    def test_late_format_conflict_holds_file_and_cites_first_ambiguous_value(self):
        rows = "".join(f"{number},03/04/2024\n" for number in range(2, 60000))
        project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, day date);", {"t.csv": f"id,day\n1,03/25/2024\n{rows}0,25/03/2024\n"})
        self.assertIn("dates = dmy", project.run_stage_and_transform(expected_exit_code=1).stderr)
        self.assertEqual([(finding["action"], finding["line"], finding["value"]) for finding in project.read_findings()], [("held", "3", "03/04/2024")])

    def test_column_contradicting_configured_decimal_holds_file(self):
        project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, kilos numeric, price numeric);",
                                      {"t.csv": "id;kilos;price\n1;2.5;3,50\n2;1.250;4,10\n"}, {"pipeline.ini": "[pipeline]\ndecimal = comma\n"})
        project.run_stage_and_transform(expected_exit_code=1)
        self.assertTrue(project.read_findings(action="held", rule="ambiguous", column="kilos"))

    def test_file_held_by_one_table_is_excluded_from_all(self):
        ddl = "CREATE TABLE heads (id int PRIMARY KEY); CREATE TABLE items (id int PRIMARY KEY REFERENCES heads, day date);"
        config = {f"tables/{table}.ini": "[table]\nsource = sales\n" for table in ("heads", "items")}
        project = self.create_project(ddl, {"sales_a.csv": "id,day\n1,2024-01-01\n", "sales_b.csv": "id,day\n2,01/02/2024\n"},
                                      config | {"sources/sales.ini": "[source]\n"})
        for _ in range(2):
            project.run_stage_and_transform(expected_exit_code=1)
            self.assertEqual(project.read_processed_text("heads"), "id\n1\n")
            self.assertEqual(len(project.read_findings(action="held")), 1)
            project.write_export("other.csv", "a,b\n1,2\n")

    def test_format_detection_uses_columns_of_other_tables(self):
        ddl = "CREATE TABLE a (id int PRIMARY KEY, due date); CREATE TABLE b (id int PRIMARY KEY, paid date);"
        config = {f"tables/{table}.ini": "[table]\nsource = sales\n" for table in "ab"} | {"sources/sales.ini": "[source]\n"}
        project = self.create_project(ddl, {"sales.csv": "id,due,paid\n1,03/04/2024,03/25/2024\n"}, config)
        project.run_stage_and_transform()
        self.assertEqual(project.read_processed_text("a"), "id,due\n1,2024-03-04\n")
        project.write_file("ddl.sql", ddl.replace("paid date", "paid text"))
        project.run_stage_and_transform(expected_exit_code=1)

    def test_keyless_table_discards_rows_of_held_file_or_aborted_scan(self):
        rows = "".join(f"{number % 40000},03/04/2024\n" for number in range(50000))
        exports = {"t_a.csv": f"n,day\n{rows}x,\n" + "-1,03/25/2024\n" * 500, "t_b.csv": "n,day\n-2,01/02/2024\n", "t_c.csv": "n,day\n-3,\n"}
        for config, kept_count in ("", 50501), ("distinct = yes", 40002):
            project = self.create_project("CREATE TABLE t (n int, day date);", exports, {"tables/t.ini": f"[table]\n{config}\n"})
            project.run_stage_and_transform(expected_exit_code=1)
            lines = project.read_processed_text("t").splitlines()
            self.assertEqual((len(lines) - 1, lines[1], lines[-2:]), (kept_count, "0,2024-03-04", ["-1,2024-03-25", "-3,"]))
            self.assertEqual(project.read_row_counts("t"), {"read": 50502, "kept": kept_count, "duplicate": 50501 - kept_count, "filtered": 0, "rejected": 1})
            self.assertEqual([finding["action"] for finding in project.read_findings()], ["held", "rejected"])

    def test_file_without_matching_columns_is_held(self):
        for ddl in "CREATE TABLE t (a int, b text);", "CREATE TABLE t (id serial PRIMARY KEY);":
            project = self.create_project(ddl, {"t.csv": "x,y\n1,2\n"})
            project.run_programs(expected_exit_code=1)
            self.assertTrue(project.read_findings(action="held", rule="missing_column"))
            self.assertEqual(project.query_value("SELECT count(*) FROM t"), "0")

    def test_fill_down_crosses_chunks_and_stops_at_a_malformed_row(self):
        rows = [f"{number // 1000},b{number // 1000},{number}" if number % 1000 == 0 else f",,{number}" for number in range(90000)]
        rows[70500] = "70,too,many,cells"
        project = self.create_project("CREATE TABLE t (item int PRIMARY KEY, bill int, buyer text);", {"t.csv": "\n".join(["bill,buyer,item", *rows])},
                                      {"sources/t.ini": "[source]\nfill_down = bill | buyer\nfill_within = bill\n"})
        project.run_stage_and_transform("--threads", "3")
        expected = [(str(n), *(("", "") if 70500 < n < 71000 else (str(n // 1000), f"b{n // 1000}"))) for n in range(90000) if n != 70500]
        self.assertEqual([tuple(row.values()) for row in project.read_processed_rows("t")], expected)

    def test_identifier_in_scientific_notation_is_rejected_in_key_and_warned_elsewhere(self):
        project = self.create_project("CREATE TABLE t (code text PRIMARY KEY, ean text, note text, size numeric);",
                                      {"t.csv": "code,ean,note,size\n7.89123E+12,1,a,1\nB,7.89123E+12,7.89123E+12,7.89123E+12\nC,789,b,2\n"})
        project.run_stage_and_transform()
        self.assertEqual([(finding["action"], finding["rule"], finding["column"]) for finding in project.read_findings()],
                         [("rejected", "damaged", "code"), ("warned", "damaged", "ean")])

    def test_text_is_normalized_to_nfc(self):
        texts = ["e\u0301", "\u1112\u1161\u11ab", "и\u0306", "\u212b", "か\u3099", "plain – 緑茶 🍵"]
        project = self.create_project("CREATE TABLE t (v text);", {"t.csv": "\n".join(["v", *texts])})
        project.run_stage_and_transform()
        self.assertEqual([row["v"] for row in project.read_processed_rows("t")], ["é", "한", "й", "Å", "が", texts[-1]])

    def test_default_fills_missing_column_and_blank_not_null_cell(self):
        project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, a int DEFAULT 1, b int NOT NULL DEFAULT 2, c int DEFAULT 3);",
                                      {"t.csv": "id,a,b\n1,,\n"})
        project.run_stage_and_transform()
        self.assertEqual(project.read_processed_text("t"), "id,a,b,c\n1,,2,3\n")
        self.assertTrue(project.read_findings(action="warned", rule="missing_column", column="c"))

    def test_invalid_value_rejects_row_only_if_where_keeps_it_or_reads_it(self):
        project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, n int, m int, twice int);",
                                      {"t.csv": "id,n,m\n1,x,0\n2,x,1\n3,1,y\n4,1,1\n"}, {"tables/t.ini": "[table]\nwhere = m > 0\n[set]\ntwice = n * 2\n"})
        project.run_stage_and_transform()
        self.assertEqual(project.read_row_counts("t"), {"read": 4, "kept": 1, "duplicate": 0, "filtered": 1, "rejected": 2})
        self.assertEqual([(finding["column"], finding["value"]) for finding in project.read_findings(action="rejected")], [("n", "x"), ("m", "y")])

    def test_modified_staged_file_is_rejected(self):
        project = self.create_project(ORDERS_DDL, {"buyers.csv": "id,name\n1,Ilse\n"})
        project.run_program("stage")
        [staged_path] = (project.path / "data/staging/buyers").iterdir()
        staged_path.write_text(staged_path.read_text().replace("Ilse", "Elsa"))
        self.assertIn("not as it was written", project.run_program("transform", expected_exit_code=3).stderr)
        self.assertFalse((project.path / "data/processed/buyers.csv").exists())


class Runs(harness.TestCase):
    def create_orders_project(self):
        return self.create_project(ORDERS_DDL, {"buyers.csv": "id,name\n1,Ilse\n2,\n3,Maud\n",
                                                "orders_1.csv": "id,buyer,price,day\n7,1,4.5,2024-01-01\n8,2,1,\n9,1,x,\n"})

    def list_built_tables(self, project):
        return parse_built_tables(project.run_program("transform", "--verbose").stderr)

    def test_only_tables_with_changed_inputs_are_rebuilt(self):
        project = self.create_orders_project()
        project.run_stage_and_transform()
        self.assertEqual(self.list_built_tables(project), [])
        project.write_export("orders_2.csv", "id,buyer,price,day\n10,3,2,\n")
        project.run_program("stage")
        self.assertEqual(self.list_built_tables(project), ["orders"])
        rebuild = harness.assert_matches_rebuild(project, "--verbose")
        self.assertEqual(parse_built_tables(rebuild.stderr), ["buyers", "orders"])
        project.write_file("data/processed/buyers.csv", "id,name\n1,Edited\n")
        self.assertEqual(self.list_built_tables(project), ["buyers"])
        project.write_file("data/cache/transform.json", "{")
        self.assertEqual(self.list_built_tables(project), ["buyers", "orders"])

    def test_table_removed_from_ddl_has_its_file_deleted(self):
        project = self.create_orders_project()
        project.run_stage_and_transform()
        project.write_file("ddl.sql", ORDERS_DDL.splitlines()[0])
        project.run_stage_and_transform()
        self.assertEqual(sorted(path.name for path in (project.path / "data/processed").iterdir()), ["buyers.csv", "manifest.json"])

    def test_cached_run_has_same_output_and_exit_code(self):
        project = self.create_orders_project()
        project.run_program("stage")
        first, second = (project.run_program("transform", "--strict", "--json", expected_exit_code=1) for _ in range(2))
        self.assertEqual(first.stderr, second.stderr)
        self.assertEqual(json.loads(second.stdout)["tables"]["orders"], project.read_row_counts("orders"))

    def test_explain_lists_each_version_and_modifies_nothing(self):
        project = self.create_orders_project()
        project.write_config("tables/orders.ini", "[table]\nlatest = day\n[set]\nprice = price * 2\n")
        project.write_export("orders_2.csv", "id,buyer,price,day\n7,3,5,2023-01-01\n7,1,\x1b[2J,2025-01-01\n")
        project.run_stage_and_transform()
        before = [project.read_file(name) for name in OUTPUT_FILES]
        explanation = project.run_program("transform", "--explain", "orders", "007").stdout
        for part in ("orders_1.csv, line 2 (run 1): kept", "price = price * 2 -> 9.0", "orders_2.csv, line 3 (run 1): rejected",
                     "a duplicate, since orders_1.csv, line 2 is newer by latest", "not a valid numeric"):
            self.assertIn(part, explanation)
        self.assertNotIn("\x1b", explanation)
        self.assertEqual([project.read_file(name) for name in OUTPUT_FILES], before)
        project.run_program("transform", "--explain", "orders", "99", expected_exit_code=1)
        self.assertIn("orders", project.run_program("transform", "--explain", "ordres", "7", expected_exit_code=2).stderr)
        project.run_program("transform", "--explain", "orders", "7", "8", expected_exit_code=2)

    def test_output_is_independent_of_threads_and_memory(self):
        rng = random.Random(5)
        buyers = "".join(f"{number},{'' if number % 50 == 0 else f'buyer {number}' * 9}\n" for number in range(50000))
        orders = "".join(f"{rng.randrange(70000)},{rng.randrange(51000)},{rng.choice(['1.0', '1.00', '2.5', '2.5', '7'] * 3 + ['x'])}\n"
                         for _ in range(90000))
        ddl = """CREATE TABLE buyers (id integer PRIMARY KEY, name text NOT NULL UNIQUE);
                 CREATE TABLE orders (id integer PRIMARY KEY, buyer integer REFERENCES buyers, price numeric, who text);
                 CREATE TABLE prices (price numeric PRIMARY KEY, n int, buyers int, mean float8, some_ids text);"""
        project = self.create_project(ddl, {"buyers.csv": "id,name\n" + buyers, "orders.csv": "id,buyer,price\n" + orders}, {
            "tables/orders.ini": "[table]\norder = price DESC\n[set]\nwho = lookup(buyers.name, buyer)\n",
            "tables/prices.ini": "[table]\nfrom = orders\n[aggregate]\nn = count(*)\nbuyers = count(DISTINCT buyer)\n"
                                 "mean = avg(id::float8 / 7)\nsome_ids = string_agg(id::text, ' ') FILTER (WHERE id % 999 = 0)\n"})
        project.run_program("stage")
        results = []
        for options in ["--threads", "1"], ["--threads", "4"], ["--threads", "2", "--memory", "16M"]:
            project.run_program("transform", "--rebuild", *options)
            results.append([project.read_file(name) for name in OUTPUT_FILES])
        self.assertTrue(results[0] == results[1] == results[2])
        self.assertEqual(sum(int(row["n"]) for row in project.read_processed_rows("prices")), project.read_row_counts("orders")["kept"])


if __name__ == "__main__":
    harness.main()
