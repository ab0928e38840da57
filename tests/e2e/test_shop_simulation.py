"""Sixty nights of a simulated shop: after each `nightly`, the warehouse equals the shop, or the run reports why not.

SLUICE_SHOP_SEEDS=N runs N seeds on each warehouse.
"""

import os
import random
import re
import shutil
from collections import Counter, defaultdict
from decimal import Decimal

import harness
from shop_simulation import HEADERS, Delivery, Shop, index_keyless_rows

DDL = """
CREATE TABLE customers (id integer PRIMARY KEY, email text NOT NULL UNIQUE, updated timestamp NOT NULL);
CREATE TABLE products (sku text PRIMARY KEY, name text NOT NULL, price numeric(8, 2) NOT NULL);
CREATE TABLE orders (id integer PRIMARY KEY, customer integer NOT NULL REFERENCES customers, status text NOT NULL,
                     revision integer NOT NULL, total numeric(10, 2) NOT NULL);
CREATE TABLE items (order_id integer REFERENCES orders, sku text REFERENCES products, revision integer NOT NULL,
                    units integer NOT NULL, amount numeric(10, 2) NOT NULL, PRIMARY KEY (order_id, sku));
CREATE TABLE revenue (status text PRIMARY KEY, order_count integer, total numeric(12, 2));
CREATE TABLE payouts (day date NOT NULL, kind text NOT NULL, amount numeric(10, 2) NOT NULL);
"""
CONFIG = {
    "sources/products.ini": "[source]\nmode = snapshot\n",
    "sources/payouts.ini": "[source]\noverlap = merge\n",
    "tables/customers.ini": "[table]\nlatest = updated\n",
    "tables/orders.ini": "[table]\nlatest = revision\nwhere = status <> 'cancelled'\n",
    "tables/items.ini": "[table]\nlatest = revision\nreplace_by = order_id\nwhere = status <> 'cancelled'\n",
    "tables/revenue.ini": "[table]\nfrom = orders\n[aggregate]\norder_count = count(*)\ntotal = sum(total)\n",
}
COLUMNS = {  # the compared columns: the key's, and the others
    "customers": (["id"], ["email"]),
    "products": (["sku"], ["name", "price"]),
    "orders": (["id"], ["customer", "status", "total"]),
    "items": (["order_id", "sku"], ["units", "amount"]),
    "revenue": (["status"], ["order_count", "total"]),
    "payouts": ([], ["day", "kind", "amount"]),
}
DEPENDENCIES = {"orders": {"customers"}, "items": {"orders", "customers", "products"}, "revenue": {"orders", "customers"}}
NIGHT_COUNT = 15 if harness.SANITIZER else 60
FAULTLESS_NIGHT_COUNT = 5  # at the end; exceeds the longest delay of an export
SEED_COUNT = int(os.environ.get("SLUICE_SHOP_SEEDS", 1))


def index_rows(table, rows):
    """Returns `rows`, which have the cells of COLUMNS[table] as text, in the form of Shop.get_state()."""
    rows = [tuple(Decimal(cell) if re.fullmatch(r"-?[\d.]+", cell) else cell for cell in row) for row in rows]
    key_length = len(COLUMNS[table][0])
    if not key_length:
        return index_keyless_rows(rows)
    return {row[0] if key_length == 1 else row[:key_length]: row[key_length:] for row in rows}


def query_tables(project):
    selects = (f"SELECT '{table}', " + " || '|' || ".join(f"CAST({column} AS text)" for column in key + others) + f" FROM {table}"
               for table, (key, others) in COLUMNS.items())
    rows = project.query_rows(" UNION ALL ".join(selects))
    return {table: index_rows(table, [text.split("|") for name, text in rows if name == table]) for table in COLUMNS}


def read_processed_tables(project):
    return {table: index_rows(table, [[row[column] for column in key + others] for row in project.read_processed_rows(table)])
            for table, (key, others) in COLUMNS.items()}


