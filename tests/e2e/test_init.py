"""stage --init: schema inference, and that the generated project runs without losing rows."""

import csv
import gzip
import io
import json
import random
import re
import shutil
import zipfile

import harness

CUSTOMERS = "Customer ID,Name,ZIP,Updated at\n1,Ana,01310,2024-01-05 10:00\n2,Bo,24000,2024-01-06 10:00\n"
ORDERS = "Order ID,Customer ID,Total\n10,1,5.50\n11,1,7\n12,2,8.25\n"


def format_csv(header, rows):
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    return text.getvalue()


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_workbook(**sheets):
    namespace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    parts = {
        "_rels/.rels": f'<Relationships><Relationship Id="w" Type="{namespace}/officeDocument" Target="xl/workbook.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook xmlns:r="{namespace}"><sheets>'
                           + "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets) + "</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": "<Relationships>" + "".join(
            f'<Relationship Id="{name}" Type="{namespace}/worksheet" Target="{name}.xml"/>' for name in sheets) + "</Relationships>"}
    for name, text in sheets.items():
        rows = ("".join(f'<c t="inlineStr"><is><t>{cell}</t></is></c>' for cell in row) for row in harness.parse_csv(text))
        parts[f"xl/{name}.xml"] = "<worksheet><sheetData>" + "".join(f"<row>{row}</row>" for row in rows) + "</sheetData></worksheet>"
    return build_zip(parts)


def read_statements(project):
    """Returns ddl.sql on one line, without comments."""
    return " ".join(re.sub(r"--.*", "", project.read_file("ddl.sql")).split())


def read_proposed_constraints(project):
    return re.findall(r"^-- ALTER TABLE (.*);", project.read_file("ddl.sql"), re.M)


class InitTestCase(harness.TestCase):
    def init_project(self, exports, *options, postgres=False):
        project = self.create_project(None, exports, postgres=postgres)
        self.init_result = json.loads(project.run_program("stage", "--init", "--json", *options).stdout)
        return project

    def get_table_counts(self):
        return {table["name"]: (table["files"], table["rows"]) for table in self.init_result["tables"]}

    def assert_loads_every_row(self, project):
        """Asserts that every row counted by --init is read, and none is rejected."""
        project.run_programs()
        for name, (_, rows) in self.get_table_counts().items():
            counts = project.read_row_counts(name)
            self.assertEqual((counts["read"], counts["rejected"]), (rows, 0), name)
            self.assertEqual(project.query_value(f'SELECT count(*) FROM "{name}"'), str(counts["kept"]))


