"""config/corrections.csv, through the three programs."""

import csv
import io
import random

import harness

HEADER = ["action", "table", "column", "value", "key", "replacement", "note"]
STOCK = "CREATE TABLE t (id integer PRIMARY KEY, units integer);"
SHOP = """
CREATE TABLE products (sku text PRIMARY KEY);
CREATE TABLE t (id integer PRIMARY KEY, sku text NOT NULL REFERENCES products,
                price numeric(6,2) NOT NULL CHECK (price > 0), day date, label varchar(8));
"""
NO_LIMIT = "[source]\nmax_rejected = 100%\n"


def format_csv(rows, **options):
    output = io.StringIO()
    csv.writer(output, **options).writerows(rows)
    return output.getvalue()


def make_line(finding, replacement=None):
    """Returns the line that a reviewer copies from `finding`."""
    action = "accept" if replacement is None else "replace"
    return [action, *(finding[name] for name in HEADER[1:5]), replacement or "", ""]


class CorrectionTestCase(harness.TestCase):
    def start_project(self, ddl, export, rules="", source=NO_LIMIT, postgres=False, **other_exports):
        self.project = self.create_project(ddl, postgres=postgres)
        for name, content in {"t": export, **other_exports}.items():
            self.project.write_export(f"{name}.csv", content)
        self.project.write_config("sources/t.ini", source)
        self.project.write_config("tables/t.ini", rules)

    def write_lines(self, *lines):
        rows = [next(csv.reader([line])) if isinstance(line, str) else line for line in lines]
        self.project.write_config("corrections.csv", format_csv([HEADER, *rows]))

    def run_corrected(self, *lines, expected_exit_code=0):
        self.write_lines(*lines)
        return self.project.run_stage_and_transform(expected_exit_code=expected_exit_code)

    def assert_rows(self, expected, table="t"):
        self.assertEqual(self.project.read_processed_text(table).splitlines()[1:], expected.split())

    def correct_only_finding(self, rule, replacement):
        self.project.run_stage_and_transform(expected_exit_code=None)
        [finding] = self.project.read_findings()
        self.assertEqual(finding["rule"], rule)
        self.run_corrected(make_line(finding, replacement))
        self.assertEqual(self.project.read_findings(), [])


