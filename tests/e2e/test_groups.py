"""Groups of rows: `replace_by`, its default under `unnest`, and the `partial_group` warning."""

import json
import random
from collections import defaultdict, namedtuple

import harness
from version_model import VersionTestCase, format_csv, resolve_versions

Line = namedtuple("Line", "cart sku revision units state")
COLUMNS = "cart integer, sku integer, revision integer, units integer CHECK (units >= 0), state text"
RULES = "latest = revision\nwhere = state <> 'void'\n"
LINES_DDL = "CREATE TABLE t (cart integer, sku text, units integer, PRIMARY KEY (cart, sku));"


def is_rejected(line):
    return line.units < 0 and line.state != "void"


def generate_version(rng, cart, skus, revisions):
    """Returns one line for each of `skus`. A negative `units` is invalid."""
    return [Line(cart, cart * 10 + sku, rng.choice(revisions), rng.randrange(-200_000, 1_000_000), rng.choice(["paid"] * 9 + ["void"]))
            for sku in skus]


def sort_newest_first(items, get_revision):
    """`items` is in staging order, which breaks ties. A NULL revision is oldest."""
    return sorted(items, key=lambda item: -1 if (revision := get_revision(item)) is None else revision)[::-1]


def get_greatest_revision(lines):
    return max((line.revision for line in lines if line.revision is not None), default=None)