class TypeInference(InitTestCase):
    CASES = [  # (header, input values, expected type, expected values or None if unchanged)
        ("a", ["1", "-20", "N/A"], "bigint", ["1", "-20", ""]),
        ("a", ["12", "007"], "text", None),
        ("a", ["12", "+5511"], "text", None),
        ("a", ["+1.5550100123", "+34.912.345.678"], "text", None),
        ("a", ["-12,30", "+45,00", "+6,5"], "numeric", ["-12.30", "45.00", "6.5"]),
        ("a", ["- $12.30", "+ $1,045.00", "+$6"], "numeric", ["-12.30", "1045.00", "6"]),
        ("a", ["12", "1E5"], "text", None),
        ("a", ["7.89123E+12", "1"], "text", None),
        ("a", ["12345678901234567890", "1"], "text", None),
        ("a", ["912 345 678", "1"], "text", None),
        ("a", ["CAD100", "CAD200"], "text", None),
        ("a", ["1", "2", "3", "many"], "text", None),
        ("a", ["NA", "1"], "text", None),
        ("a", ["-", "N/A"], "text", None),
        ("a", ["0.5", "1.23456789012345678901234"], "numeric", None),
        ("a", ["R$ 1.234,50", "(2,00)"], "numeric", ["1234.50", "-2.00"]),
        ("a", ["1.234", "2,5"], "numeric", ["1234", "2.5"]),
        ("a", ["1.234", "2.345"], "text", None),
        ("a", ["$5.00", "€5.00"], "text", None),
        ("a", ["$ 5.00", "$ -"], "numeric", ["5.00", "0"]),
        ("zip", ["13023", "20031"], "text", None),
        ("price", ["1", "2"], "numeric", None),
        ("buyer_id", ["17850.0", "12.0"], "bigint", ["17850", "12"]),
        ("a", ["Yes", "no"], "boolean", ["t", "f"]),
        ("a", ["S", "N"], "text", None),
        ("a", ["0", "1"], "bigint", None),
        ("a", ["03/04/2024", "25/04/2024"], "date", ["2024-04-03", "2024-04-25"]),
        ("a", ["03/04/2024", "05/04/2024"], "text", None),
        ("a", ["03/04/2024", "25/04/2024", "04/25/2024"], "text", None),
        ("a", ["2024-02-30", "2024-02-01"], "text", None),
        ("order_date", ["20240131", "20240201"], "date", ["2024-01-31", "2024-02-01"]),
        ("a", ["20240131", "20240201"], "bigint", None),
        ("a", ["2024-01-31", "2024-01-31 10:30"], "timestamp", ["2024-01-31 00:00:00", "2024-01-31 10:30:00"]),
        ("a", ["2024-01-31T10:30:00-03:00"], "timestamptz", ["2024-01-31 13:30:00+00"]),
        ("a", ["2024-01-31T10:30:00-03:00", "2024-01-31 10:30"], "text", None),
        ("a", ["10:30:00"], "time", None),
        ("a", ["123e4567-e89b-12d3-a456-426614174000"], "uuid", None),
        ("a", ['[{"b": 1, "a": 2}]', "{}"], "json", None),
        ("a", ["[draft]", "{}"], "text", None),
    ]

    def setUp(self):
        self.names = [f"kind_{chr(97 + i // 26)}{chr(97 + i % 26)}x" for i in range(len(self.CASES))]
        self.inferred_project = self.init_project({f"{name}.csv": format_csv(["id", header], enumerate(values, 1))
                                                   for name, (header, values, _, _) in zip(self.names, self.CASES)})

    def test_inferred_type_fits_all_values(self):
        for name, (header, values, expected, _) in zip(self.names, self.CASES):
            with self.subTest(values):
                self.assertIn(f"CREATE TABLE {name} ( id bigint, {header} {expected},", read_statements(self.inferred_project))

    def test_values_are_preserved(self):
        self.inferred_project.run_stage_and_transform()
        for name, (header, values, _, expected_values) in zip(self.names, self.CASES):
            with self.subTest(values):
                self.assertEqual([row[header] for row in self.inferred_project.read_processed_rows(name)], expected_values or values)