class Replace(CorrectionTestCase):
    def test_seeded_corruption_is_corrected_from_the_findings(self):
        rng = random.Random(14)
        columns = ["id", "sku", "price", "day", "label"]
        faults = {"id": ["x{}"], "sku": ["", "mgu", "=a{}", "'=b", "-c;d", 'e"\nf'], "price": ["", "ask", "-1", "1e9"],
                  "day": ["2024-02-30", "@soon"], "label": ["much too long", "+" * 2000]}
        clean = [[str(key), rng.choice(["mug", "jar"]), f"{rng.randrange(1, 999)}.{rng.randrange(10, 99)}",
                  f"2024-03-{rng.randrange(10, 29)}", f"l{key}"] for key in range(3000)]
        corrupt = [[rng.choice(faults[name]).format(row[0]) if rng.random() < 0.05 else cell
                    for name, cell in zip(columns, row)] for row in clean]
        options = {"rules": "[set]\nsku = upper(sku)\n", "products": "sku\nMUG\nJAR\n"}
        self.start_project(SHOP, format_csv([columns, *clean]), **options)
        self.project.run_stage_and_transform()
        expected = self.project.read_processed_text("t")
        self.start_project(SHOP, format_csv([columns, *corrupt]), **options)
        lines = []
        for _ in range(len(columns) + 1):
            self.run_corrected(*lines, expected_exit_code=None)
            for finding in self.project.read_findings():
                cell = clean[int(finding["key"].lstrip("x"))][columns.index(finding["column"])]
                lines.append(make_line(finding, cell.upper() if finding["column"] == "sku" else cell))
        self.assertGreater(len(lines), 500)
        self.assertEqual(self.project.read_findings(), [])
        self.assertEqual(self.project.read_processed_text("t"), expected)
        harness.assert_matches_rebuild(self.project)

    def test_each_kind_of_finding_is_correctable(self):
        pair = "CREATE TABLE p (a integer, b text, PRIMARY KEY (a, b));"
        cases = [
            ("unique", "CREATE TABLE t (id integer PRIMARY KEY, u text UNIQUE);", "id,u\n1,a\n2,a\n", "", "b", None),
            ("foreign_key", "CREATE TABLE t (id integer PRIMARY KEY, up integer REFERENCES t);", "id,up\n1,\n2,9\n", "",
             "1", "1, 2,1"),
            ("foreign_key", pair + "CREATE TABLE t (id integer PRIMARY KEY, a integer, b text, FOREIGN KEY (a, b) REFERENCES p);",
             "id,a,b\n1,5,x\n2,5,y\n", "", "5|x", "1,5,x 2,5,x"),
            ("damaged", "CREATE TABLE t (code text PRIMARY KEY);", "code\n1\n7.89123E+12\n", "", "7891234567890", "1 7891234567890"),
            ("invalid_value", STOCK, "id,boxes\n1,2\n2,few\n", "[set]\nunits = boxes::integer * 6\n", "3", "1,12 2,18"),
            ("invalid_value", STOCK, "id,n\n1,2\n2,0\n", "[set]\nunits = 10 / n::integer\n", "7", "1,5 2,7"),
            ("positive", STOCK, "id,units\n1,2\n2,-1\n", "[set]\nunits = units * 6\n[check]\npositive = units > 0\n", "5", "1,12 2,5"),
            ("invalid_value", STOCK, 'id,items\n1,"[{""units"":2}]"\n2,"[{""units"":""x""}]"\n', "[table]\nunnest = items\n",
             "4", "1,2 2,4"),
        ]
        for rule, ddl, export, rules, replacement, expected in cases:
            with self.subTest(ddl=ddl, rules=rules):
                self.start_project(ddl, export, rules, **({"p": "a,b\n5,x\n"} if ddl.startswith(pair) else {}))
                self.correct_only_finding(rule, replacement)
                self.assertEqual(self.project.read_row_counts("t")["kept"], 2)
                if expected:
                    self.assert_rows(expected)

    def test_derived_tables_are_correctable(self):
        ddl = STOCK + """CREATE TABLE copied (id integer PRIMARY KEY, units integer CHECK (units > 0));
                         CREATE TABLE sums (id integer PRIMARY KEY, units integer CHECK (units > 0));"""
        self.start_project(ddl, "id,units\n1,2\n2,-1\n")
        self.project.write_config("tables/copied.ini", "[table]\nfrom = t\n")
        self.project.write_config("tables/sums.ini", "[table]\nfrom = t\n[aggregate]\nunits = sum(units)\n")
        self.project.run_stage_and_transform(expected_exit_code=None)
        self.run_corrected(*(make_line(finding, "8") for finding in self.project.read_findings()))
        self.assert_rows("1,2 2,8", "copied")
        self.assert_rows("1,2 2,8", "sums")

    def test_valid_values_swap_and_a_key_takes_precedence(self):
        self.start_project(STOCK, "id,units\n1,1\n2,2\n3,2\n4,x\n5,x\n")
        self.run_corrected("replace,t,units,1,,2", "replace,t,units,2,,1", "replace,t,units,2,3,9",
                           "replace,t,units,x,,y", "replace,t,units,y,,7", "accept,t,units,x,5,")
        self.assert_rows("1,2 2,1 3,9 4,7")

    def test_replacement_does_not_change_or_misread_the_decimal_separator(self):
        for setting in ("", "decimal = comma\n"):
            with self.subTest(setting=setting):
                self.start_project("CREATE TABLE t (id integer PRIMARY KEY, price numeric(8,2));",
                                   "id;price\n1;4,50\n2;ask\n3;tbd\n4;1.200\n", source=NO_LIMIT + setting)
                self.run_corrected("replace,t,price,ask,,49.90", 'replace,t,price,tbd,,"3,90"')
                self.assert_rows("1,4.50 2,49.90 3,3.90 4,1200.00")

    def test_ambiguous_replacement_is_not_guessed(self):
        self.start_project("CREATE TABLE t (id integer PRIMARY KEY, day date);", "id,day\n1,2024-03-01\n2,soon\n")
        self.run_corrected("replace,t,day,soon,,03/04/2024", expected_exit_code=1)
        self.assertEqual(len(self.project.read_findings(rule="ambiguous")), 1)

    @harness.for_each_warehouse
    def test_replaced_key_is_deleted_without_prune(self, postgres):
        self.start_project(STOCK, "id,units\n1,5\n22,6\n", postgres=postgres)
        self.project.run_programs()
        self.write_lines("replace,t,id,22,,2")
        self.project.run_program("load", expected_exit_code=2)
        self.project.run_programs()
        self.assertEqual(self.project.query_value("SELECT sum(id) FROM t"), "3")
        self.write_lines("replace,t,id,22,,2,a new note")
        self.project.run_program("load")

    def test_explain_shows_each_line(self):
        self.start_project(STOCK, "id,units\n1,x\n2,y\n")
        self.run_corrected("replace,t,units,x,,3", "accept,t,units,y,2")
        for key, expected in (("1", 'replace units: "x" with "3", by config/corrections.csv:2'),
                              ("2", "accept  by config/corrections.csv:3")):
            self.assertIn(expected, self.project.run_program("transform", "--explain", "t", key).stdout)


