"""Tables with no key: files that grow, return, are copied or overlap."""

import gzip
import random
from collections import Counter
from functools import reduce

import harness
from containers import build_workbook, build_zip
from scenario import ScenarioTestCase

TIPS_DDL = "CREATE TABLE tips (waiter text, coins numeric(6, 2));"
LEDGER_DDL = "CREATE TABLE ledger (memo text, amount numeric(8, 2));"


class BlankRows(harness.TestCase):
    STATEMENT = "memo,amount,balance\n,,10.00\nrent,-4.00,\n,2.00,\nnote,,\n ,NULL,8.00\n"

    def list_blank_rows(self, project):
        return [(row["line"], row["action"], row["status"]) for row in project.read_findings(rule="blank_row")]

    def test_row_without_used_values_is_kept_with_warning(self):
        for rules in ["", "[set]\namount = coalesce(amount, 0)\n"]:
            with self.subTest(rules):
                project = self.create_project(LEDGER_DDL, {"ledger.csv": self.STATEMENT}, {"tables/ledger.ini": rules})
                project.run_stage_and_transform()
                self.assertEqual(self.list_blank_rows(project), [("2", "warned", "new"), ("6", "warned", "new")])
                self.assertEqual(project.read_row_counts("ledger")["kept"], 5)

    def test_each_hint_resolves_warning(self):
        project = self.create_project(LEDGER_DDL, {"ledger.csv": self.STATEMENT})
        project.write_config("corrections.csv", "action,table,column,value,key,replacement,note\naccept,ledger,,,,,\n")
        project.run_stage_and_transform()
        self.assertEqual([status for *_, status in self.list_blank_rows(project)], ["accepted", "accepted"])
        project.write_config("tables/ledger.ini", "[table]\nwhere = amount IS NOT NULL\n")
        project.run_stage_and_transform()
        self.assertEqual(self.list_blank_rows(project), [])
        self.assertEqual(project.read_row_counts("ledger")["filtered"], 3)