class KeyInference(InitTestCase):
    def test_inferred_keys_latest_and_foreign_keys_include_evidence(self):
        exports = {"customers.csv": CUSTOMERS + "1,Ann,01310,2024-02-01 09:00\n", "orders 2024.csv": ORDERS}
        project = self.init_project(exports)
        self.assertEqual(read_statements(project), (
            "CREATE TABLE customers ( customer_id bigint, name text, zip text, updated_at timestamp, PRIMARY KEY (customer_id) ); "
            "CREATE TABLE orders ( order_id bigint, customer_id bigint, total numeric, PRIMARY KEY (order_id) ); "
            "ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers (customer_id);"))
        for evidence in "customers.csv:2", "2 different values in 3 rows; 1 other version", "3 of 3 values found":
            self.assertIn(evidence, project.read_file("ddl.sql"))
        self.assertIn("\nlatest = updated_at\n", project.read_file("config/tables/customers.ini"))
        self.assertNotIn("Ana", project.read_file("ddl.sql"))

    def test_last_row_invalidates_type_and_key(self):
        rows = [(i, i, "x") for i in range(1, 30000)] + [(7, "007", "y")]
        for options in [], ["--memory", "256K", "--threads", "3"]:
            project = self.init_project({"parts.csv": format_csv(["id", "bin", "note"], rows)}, *options)
            self.assertEqual(read_statements(project), "CREATE TABLE parts ( id bigint, bin text, note text );")
            self.assertEqual(read_proposed_constraints(project), ["parts ADD PRIMARY KEY (id)"])
            self.assertIn("29999 different values in 30000 rows; 1 row would give way", project.read_file("ddl.sql"))

    def test_format_setting_is_drafted_only_if_it_decides_every_column(self):
        cases = [
            ("a;b\n4411,4412;x\n4413;y\n", "a text", []),
            ("a;b\n4411,4412;x\n44,5;y\n", "a numeric", ["decimal = comma"]),
            ("a;b\nRp15.000;0.5\nRp120.000;1.25\n", "a text", []),
            ("a;b\n04.05.2024;03/25/2024\n06.05.2024;03/26/2024\n", "a text", []),
            ("a;b\n04/05/2024;03/25/2024\n0000-00-00;03/26/2024\n", "a date", ["dates = mdy"]),
            ("a;b\n" + "02/03/2024;1\n" * 120 + "03/13/2024;2\n", "a text", []),
            ("a;b\n$1.50;1\n2.50 USD;2\n", "a numeric", ["decimal = point"]),
            ("a;b\nja;1\nnein;2\n", "a boolean", []),
        ]
        for text, expected_column, expected_settings in cases:
            with self.subTest(text[:40]):
                project = self.init_project({"parts.csv": text})
                self.assertIn(expected_column, read_statements(project))
                settings = re.findall(r"^(?:dates|decimal) = \w+", project.read_file("config/sources/parts.ini"), re.M)
                self.assertEqual(settings, expected_settings)

    def test_late_non_utf8_byte_does_not_double_count_rows(self):
        text = format_csv(["id", "city"], [(i, "Rio " * 10) for i in range(1, 60000)] + [(60000, "Belém")])
        project = self.init_project({"towns.csv": text.encode("cp1252")})
        self.assertIn("-- 60000 different values in 60000 rows\n", project.read_file("ddl.sql"))

    def test_order_lines_are_not_inferred_as_versions(self):
        rows = [(i, "A", f"2024-01-01 10:{i:02}") for i in range(20)] + [(3, "B", "2024-01-02 11:00")]
        self.assertIn("PRIMARY KEY (order_id, sku)", read_statements(self.init_project({"sales.csv": format_csv(["order_id", "sku", "updated"], rows)})))

    def test_coincidentally_unique_column_is_not_a_key(self):
        project = self.init_project({"customers.csv": CUSTOMERS, "visits.csv": "customer_id,note\n1,a\n2,b\n",
                                     "people.csv": format_csv(["name", "age"], [(f"Person {i}", 30) for i in range(12)])})
        self.assertEqual(read_statements(project).count("PRIMARY KEY"), 1)
        self.assertEqual(read_proposed_constraints(project), ["people ADD PRIMARY KEY (name)"])

    def test_per_file_ids_are_not_a_key_but_reexported_ids_are(self):
        self.assertNotIn("KEY", read_statements(self.init_project({"log_1.csv": "id,what\n1,a\n2,b\n", "log_2.csv": "id,what\n1,c\n2,d\n"})))
        self.assertIn("KEY", read_statements(self.init_project({"log_1.csv": "id,what\n1,a\n2,b\n", "log_2.csv": "id,what\n1,a\n2,d\n"})))

    def test_key_that_would_reject_rows_is_only_proposed(self):
        project = self.init_project({"customers.csv": CUSTOMERS, "orders.csv": ORDERS + "13,9,1\n"})
        self.assertEqual(read_proposed_constraints(project), ["orders ADD FOREIGN KEY (customer_id) REFERENCES customers (customer_id)"])
        self.assert_loads_every_row(project)
        project.write_file("ddl.sql", project.read_file("ddl.sql").replace("-- ALTER", "ALTER"))
        project.run_stage_and_transform()
        self.assertEqual([row["line"] for row in project.read_findings(rule="foreign_key")], ["5"])

    def test_foreign_key_columns_get_same_type(self):
        project = self.init_project({"stores.csv": "id,town\n1,a\nX2,b\n", "sales.csv": "id,store_id\n1,1\n2,1\n",
                                     "staff.csv": "id,manager_id\n1,\n2,1\n"}, postgres=True)
        for part in "store_id text", "(store_id) REFERENCES stores (id)", "(manager_id) REFERENCES staff (id)":
            self.assertIn(part, read_statements(project))
        self.assert_loads_every_row(project)

    def test_mutual_references_do_not_create_cycle(self):
        project = self.init_project({"teams.csv": "id,coach_id\n1,1\n", "coaches.csv": "id,team_id\n1,1\n"})
        self.assertEqual(read_statements(project).count("REFERENCES"), 1)


