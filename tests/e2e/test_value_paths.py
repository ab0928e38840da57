"""The same cells give the same values, or the same hold, through every path by which text becomes a number or a date."""

import csv
import io
import json
import random

import harness

CELLS = {
    "numeric(14,2)": ["1.234", "15.000", "2,500", "49,90", "0.5", "1.234,50", "1,234.50", "R$ 7,25", " 12 ", "(18.20)", "N/A",
                      "12", "abc", "１２"],
    "integer": ["1.234", "2,000", "17850.0", "2.5", "-", " 7", "1.000", "7.89123E+12"],
    "date": ["03/04/2024", "11/12/2023", "27/02/2024", "02/27/2024", "2024-03-05", "5 Mar 2024", "NULL", "31/02/2024",
             "24/03/31"],
    "money": ["1.234", "49,90", "$1,234.50", "(18.20)", "0.005", "92233720368547758.08", "abc"],
    "date[]": ["{03/04/2024}", "{27/02/2024,NULL}", "{02/27/2024}", '{"5 Mar 2024"}', "{31/02/2024}", "{}", "2024-03-05"],
    "numeric(6,2)[]": ["{1.234}", '{"49,90",1}', "{0.5}", "{{1},{2}}", "{99999}", "{abc}", "N/A"],
}
VALID_CELLS = {"date": "2024-01-01", "date[]": "{2024-01-01}", "numeric(6,2)[]": "{1}"}
SETTINGS = ["", "", "decimal = comma\ndates = dmy\n", "decimal = point\ndates = mdy\n", "nulls = 12 | 2024-03-05\n"]


def format_csv(header, rows):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows([header, *rows])
    return out.getvalue()


class ValuePaths(harness.TestCase):
    def create_paths_project(self, sql_type, cells, settings):
        """Each table has the rows (id, value), and reads its own source so that a hold affects no other."""
        rows = list(enumerate(cells))
        items = [{"id": index, "value": cell} for index, cell in rows]
        columns = f"(id integer PRIMARY KEY, value {sql_type})"
        tables = ("cell", "cast", "element", "from_text", "from_element", "from_hidden")
        ddl = "".join(f"CREATE TABLE t_{name} {columns};" for name in tables) + f"""
            CREATE TABLE texts (id integer PRIMARY KEY, value text);
            CREATE TABLE lists (n integer PRIMARY KEY, items json);
            CREATE TABLE hiding (n integer PRIMARY KEY, value {sql_type}, items json);"""
        list_line = json.dumps({"n": 1, "items": items}) + "\n"
        exports = {"t_cell.csv": format_csv(["id", "value"], rows), "t_cast.csv": format_csv(["id", "cell"], rows),
                   "texts.csv": format_csv(["id", "value"], rows), "t_element.jsonl": list_line, "lists.jsonl": list_line,
                   "hiding.jsonl": json.dumps({"n": 1, "value": None, "items": items}) + "\n"}
        config = {"pipeline.ini": f"[pipeline]\nmax_rejected = 100%\n{settings}",
                  "tables/t_cast.ini": f"[set]\nvalue = cell::{sql_type}\n",
                  "tables/t_element.ini": "[table]\nunnest = items\n",
                  "tables/t_from_text.ini": "[table]\nfrom = texts\n",
                  "tables/t_from_element.ini": "[table]\nfrom = lists\nunnest = items\n",
                  "tables/t_from_hidden.ini": "[table]\nfrom = hiding\nunnest = items\n"}
        return self.create_project(ddl, exports, config), [f"t_{name}" for name in tables]

    def test_same_cells_give_same_result_through_each_path(self):
        generator, held_count, kept_count = random.Random(13), 0, 0
        for _ in range(60):
            sql_type = generator.choice(list(CELLS))
            cells = [*generator.sample(CELLS[sql_type], generator.randint(1, 4)), VALID_CELLS.get(sql_type, "1")]
            settings = generator.choice(SETTINGS)
            project, tables = self.create_paths_project(sql_type, cells, settings)
            project.run_stage_and_transform(expected_exit_code=None)
            results = {table: (project.read_processed_text(table), bool(project.read_findings(table=table, action="held")))
                       for table in tables}
            self.assertEqual(results, dict.fromkeys(tables, results["t_cell"]), (sql_type, cells, settings))
            held_count += results["t_cell"][1]
            kept_count += len(project.read_processed_rows("t_cell"))
        self.assertGreater(held_count, 2)
        self.assertGreater(kept_count, 50)

    def test_setting_of_parent_source_applies_to_elements(self):
        project = self.create_project(
            "CREATE TABLE orders (id integer PRIMARY KEY, parcels json);"
            "CREATE TABLE parcels (id integer, sent date, fee numeric, PRIMARY KEY (id, sent));",
            {"orders.jsonl": '{"id":7,"parcels":[{"sent":"05/06/2024","fee":"1.234"},{"sent":"soon","fee":1.234}]}\n'},
            {"sources/orders.ini": "[source]\ndates = mdy\ndecimal = comma\n",
             "tables/parcels.ini": "[table]\nfrom = orders\nunnest = parcels\n"})
        project.run_stage_and_transform()
        self.assertEqual(project.read_processed_text("parcels"), "id,sent,fee\n7,2024-05-06,1234\n")
        self.assertEqual([finding["key"] for finding in project.read_findings(rule="invalid_value")], ["7|soon"])

    def test_enum_passes_through_from(self):
        project = self.create_project(
            "CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TABLE a (id integer PRIMARY KEY, m mood);"
            "CREATE TABLE b (id integer PRIMARY KEY, m mood);",
            {"a.csv": "id,m\n1,sad\n"}, {"tables/b.ini": "[table]\nfrom = a\n"})
        project.run_stage_and_transform()
        self.assertEqual(project.read_processed_text("b"), "id,m\n1,sad\n")

    def test_several_currencies_in_a_column_are_reported(self):
        project = self.create_project("CREATE TABLE t (id integer PRIMARY KEY, amount numeric(9,2), fee numeric(9,2));",
                                      {"t.csv": "id,amount,fee\n1,10.00 EUR,$1.00\n2,1500 JPY,2.00 USD\n"})
        project.run_stage_and_transform()
        self.assertEqual([finding["column"] for finding in project.read_findings(rule="currency")], ["amount"])


if __name__ == "__main__":
    harness.main()
