"""End-to-end tests of the formats that ssconvert, libxml2 or a `convert` command reads, and of merged cells."""

import gzip
import os
import re
from pathlib import Path

import harness
from containers import build_zip

DDL = "CREATE TABLE parts (id int PRIMARY KEY, name text)"
CSV = "id,name\n1,Hinge\n"
PAGE = "<table><tr><th>id<th>name<tr><td>1<td>Hinge</table>"
CELL = '<Cell{}><Data ss:Type="{}">{}</Data></Cell>'


def build_spreadsheetml(rows):
    return ('<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet" '
            'xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet"><Styles><Style ss:ID="day">'
            '<NumberFormat ss:Format="yyyy-mm-dd"/></Style></Styles><Worksheet ss:Name="Parts"><Table>'
            + "".join(f"<Row>{row}</Row>" for row in rows) + "</Table></Worksheet></Workbook>").encode()


def format_row(*values):
    return "".join(CELL.format("", "String" if isinstance(value, str) else "Number", value) for value in values)


SPREADSHEETML = build_spreadsheetml([format_row("id", "name"), format_row(1, "Hinge")])


class ConverterTestCase(harness.TestCase):
    def create_parts_project(self, exports, setting=""):
        return self.create_project(DDL, exports, {"sources/parts.ini": f"[source]\n{setting}\n"})

    def assert_processed(self, project, expected=CSV):
        project.run_stage_and_transform()
        self.assertEqual(project.read_processed_text("parts"), expected)

    def run_print(self, content, **options):
        path = self.create_temp_directory() / "export.xls"
        path.write_bytes(content)
        return harness.run_command(harness.BIN / "stage", "--print", path, **options)


@harness.require_program("ssconvert")
class Spreadsheets(ConverterTestCase):
    def convert_spreadsheet(self, content, exporter):
        directory = self.create_temp_directory()
        (directory / "input.xml").write_bytes(content)
        harness.run_command("ssconvert", "-T", exporter, directory / "input.xml", directory / "output")
        return (directory / "output").read_bytes()

    def test_each_format_is_read_plain_and_packed(self):
        dated = CELL.format(' ss:StyleID="day"', "DateTime", "2024-03-05T00:00:00.000")
        xml = build_spreadsheetml([format_row("zip", "price", "day"), format_row("007", 0.1) + dated])
        for content in (xml, self.convert_spreadsheet(xml, "Gnumeric_Excel:excel_biff8"),
                        self.convert_spreadsheet(xml, "Gnumeric_OpenCalc:openoffice")):
            for packed in content, gzip.compress(content), build_zip({"a": content}):
                self.assertEqual(self.run_print(packed).stdout, "zip,price,day\n007,0.1,2024-03-05\n")

    def test_date_format_of_a_whole_column_applies(self):
        gnumeric = b"""<?xml version="1.0"?><Workbook xmlns="http://www.gnumeric.org/v10.dtd">
            <SheetNameIndex><SheetName>A</SheetName></SheetNameIndex><Sheets><Sheet><Name>A</Name><Styles>
            <StyleRegion startCol="0" startRow="0" endCol="0" endRow="65535"><Style Format="yyyy-mm-dd"/></StyleRegion>
            </Styles><Cells><Cell Row="0" Col="0" ValueType="60">day</Cell>
            <Cell Row="1" Col="0" ValueType="40">45356</Cell></Cells></Sheet></Sheets></Workbook>"""
        content = self.convert_spreadsheet(gnumeric, "Gnumeric_Excel:excel_biff8")
        self.assertEqual(self.run_print(content).stdout, "day\n2024-03-05\n")

    def test_truncated_file_is_held(self):
        xml = build_spreadsheetml([format_row("id", "name")] + [format_row(n, f"part {n}") for n in range(300)])
        for content in xml, self.convert_spreadsheet(xml, "Gnumeric_Excel:excel_biff8"):
            self.assertEqual(self.run_print(content[:-2000], expected_exit_code=1).stdout, "")

    def test_rows_beyond_the_default_sheet_size_are_not_lost(self):
        xml = build_spreadsheetml([format_row("id", "name"), format_row(1, "Hinge"), format_row(2, "Bolt")])
        head, _, tail = xml.rpartition(b"<Row>")
        self.assertIn("65536", self.run_print(head + b'<Row ss:Index="70000">' + tail, expected_exit_code=1).stderr)

    def test_held_file_is_read_once_ssconvert_is_installed(self):
        project = self.create_parts_project({"parts.xls": SPREADSHEETML})
        result = project.run_program("stage", env={"PATH": str(self.create_temp_directory())}, expected_exit_code=1)
        self.assertIn("gnumeric", result.stderr)
        self.assert_processed(project)


