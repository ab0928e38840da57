"""Hints: each test takes the config line from a finding, applies it, runs again and checks the values."""

import configparser
import re

import containers
import harness

KEYED_DDL = "CREATE TABLE t (id int PRIMARY KEY, note text);"
KEYLESS_DDL = "CREATE TABLE t (id int, note text);"
SNAPSHOT_CONFIG = {"sources/t.ini": "[source]\nmode = snapshot\n"}


def format_rows(ids):
    return "id,note\n" + "".join(f"{number},n{number}\n" for number in ids)


def run_pipeline(project):
    return project.run_stage_and_transform(expected_exit_code=None)


def read_fixes(project):
    return "\n".join(finding["fix"] for finding in project.read_findings())


def read_column(project, column):
    return [row[column] for row in project.read_processed_rows("t")]


class HintTestCase(harness.TestCase):
    def apply_hint(self, project, prefix, placeholder_value=None):
        """Runs `project`, adds the hinted line that starts with `prefix` to the section and file named, and runs again."""
        run_pipeline(project)
        pattern = rf'([`"])({re.escape(prefix)}.*?)\1'
        fixes = [fix for fix in read_fixes(project).splitlines() if re.search(pattern, fix)]
        self.assertTrue(fixes, f"no hint has a line that starts with {prefix!r}:\n{read_fixes(project)}")
        match = re.search(pattern, fixes[0])
        location_pattern = r"nder \[(\w+)\] in (config/\S+\.ini)"
        location = re.search(location_pattern, fixes[0][match.end():]) or re.search(location_pattern, fixes[0])
        self.assertTrue(location, f"the hint names no section and file: {fixes[0]}")
        key, value = match[2].split(" = ", 1)
        self.set_config(project, location[2], location[1], key, placeholder_value or value)
        result = run_pipeline(project)
        self.assertLess(result.returncode, 2, result.stderr)

    def set_config(self, project, path, section, key, value):
        config = configparser.ConfigParser(interpolation=None)
        config.read(project.path / path, encoding="utf-8")
        config.read_dict({section: {key: value}})
        with project.write_file(path, "").open("w", encoding="utf-8") as file:
            config.write(file)

    def create_value_project(self, sql_type, cells, config=None):
        rows = "".join(f'{number},"{cell}"\n' for number, cell in enumerate(cells))
        return self.create_project(f"CREATE TABLE t (id int PRIMARY KEY, v {sql_type});", {"t.csv": f"id,v\n{rows}"}, config)