class KeylessFiles(ScenarioTestCase):
    def test_extended_file_adds_only_new_rows_in_any_order_or_format(self):
        self.start_scenario(TIPS_DDL)
        self.run_pipeline({"tips": "waiter,coins Zoë,1 Zoë,1 Bo,2"})
        self.run_pipeline({"tips": "waiter,coins Al,7 Bo,2 Zoë,1 Zoë,1 Zoë,1"})
        self.run_pipeline({"tips.csv": '"Coins";"Waiter"\r\n7;Al\r\n2;"Bo"\r\n1;Zoë\r\n1;Zoë\r\n1;Zoë\r\n2;Bo'.encode("cp1252")})
        self.assert_table_rows("tips", "Al,7 Bo,2 Bo,2 Zoë,1 Zoë,1 Zoë,1")

    def test_reformatted_numbers_do_not_duplicate_rows(self):
        self.start_scenario(TIPS_DDL)
        self.run_pipeline({"tips": "waiter,coins Al,1.00 Bo,2.00"})
        self.run_pipeline({"tips": "waiter,coins Al,1 Bo,2 Cy,3"}, expected_exit_code=1)
        self.assert_table_rows("tips", "Al,1 Bo,2")

    def test_copies_add_no_rows_when_compressed_or_outdated(self):
        self.start_scenario(TIPS_DDL)
        first = b"waiter,coins\nAl,1\nAl,1\n"
        self.run_pipeline({"tips.csv": first, "tips (1).csv": first})
        self.run_pipeline({"tips": "waiter,coins Al,1 Al,1 Bo,2"})
        self.run_pipeline({"old/tips.csv.gz": gzip.compress(first), "all.zip": build_zip({"tips.csv": first})})
        self.assert_table_rows("tips", "Al,1 Al,1 Bo,2")

    def test_equal_rows_of_different_files_are_all_kept(self):
        self.start_scenario(TIPS_DDL)
        self.run_pipeline({"tips_mon": "waiter,coins Al,1 Bo,2"})
        self.run_pipeline({"tips_tue": "waiter,coins Al,1 Cy,3"})
        self.assert_table_rows("tips", "Al,1 Al,1 Bo,2 Cy,3")

    def test_rejected_row_can_be_corrected_by_reexport(self):
        self.start_scenario(TIPS_DDL)
        self.run_pipeline({"tips": "waiter,coins Al,1 Bo,two Cy,3,4"})
        self.run_pipeline({"tips": "waiter,coins Al,1 Bo,2 Cy,3"})
        self.assert_table_rows("tips", "Al,1 Bo,2 Cy,3")
        self.project.run_program("transform", "--strict")

    def test_file_with_missing_rows_is_held_until_they_are_restored(self):
        self.start_scenario(TIPS_DDL)
        self.run_pipeline({"tips": "waiter,coins Al,1 Al,1"})
        self.assertIn("mode = ", self.run_pipeline({"tips": "waiter,coins Al,1 Bo,2"}, expected_exit_code=1))
        self.assert_table_rows("tips", "Al,1 Al,1")
        self.run_pipeline({"tips": "waiter,coins Al,1 Al,1 Cy,3"})
        self.assert_table_rows("tips", "Al,1 Al,1 Cy,3")

    def test_mode_changes_adds_new_rows_of_sliding_window(self):
        self.start_scenario(TIPS_DDL, tips="[source]\nmode = changes\n")
        self.run_pipeline({"tips": "waiter,coins Al,1 Bo,2"})
        self.run_pipeline({"tips": "waiter,coins Bo,2 Cy,3"})
        self.assert_table_rows("tips", "Al,1 Bo,2 Cy,3")

    def test_new_column_does_not_duplicate_rows(self):
        self.start_scenario(TIPS_DDL)
        self.run_pipeline({"tips": "waiter,coins Al,1"})
        self.run_pipeline({"tips": "till,waiter,coins 4,Al,1 4,Bo,2"})
        self.assert_table_rows("tips", "Al,1 Bo,2")

    def test_forgetting_the_original_leaves_the_copy(self):
        self.start_scenario(TIPS_DDL)
        self.run_pipeline({"tips_1": "waiter,coins Al,1", "tips_2": "waiter,coins Al,1"})
        self.project.run_program("stage", "--forget", "tips_1.csv")
        self.run_pipeline(prune=True)
        self.assert_table_rows("tips", "Al,1")

    def test_changed_rule_requires_prune_and_does_not_duplicate_rows(self):
        self.start_scenario(TIPS_DDL)
        self.run_pipeline({"tips": "waiter,coins Al,1 Al,1"})
        self.project.write_config("tables/tips.ini", "[set]\ncoins = coins * 2\n")
        self.assertIn("--prune", self.run_pipeline(expected_exit_code=2))
        self.run_pipeline(prune=True)
        self.assert_table_rows("tips", "Al,2 Al,2")


def format_ledger(rows):
    return "memo,amount\n" + "".join(f"{row},1\n" for row in rows)


class OverlapTestCase(harness.TestCase):
    def transform_ledgers(self, *files, settings="", config=None, arguments=()):
        """Stages `files`, each a sequence of memos, as ledger_0.csv and so on."""
        exports = {f"ledger_{index}.csv": format_ledger(rows) for index, rows in enumerate(files)}
        self.project = self.create_project(LEDGER_DDL, exports, {"sources/ledger.ini": f"[source]\n{settings}\n"} | (config or {}))
        self.project.run_program("stage")
        self.run_transform(*arguments)

    def run_transform(self, *arguments):
        result = self.project.run_program("transform", *arguments, expected_exit_code=None)
        self.assertEqual(result.returncode, 1 if self.project.read_findings(action="held") else 0, result.stderr)

    def add_export(self, name, content):
        self.project.write_export(name, content)
        self.project.run_program("stage")
        self.run_transform()

    def count_memos(self):
        return Counter(row["memo"] for row in self.project.read_processed_rows("ledger"))

    def list_file_indexes(self, rule):
        return sorted(int(row["file"].removeprefix("ledger_").split(".")[0]) for row in self.project.read_findings(rule=rule))

    def assert_outcome(self, memos, held=(), warned=()):
        self.assertEqual((self.count_memos(), self.list_file_indexes("ambiguous"), self.list_file_indexes("duplicate_file")),
                         (Counter(memos), list(held), list(warned)))