class HtmlTables(ConverterTestCase):
    def test_cells_are_text(self):
        page = ('<meta charset="windows-1251"><style>td{}</style><table><tr><th>id</th><th>name</th></tr>'
                "<tr><td> 007 <td><b>Чай</b> <i>&amp;</i>\n &euro;<br>x<script>y</script><tr><td>8<td>&nbsp;"
                "<tr><td>9<td><table><tr><td>inner</td></tr></table></table>")
        for content in page.encode("cp1251"), page.encode("utf-16"), gzip.compress(page.encode()):
            self.assertEqual(self.run_print(content).stdout, 'id,name\n007,"Чай & €\nx"\n8,\n9,inner\n')

    def test_table_is_selected_by_column_names_or_setting(self):
        page = f"<table><tr><td>Report<tr><td>{PAGE}</td></tr></table>"
        self.assert_processed(self.create_parts_project({"parts.html": page}))
        page = PAGE.replace("Hinge", "Bolt") + PAGE.replace("<table>", "<table id=current>")
        self.create_parts_project({"parts.xls": page}).run_program("stage", expected_exit_code=1)
        for setting in "sheet = 2", "sheet = current":
            self.assert_processed(self.create_parts_project({"parts.xls": page}, setting))

    def test_truncated_page_is_held(self):
        self.assertIn("ends inside a table", self.run_print(PAGE[:-10].encode(), expected_exit_code=1).stderr)


class MergedCells(ConverterTestCase):
    @harness.require_program("ssconvert")
    def test_range_is_reported_or_filled(self):
        page = "<table><tr><th>name<th>id<tr><td rowspan=2>Hinge<td>1<tr><td>2<tr><td>Bolt<td>3</table>"
        xml = build_spreadsheetml([format_row("id", "name"), format_row(1) + CELL.format(' ss:StyleID="day" ss:MergeDown="1"', "String", "Hinge"),
                                   format_row(2), format_row(3, "Bolt")])
        for content in page, xml:
            for setting, name, finding_count in ("", "", 1), ("merged = first", "", 0), ("merged = fill", "Hinge", 0):
                project = self.create_parts_project({"parts.xls": content}, setting)
                self.assert_processed(project, f"{CSV}2,{name}\n3,Bolt\n")
                self.assertEqual(len(project.read_findings(rule="merged")), finding_count)

    def test_only_used_columns_are_reported(self):
        page = "<table><tr><td colspan=3>Title<tr><th>id<th>name<th>bay<tr><td>1<td>a<td rowspan=2>A<tr><td>2<td>b</table>"
        for rules, finding_count in ("", 0), ("[set]\nname = upper(bay)\n", 1):
            project = self.create_project(DDL, {"parts.xls": page}, {"tables/parts.ini": rules})
            project.run_stage_and_transform()
            self.assertEqual(len(project.read_findings(rule="merged")), finding_count)


class ConvertCommand(ConverterTestCase):
    def test_path_is_an_argument_also_for_packed_exports(self):
        name, content = "-parts $(false) 'a'.txt", b"id,name\n1,Hxnge\n"
        for exports in {name: content}, {f"{name}.gz": gzip.compress(content)}, {"all.zip": build_zip({name: content})}:
            setting = 'files = *parts*\nconvert = [[ $1 = *.txt ]] && sed s/x/i/ "$1" | gzip'
            self.assert_processed(self.create_parts_project(exports, setting))

    def test_changed_command_restages(self):
        project = self.create_parts_project({"parts.txt": PAGE}, 'convert = cat "$1"')
        self.assert_processed(project)
        project.write_config("sources/parts.ini", '[source]\nconvert = sed s/Hinge/Bolt/ "$1"\n')
        self.assert_processed(project, "id,name\n1,Bolt\n")

    def test_database_url_is_not_inherited(self):
        project = self.create_parts_project({"parts.txt": CSV}, 'convert = ! printenv DATABASE_URL && cat "$1"')
        project.run_program("stage", env={"DATABASE_URL": "sqlite:unused.db"})

    def test_failure_holds_the_file_once_with_its_first_error_line(self):
        project = self.create_parts_project({"parts.txt": CSV}, """convert = (cat "$1"; printf 'one\\ntwo' >&2; exit 4) | cat""")
        self.assertRegex(project.run_program("stage", expected_exit_code=1).stderr, r"exit status 4: one\b(?!.*two)")
        manifest = project.read_file("data/staging/manifest.json")
        project.run_program("stage", expected_exit_code=None)
        self.assertEqual(project.read_file("data/staging/manifest.json"), manifest)

    def test_unlimited_output_holds_the_file(self):
        project = self.create_parts_project({"parts.txt": CSV}, "convert = cat /dev/zero >&2")
        self.assertIn("256 MiB", project.run_program("stage", expected_exit_code=1).stderr)

    def find_recipe(self, program):
        manual = (Path(__file__).parents[2] / "docs/formats.md").read_text()
        return re.search(rf"^convert = .*{program}.*", manual, re.MULTILINE)[0]

    @harness.require_program("duckdb")
    def test_parquet_recipe(self):
        project = self.create_parts_project({}, self.find_recipe("duckdb"))
        path = project.write_export("parts 'a'.parquet", "")
        harness.run_command("duckdb", "-c", "COPY (SELECT 1 AS id, 'Hinge' AS name) TO 'p.parquet'", cwd=project.path)
        os.replace(project.path / "p.parquet", path)
        self.assert_processed(project)

    @harness.require_program("xq-python")
    def test_xml_recipe(self):
        xml = '<parts><part><id>1</id><name>Hinge</name></part></parts>'
        self.assert_processed(self.create_parts_project({"parts.xml": xml}, self.find_recipe("xq-python")))


if __name__ == "__main__":
    harness.main()