class SourceInference(InitTestCase):
    def test_files_are_grouped_and_patterns_match_later_exports(self):
        wide = "a,b,c,d\n1,2,3,x\n"
        project = self.init_project({
            "Orders Jan 2024.csv": ORDERS, "old/orders_2024-02 (1).csv.gz": gzip.compress(b"order_id;total;Note\n20;1,50;x\n"),
            "order_items.csv": "order_id,line\n10,1\n10,2\n", "2024-03-01 stock.json": '[{"sku": "A"}]', "sales_north.csv": wide,
            "sales_south.csv": wide.replace("x", "y"), "all.zip": build_zip({"colours.csv": "id,name\n1,red\n", "sizes.csv": "id,name\n1,S\n"}),
            "visits/2024-01.csv": "who\nme\n", "data1.csv": "a,b\nx,y\n", "data2.csv": "c,d\nx,y\n", "orders README.md": "Notes\n"})
        self.assertEqual(self.get_table_counts(), {"orders": (2, 4), "order_items": (1, 2), "stock": (1, 1), "sales": (2, 2), "colours": (1, 1),
                                                   "sizes": (1, 1), "visits": (1, 1), "data": (1, 1), "data_2": (1, 1)})
        self.assertEqual(self.init_result["left_out"], ["orders README.md"])
        self.assert_loads_every_row(project)
        project.write_export("2024-03-02 stock.json", '[{"sku": "B"}]')
        project.write_export("visits/2024-02.csv", "who\nyou\n")
        project.run_stage_and_transform()
        self.assertEqual((project.read_row_counts("stock")["kept"], project.read_row_counts("visits")["kept"]), (2, 2))

    def test_suggested_encoding_is_drafted(self):
        text = "id,city\n1,Москва столица\n2,Новосибирск\n3,Екатеринбург\n4,Нижний Новгород\n"
        project = self.init_project({"cities.csv": text.encode("cp1251")})
        self.assertIn("\nencoding = windows-1251\n", project.read_file("config/sources/cities.ini"))
        self.assert_loads_every_row(project)
        self.assertEqual(project.query_value("SELECT city FROM cities WHERE id = 2"), "Новосибирск")

    def test_each_sheet_of_a_workbook_is_a_table(self):
        project = self.init_project({"shop.xlsx": build_workbook(Customers=CUSTOMERS, Orders=ORDERS)})
        self.assertEqual(self.get_table_counts(), {"shop_customers": (1, 2), "shop_orders": (1, 3)})
        self.assert_loads_every_row(project)

    def test_headerless_file_keeps_first_row(self):
        project = self.init_project({"feed.csv": "1,Ana,2.5\n2,Bo,3.5\n", "years.csv": "country,2023,2024\nPeru,1,2\n"})
        self.assertEqual(self.get_table_counts(), {"feed": (1, 2), "years": (1, 1)})
        self.assert_loads_every_row(project)

    @harness.for_each_warehouse
    def test_arbitrary_headers_and_file_names_produce_loadable_project(self, postgres):
        candidate_headers = ["Amount", "amount", "Amount", "Amount 2", "price ($)", "price (%)", "", " ", "#", "a|b", "a | #", '"q"', "it's \"x\"", "select",
                             "user", "xmin", "two\nlines", "1st", "名前", "Ação", "x" * 80, "x" * 81, "a; DROP TABLE t; --", "[x]", "a = b", "_line", "#1"]
        names = ["order", "sqlite_master", "ab;cd #ef", "it's [x]*", "表", "line\nbreak", "2024", "y" * 90]
        rng = random.Random(7)
        headers = {name: ["first"] + rng.sample(candidate_headers, 16) for name in names}
        values = {name: [str(i + 1)] + [f"v{i}_{k}" for k in range(16)] for i, name in enumerate(names)}
        project = self.init_project({f"{name}.csv": format_csv(headers[name], [values[name]] * 4) for name in names}, postgres=postgres)
        self.assert_loads_every_row(project)
        self.assertCountEqual([list(project.query_rows(f'SELECT * FROM "{table}"')[0]) for table in self.get_table_counts()], values.values())


