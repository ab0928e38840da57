"""examples/star, night by night. The expected rows were calculated by hand from the exports."""

from decimal import Decimal

import harness

EXAMPLE = harness.ROOT / "examples/star"
SALES_SQL = "SELECT channel, number, day, town, product, amount_eur FROM sales LEFT JOIN customers USING (customer_key)"
# For each night: the new or changed sales, and the open warnings.
NIGHTS = [
    ({("web", "1"): ("2024-05-02", "Fenlow", "MUG", "20"),  # 21.40 / 1.07
      ("web", "2"): ("2024-05-03", "Fenlow", "LAMP", "50"),  # 22:30 UTC is the next day in Berlin: 54 / 1.08
      ("web", "3"): ("2024-05-03", "Dunmere", "UNKNOWN", "120"),
      ("till", "1"): ("2024-05-02", "Dunmere", "MUG", "20"),  # 110 / 5.5
      ("till", "2"): ("2024-05-03", None, "LAMP", "50")},  # that day has no rate: 275 / 5.5
     ["RUG"]),
    ({("web", "4"): ("2024-05-05", None, "MUG", "20"),  # Friday's rate on a Sunday: 21.60 / 1.08
      ("web", "5"): ("2024-05-06", "Ketter", "LAMP", "50"),  # 42.50 / 0.85
      ("till", "3"): ("2024-05-07", "Dunmere", "UNKNOWN", "203.57")},  # 20:30 in São Paulo is the next day: 1140 / 5.6
     ["3", "RUG", "RUG"]),
    ({("web", "2"): ("2024-05-03", "Ketter", "LAMP", "50"),  # the move was on 3 May
      ("web", "3"): ("2024-05-03", "Dunmere", "RUG", "120"),
      ("web", "4"): ("2024-05-05", "Ostwick", "MUG", "20"),
      ("web", "5"): ("2024-05-06", "Ketter", "LAMP", "45"),  # 38.25 / 0.85
      ("web", "6"): ("2024-05-07", "Ostwick", "UNKNOWN", "30"),  # 33.60 / 1.12
      ("till", "3"): ("2024-05-07", "Dunmere", "RUG", "200"),  # 1140 / 5.7
      ("till", "4"): ("2024-05-07", "Ketter", "MUG", "20")},  # 114 / 5.7
     ["VASE"]),
]


class Star(harness.TestCase):
    @harness.for_each_warehouse
    def test_three_nights(self, postgres):
        project = self.copy_project(EXAMPLE, postgres, exports=False)
        expected = {}
        for night, (changes, warned_values) in enumerate(NIGHTS, 1):
            for path in EXAMPLE.glob(f"data/import_manual/*_night{night}_sample.csv"):
                project.write_export(path.name, path.read_bytes())
            project.run_programs()
            expected |= {key: (*row[:-1], Decimal(row[-1])) for key, row in changes.items()}
            self.assertEqual({row[:2]: (*row[2:-1], Decimal(row[-1])) for row in project.query_rows(SALES_SQL)}, expected)
            self.assertEqual(sorted(finding["value"] for finding in project.read_findings()), warned_values)
        self.assertEqual(project.query_rows("SELECT id, town, valid_from, valid_to FROM customers ORDER BY id, valid_from"),
                         [("1", "Fenlow", "2024-01-10", "2024-05-03"), ("1", "Ketter", "2024-05-03", None),
                          ("2", "Dunmere", "2024-02-01", None), ("3", "Ostwick", "2024-05-05", None)])
        self.assertEqual(project.query_rows("SELECT channel, number, order_rank FROM order_ranks WHERE customer_id = 2 ORDER BY 3"),
                         [("till", "1", "1"), ("web", "3", "2"), ("till", "3", "3")])
        if postgres:
            self.assertEqual(project.query_rows("SELECT * FROM dates ORDER BY day"),
                             [(f"2024-05-0{day}", "2024", "5", weekday) for day, weekday in enumerate("456712", 2)])
        single_run = self.copy_project(EXAMPLE)
        single_run.run_stage_and_transform()
        for table in "sales", "customers", "rates":
            self.assertEqual(single_run.read_processed_text(table), project.read_processed_text(table))


if __name__ == "__main__":
    harness.main()