class NightResult:
    """What one `nightly` left behind, and its differences from the shop as of each source's newest delivered export."""

    def __init__(self, project, delivery, log):
        self.delivery, self.log = delivery, log
        self.warehouse, self.processed = query_tables(project), read_processed_tables(project)
        self.findings = [finding for finding in project.read_findings() if finding["status"] != "superseded"]
        self.held_files = {finding["file"] for finding in self.findings if finding["action"] == "held"}

    def compute_expected_rows(self, table):
        if table == "revenue":  # each difference in orders is explained separately
            totals = defaultdict(list)
            for _, status, total in self.processed["orders"].values():
                totals[status].append(total)
            return {status: (len(amounts), sum(amounts)) for status, amounts in totals.items()}
        rows = self.delivery.newest[table].state
        if table == "products":  # a dropped product stays while an item refers to it
            dropped = self.delivery.shop.dropped_products
            return {sku: dropped[sku] for _, sku in self.processed["items"] if sku in dropped} | rows
        return rows

    def explain_by_cut(self, table, key):
        """Returns the rule of a finding at the cut in the newest export of `table`, if `key` was in the lost part."""
        export = self.delivery.newest.get(table)
        if not export or export.size is None:
            return None
        for finding in self.findings:
            if finding["file"] != export.name:
                continue
            if finding["action"] == "held":
                lost_rows = export.rows
                if table == "products":  # the rows that a snapshot lacks are part of its content
                    return finding["rule"]
            elif finding["line"] == str(export.cut_line) and finding["action"] == "rejected":
                # The order before the cut may continue in the lost part, so its version removes no item.
                lost_rows = export.rows[max(0, export.cut_line - 2 - (table == "items")):]
            else:
                continue
            if table == "payouts" and key[:-1] in lost_rows or (key[0] if table == "items" else key) in {row[0] for row in lost_rows}:
                return finding["rule"]
        return None

    def explain_by_constraint(self, table, key):
        """Returns the rule of a finding that rejects `key` for a missing parent or a UNIQUE value in use."""
        key_text = "|".join(map(str, key)) if isinstance(key, tuple) else str(key)
        return next((finding["rule"] for finding in self.findings if (finding["table"], finding["key"]) == (table, key_text)
                     and finding["rule"] in ("foreign_key", "unique")), None)

    def explain_stale_row(self, table, key):
        """Returns why `load` did not delete `key`, which the processed file lacks."""
        if {name.partition("_")[0] for name in self.held_files} & (DEPENDENCIES.get(table, set()) | {table}):
            return "deletion suspended"
        index = {"orders": 0, "products": 1}.get(table)
        if index is not None and any(item[index] == key for item in self.warehouse["items"]) and re.search(f"{table}.*refer", self.log):
            return "still referenced"
        return None

    def list_differences(self):
        """Returns (table, key, actual cells, expected cells, explanation or None) for each row that differs."""
        differences = []
        for table, rows in self.warehouse.items():
            processed_rows, expected_rows = self.processed[table], self.compute_expected_rows(table)
            for key in rows.keys() | processed_rows.keys() | expected_rows.keys():
                actual, expected = rows.get(key), expected_rows.get(key)
                if actual != processed_rows.get(key):
                    differences.append((table, key, actual, processed_rows.get(key), key not in processed_rows and self.explain_stale_row(table, key)))
                if processed_rows.get(key) != expected:
                    differences.append((table, key, processed_rows.get(key), expected,
                                        self.explain_by_cut(table, key) or self.explain_by_constraint(table, key)))
        return differences


class ShopSimulation(harness.TestCase):
    def install_nightly(self):
        """Returns the path of a copy of `nightly` that runs the programs in harness.BIN."""
        directory = self.create_temp_directory()
        for program in harness.PROGRAMS:
            (directory / program).symlink_to(harness.BIN / program)
        return shutil.copy(harness.ROOT / "bin/nightly", directory)

    def run_night(self, nightly, project, delivery, true_rows):
        """Simulates a day, runs `nightly`, checks the result, and returns the explanations of its differences."""
        shop = delivery.shop
        shop.simulate_day(delivery.newest_whole["products"].state if shop.night else {})
        for name, text in delivery.deliver_exports(has_faults=1 < shop.night <= NIGHT_COUNT - FAULTLESS_NIGHT_COUNT).items():
            project.write_export(name, text)
        process = harness.run_command(nightly, "-C", project.path, "--verbose", env=project.env, expected_exit_code=None)
        self.assertIn(process.returncode, (0, 1), process.stdout + process.stderr)
        result = NightResult(project, delivery, process.stdout + process.stderr)

        for source in HEADERS:  # a row may be outdated, but it is never one that the shop did not have
            true_rows[source] |= shop.get_state(source).items()
            self.assertEqual(result.warehouse[source].items() - true_rows[source], set(), source)
        differences = result.list_differences()
        self.assertEqual([difference for difference in differences if not difference[-1]], [], result.log)

        cut_files = {name for name, export in {export.name: export for export in delivery.delivered}.items() if export.size is not None}
        self.assertLessEqual(result.held_files, cut_files, result.log)
        if result.held_files:
            self.assertEqual(process.returncode, 1, result.log)
        elif all(export.night == shop.night for export in delivery.newest_whole.values()):
            self.assertEqual((differences, process.returncode), ([], 0), result.log)
        for name in sorted(result.held_files):
            if not name.startswith("products"):  # the next snapshot ends that hold
                delivery.schedule_download(name)
        return {difference[-1] for difference in differences}

    @harness.for_each_warehouse
    def test_warehouse_equals_shop_or_each_difference_is_reported(self, postgres):
        nightly = self.install_nightly()
        for seed in range(postgres, 2 * SEED_COUNT, 2):
            with self.subTest(seed=seed):
                rng, project = random.Random(seed), self.create_project(DDL, config=CONFIG, postgres=postgres)
                delivery, true_rows, explanations = Delivery(Shop(rng), rng), defaultdict(set), []
                for night in range(1, NIGHT_COUNT + 1):
                    try:
                        explanations.append(self.run_night(nightly, project, delivery, true_rows))
                    except AssertionError as error:
                        error.add_note(f"night={night}")
                        raise
                harness.assert_matches_rebuild(project)
                self.assertEqual(explanations[-1], set())
                night_counts = Counter(rule for rules in explanations for rule in rules or ["exact"])
                self.assertGreater(night_counts["exact"], NIGHT_COUNT / 2, night_counts)
                self.assertLess(night_counts["exact"], NIGHT_COUNT, "no fault had an effect")


if __name__ == "__main__":
    harness.main()