class ReferenceModel(VersionTestCase):
    def assert_matches_model(self, winners, lines, empty_list_count=0):
        kept = [line for line in winners if line.state != "void"]
        self.project.run_stage_and_transform()
        self.assertEqual(sorted(self.project.read_processed_text("t").splitlines()), sorted(format_csv(Line._fields, kept).splitlines()))
        counts = self.project.read_row_counts("t")
        self.assertEqual((counts["read"], counts["kept"], counts["rejected"]),
                         (len(lines) + empty_list_count, len(kept), sum(map(is_rejected, lines))))
        self.assertEqual(counts["read"], counts["kept"] + counts["duplicate"] + counts["filtered"] + counts["rejected"])

    def check_replace_by(self, constraint, resolve_group, seed, cart_count):
        """Stages three runs of two files, in which the lines of different carts are interleaved."""
        rng, versions_by_cart, all_lines = random.Random(seed), defaultdict(list), []
        self.start_scenario(f"CREATE TABLE t ({COLUMNS}{constraint});", RULES + "replace_by = cart", "max_rejected = 100%")
        for file_index in range(6):
            lines = [line for cart in rng.sample(range(cart_count), cart_count // 2)
                     for line in generate_version(rng, cart, rng.choices(range(4), k=rng.randint(1, 5)), rng.sample([None, 0, 1, 2, 3], 2))]
            rng.shuffle(lines)
            self.project.write_export(f"t_{file_index}.csv", format_csv(Line._fields, lines))
            all_lines += lines
            lines_by_cart = defaultdict(list)
            for line in lines:
                lines_by_cart[line.cart].append(line)
            for cart, version in lines_by_cart.items():
                versions_by_cart[cart].append(sort_newest_first(version, lambda line: line.revision))
            if file_index % 2:
                self.assert_matches_model([line for versions in versions_by_cart.values()
                                           for line in resolve_group(sort_newest_first(versions, get_greatest_revision))], all_lines)
        self.assert_independent_of_resources()

    def check_keyed_table(self, constraint, seed, cart_count):
        self.check_replace_by(constraint, lambda versions: resolve_versions(versions, lambda line: line.sku, is_rejected), seed, cart_count)

    def test_group_is_prefix_of_key(self):
        for seed, cart_count in (1, 40), (2, 4000):
            self.check_keyed_table(", PRIMARY KEY (cart, sku)", seed, cart_count)

    def test_group_is_last_column_of_key(self):
        self.check_keyed_table(", PRIMARY KEY (sku, cart)", 3, 200)

    def test_group_is_outside_key(self):
        for seed, cart_count in (4, 40), (5, 4000):
            self.check_keyed_table(", PRIMARY KEY (sku)", seed, cart_count)

    def test_table_without_key(self):
        def resolve_group(versions):
            return next((lines for version in versions if (lines := [line for line in version if not is_rejected(line)])), [])

        for seed, cart_count in (6, 40), (7, 4000):
            self.check_replace_by("", resolve_group, seed, cart_count)

    def test_each_outer_row_of_unnest_is_a_version(self):
        for seed, cart_count in (8, 40), (9, 2000):
            rng, versions_by_cart = random.Random(seed), defaultdict(list)
            self.start_scenario(f"CREATE TABLE t ({COLUMNS}, PRIMARY KEY (cart, sku));", RULES + "unnest = items", "max_rejected = 100%")
            for run_index in range(3):
                records = []
                for cart in rng.choices(range(cart_count), k=cart_count):
                    revision = rng.choice([None, 0, 1, 2, 3])
                    lines = generate_version(rng, cart, rng.sample(range(4), rng.randint(0, 4)), [revision])
                    versions_by_cart[cart].append((revision, lines))
                    records.append({"cart": cart, "revision": revision,
                                    "items": [{"sku": line.sku, "units": line.units, "state": line.state} for line in lines]})
                self.project.write_export(f"t_{run_index}.jsonl", "".join(json.dumps(record) + "\n" for record in records))
                groups = [[lines for _, lines in sort_newest_first(versions, lambda version: version[0])] for versions in versions_by_cart.values()]
                self.assert_matches_model([line for group in groups for line in resolve_versions(group, lambda line: line.sku, is_rejected)],
                                          [line for group in groups for lines in group for line in lines],
                                          sum(not lines for group in groups for lines in group))
            self.assert_independent_of_resources()


class ReplaceBy(VersionTestCase):
    def test_rejected_row_keeps_earlier_version_but_does_not_restore_removed_row(self):
        self.start_scenario(LINES_DDL, "replace_by = cart")
        self.run_exports("1,A,1 1,B,1 1,C,1", t_1="cart,sku,units 1,A,1 1,B,1 1,C,1 ")
        self.run_exports("1,A,2 1,B,1", t_2="cart,sku,units 1,A,2 1,B,x ")
        self.run_exports("1,A,3 1,B,1", t_3="cart,sku,units 1,A,3 1,B,y 1,C,z ")
        self.assertEqual(self.project.read_row_counts("t"), {"read": 8, "kept": 2, "duplicate": 3, "filtered": 0, "rejected": 3})

    def test_version_that_may_be_incomplete_removes_no_key(self):
        for damaged in "1,A,20 1,B", "1,A,20 1,B 2,A,1 ", "1,A,20 1,B,1":
            self.start_scenario(LINES_DDL, "replace_by = cart")
            self.run_exports("1,A,10 1,B,10 1,C,10 2,A,1 3,A,1 3,B,1", t_1="cart,sku,units 1,A,10 1,B,10 1,C,10 2,A,1 3,A,1 3,B,1 ")
            self.run_exports("1,A,20 1,B,10 1,C,10 2,A,1 3,A,1", t_2=f"cart,sku,units 3,A,1 {damaged}")

    def test_cut_off_version_without_key_does_not_replace_complete_one(self):
        self.start_scenario("CREATE TABLE t (cart integer, sku text, units integer);", "replace_by = cart")
        self.run_exports("1,A,1 1,B,1", t_1="cart,sku,units 1,A,1 1,B,1 ")
        self.run_exports("1,A,1 1,B,1 2,A,1", t_2="cart,sku,units 2,A,1 1,A,1 1,B")

    def test_equal_fragments_of_different_files_are_both_reported(self):
        project = self.create_project("CREATE TABLE t (day date, amount integer);",
                                      {"t_1.csv": "day,amount\n2024-01-01,1\n20", "t_2.csv": "day,amount\n2024-02-01,2\n20"},
                                      {"sources/t.ini": "[source]\noverlap = merge\n"})
        project.run_stage_and_transform()
        self.assertEqual([finding["file"] for finding in project.read_findings(rule="malformed")], ["t_1.csv", "t_2.csv"])

    def test_version_with_only_unreadable_keys_replaces_nothing(self):
        self.start_scenario(LINES_DDL, "replace_by = cart")
        self.run_exports("1,A,1 1,B,1", t_1="cart,sku,units 1,A,1 1,B,1 ")
        self.run_exports("1,A,1 1,B,1 2,A,1", t_2="cart,sku,units 1,,5 2,A,1 ")

    def test_held_file_replaces_nothing(self):
        self.start_scenario(LINES_DDL, "replace_by = cart")
        self.run_exports("1,A,1 1,B,1", t_1="cart,sku,units 1,A,1 1,B,1 ")
        self.run_exports("1,A,1 1,B,1", 1, t_2="cart,sku,units 1,A,x ")

    def test_group_of_two_columns(self):
        self.start_scenario("CREATE TABLE t (shop text, cart integer, sku text, PRIMARY KEY (shop, cart, sku));", "replace_by = shop | cart")
        self.run_exports("N,1,C N,2,A S,1,A", t_1="shop,cart,sku N,1,A N,1,B N,2,A S,1,A ", t_2="shop,cart,sku N,1,C ")

    def test_key_that_moves_to_another_group_has_one_row(self):
        self.start_scenario("CREATE TABLE t (id integer PRIMARY KEY, cart integer);", "replace_by = cart")
        self.run_exports("1,7 2,7 3,8", t_1="id,cart 1,7 2,7 3,8 ")
        self.run_exports("1,7 2,8", t_2="id,cart 2,8 ")
        self.run_exports("2,8 4,7", t_3="id,cart 4,7 ")

    def test_reexport_of_keyless_group_is_not_held(self):
        self.start_scenario("CREATE TABLE t (cart integer, units integer);", "replace_by = cart")
        self.run_exports("1,5 1,5 1,6 2,7 2,8", t="cart,units 1,5 1,5 1,6 2,7 2,8 ")
        self.run_exports("1,5 1,9 2,7 2,8", t="cart,units 1,5 1,9 ")
        self.run_exports("1,5 1,9 2,7 2,8 3,1", t_2="cart,units 1,9 2,7 2,8 1,5 3,1 ")

    def test_removed_row_releases_unique_value_and_is_no_parent(self):
        self.start_scenario("CREATE TABLE t (id integer PRIMARY KEY, cart integer, tag text UNIQUE);"
                            "CREATE TABLE returns (line integer PRIMARY KEY REFERENCES t);", "replace_by = cart")
        self.run_exports("1,7,a 2,7,b", t_1="id,cart,tag 1,7,a 2,7,b ", returns="line 1 2 ")
        self.run_exports("1,7,a 3,8,b", t_2="id,cart,tag 1,7,a 3,8,b ")
        self.assertEqual(self.project.read_processed_text("returns"), "line\n1\n")
        self.assertEqual(self.list_findings(), [("returns.csv", "rejected", "foreign_key")])

    def test_explain_says_that_a_newer_version_lacks_the_row(self):
        self.start_scenario(LINES_DDL, "replace_by = cart")
        self.run_exports("1,A,2", t_1="cart,sku,units 1,A,1 1,B,1 ", t_2="cart,sku,units 1,A,2 ")
        self.assertRegex(self.project.run_program("transform", "--explain", "t", "1", "B").stdout, r"t_1\.csv, line 3.*duplicate.*group lacks it")

    def test_none_keeps_elements_that_newest_list_lacks(self):
        self.start_scenario(LINES_DDL, "unnest = items\nreplace_by = none")
        self.project.write_export("t.jsonl", '{"cart":1,"items":[{"sku":"A","units":1}]}\n{"cart":1,"items":[{"sku":"B","units":2}]}\n'
                                             '{"cart":1,"items":[]}\n')
        self.run_exports("1,A,1 1,B,2")
        self.configure("unnest = items")
        self.run_exports("")

    def test_unnest_has_no_default_group_if_key_is_all_from_elements(self):
        self.start_scenario("CREATE TABLE t (sku text PRIMARY KEY, cart integer);", "unnest = items")
        self.project.write_export("t.jsonl", '{"cart":1,"items":[{"sku":"A"}]}\n{"cart":1,"items":[{"sku":"B"}]}\n{"cart":2,"items":[]}\n')
        self.run_exports("A,1 B,1")

    def test_malformed_list_replaces_nothing(self):
        self.start_scenario(LINES_DDL, "unnest = items")
        self.project.write_export("t.jsonl", '{"cart":1,"items":[{"sku":"A","units":1}]}\n{"cart":1,"items":"[{"}\n')
        self.run_exports("1,A,1")
        self.assertEqual(self.project.read_row_counts("t")["rejected"], 1)


class PartialGroups(VersionTestCase):
    def test_reported_once_at_first_occurrence_unless_none(self):
        self.start_scenario(LINES_DDL)
        rows = "1,A,1 1,B,1 2,A,1 2,B,1 3,A,1 3,B,1"
        self.run_exports(rows, t_1=f"cart,sku,units {rows} ")
        self.run_exports(rows, t_2="cart,sku,units 2,A,1 3,A,1 ")
        self.run_exports(rows, t_3="cart,sku,units 1,A,1 ")
        [finding] = self.project.read_findings()
        self.assertEqual((finding["rule"], finding["action"], finding["file"], finding["status"]), ("partial_group", "warned", "t_2.csv", "open"))
        self.assertIn("replace_by = cart", finding["message"] + finding["fix"])
        self.configure("replace_by = none")
        self.run_exports(rows)
        self.assertEqual(self.list_findings(), [])

    def test_not_reported_if_file_repeats_all_rows_of_a_group_or_none(self):
        self.start_scenario(LINES_DDL)
        self.run_exports("1,A,1 1,B,1 2,A,1", t_1="cart,sku,units 1,A,1 1,B,1 2,A,1 ")
        self.run_exports("1,A,2 1,B,1 1,C,1 2,A,1 2,B,1", t_2="cart,sku,units 1,A,2 1,B,1 1,C,1 2,B,1 ")
        self.assertEqual(self.list_findings(), [])


if __name__ == "__main__":
    harness.main()
