"""stage: what the manifest records about an export without a final line end."""

import datetime
import gzip
import random

import harness
from test_stage import read_manifest_entries

DDL = "CREATE TABLE stock (id integer, value text);"
AMOUNTS = [f"{7 ** n % 5000}.{n * 5:02}" for n in range(12)]
DAYS = [f"2024-03-{n}" for n in range(11, 23)]


def build_export(cells):
    return "id;value\n" + "\n".join(f"{index};{cell}" for index, cell in enumerate(cells))


def generate_time(rng):
    return datetime.datetime(2024, 1, 1) + datetime.timedelta(seconds=rng.randrange(30_000_000))


class UnterminatedRow(harness.TestCase):
    def stage_exports(self, contents):
        """Returns (unterminated_line, short_last_cell) for each of `contents`."""
        project = self.create_project(DDL, {f"stock_{index:04}.csv": content for index, content in enumerate(contents)})
        project.run_program("stage", "--threads", "2")
        return [(entry.get("unterminated_line", 0), entry.get("short_last_cell", False)) for entry in read_manifest_entries(project)]

    def test_line_of_the_last_row_is_recorded(self):
        cases = [("id,value\n1,a\n2,b", 3), ("id,value\n1,a\n2,b\n", 0), ("id,value\r1,a\r2,b\r", 0), ("id,value", 0),
                 ("id,value\n1,a\n2", 3), ("id,value\n1,a\n2,", 3), ('id,value\n1,a\n2,"b"', 0), ('id,value\n1,a\n2,"b ""c"""', 0),
                 ('id,value\n1,a\n2,5"', 3), ('id,value\n1,a\n2,"b', 3), ('value,id\na,1\n"b\nc",2', 3), ("id,value\n1,a\n  ", 0),
                 ("id,value\n1,2\n2,3\nTotal,5", 0), (gzip.compress(b"id,value\n1,a"), 2), ("id,value\n1,a".encode("utf-16"), 2),
                 ("id,value\n" + "1,abcdefgh\n" * 60_000 + "2,b", 60_002),
                 ('{"id":1}\n{"id":2}', 0), ('{"id":1}\n{"id":2', 2), ('{"id":1}\n{"id":2\n', 0)]
        for (content, expected), (line, _) in zip(cases, self.stage_exports([content for content, _ in cases]), strict=True):
            self.assertEqual(line, expected, content[:60])

    def test_prefix_of_a_fixed_format_is_short(self):
        cases = [(AMOUNTS, "12", True), (AMOUNTS, "12.", True), (AMOUNTS, "-12.5", True), (AMOUNTS, "123456", True),
                 (AMOUNTS + ["", "n/a"], "12", True), (AMOUNTS * 5000, "12", True), (["1.234,50"] * 10, "1.234", True),
                 (["9.99"] * 10, "12", True), (DAYS, "2024-03-2", True), (DAYS, "2024-", True), (DAYS, "20", True),
                 (["11.03.2024"] * 10, "12.03", True), (["11/03/2024"] * 10, "12/03/20", True), (["10:15:30"] * 10, "11:45:3", True),
                 (["02134", "90210"] * 5, "1000", True), (["USD", "EUR"] * 5, "EU", True), (["AB-0012"] * 10, "AB-001", True),
                 (AMOUNTS[:9], "12", False), (AMOUNTS, "12.50", False), (AMOUNTS, "", False), (AMOUNTS + ["7"], "12", False),
                 (AMOUNTS + ["7.5"], "12", False), (["9.99"] * 10, "12.5", True), (DAYS + ["2024-03"], "2024-04", False),
                 (range(1012, 999, -1), "999", False), (["1,250"] * 10, "999", False), (["1,250,000"] * 10, "1,250", False),
                 (["paid"] * 10, "new", False), (["SKU-10"] * 10, "SKU-9", False)]
        results = self.stage_exports([build_export([*others, last]) for others, last, _ in cases])
        for (others, last, expected), result in zip(cases, results, strict=True):
            self.assertEqual(result, (len(others) + 2, expected), (others[:3], last))

    def test_complete_files_are_never_short(self):
        rng = random.Random(12)
        words = ["red", "mug", "blue", "jar", "paid", "new", "pending", "12", "pack of 6", "São Paulo"]
        generators = [lambda: f"{rng.uniform(-50, 5000):.2f}", lambda: f"{rng.uniform(0, 5000):,.2f}", lambda: rng.randrange(1200),
                      lambda: rng.randrange(10 ** 6), lambda: round(rng.uniform(0, 99), 2), lambda: round(rng.uniform(0, 99), 1),
                      lambda: f"{round(rng.uniform(0, 99), 1):g}", rng.random, lambda: generate_time(rng),
                      lambda: generate_time(rng).date(), lambda: generate_time(rng).strftime("%-m/%-d/%Y %-H:%M"),
                      lambda: rng.choice(["", generate_time(rng).isoformat()]), lambda: f"{rng.randrange(10 ** 5):05}",
                      lambda: f"SKU-{rng.randrange(120)}", lambda: f"10.0.0.{rng.randrange(256)}", lambda: rng.choice(words),
                      lambda: " ".join(rng.choices(words, k=rng.randint(1, 3))), lambda: f"{rng.getrandbits(64):016x}"]
        exports = [build_export([generate() for _ in range(rng.choice([11, 12, 15, 40]))]) for generate in generators for _ in range(30)]
        results = self.stage_exports(exports)
        self.assertTrue(all(line for line, _ in results))
        self.assertEqual([export for export, (_, is_short) in zip(exports, results, strict=True) if is_short], [])


if __name__ == "__main__":
    harness.main()
