"""End-to-end tests of XLSX, archive and JSON exports."""

import datetime
import gzip
import json
import resource

import harness
from containers import build_workbook, build_zip

DDL = "CREATE TABLE orders (id int PRIMARY KEY, zip text, total numeric(10,3), sold date, paid boolean)"
HEADER = ["id", "zip", "total", "sold", "paid"]
CSV = b"id,zip,total,sold,paid\n1,02134,1.234,2024-04-03,true\n2,S\xc3\xa3o,0.3000,2024-12-31,false\n"
OBJECTS = [dict(zip(HEADER, row))
           for row in ([1, "02134", 1.234, "2024-04-03", True], [2, "São", 0.3, "2024-12-31", False])]
EXPECTED_CSV = "id,zip,total,sold,paid\n1,02134,1.234,2024-04-03,t\n2,São,0.300,2024-12-31,f\n"
ROWS = [HEADER, [1, '<c s="2"><v>2134</v></c>', 1.234, datetime.date(2024, 4, 3), True],
        [2, "São", 0.1 + 0.2, datetime.date(2024, 12, 31), False]]


class Containers(harness.TestCase):
    def test_container_format_is_detected_regardless_of_file_name(self):
        lines = "".join(json.dumps(row) + "\n" for row in OBJECTS).encode()
        exports = {"gzip": gzip.compress(CSV), "zip": build_zip({"march/orders.csv": CSV}), "lines": lines,
                   "array": json.dumps(OBJECTS, indent=2), "envelope": json.dumps({"data": OBJECTS, "next": None}),
                   "packed lines": gzip.compress(lines), "workbook": build_workbook(Sheet1=ROWS),
                   "packed workbook": build_zip({"orders.xlsx": build_workbook(Sheet1=ROWS)})}
        for container, content in exports.items():
            with self.subTest(container):
                project = self.create_project(DDL, {"orders.csv": content})
                project.run_stage_and_transform("--strict")
                self.assertEqual(project.read_processed_text("orders"), EXPECTED_CSV)

    def test_typed_number_is_never_ambiguous(self):
        for name, content in ("orders.xlsx", build_workbook(Sheet1=ROWS)), ("orders.json", json.dumps(OBJECTS)):
            project = self.create_project(DDL, {name: content}, {"pipeline.ini": "[pipeline]\ndecimal = comma\n"})
            project.run_stage_and_transform("--strict")
            self.assertEqual(project.read_processed_text("orders"), EXPECTED_CSV)

    def test_objects_on_one_line_keep_their_order(self):
        objects = [{"id": number % 3, "zip": f"z{number}"} for number in range(30_000)]
        ddl = "CREATE TABLE orders (id int PRIMARY KEY, zip text); CREATE TABLE log (id int, zip text)"
        project = self.create_project(ddl, {"orders.json": json.dumps(objects), "log.json": json.dumps(objects)})
        project.run_stage_and_transform()
        self.assertEqual(sorted(row["zip"] for row in project.read_processed_rows("orders")), ["z29997", "z29998", "z29999"])
        self.assertEqual([row["zip"] for row in project.read_processed_rows("log")], [row["zip"] for row in objects])

    def test_invalid_cell_is_reported_with_sheet_row_number(self):
        rows = [["Orders of March"], [], *ROWS, [3, "x", '<c t="e"><f>1/0</f><v>#DIV/0!</v></c>']]
        project = self.create_project(DDL, {"orders.xlsx": build_workbook(Sheet1=rows)})
        project.run_stage_and_transform()
        self.assertEqual([(row["line"], row["column"], row["value"]) for row in project.read_findings(action="rejected")],
                         [("6", "total", "#DIV/0!")])

    def test_ambiguous_sheet_holds_file_until_configured(self):
        project = self.create_project(DDL, {"orders.xlsx": build_workbook(March=ROWS[:2], April=ROWS)})
        project.run_stage_and_transform(expected_exit_code=1)
        [held] = project.read_findings(action="held")
        self.assertIn('"March", "April"', held["message"])
        self.assertIn("sheet = ", held["fix"])
        project.write_config("sources/orders.ini", "[source]\nsheet = april\n")
        project.run_stage_and_transform("--strict")
        self.assertEqual(project.read_processed_text("orders"), EXPECTED_CSV)

    def test_ignored_sheet_is_reported(self):
        project = self.create_project(DDL, {"orders.xlsx": build_workbook(Notes=[["Ask Ana"]], Orders=ROWS)})
        project.run_stage_and_transform()
        self.assertEqual(project.read_processed_text("orders"), EXPECTED_CSV)
        [warning] = project.read_findings(action="warned")
        self.assertIn('not "Notes"', warning["message"])

    def test_each_sheet_can_be_a_separate_source(self):
        config = {f"sources/{name}.ini": f"[source]\nfiles = shop*\nsheet = {name}\n" for name in ("orders", "notes")}
        project = self.create_project(DDL + "; CREATE TABLE notes (note text)",
                                      {"shop.xlsx": build_workbook(Notes=[["note"], ["Ask Ana"]], Orders=ROWS)}, config)
        project.run_stage_and_transform("--strict")
        self.assertEqual((project.read_processed_text("orders"), project.read_processed_text("notes")), (EXPECTED_CSV, "note\nAsk Ana\n"))

    def test_unreadable_files_are_held_with_fix_and_others_are_processed(self):
        ole_header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)
        unreadable_exports = {"orders_old.xls": (ole_header, "save it as .xlsx"),
                              "orders_locked.xlsx": (ole_header + "EncryptedPackage".encode("utf-16-le"), "no password"),
                              "orders_page.xls": ("<html><h1>Sign in</h1></html>", "login"),
                              "orders_cut.xlsx": (build_workbook(Sheet1=ROWS)[:-30], "again"),
                              "orders_cut.csv.gz": (gzip.compress(b"id\n7\n8\n")[:-3], "again"),
                              "orders_cut.json": ('[{"id": 7},\n{"id": 8}', "again")}
        project = self.create_project(DDL, {"orders.csv": CSV} | {name: content for name, (content, _) in unreadable_exports.items()})
        project.run_stage_and_transform(expected_exit_code=1)
        self.assertEqual(project.read_processed_text("orders"), EXPECTED_CSV)
        for name, (_, expected_fix) in unreadable_exports.items():
            [held] = project.read_findings(file=name, action="held", rule="unreadable")
            self.assertIn(expected_fix, held["fix"])