class Safety(InitTestCase):
    def test_nothing_is_overwritten_or_staged(self):
        project = self.create_project(None, {"orders.csv": ORDERS}, {"sources/orders.ini": "# mine\n"})
        project.write_file(".gitignore", "mine\n")
        self.assertIn(".gitignore is already there", project.run_program("stage", "--init").stderr)
        self.assertEqual((project.read_file(".gitignore"), project.read_file("config/sources/orders.ini")), ("mine\n", "# mine\n"))
        self.assertIn("#DATABASE_URL=", project.read_file(".env.example"))
        self.assertFalse((project.path / "data/staging").exists())
        project.write_file("ddl.sql", "-- mine")
        self.assertIn("ddl.sql is already there", project.run_program("stage", "--init", expected_exit_code=2).stderr)
        self.assertEqual(project.read_file("ddl.sql"), "-- mine")

    def test_secrets_and_data_are_ignored_by_git(self):
        self.assertLessEqual({".env", "/data/", "/reports/"}, set(self.init_project({"orders.csv": ORDERS}).read_file(".gitignore").split("\n")))

    def test_with_no_export_nothing_is_written(self):
        directory = self.create_temp_directory()
        self.assertIn("data/import_manual", harness.run_command(harness.BIN / "stage", "-C", directory, "--init", expected_exit_code=2).stderr)
        self.assertEqual(list(directory.iterdir()), [])

    def test_unreadable_or_empty_exports_are_reported_and_skipped(self):
        project = self.init_project({"orders_1.csv": ORDERS, "orders_2.csv": "", "stock.csv.gz": gzip.compress(ORDERS.encode())[:-9]})
        self.assertEqual((self.get_table_counts(), self.init_result["left_out"]), ({"orders": (1, 3)}, ["orders_2.csv", "stock.csv.gz"]))
        self.assertIn("files = orders*\n", project.read_file("config/sources/orders.ini"))


class RandomExports(InitTestCase):
    HEADERS = "id customer_id order_id sku product_id price date updated_at version name line parent_id".split()
    FORMATS = ["{n}"] * 6 + ["{n:03}", "{n},50", "{n}.234", "{n}.0", "$1,{n:03}", "{n}/{m}/2024", "{m}/{n}/24 10:00",
                             "202403{n:02}", "2024-03-{n:02}T10:00Z", "{n}:30", "[{n}]", "N/A", "yes"]

    def test_inferred_project_rejects_no_row(self):
        for seed in range(12):
            rng = random.Random(seed)
            default_formats = {header: rng.choice(self.FORMATS) for header in self.HEADERS}

            def generate_cell(header):
                cell_format = default_formats[header] if rng.random() > 0.02 else rng.choice(["", *self.FORMATS])
                return cell_format.format(n=rng.randint(1, 28), m=rng.randint(1, 12))

            exports = {}
            for table in "customers", "orders", "products":
                headers = rng.sample(self.HEADERS, 4)
                for number in range(rng.randint(1, 3)):
                    rows = [[generate_cell(header) for header in headers] for _ in range(rng.choice([1, 3, 12]))]
                    exports[f"{table}_{number}.csv"] = format_csv(headers, rows)
            with self.subTest(seed=seed):
                self.assert_loads_every_row(self.init_project(exports))