class OverlappingFiles(OverlapTestCase):
    def test_relations_between_files(self):
        cases = [  # name, files with one letter for each row, kept rows, held files, warned files
            ("copy", "abc abc", "abc", [], [1]),
            ("rows appended", "abb abbbc", "abbbc", [], [1]),
            ("rows prepended", "cba dcba", "dcba", [], [1]),
            ("rows added at both ends", "bcd abcde", "abcde", [], [1]),
            ("several files combined", "afb cfd x eyz afbcfdxeyz", "afbcfdxeyz", [], [4]),
            ("window", "abc cde", "abc", [1], []),
            ("window, newest first", "dcb fed", "dcb", [1], []),
            ("window that starts with equal rows", "aff ffb", "aff", [1], []),
            ("start of an earlier file", "abcd ab", "abcd", [1], []),
            ("middle of an earlier file", "abcd bc", "abcd", [1], []),
            ("corrected row", "abcdx abcdy", "abcdx", [1], []),
            ("reversed", "xabcy zcbaw", "xabcy", [1], []),
            ("sorted differently", "abcdefgh xhydzbw", "abcdefgh", [1], []),
            ("overlaps only a held file", "abc cde efg xyz", "abcxyz", [1, 2], []),
            ("extends a held file", "abcd bcde bcdef", "abcd", [1, 2], []),
            ("contains a held file and its cause", "abc cde abcdef", "abcdef", [1], [2]),
            ("copy of a file that a held one overlaps", "abc cde abc", "abc", [1], [2]),
            ("equal fees", "affb cffd", "affbcffd", [], []),
            ("two equal rows", "afgb cfgd", "afgbcfgd", [], []),
            ("same first and last row", "fag fbg", "fagfbg", [], []),
            ("one row inside another file", "f afb", "fafb", [], []),
            ("recurring rows", "afbgchdfegihj kflgmhnfogphq", "afbgchdfegihjkflgmhnfogphq", [], []),
        ]
        for name, files, memos, held, warned in cases:
            with self.subTest(name):
                self.transform_ledgers(*files.split())
                self.assert_outcome(memos, held, warned)

    def test_distinct_holds_no_file(self):
        self.transform_ledgers("abc", "cde", "abc", config={"tables/ledger.ini": "[table]\ndistinct = yes\n"})
        self.assert_outcome("abcde")

    def test_copy_is_held_if_the_table_uses_source_file(self):
        self.transform_ledgers("ab", "ab", config={"tables/ledger.ini": "[table]\nwhere = source_file() <> ''\n"})
        self.assert_outcome("ab", held=[1])
        self.add_export("ledger_0.csv", format_ledger("abc"))
        self.assert_outcome("abc", held=[1])

    def test_corrected_file_ends_the_hold(self):
        self.transform_ledgers("abc", "cde")
        self.add_export("ledger_1.csv", format_ledger("de"))
        self.assert_outcome("abcde")

    def test_file_that_is_held_for_its_values_is_not_compared(self):
        self.transform_ledgers("afb", "cfd")
        invalid_rows = "".join(f"m{index},many\n" for index in range(12))
        self.add_export("ledger_2.csv", format_ledger("afbcfd") + invalid_rows + "x,1\n")
        self.add_export("ledger_3.csv", format_ledger("xy"))
        self.assert_outcome("afbcfdxy")

    def test_column_order_encoding_and_format_do_not_matter(self):
        self.transform_ledgers()
        self.add_export("ledger_0.csv", "memo,amount\nZoë,10.50\nb,2.00\n")
        self.add_export("ledger_1.csv", "Amount;Memo\r\n10.50;Zoë\r\n2.00; b\r\n3;c\r\n".encode("cp1252"))
        self.add_export("ledger_2.xlsx", build_workbook(ledger=[["memo", "amount"], ["Zoe\u0308", 10.5], ["b", 2], ["c", 3], ["d", 4]]))
        self.assert_outcome(["Zoë", *"bcd"], warned=[2])

    def test_truncated_last_row_does_not_hide_an_overlap(self):
        self.transform_ledgers()
        self.add_export("ledger_0.csv", "memo,amount\na,1\nb,1\nb,1\nc,12")
        self.add_export("ledger_1.csv", "memo,amount\nb,1\nb,1\nc,1234\nd,1\n")
        self.assert_outcome("abbc", held=[1])

    def test_only_rows_with_null_in_the_key_are_compared(self):
        self.project = self.create_project("CREATE TABLE ledger (code text UNIQUE, memo text);")
        self.add_export("ledger_0.csv", "code,memo\n1,k\n2,l\n3,m\n,a\n,f\n,b\n")
        self.add_export("ledger_1.csv", "code,memo\n1,k\n2,l\n3,m\n,c\n,f\n,d\n")
        self.assert_outcome("klmafbcfd")
        self.add_export("ledger_2.csv", "code,memo\n4,n\n,d\n,e\n")
        self.assert_outcome("klmafbcfd", held=[2])
        self.project.write_config("sources/ledger.ini", "[source]\noverlap = merge\n")
        self.run_transform()
        self.assert_outcome("klmnabcdef")

    def test_hold_applies_to_every_table_of_the_source(self):
        exports = {"ledger_0.csv": format_ledger("abc"), "ledger_1.csv": format_ledger("cde")}
        self.project = self.create_project("CREATE TABLE memos (memo text PRIMARY KEY);" + LEDGER_DDL, exports,
                                           {"tables/memos.ini": "[table]\nsource = ledger\n"})
        self.project.run_stage_and_transform(expected_exit_code=1)
        self.assert_outcome("abc", held=[1])
        self.assertEqual(self.project.read_processed_text("memos"), "memo\na\nb\nc\n")

    def test_files_larger_than_a_block_of_row_hashes(self):
        rows = [f"m{index}" for index in range(150_000)]
        self.transform_ledgers(rows[10:70_000], rows[:140_000], rows[139_999:], arguments=("--threads", "3", "--memory", "64M"))
        self.assert_outcome(rows[:140_000], held=[2], warned=[1])


