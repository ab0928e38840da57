"""Which version of a key wins: instants, secondary UNIQUE values, truncated rows and files that lack a column."""

import harness
from version_model import VersionTestCase

AMOUNTS_DDL = "CREATE TABLE t (id integer PRIMARY KEY, amount numeric(8, 2));"
EMAILS_DDL = "CREATE TABLE t (id integer PRIMARY KEY, email text UNIQUE);"
NOTES_DDL = "CREATE TABLE t (id integer PRIMARY KEY, units integer, note text);"


class Instants(VersionTestCase):
    def test_latest_compares_instants_across_files_and_groups(self):
        for setting in "", "replace_by = id":
            self.start_scenario("CREATE TABLE t (id integer PRIMARY KEY, state text, changed timestamp);", f"latest = changed\n{setting}")
            for name, row in ("t_1", "1,new,2024-11-03T01:10:00-05:00"), ("t_2", "1,old,2024-11-03T01:50:00-04:00"):
                self.project.write_export(f"{name}.csv", f"id,state,changed\n{row}\n")
                self.project.run_stage_and_transform()
            self.assertEqual([row["state"] for row in self.project.read_processed_rows("t")], ["new"])


class UniqueValues(VersionTestCase):
    def test_rejected_change_takes_effect_once_value_is_released(self):
        self.start_scenario(EMAILS_DDL)
        self.run_exports("1,a 2,b", t_1="id,email 1,a 2,b ")
        self.run_exports("1,a 2,b", t_2="id,email 1,b ")
        self.run_exports("1,a 2,b", t_3="id,email 2,b ")
        self.assertEqual(self.list_findings(), [("t_2.csv", "rejected", "unique")])
        self.assertRegex(self.project.run_program("transform", "--explain", "t", "1").stdout, r"(?s)t_1\.csv.*kept.*t_2\.csv.*rejected")
        self.run_exports("1,b 2,c", t_4="id,email 2,c ")
        self.assertEqual(self.list_findings(), [])

    def test_key_that_released_a_value_cannot_reclaim_it(self):
        self.start_scenario(EMAILS_DDL)
        self.run_exports("1,b 2,a", t_1="id,email 1,a ", t_2="id,email 1,b ", t_3="id,email 2,a ")
        self.run_exports("1,b 2,a", t_4="id,email 1,a ")

    def test_values_can_be_swapped(self):
        self.start_scenario(EMAILS_DDL)
        self.run_exports("1,a 2,b", t_1="id,email 1,a 2,b ")
        self.run_exports("1,b 2,a", t_2="id,email 1,b 2,a ")

    def test_key_with_rejected_change_retains_its_earlier_value(self):
        self.start_scenario(EMAILS_DDL)
        self.run_exports("1,a 2,b 3,c", t_1="id,email 1,a 2,b 3,c ")
        self.run_exports("1,a 2,b 3,c", t_2="id,email 1,b 2,c ")
        self.assertEqual(self.list_findings(), [("t_2.csv", "rejected", "unique")] * 2)

    def test_value_stays_with_its_key_in_a_reordered_snapshot(self):
        self.start_scenario(EMAILS_DDL, source="mode = snapshot")
        self.run_exports("1,a 2,b", t_1="id,email 1,a 2,b ")
        self.run_exports("1,a 2,b", t_2="id,email 1,b 3,b 2,b ")


class TruncatedRows(VersionTestCase):
    def test_prefix_of_replaced_cell_is_rejected_only_in_unterminated_last_row(self):
        for last_row, expected_row, is_truncated in (("2,12", "2,1234.56", True), ("2,1234.5", "2,1234.56", True), ("2,", "2,1234.56", True),
                                                     ("2,12 ", "2,12.00", False), ("2,13", "2,13.00", False),
                                                     ("2,1234.56", "2,1234.56", False), ("3,12", "2,1234.56 3,12.00", False)):
            with self.subTest(last_row):
                self.start_scenario(AMOUNTS_DDL)
                self.run_exports("1,20.00 2,1234.56", t_1="id,amount 1,20.00 2,1234.56 ")
                self.run_exports(f"1,2.00 {expected_row}", t_2=f"id,amount 1,2 {last_row}")
                self.assertEqual(self.list_findings(), [("t_2.csv", "rejected", "truncated")] * is_truncated)

    def test_cell_shorter_than_format_of_ten_others_is_rejected(self):
        for row_count, is_truncated in (9, False), (10, True):
            rows = " ".join(f"{key},{key * 7}.{key}0" for key in range(row_count))
            self.start_scenario(AMOUNTS_DDL)
            self.run_exports(rows + " 99,12.50" * (not is_truncated), t=f"id,amount {rows} 99,12.5")
            self.assertEqual(self.list_findings(), [("t.csv", "rejected", "truncated")] * is_truncated)

    def test_whole_export_supersedes_truncated_row(self):
        self.start_scenario(AMOUNTS_DDL)
        self.run_exports("1,1.00 2,1234.56", t_1="id,amount 2,1234.56 ", t_2="id,amount 1,1 2,12")
        self.run_exports("1,1.00 2,1299.00", t_2="id,amount 1,1 2,1299.00 ")
        self.project.run_program("transform", "--strict")

    def test_truncated_row_of_group_or_snapshot_keeps_earlier_version(self):
        for table, source in ("replace_by = cart", ""), ("", "mode = snapshot"):
            self.start_scenario("CREATE TABLE t (cart integer, sku text, units integer, PRIMARY KEY (cart, sku));", table, source)
            self.run_exports("1,A,1 1,B,125", t_1="cart,sku,units 1,A,1 1,B,125 ")
            self.run_exports("1,A,2 1,B,125", t_2="cart,sku,units 1,A,2 1,B,12")
            self.assertEqual(self.list_findings(), [("t_2.csv", "rejected", "truncated")])


class MissingColumns(VersionTestCase):
    def test_file_that_would_blank_a_column_is_held_until_optional(self):
        self.start_scenario(NOTES_DDL)
        self.run_exports("1,1,x", 1, t_1="id,units,note 1,1,x ", t_2="id,units 1,2 2,2 ")
        [finding] = self.project.read_findings()
        self.assertEqual((finding["file"], finding["action"], finding["rule"], finding["column"]), ("t_2.csv", "held", "missing_column", "note"))
        self.configure(source="optional = note")
        self.run_exports("1,2, 2,2,")

    def test_file_that_replaces_no_row_with_the_column_is_not_held(self):
        for first, second, expected_rows in (("id,units,note 1,1,x ", "id,units 2,2 ", "1,1,x 2,2,"), ("id,units 1,1 ", "id,units,note 1,2,x ", "1,2,x")):
            self.start_scenario(NOTES_DDL)
            self.run_exports(expected_rows, t_1=first, t_2=second)

    def test_file_whose_rows_are_older_by_latest_is_not_held(self):
        self.start_scenario(NOTES_DDL, "latest = units")
        self.run_exports("1,5,x", t_1="id,units,note 1,5,x ", t_2="id,units 1,2 ")

    def test_column_is_protected_after_runs_with_another_layout(self):
        self.start_scenario(NOTES_DDL)
        self.run_exports("1,1,x 2,1,", t_1="id,units,note 1,1,x ", t_2="id,units 2,1 ")
        self.run_exports("1,1,x 2,1,", 1, t_3="id,units 1,2 ")


if __name__ == "__main__":
    harness.main()