class RepeatedExports(InitTestCase):
    """In the expected settings, a leading # marks one that is only proposed."""

    def draft_settings(self, header, **files):
        """Drafts a project from `files`, whose rows are separated by spaces, and returns its settings for repeated runs."""
        self.project = self.init_project({f"{name}.csv": "\n".join([header, *rows.split(), ""]) for name, rows in files.items()})
        config = "".join(path.read_text() for path in sorted(self.project.path.glob("config/*/*.ini")))
        settings = re.findall(r"^(# .*\n)?(#?(?:replace_by|overlap|parts|mode) = .*)", config, re.M)
        self.assertTrue(all(comment for comment, _ in settings), config)
        return [line for _, line in settings]

    def assert_loads(self, expected_rows):
        self.project.run_programs()
        [table] = self.get_table_counts()
        self.assertCountEqual(map(",".join, self.project.query_rows(f"SELECT * FROM {table}")), expected_rows.split())

    def test_order_that_lost_a_line_gets_replace_by(self):
        self.assertEqual(self.draft_settings("order_id,sku,units", lines_9="1,MUG,1 1,JAR,2 2,POT,1", lines_10="1,MUG,1 3,POT,2"),
                         ["replace_by = order_id"])
        self.assert_loads("1,MUG,1 2,POT,1 3,POT,2")

    def test_replace_by_is_only_proposed_if_files_may_have_part_of_an_order(self):
        for reason, header, first, second in [
            ("starts within an order", "order_id,sku", "1,A 2,A 2,B", "2,B 3,A 3,B"),
            ("ends within an order", "order_id,sku", "2,A 2,B 1,A", "3,A 3,B 2,A"),
            ("an order is split", "order_id,sku", "1,A 1,B 2,A", "1,A 2,B 3,A"),
            ("lines have their own dates", "order_id,sku,shipped", "1,A,2024-01-09 1,B,2024-01-01", "1,A,2024-01-09 2,A,2024-01-10"),
            ("only changed lines", "order_id,sku,units,version", "1,A,1,1 1,B,1,1", "1,A,2,2 2,A,1,1"),
        ]:
            with self.subTest(reason):
                self.assertEqual(self.draft_settings(header, lines_1=first, lines_2=second), ["#replace_by = order_id"])

    def test_replace_by_needs_a_document_that_lost_a_line(self):
        self.assertEqual(self.draft_settings("store_id,sku", stock_1="1,A 1,B 2,A", stock_2="1,A 2,A"), [])
        self.assertEqual(self.draft_settings("order_id,sku", lines_1="1,A 1,B 2,A", lines_2="1,A 1,B 1,C"), [])

    def test_overlapping_dated_rows_are_merged(self):
        first, shared, last = "2024-05-01,-500", "2024-05-02,-3 2024-05-02,-3 2024-05-03,830", "2024-05-04,-9"
        self.assertEqual(self.draft_settings("day,amount", ledger_1=f"{first} {shared}", ledger_2=f"{shared} {last}"), ["overlap = merge"])
        self.assert_loads(f"{first} {shared} {last}")
        for second in last, f"{first} {shared} {last}":  # neither is ambiguous
            self.assertEqual(self.draft_settings("day,amount", ledger_1=f"{first} {shared}", ledger_2=second), [])
            self.assert_loads(f"{first} {shared} {last}")

    def test_overlap_is_only_proposed_if_rows_may_recur(self):
        self.assertEqual(self.draft_settings("payer,amount", fees_1="A,1 B,2 C,3 D,4", fees_2="B,2 C,3 D,4 E,5"), ["#overlap = merge"])
        self.project.run_stage_and_transform(expected_exit_code=1)
        self.assertEqual(len(self.project.read_findings(action="held", rule="ambiguous")), 1)

    def test_numbered_parts_of_a_snapshot_are_read_together(self):
        self.assertEqual(self.draft_settings("id,units", snapshot_part1="1,5 2,5", snapshot_part2="3,5"), ["mode = snapshot", "parts = yes"])
        self.assert_loads("1,5 2,5 3,5")
        self.assertEqual(self.draft_settings("id,units", stock_part_1="1,5 2,5", stock_part_2="3,5"), ["#mode = snapshot", "#parts = yes"])
        self.assert_loads("1,5 2,5 3,5")

    def test_snapshot_needs_both_names_and_rows(self):
        self.assertEqual(self.draft_settings("id,units", snapshot_1="1,5 2,5 3,5", snapshot_2="2,5 3,5 4,5"), ["mode = snapshot"])
        self.assert_loads("2,5 3,5 4,5")
        for files in (dict(orders_1="1,5 2,5 3,5", orders_2="2,5 3,5 4,5"), dict(orders_1="1,5", orders_2="2,5"),
                      dict(snapshot_1="1,5", snapshot_2="2,5"), dict(snapshot_part1="1,5 2,5", snapshot_part2="1,5 2,5 3,5"),
                      dict(snapshot_2023_part1="1,5", snapshot_2024_part2="2,5")):
            with self.subTest(files):
                self.assertEqual(self.draft_settings("id,units", **files), [])


class Samples(InitTestCase):
    def test_inferred_project_runs_for_each_sample_directory(self):
        for directory in [harness.ROOT / "data/import_manual"] + sorted({file.parent for kind in ("csv", "txt", "json", "xlsx")
                                                                         for file in harness.get_shared_path("samples").rglob(f"*.{kind}")}):
            with self.subTest(directory.name):
                project = self.create_project(postgres=True)
                shutil.copytree(directory, project.path / "data/import_manual", copy_function=shutil.copyfile, dirs_exist_ok=True)
                self.init_result = json.loads(project.run_program("stage", "--init", "--json").stdout)
                project.run_programs()
                self.assertEqual({finding["rule"] for finding in project.read_findings(action="rejected")} - {"malformed"}, set())


if __name__ == "__main__":
    harness.main()