class Limits(harness.TestCase):
    def run_stage(self, content, expected_exit_code):
        """Runs stage on `content` with an address-space limit, except under sanitizers, which reserve more."""
        def limit_memory():
            if not harness.SANITIZER:
                resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))

        project = self.create_project(DDL, {"orders.dat": content})
        return project.run_program("stage", "--threads", "2", expected_exit_code=expected_exit_code, preexec_fn=limit_memory).stderr

    def test_file_over_limit_is_rejected_in_bounded_memory(self):
        def build_gzip(prefix, megabyte, count):
            return gzip.compress(prefix) + gzip.compress(megabyte) * count

        long_text = f"<si><t>{'x' * 500_000}</t></si>"
        cases = {"times its size": build_gzip(b'{"id":1}\n{"id":2}\n', b" " * (2**20 - 1) + b"\n", 4000),
                 "a row is over 64 MiB": build_gzip(b'[{"id":"', b"x" * 2**20, 200),
                 "different keys": json.dumps([{f"k{i}": 1 for i in range(20_000)}]),
                 "64 MiB in one row": build_workbook(long_text, Sheet1=[HEADER, ['<c t="s"><v>0</v></c>'] * 5000]),
                 "past the last column": build_workbook(Sheet1=[HEADER, [1] * 20_000])}
        for message, content in cases.items():
            with self.subTest(message):
                self.assertIn(message, self.run_stage(content, expected_exit_code=1))

    def test_deeply_nested_json_rejects_only_its_row(self):
        nested_json = '{"id": 1}\n{"id": 2, "zip": ' + "[" * 100_000 + "]" * 100_000 + '}\n{"id": 3}\n'
        path = self.create_project().write_file("orders.jsonl", nested_json)
        result = harness.run_command(harness.BIN / "stage", "--print", path, expected_exit_code=None)
        self.assertEqual(result.stdout, "id\n1\n3\n")
        self.assertIn("nested over 200 deep", result.stderr)


class Samples(harness.TestCase):
    def test_third_party_workbooks_are_parsed(self):
        paths = harness.get_shared_path("samples/suites/xlsx").glob("*.xlsx")
        outputs = {path.stem: harness.run_command(harness.BIN / "stage", "--print", path).stdout for path in paths}
        self.assertEqual(outputs["iris-excel-xlsx"].count("\n"), 151)
        self.assertEqual(outputs["iris-excel-xlsx"], outputs["iris-google-doc"])
        for name, text in {"big-texty-numbers-xlsx": "2147483649", "datetime-rounding": "2016-04-28 11:30:00",
                           "dates-1900-LibreOffice": "2000-01-01", "richtext-coloured": "abcd"}.items():
            self.assertIn(text, outputs[name])


if __name__ == "__main__":
    harness.main()