class ValueHints(HintTestCase):
    def test_set_line_reads_notation_and_preserves_other_cells(self):
        cases = [
            ("numeric(7,4)", {"12.5%": "0.1250", "-7 %": "-0.0700", "%3": "0.0300", "0.25": "0.2500"}),
            ("numeric(5,2)", {"12,5%": "12.50", "3": "3.00"}),
            ("integer", {"12%": "12", "3": "3"}),
            ("double precision", {"50%": "0.5", "0.25": "0.25"}),
            ("numeric(9,2)", {"1,250.00 DR": "-1250.00", "830.10CR": "830.10", "Dr. 5.00": "-5.00", "-2.50": "-2.50", "IDR 7": "7.00"}),
            ("numeric(9,2)", {"1.250,00 D": "-1250.00", "830,10 C": "830.10", "1.500 D": "-1500.00", "7 USD": "7.00"}),
            ("numeric(9,2)", {"12,00 S": "-12.00", "3,10 H": "3.10"}),
            ("timestamptz", {"1714651200": "2024-05-02 12:00:00+00", "2024-01-01T00:00:00Z": "2024-01-01 00:00:00+00"}),
            ("timestamp", {"1714651200123": "2024-05-02 12:00:00.123", "2024-01-01 08:00": "2024-01-01 08:00:00"}),
            ("timestamp", {"1714651200123456": "2024-05-02 12:00:00.123456"}),
            ("date", {"1714651200": "2024-05-02", "20240305": "2024-03-05"}),
            ("timestamptz", {"/Date(1714651200000+0200)/": "2024-05-02 12:00:00+00"}),
            ("date", {"45356": "2024-03-05", "45356.75": "2024-03-05", "27/02/2024": "2024-02-27", "03/04/2024": "2024-04-03"}),
            ("timestamp", {"45356.604166667": "2024-03-05 14:30:00"}),
            ("date", {"2024-03": "2024-03-01", "2024/1": "2024-01-01", "2024-03-09": "2024-03-09"}),
            ("date", {"03/2024": "2024-03-01", "12.2023": "2023-12-01"}),
            ("date", {"Mar 2024": "2024-03-01", "April-2024": "2024-04-01", "5 Mar 2024": "2024-03-05"}),
        ]
        for sql_type, values in cases:
            with self.subTest(sql_type=sql_type, values=values):
                values = values | {"": "", "N/A": "", "none": ""}
                project = self.create_value_project(sql_type, values, {"sources/t.ini": "[source]\nnulls = none\n"})
                self.apply_hint(project, "v = ")
                self.assertEqual((read_column(project, "v"), read_fixes(project)), (list(values.values()), ""))

    def test_times_use_project_timezone(self):
        for sql_type, cell, expected in (("timestamp", "1714651200", "2024-05-02 21:00:00"), ("timestamptz", "45356.5", "2024-03-05 03:00:00+00")):
            project = self.create_value_project(sql_type, [cell], {"pipeline.ini": "[pipeline]\ntimezone = Asia/Tokyo\n"})
            self.apply_hint(project, "v = ")
            self.assertEqual(read_column(project, "v"), [expected])

    def test_line_quotes_keyword_column_that_where_reads_from_json(self):
        project = self.create_project('CREATE TABLE t (id int PRIMARY KEY, "end" date);', {"t.jsonl": '{"id":1,"end":1714651200}\n'},
                                      {"tables/t.ini": "[table]\nwhere = \"end\" > '2020-01-01'\n"})
        self.apply_hint(project, "end = ")
        self.assertEqual(read_column(project, "end"), ["2024-05-02"])

    def test_value_that_no_line_reads_gets_no_line(self):
        for sql_type, cells in ("numeric", ["about 5%", "5%%", "12 kg", "30 s", "DR"]), ("date", ["2024-13", "123", "Room 2024"]):
            project = self.create_value_project(sql_type, cells + ["N/A"])
            run_pipeline(project)
            self.assertEqual((project.read_row_counts("t")["rejected"], "[set]" in read_fixes(project)), (len(cells), False))

    def test_ambiguity_settings(self):
        for sql_type, cell, prefix, expected in (("numeric", "1.234", "decimal = comma", "1234"), ("numeric", "1.234", "decimal = point", "1.234"),
                                                 ("date", "03/04/2024", "dates = dmy", "2024-04-03"), ("date", "03/04/2024", "dates = mdy", "2024-03-04"),
                                                 ("timestamptz", "2024-03-05 12:00", "timezone = ", "2024-03-05 15:00:00+00")):
            with self.subTest(prefix=prefix):
                project = self.create_value_project(sql_type, [cell])
                self.apply_hint(project, prefix, "America/Sao_Paulo" if sql_type == "timestamptz" else None)
                self.assertEqual(read_column(project, "v"), [expected])

    def test_max_rejected_admits_valid_rows(self):
        project = self.create_value_project("int", ["x"] * 11 + ["7"] * 19)
        self.apply_hint(project, "max_rejected = ")
        self.assertEqual(read_column(project, "v"), ["7"] * 19)


