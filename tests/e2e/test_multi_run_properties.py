"""Seeded property tests: incremental runs give the same results as a single run or a rebuild."""

import gzip
import os
import random
import shutil

import harness

DDL = """
CREATE TABLE buyers (id integer PRIMARY KEY, name text NOT NULL, revision integer NOT NULL);
CREATE TABLE orders (id integer PRIMARY KEY, buyer integer NOT NULL REFERENCES buyers,
                     total numeric(8, 2) CHECK (total >= 0), revision integer NOT NULL);
CREATE TABLE tips (order_id integer REFERENCES orders, coins integer);
CREATE TABLE spending (buyer integer PRIMARY KEY REFERENCES buyers, orders integer);
"""
CONFIG = {
    "pipeline.ini": "[pipeline]\nmax_rejected = 100%\n",
    "tables/buyers.ini": "[table]\nlatest = revision\n",
    "tables/orders.ini": "[table]\nlatest = revision\n",
    "tables/spending.ini": "[table]\nfrom = orders\n[aggregate]\norders = count(*)\n",
}
TABLES = ("buyers", "orders", "tips", "spending")
SEEDS = range(int(os.environ.get("SLUICE_SEEDS", 2 if harness.SANITIZER else 8)))
HISTORY_RUN_COUNT = 8 if harness.SANITIZER else 24


def generate_exports(rng):
    """Returns files with overlapping keys, invalid rows and orphans. All revisions are distinct."""
    revisions = iter(rng.sample(range(10_000), 10_000))
    buyer_by_order = [rng.randrange(14) for _ in range(40)]

    def generate_buyer(valid):
        return rng.randrange(12), rng.choice(["Ilse", "João", "Maud"] + [""] * (not valid)), next(revisions)

    def generate_order(valid):
        key = rng.randrange(40)
        return key, buyer_by_order[key], rng.choice(["12.50", "7", "0.99"] + ["-1", "lots"] * (not valid)), next(revisions)

    def generate_tip(valid):
        return rng.randrange(45), rng.randrange(3)

    exports = {}
    for table, header, generate_row in (("buyers", ("id", "name", "revision"), generate_buyer), ("tips", ("order_id", "coins"), generate_tip),
                                        ("orders", ("id", "buyer", "total", "revision"), generate_order)):
        for number in range(4):
            rows = [header] + [generate_row(valid=row == 0) for row in range(rng.randint(5, 25))]
            delimiter, line_end = rng.choice(",;\t"), rng.choice(["\n", "\r\n"])
            text = "".join(delimiter.join(map(str, row)) + line_end for row in rows)
            data = text.encode(rng.choice(["utf-8", "utf-16", "cp1252"]))
            compressed = rng.random() < 0.2
            exports[f"{table}_{number}.csv" + ".gz" * compressed] = gzip.compress(data) if compressed else data
    return exports


def read_results(project):
    return {table: (sorted(project.query_rows(f"SELECT * FROM {table}")), sorted(project.read_processed_text(table).splitlines()),
                    project.read_row_counts(table)) for table in TABLES}


