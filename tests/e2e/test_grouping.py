"""[aggregate], pivot, unnest and self-lookups."""

import random

import harness

SALES_DDL = "CREATE TABLE sales (id int PRIMARY KEY, till text, ware text, units int, price numeric(8,2), day date);"
AGGREGATES = {
    "a": ("bigint", "count(*)"),
    "b": ("bigint", "count(DISTINCT ware)"),
    "c": ("numeric", "sum(units * price) FILTER (WHERE units > 2)"),
    "d": ("numeric", "avg(price)"),
    "e": ("numeric", "avg(DISTINCT units)"),
    "f": ("date", "max(day)"),
    "g": ("text", "min(ware)"),
    "h": ("text", "string_agg(DISTINCT ware, '+')"),
    "i": ("text", "string_agg(ware, ';' ORDER BY price DESC, id)"),
    "j": ("numeric", "sum(price / units) FILTER (WHERE units <> 0)"),
    "k": ("numeric", "round(sum(price) / count(*), 3)"),
    "l": ("numeric", "sum(id::numeric * 10000000000000000000)"),
}


class Aggregates(harness.TestCase):
    def test_results_match_postgres(self):
        rng = random.Random(3)
        randomly_omit = lambda value: value if rng.random() < 0.9 else ""
        rows = "".join(f"{number},{randomly_omit(f't{int(rng.paretovariate(0.3)) % 3000}')},{randomly_omit(f'w{rng.randrange(9)}')},{randomly_omit(rng.randrange(6))},"
                       f"{randomly_omit(rng.randrange(9999) / 100)},{randomly_omit(f'2024-01-{rng.randrange(1, 29):02}')}\n" for number in range(20000))
        columns = ", ".join(f"{name} {type_name}" for name, (type_name, _) in AGGREGATES.items())
        config = "[table]\nfrom = sales\n[aggregate]\n" + "".join(f"{name} = {sql}\n" for name, (_, sql) in AGGREGATES.items())
        project = self.create_project(f"{SALES_DDL} CREATE TABLE tills (till text UNIQUE, {columns});",
                                      {"sales.csv": "id,till,ware,units,price,day\n" + rows}, {"tables/tills.ini": config}, postgres=True)
        project.run_programs()
        expected = project.query_rows(f"SELECT till, {', '.join(sql for _, sql in AGGREGATES.values())} FROM sales GROUP BY till ORDER BY till")
        self.assertGreater(len(expected), 1024)
        self.assertEqual(project.query_rows("SELECT * FROM tills ORDER BY till"), expected)

    def test_errors_reject_row_or_group_and_results_are_validated(self):
        project = self.create_project(f"{SALES_DDL} CREATE TABLE tills (till text PRIMARY KEY, each_one numeric, share numeric CHECK (share < 50));",
                                      {"sales.csv": "id,till,ware,units,price,day\n1,a,,0,5,\n2,a,,2,6,\n3,b,,1,0,\n4,c,,1,1,\n"},
                                      {"tables/tills.ini": "[table]\nfrom = sales\n[aggregate]\neach_one = sum(price / units)\nshare = 60 / sum(price)\n"})
        project.run_stage_and_transform()
        self.assertEqual([(row["till"], float(row["each_one"])) for row in project.read_processed_rows("tills")], [("a", 3)])
        self.assertEqual(project.read_row_counts("tills"), {"read": 4, "kept": 1, "duplicate": 0, "filtered": 0, "rejected": 3})
        self.assertCountEqual([(finding["key"], finding["line"], finding["rule"]) for finding in project.read_findings()],
                              [("a", "2", "invalid_value"), ("b", "", "invalid_value"), ("c", "", "check")])

    def test_aggregate_without_key_produces_one_row(self):
        project = self.create_project(f"{SALES_DDL} CREATE TABLE whole (units int);", {"sales.csv": "id,till,ware,units,price,day\n1,a,,2,5,\n2,b,,3,6,\n"},
                                      {"tables/whole.ini": "[table]\nfrom = sales\n[aggregate]\nunits = sum(units)\n"})
        project.run_stage_and_transform()
        self.assertEqual(project.read_processed_text("whole"), "units\n5\n")