class LayoutHints(HintTestCase):
    def test_every_missing_column_is_named_and_only_similar_headers_are_suggested(self):
        project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, quantity int NOT NULL, price int NOT NULL, itens int NOT NULL);",
                                      {"t.csv": "id,Qty,Unit Price,cliente\n1,2,3,4\n"})
        self.assertIn('"quantity", "price", "itens"', run_pipeline(project).stderr)
        self.assertEqual(re.findall("`(.*?)`", read_fixes(project)), ["quantity = Qty", "price = Unit Price"])
        project.write_file("ddl.sql", "CREATE TABLE t (id int PRIMARY KEY, quantity int NOT NULL, price int NOT NULL);")
        self.apply_hint(project, "quantity = ")
        self.apply_hint(project, "price = ")
        self.assertEqual(project.read_processed_text("t"), "id,quantity,price\n1,2,3\n")

    def test_no_alias_is_suggested_among_several_similar_headers(self):
        project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, price int NOT NULL);", {"t.csv": "id,Net Price,List Price\n1,2,3\n"})
        self.assertIn('"Net Price", "List Price"', run_pipeline(project).stderr)
        self.assertNotIn("price =", read_fixes(project))

    def test_header_line_names_columns_only_if_types_fit(self):
        ddl = "CREATE TABLE t (day date, memo text, amount numeric(9,2));"
        project = self.create_project(ddl, {"t.csv": "2024-05-02,Rent,-500.00\n2024-05-03,Payout,830.10\n"})
        self.apply_hint(project, "header = ")
        self.assertEqual(read_column(project, "amount"), ["-500.00", "830.10"])
        project = self.create_project(ddl, {"t.csv": "Rent,2024-05-02,-500.00\nPayout,2024-05-03,830.10\n"})
        self.assertIn("header = NAME", run_pipeline(project).stderr)

    def test_optional_line_retains_listed_columns(self):
        project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, a text, b text, c text);", {"t_1.csv": "id,a,b,c\n1,x,y,z\n"},
                                      {"sources/t.ini": "[source]\noptional = a\n"})
        run_pipeline(project)
        project.write_export("t_2.csv", "id\n2\n")
        self.apply_hint(project, "optional = ")
        self.assertEqual(project.read_processed_text("t"), "id,a,b,c\n1,x,y,z\n2,,,\n")

    def test_overflow_joins_extra_cells(self):
        project = self.create_project(KEYED_DDL, {"t.csv": "id,note\n1,a\n2,b,c\n3,d\n"})
        self.apply_hint(project, "overflow = ", "note")
        self.assertEqual(read_column(project, "note"), ["a", "b,c", "d"])

    def test_short_rows_are_padded(self):
        project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, a text, b text);", {"t.csv": "id,a,b\n1,x,y\n2,x\n3,x,y\n"})
        self.apply_hint(project, "short_rows = ")
        self.assertEqual(read_column(project, "b"), ["y", "", "y"])

    def test_other_malformed_rows_get_no_setting(self):
        rows = "id,a,b\n1,x,y\n2,x,y\n"
        for name, content in (("t.csv", rows + "3,x"), ("t.csv", rows + "2,lines\n"), ("t.csv", rows + '3,"x,y\n4,x,y\n'),
                              ("t.jsonl", '{"id":1,}\n{"id":2,"a":"x","b":"y"}\n')):
            with self.subTest(content=content):
                project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, a text, b text);", {name: content})
                run_pipeline(project)
                self.assertTrue(project.read_findings())
                self.assertNotRegex(read_fixes(project), "overflow|short_rows")

    def test_sheet(self):
        workbook = containers.build_workbook(march=[["id", "note"], [1, "a"]], april=[["id", "note"], [2, "b"]])
        project = self.create_project(KEYED_DDL, {"t.xlsx": workbook})
        run_pipeline(project)
        self.set_config(project, "config/sources/t.ini", "source", *re.search("`(sheet) = (.*?)`", read_fixes(project)).groups())
        project.run_stage_and_transform()
        self.assertEqual(read_column(project, "note"), ["a"])

    def test_ordinal_selects_among_duplicate_headers(self):
        project = self.create_project(KEYED_DDL, {"t.csv": "id,note,note\n1,a,b\n"})
        self.apply_hint(project, "note = ", "note#2")
        self.assertEqual(read_column(project, "note"), ["b"])

    def test_encoding(self):
        project = self.create_project(KEYED_DDL, {"t.csv": "id,note\n1,São João\n".encode("cp1252")})
        self.apply_hint(project, "encoding = ")
        self.assertEqual((read_column(project, "note"), read_fixes(project)), (["São João"], ""))