class Accept(CorrectionTestCase):
    def test_accepted_findings_do_not_count(self):
        rows = [[key, "GIFT" if key < 40 else "MUG", "ask" if 40 <= key < 80 else "1", "", ""] for key in range(100)]
        self.start_project(SHOP, format_csv([["id", "sku", "price", "day", "label"], *rows]),
                           "[warn]\nlow = id <> 99\n", source="", products="sku\nMUG\n")
        self.project.run_stage_and_transform(expected_exit_code=1)
        self.write_lines("accept,t,sku,GIFT", "accept,t,price,ask", "accept,t,id,99")
        self.project.run_program("transform", "--strict")
        summary = self.project.read_summary()
        self.assertEqual((summary["verdict"], summary["findings"]["accepted"]), ("ok", 81))
        self.assertEqual({finding["status"] for finding in self.project.read_findings()}, {"accepted"})
        self.assertEqual(self.project.read_row_counts("t")["kept"], 20)

    def test_accepted_orphans_of_a_self_reference_do_not_count(self):
        self.start_project("CREATE TABLE t (id integer PRIMARY KEY, up integer REFERENCES t);",
                           format_csv([["id", "up"], *([key, 999 * (key > 9)] for key in range(100))]), source="")
        self.project.run_stage_and_transform(expected_exit_code=1)
        self.run_corrected("accept,t,up,999")
        self.assertEqual(self.project.read_summary()["verdict"], "ok")

    def test_orphan_of_an_accepted_parent_stays_open(self):
        self.start_project(STOCK + "CREATE TABLE c (id integer PRIMARY KEY REFERENCES t);", "id,units\n1,1\n2,x\n", c="id\n1\n2\n")
        self.run_corrected("accept,t,units,x", expected_exit_code=None)
        self.assertEqual([(finding["table"], finding["status"]) for finding in self.project.read_findings()],
                         [("t", "accepted"), ("c", "new")])

    def test_unused_lines_are_reported_from_the_cache_too(self):
        self.start_project(STOCK, "id,units\n1,x\n2,y\n")
        lines = ["replace,t,units,x,,3", "replace,t,units,x,,3", "replace,t,units,y,7,3", "accept,t,units,z"]
        for blank_count in (0, 2):
            self.run_corrected(*[[]] * blank_count, *lines)
            self.assertEqual([int(finding["line"]) - blank_count for finding in self.project.read_findings(rule="unused_correction")], [4, 5])
            harness.assert_matches_rebuild(self.project)


class Reading(CorrectionTestCase):
    def test_spreadsheet_formats(self):
        rows = [["Table", "ACTION", "Column", "Value", "Key", "Replacement"], [""] * 6, ["T", "Replace", "Units", "zwölf; ca., 12", "", "12"]]
        self.start_project(STOCK, 'id,units\n1,"zwölf; ca., 12"\n')
        for delimiter, encoding, prefix in ((",", "utf-8-sig", ""), (";", "cp1252", "sep=;\r\n"), ("\t", "utf-16", "")):
            with self.subTest(encoding=encoding):
                self.project.write_config("corrections.csv", (prefix + format_csv(rows, delimiter=delimiter)).encode(encoding))
                self.project.run_stage_and_transform()
                self.assert_rows("1,12")

    def test_invalid_lines_are_named(self):
        self.start_project(STOCK, "id,units\n1,1\n")
        for line, expected in (("replce,t,units,x,,1", '"replace"'), ("accept,tt,units,x", '"t"'), ("accept,t,unitz,x", '"units"'),
                               ("accept,t,units,a", "contradicts line 2"), ("replace,t,units,a,,2", "contradicts line 2"),
                               ("replace,t,,x,,1", "needs a column"), ("replace,t,id|units,1|1,,2", "2 values"),
                               ("accept,t,units,x,,1", "no replacement"), ("replace,t,units,x,,4,50,note", "more cells")):
            with self.subTest(line=line):
                stderr = self.run_corrected("replace,t,units,a,,1", line, expected_exit_code=2).stderr
                self.assertIn("corrections.csv:3", stderr)
                self.assertIn(expected, stderr)

    def test_second_download_is_not_ignored(self):
        self.start_project(STOCK, "id,units\n1,1\n")
        self.project.write_config("corrections (1).csv", format_csv([HEADER]))
        self.assertIn("Save it as config/corrections.csv", self.project.run_stage_and_transform(expected_exit_code=2).stderr)


if __name__ == "__main__":
    harness.main()
