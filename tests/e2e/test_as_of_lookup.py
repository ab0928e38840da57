"""lookup(table.column, other => x, day <= y)."""

import datetime
import json
import random

import harness

RATES_DDL = """
CREATE TABLE rates (code text, day date, rate int, PRIMARY KEY (code, day));
CREATE TABLE tiers (weight int PRIMARY KEY, fee text);
CREATE TABLE shifts (began timestamp UNIQUE, clerk text);
"""
# Each result's table, value, equality argument, ordered column, operator and bound.
LOOKUPS = {
    "by_date": ("rates", "rate", "code", "day", "<=", "day"),
    "before_date": ("rates", "rate", "code", "day", "<", "day"),
    "by_time": ("rates", "rate", "code", "day", "<=", "paid"),
    "before_time": ("rates", "rate", "code", "day", "<", "paid"),
    "by_weight": ("tiers", "fee", None, "weight", "<=", "weight"),
    "below_weight": ("tiers", "fee", None, "weight", "<", "weight"),
    "by_shift": ("shifts", "clerk", None, "began", "<=", "day"),
    "before_shift": ("shifts", "clerk", None, "began", "<", "paid"),
}
BUYERS_DDL = """
CREATE TABLE buyers (buyer_key serial PRIMARY KEY, id {id_type}, valid_from {order_type}, town text, UNIQUE (id, valid_from));
CREATE TABLE sales (id int PRIMARY KEY, buyer_key int REFERENCES buyers);
"""
BUYER_LOOKUP = "[set]\nbuyer_key = lookup(buyers.buyer_key, id => buyer, valid_from <= day)\n"
TOWNS_SQL = "SELECT coalesce(town, '-') FROM sales s LEFT JOIN buyers USING (buyer_key) ORDER BY s.id"