class RepeatedRunHints(HintTestCase):
    def assert_ids_after_hint(self, ddl, runs, prefix, expected_ids, config=None):
        project = self.create_project(ddl, config=config)
        for exports in runs:
            for name, content in exports.items():
                project.write_export(name, content)
            run_pipeline(project)
        self.apply_hint(project, prefix)
        self.assertEqual(sorted(map(int, read_column(project, "id"))), expected_ids)

    def test_overlap(self):
        runs = [{"t_1.csv": format_rows(range(6))}, {"t_2.csv": format_rows(range(6)) + "6,n6\n"}]
        self.assert_ids_after_hint(KEYLESS_DDL, runs, "overlap = merge", list(range(7)))
        self.assert_ids_after_hint(KEYLESS_DDL, runs, "overlap = append", sorted([*range(6), *range(7)]))

    def test_mode(self):
        runs = [{"t.csv": format_rows([1, 2])}, {"t.csv": format_rows([3, 4])}]
        self.assert_ids_after_hint(KEYLESS_DDL, runs, "mode = snapshot", [3, 4])
        self.assert_ids_after_hint(KEYLESS_DDL, runs, "mode = changes", [1, 2, 3, 4])

    def test_parts(self):
        runs = [{"t_a.csv": format_rows([1, 2]), "t_b.csv": format_rows([3, 4])}]
        self.assert_ids_after_hint(KEYED_DDL, runs, "parts = yes", [1, 2, 3, 4], SNAPSHOT_CONFIG)
        self.assert_ids_after_hint(KEYED_DDL, runs, "parts = no", [3, 4], SNAPSHOT_CONFIG)

    def test_max_shrink(self):
        runs = [{"t.csv": format_rows(range(30))}, {"t.csv": format_rows([1, 2])}]
        self.assert_ids_after_hint(KEYED_DDL, runs, "max_shrink = ", [1, 2], SNAPSHOT_CONFIG)

    def test_replace_by(self):
        ddl = "CREATE TABLE t (note text, id int, PRIMARY KEY (note, id));"
        runs = [{"t_1.csv": "note,id\na,1\na,2\nb,3\n"}, {"t_2.csv": "note,id\na,1\n"}]
        self.assert_ids_after_hint(ddl, runs, "replace_by = note", [1, 3])
        self.assert_ids_after_hint(ddl, runs, "replace_by = none", [1, 2, 3])


class ConfigErrors(harness.TestCase):
    def run_with_config(self, config, expected_exit_code):
        project = self.create_project(KEYED_DDL, {"t.csv": "id,note,Note (EN),max(id)\n1,a,b,c\n"}, {"tables/t.ini": config})
        return project, project.run_stage_and_transform(expected_exit_code=expected_exit_code)

    def test_inline_comment_and_quoted_expression_are_named(self):
        for config, expected in (("[table]\nwhere = id > 0  # buyer's", "comment"), ("[set]\nnote = note || '#' ; a remark", "comment"),
                                 ("[table]\nwhere = id > 0 # expenses", "comment"),
                                 ("[check]\npositive = id > 0 // a remark", "comment"), ('[set]\nnote = "upper(note)"', "quotes"),
                                 ('[set]\nid = "-id"', "quotes"), ('[table]\nwhere = "kind = \'a\'"', "quotes")):
            with self.subTest(config=config):
                self.assertRegex(self.run_with_config(config, 2)[1].stderr, rf"t\.ini:2: .*{expected}")

    def test_valid_expressions_are_accepted(self):
        for expression, expected in (("note || ' # ;' -- a # remark", "a # ;"), ("$$#$$ /* # */", "#"), ('"Note (EN)"', "b"),
                                     ('"max(id)"', "c"), ("id # 3 # id", "3"), ("'{\"a\":1}'::json #>> '{a}'", "1")):
            with self.subTest(expression=expression):
                self.assertEqual(read_column(self.run_with_config(f"[set]\nnote = {expression}", 0)[0], "note"), [expected])


if __name__ == "__main__":
    harness.main()