class RandomSplits(harness.TestCase):
    def run_pipeline(self, project):
        result = project.run_programs(expected_exit_code=None)
        self.assertLessEqual(result.returncode, 1, result.stderr)  # 1 while a file has mostly orphans

    @harness.for_each_warehouse
    def test_any_split_into_runs_produces_same_warehouse(self, postgres):
        for seed in SEEDS[1::2] if postgres else SEEDS[::2]:
            with self.subTest(seed=seed):
                rng = random.Random(seed)
                exports = generate_exports(rng)
                single_run_project = self.create_project(DDL, exports, CONFIG, postgres)
                self.run_pipeline(single_run_project)
                self.assertEqual(single_run_project.read_findings(action="held"), [])
                self.assertTrue(all(rows for rows, _, _ in read_results(single_run_project).values()))

                split_project = self.create_project(DDL, {}, CONFIG, postgres)
                pending, exported = rng.sample(sorted(exports), len(exports)), []
                while pending:
                    exported += [pending.pop() for _ in range(min(len(pending), rng.randint(0, 4)))]
                    for name in exported[-4:] + rng.sample(exported, len(exported) // 3):  # re-export some files unchanged
                        split_project.write_export(name, exports[name])
                    self.run_pipeline(split_project)
                    deleted_directory = rng.choice(["import_manual", "cache", "processed", None, None])
                    if deleted_directory:
                        shutil.rmtree(split_project.path / "data" / deleted_directory)
                self.run_pipeline(split_project)
                self.assertEqual(read_results(split_project), read_results(single_run_project))


TEAMS_DDL = """
CREATE TABLE teams (id integer PRIMARY KEY, name text UNIQUE, feeder integer REFERENCES teams, revision integer);
CREATE TABLE players (id integer PRIMARY KEY, team integer REFERENCES teams, revision integer);
CREATE TABLE goals (player integer REFERENCES players, minute integer);
CREATE TABLE sizes (team integer PRIMARY KEY REFERENCES teams, players integer);
"""
SIZES_CONFIG = {"tables/sizes.ini": "[table]\nfrom = players\nwhere = team IS NOT NULL\n[aggregate]\nplayers = count(*)\n"}
CELLS = {  # the characters to sample for each column: x is invalid, and a space is blank
    "teams": {"id": "01234", "name": "abcdefg", "feeder": "01234" + " " * 10, "revision": "01234567x"},
    "players": {"id": "01234", "team": "01234", "revision": "01234567x"},
    "goals": {"player": "01234", "minute": "01010101x"},
}


def change_random_config(project, rng):
    table = rng.choice(list(CELLS))
    rules = ["distinct = yes"] if table == "goals" else ["latest = revision", "where = revision < 6", "invalid = null"]
    project.write_config(f"sources/{table}.ini", "[source]\n" + rng.choice(["", "mode = snapshot", "mode = changes"]))
    project.write_config(f"tables/{table}.ini", "[table]\n" + rng.choice(["", *rules]))


def write_random_export(project, rng):
    table = rng.choice(list(CELLS))
    rows = [CELLS[table]] + [map(rng.choice, CELLS[table].values()) for _ in range(rng.randint(0, 6))]
    project.write_export(f"{table}_{rng.randrange(2)}.csv", "".join(",".join(row) + "\n" for row in rows))


class RandomHistories(harness.TestCase):
    """Random sequences of re-exports, held files, --forget and config changes."""

    def run_incrementally(self, project):
        result = project.run_stage_and_transform(expected_exit_code=None)
        self.assertLessEqual(result.returncode, 1, result.stderr)
        harness.assert_matches_rebuild(project)

    def run_random_step(self, project, rng):
        if rng.random() < 0.25:  # infrequent, because a config change invalidates the cache
            change_random_config(project, rng)
        for _ in range(rng.randint(1, 3)):
            write_random_export(project, rng)
        self.run_incrementally(project)
        if rng.random() < 0.4:
            result = project.run_program("load", expected_exit_code=None)
            self.assertTrue(result.returncode == 0 or "--prune" in result.stderr, result)
            return
        while held := {finding["file"] for finding in project.read_findings(action="held")}:
            project.run_program("stage", "--forget", min(held), "--every-version")
            self.run_incrementally(project)
        project.run_program("load", "--prune")
        for table in *CELLS, "sizes":
            self.assertCountEqual([[cell or "" for cell in row] for row in project.query_rows(f"SELECT * FROM {table}")],
                                  harness.parse_csv(project.read_processed_text(table))[1:], table)

    @harness.for_each_warehouse
    def test_each_run_matches_rebuild_and_pruned_warehouse_matches_processed(self, postgres):
        # One seed in four uses PostgreSQL, which is slower.
        for seed in [seed for seed in SEEDS[:max(len(SEEDS) // 2, 2)] if (seed % 4 == 1) == postgres]:
            rng, project = random.Random(seed), self.create_project(TEAMS_DDL, {}, SIZES_CONFIG, postgres)
            for run_index in range(HISTORY_RUN_COUNT):
                try:
                    self.run_random_step(project, rng)
                except AssertionError as error:
                    error.add_note(f"seed={seed}, run_index={run_index}")
                    raise


if __name__ == "__main__":
    harness.main()