class OverlapModel(OverlapTestCase):
    def test_windows_of_a_statement(self):
        for seed in range(25):
            with self.subTest(seed=seed):
                generator = random.Random(seed)
                days = [[f"sale{day}"] + [f"fee{day}"] * generator.choice([0, 0, 1, 2]) for day in range(30)]
                starts = [generator.randrange(0, 24, generator.choice([1, 6])) for _ in range(5)]
                windows = [range(start, start + generator.choice([3, 6, 6, 12]))[:30 - start] for start in starts]
                step = generator.choice([1, -1])
                files = [[row for day in window for row in days[day]][::step] for window in windows]
                self.transform_ledgers(*files, arguments=("--threads", str(1 + seed % 3)))

                held = self.list_file_indexes("ambiguous")
                for index, window in enumerate(map(set, windows)):
                    overlapped = [earlier for earlier in map(set, windows[:index]) if earlier & window]
                    if all(earlier <= window for earlier in overlapped):
                        self.assertNotIn(index, held)
                    elif not any(earlier <= window for earlier in overlapped):
                        self.assertIn(index, held)
                kept_days = {day for index, window in enumerate(windows) if index not in held for day in window}
                self.assertEqual(self.count_memos(), Counter(row for day in kept_days for row in days[day]))

                for setting, combine in ("merge", Counter.__or__), ("append", Counter.__add__):
                    self.project.write_config("sources/ledger.ini", f"[source]\noverlap = {setting}\n")
                    self.run_transform()
                    self.assert_outcome(reduce(combine, map(Counter, files)))

    def test_versions_of_one_file(self):
        for seed in range(6):
            with self.subTest(seed=seed):
                generator = random.Random(seed)
                self.transform_ledgers()
                rows, kept = [], Counter()
                for _ in range(14):
                    rows = generator.choice([rows, rows, rows[1:], list(kept.elements())]) + generator.choices("abcdef", k=2)
                    missing = kept - Counter(rows)
                    kept = kept if missing else Counter(rows)
                    self.add_export("ledger_0.csv", format_ledger(rows))
                    self.assertEqual(self.count_memos(), kept)
                    messages = [row["message"].split(",")[0] for row in self.project.read_findings(action="held")]
                    self.assertEqual(messages, [f"it came again without {missing.total()} of its rows"] if missing else [])


if __name__ == "__main__":
    harness.main()