class Pivots(harness.TestCase):
    def create_pivot_project(self, products, postgres=False):
        rows = "".join(f'{number},a,"{product.replace(chr(34), 2 * chr(34))}",{number},,\n' for number, product in enumerate(products))
        return self.create_project(f"{SALES_DDL} CREATE TABLE wide (till text PRIMARY KEY);", {"sales.csv": "id,till,ware,units,price,day\n" + rows},
                                   {"tables/wide.ini": "[table]\nfrom = sales\npivot = ware\n[aggregate]\nQty = sum(units)\n"},
                                   postgres)

    @harness.for_each_warehouse
    def test_every_value_gets_distinct_safe_column_name(self, postgres):
        products = ["Pen", "pen", "P-en", "Blue mug", 'x"); DROP TABLE sales; --', "%%%", "", "é" * 80, "é" * 81, "=1+1"]
        project = self.create_pivot_project(products, postgres=postgres)
        project.run_programs()
        [row] = project.read_processed_rows("wide")
        self.assertEqual((row["Qty_Pen"], row["Qty_Blue_mug"], row["Qty_null"]), ("0", "3", "6"))
        for name in row:
            self.assertRegex(name, r"^\w+$")
            self.assertLessEqual(len(name.encode()), 63)
        self.assertCountEqual(project.query_rows("SELECT * FROM wide")[0], ["a", *map(str, range(len(products)))])
        self.assertEqual(len(project.read_findings(action="warned", table="wide")), 5)

    def test_too_many_values_are_rejected(self):
        project = self.create_pivot_project([f"w{number}" for number in range(1500)])
        stderr = project.run_stage_and_transform(expected_exit_code=2).stderr
        self.assertIn("wide.ini:3", stderr)
        self.assertIn("1000 columns", stderr)


class Unnest(harness.TestCase):
    def test_long_arrays_and_unnormalized_keys(self):
        long_array = ",".join(f'{{""Item No"":{number},""Price"":""1,5""}}' for number in range(3000))
        project = self.create_project("CREATE TABLE items (cart int, item_no int, price numeric(5,2), PRIMARY KEY (cart, item_no));",
                                      {"items.csv": f'cart,price,contents\n1,99,"[{long_array}]"\n2,99,\n3,99,"{{}}"\n4,99,"[{{""item_no"":1,""price"":2}}]"\n'},
                                      {"tables/items.ini": "[table]\nunnest = contents\n"})
        project.run_stage_and_transform()
        self.assertEqual(project.read_row_counts("items"), {"read": 3003, "kept": 3001, "duplicate": 0, "filtered": 1, "rejected": 1})
        self.assertEqual({row["price"] for row in project.read_processed_rows("items")}, {"1.50", "2.00"})

    def test_required_key_missing_from_all_elements_holds_file(self):
        project = self.create_project("CREATE TABLE items (cart int, sku text, PRIMARY KEY (cart, sku));",
                                      {"items.csv": 'cart,contents\n1,"[{""code"":""A""}]"\n'}, {"tables/items.ini": "[table]\nunnest = contents\n"})
        project.run_stage_and_transform(expected_exit_code=1)
        self.assertTrue(project.read_findings(action="held", rule="missing_column", column="sku"))

    def test_self_lookup_ignores_held_files(self):
        project = self.create_project("CREATE TABLE t (sku text PRIMARY KEY, parent text, name text, n int CHECK (n > 0));",
                                      {"t_a.csv": "sku,parent,name,n\nB,A,,1\nA,,Mug,1\nC,B,,1\n", "t_b.csv": "sku,parent,name,n\nA,,Wrong,0\n"},
                                      {"tables/t.ini": "[set]\nname = coalesce(name, lookup(t.name, parent))\n"})
        project.run_stage_and_transform(expected_exit_code=1)
        self.assertEqual([row["name"] for row in project.read_processed_rows("t")], ["Mug", "Mug", ""])


if __name__ == "__main__":
    harness.main()