class AsOfLookups(harness.TestCase):
    def test_results_match_postgres_in_memory_and_spilled(self):
        rng = random.Random(16)
        randomly_omit = lambda value: value if rng.random() < 0.95 else ""
        make_day = lambda offset: datetime.date(1999, 6, 1) + datetime.timedelta(offset)
        make_time = lambda: f"{make_day(rng.randrange(-9, 999))} {rng.choice(['00:00:00', '00:00:01', '12:00:00'])}"
        files = {
            "rates.csv": "code,day,rate\n" + "".join(f"{'c' * (code % 7 + 1)}{code},{make_day(offset)},{randomly_omit(rng.randrange(10**6))}\n"
                                                     for code in range(200) for offset in rng.sample(range(990), rng.choice([1, 2, 900]))),
            "tiers.csv": "weight,fee\n" + "".join(f"{weight},f{weight}\n" for weight in rng.sample(range(-300, 300), 200)),
            "shifts.csv": "began,clerk\n,nobody\n" + "".join(f"{time},at {time}\n" for time in sorted({make_time() for _ in range(500)})),
            "sales.csv": "id,code,day,paid,weight\n" + "".join(
                f"{number},{randomly_omit('c' * (code % 7 + 1) + str(code))},{randomly_omit(make_day(rng.randrange(-9, 999)))},"
                f"{randomly_omit(make_time())},{randomly_omit(rng.randrange(-1240, 1240) / 4)}\n"
                for number, code in enumerate(rng.choices(range(210), k=2500)))}
        config, subqueries = "[set]\n", []
        for name, (table, value, equal, ordered, operator, bound) in LOOKUPS.items():
            config += f"{name} = lookup({table}.{value}, {f'{equal} => {equal}, ' if equal else ''}{ordered} {operator} {bound})\n"
            subqueries.append(f"(SELECT {value}::text FROM {table} p WHERE {f'p.{equal} = s.{equal} AND' if equal else ''} "
                              f"p.{ordered} {operator} s.{bound} ORDER BY p.{ordered} DESC LIMIT 1)")
        ddl = f"{RATES_DDL} CREATE TABLE sales (id int PRIMARY KEY, code text, day date, paid timestamp, weight numeric, {' text, '.join(LOOKUPS)} text);"
        project = self.create_project(ddl, files, {"tables/sales.ini": config}, postgres=True)
        project.run_programs()
        expected = project.query_rows(f"SELECT {', '.join(subqueries)} FROM sales s ORDER BY id")
        self.assertEqual(len(expected), 2500)
        self.assertEqual(project.query_rows(f"SELECT {', '.join(LOOKUPS)} FROM sales ORDER BY id"), expected)
        harness.assert_matches_rebuild(project, "--memory", "1M")

    def test_ambiguous_or_malformed_lookup_is_refused(self):
        for call, message in [("rates.rate, day <= day", 'several rows of table "rates" with the same (day)'),
                              ("rates.rate, code => code, day >= day", "then <= or <"),
                              ("rates.rate, day <= day, code => code", "as its last argument"),
                              ("rates.rate, code, day <= day", "names for all its keys"),
                              ("rates.rate, code => code, sold <= day", 'column "sold" does not exist in table "rates"'),
                              ("tiers.fee, weight <= day", "cannot mix integer and date"),
                              ("shifts.clerk, began <= day::timestamptz", "Cast the value")]:
            with self.subTest(call):
                project = self.create_project(f"{RATES_DDL} CREATE TABLE sales (code text, day date, result text);",
                                              {"sales.csv": "code,day\na,2024-01-01\n"},
                                              {"tables/sales.ini": f"[set]\nresult = lookup({call})\n", "pipeline.ini": "[pipeline]\ntimezone = UTC\n"})
                self.assertIn(message, project.run_stage_and_transform(expected_exit_code=2).stderr)

    @harness.for_each_warehouse
    def test_generated_id_follows_late_versions(self, postgres):
        for id_type, buyer, order_type, bounds in [("int", "7", "date", [f"2024-01-0{day}" for day in range(1, 6)]),
                                                   ("text", '"é""\\\t\x1f,"', "timestamptz", [f"2024-01-01 0{hour}:00:00.5+02" for hour in range(1, 6)]),
                                                   ("char(4)", "ab", "numeric(6,2)", ["1", "1.5", "2", "2.25", "3"])]:
            with self.subTest(order_type):
                project = self.create_project(BUYERS_DDL.format(id_type=id_type, order_type=order_type) + "CREATE TABLE visits (id int, buyer_key int);",
                                              {"buyers_1.csv": f"id,valid_from,town\n{buyer},{bounds[1]},Fenlow\n",
                                               "sales.csv": "id,buyer,day\n" + "".join(f"{i},{buyer},{bounds[i]}\n" for i in (0, 1, 4))},
                                              {"tables/sales.ini": BUYER_LOOKUP, "tables/visits.ini": "[table]\nfrom = sales\n"}, postgres)
                project.run_programs()
                self.assertEqual(project.query_rows(TOWNS_SQL), [("-",), ("Fenlow",), ("Fenlow",)])
                project.write_export("buyers_2.csv", f"id,valid_from,town\n{buyer},{bounds[3]},Ketter\n")
                project.run_programs()
                self.assertEqual(project.query_rows(TOWNS_SQL), [("-",), ("Fenlow",), ("Ketter",)])
                # A row with no key is recognized by mapping its stored id back to the composite key.
                project.execute_sql("DELETE FROM visits WHERE id = 0")
                self.assertEqual(json.loads(project.run_program("load", "--json").stdout)["tables"]["visits"]["sent"], 1)
                self.assertCountEqual(project.query_rows("SELECT * FROM visits"), project.query_rows("SELECT * FROM sales"))

    def test_version_that_a_snapshot_lacks_stays_while_it_is_referenced(self):
        project = self.create_project(BUYERS_DDL.format(id_type="int", order_type="date"),
                                      {"buyers_1.csv": "id,valid_from,town\n7,2024-01-01,Fenlow\n7,2024-02-01,Ketter\n8,2024-01-01,Dunmere\n",
                                       "sales.csv": "id,buyer,day\n1,7,2024-01-15\n"},
                                      {"tables/sales.ini": BUYER_LOOKUP, "sources/buyers.ini": "[source]\nmode = snapshot\n"})
        project.run_programs()
        project.write_export("buyers_2.csv", "id,valid_from,town\n8,2024-01-01,Dunmere\n")
        project.run_programs()
        self.assertEqual(project.query_rows("SELECT town FROM buyers ORDER BY id"), [("Fenlow",), ("Dunmere",)])
        self.assertEqual(project.query_rows(TOWNS_SQL), [("Fenlow",)])

    def test_argument_of_a_generated_id_may_be_a_lookup(self):
        project = self.create_project(BUYERS_DDL.format(id_type="int", order_type="date") + "CREATE TABLE cards (card text PRIMARY KEY, id int);",
                                      {"buyers.csv": "id,valid_from,town\n7,2024-01-01,Fenlow\n", "cards.csv": "card,id\nc1,7\n",
                                       "sales.csv": "id,card,day\n1,c1,2024-01-15\n"},
                                      {"tables/sales.ini": BUYER_LOOKUP.replace("=> buyer", "=> lookup(cards.id, card)")})
        project.run_programs()
        self.assertEqual(project.query_rows(TOWNS_SQL), [("Fenlow",)])


if __name__ == "__main__":
    harness.main()
