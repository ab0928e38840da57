"""Snapshots: rejected rows, `max_shrink` and `parts`."""

import random

import harness
from version_model import VersionTestCase, format_csv, resolve_versions

DDL = "CREATE TABLE t (id integer PRIMARY KEY, units integer CHECK (units >= 0));"
SNAPSHOT = "mode = snapshot\n"


def format_rows(row_count, units=1):
    return " ".join(f"{key},{units}" for key in range(row_count))


def format_export(row_count, units=1):
    return f"id,units {format_rows(row_count, units)} "


class ReferenceModel(VersionTestCase):
    def check_history(self, seed, key_count, run_count, part_count):
        """Returns the number of snapshots that were held."""
        rng, accepted, held_count = random.Random(seed), [], 0
        self.start_scenario(DDL, source=SNAPSHOT + "max_rejected = 100%\n" + "parts = yes" * (part_count > 1))
        for run_index in range(run_count):
            keys = rng.sample(range(key_count), int(key_count * rng.choice([0.3, 0.45, 0.8, 0.9, 1])))
            rows = [(key, rng.randrange(-300_000 * (index >= part_count), 1_000_000)) for index, key in enumerate(keys)]
            for part in range(part_count):
                self.project.write_export(f"t_{run_index}_{part}.csv", format_csv(["id", "units"], rows[part::part_count]))
            is_shrunk = bool(accepted) and len(accepted[0]) - len(rows) > max(10, len(accepted[0]) / 2)
            held_count += is_shrunk
            if not is_shrunk:
                accepted.insert(0, rows)
            with self.subTest(seed=seed, run_index=run_index):
                self.project.run_stage_and_transform(expected_exit_code=int(is_shrunk))
                expected_rows = sorted(resolve_versions(accepted, lambda row: row[0], lambda row: row[1] < 0))
                self.assertEqual(self.project.read_processed_text("t"), format_csv(["id", "units"], expected_rows))
                self.assertEqual({rule for _, _, rule in self.list_findings(action="held", status="new")}, {"shrunk"} if is_shrunk else set())
        self.assert_independent_of_resources()
        return held_count

    def test_random_histories(self):
        self.assertGreater(self.check_history(1, 40, 20, 1), 0)
        self.check_history(2, 20_000, 5, 1)

    def test_random_histories_in_parts(self):
        self.assertGreater(self.check_history(3, 60, 15, 3), 0)


class RejectedRows(VersionTestCase):
    def test_earlier_version_stays_until_a_snapshot_lacks_the_key(self):
        self.start_scenario(DDL, source=SNAPSHOT)
        self.run_exports("1,1 2,1", t="id,units 1,1 2,1 ")
        self.run_exports("1,2 2,1", t="id,units 1,2 2,x ")
        self.run_exports("1,3 2,1", t="id,units 1,3 2,-1 ")
        self.run_exports("1,4", t="id,units 1,4 ")
        self.run_exports("1,5", t="id,units 1,5 2,y ")

    def test_earlier_version_is_current_for_derived_tables(self):
        self.start_scenario(DDL + "CREATE TABLE totals (units integer);", source=SNAPSHOT)
        self.project.write_config("tables/totals.ini", "[table]\nfrom = t\n[aggregate]\nunits = sum(units)\n")
        self.run_exports("1,1 2,20 3,300", t="id,units 1,1 2,20 3,300 ")
        self.run_exports("1,2 2,20", t="id,units 1,2 2,x ")
        self.assertEqual(self.project.read_processed_text("totals"), "units\n22\n")

    def test_referenced_chain_of_old_rows_is_retained(self):
        self.start_scenario("CREATE TABLE t (id integer PRIMARY KEY, parent integer REFERENCES t, mentor integer REFERENCES t);",
                            source=SNAPSHOT)
        self.run_exports("1,, 2,1, 3,,2 4,3, 5,4, 6,7, 7,6,", t="id,parent,mentor 1,, 2,1, 3,,2 4,3, 5,4, 6,7, 7,6, ")
        self.run_exports("1,, 2,1, 3,,2 4,3, 8,4,", t="id,parent,mentor 8,4, ")

    def test_explain_shows_rejected_and_kept_versions(self):
        self.start_scenario(DDL, source=SNAPSHOT)
        self.run_exports("1,1 2,1", t_1="id,units 1,1 2,1 ")
        self.run_exports("1,2 2,1", t_2="id,units 1,2 2,x ")
        self.assertRegex(self.project.run_program("transform", "--explain", "t", "2").stdout, r"(?s)t_1\.csv.*kept.*t_2\.csv.*rejected")


class Shrinkage(VersionTestCase):
    def test_both_limits_must_be_exceeded(self):
        for setting, old_count, new_count, is_held in (("", 12, 2, False), ("", 13, 2, True), ("", 40, 20, False), ("", 40, 19, True),
                                                       ("max_shrink = 10%", 200, 180, False), ("max_shrink = 10%", 200, 179, True),
                                                       ("max_shrink = 0%", 200, 190, False), ("max_shrink = 100%", 200, 1, False)):
            with self.subTest(setting=setting, old_count=old_count, new_count=new_count):
                self.start_scenario(DDL, source=SNAPSHOT + setting)
                self.run_exports(format_rows(old_count), t_1=format_export(old_count))
                self.run_exports(format_rows(old_count) if is_held else format_rows(new_count, 2), int(is_held), t_2=format_export(new_count, 2))
                self.assertEqual(self.list_findings(), [("t_2.csv", "held", "shrunk")] * is_held)

    def test_held_snapshot_is_not_the_baseline(self):
        self.start_scenario(DDL, source=SNAPSHOT)
        self.run_exports(format_rows(40), t_1=format_export(40))
        self.run_exports(format_rows(40), 1, t_2=format_export(15, 2))
        self.run_exports(format_rows(40), 1, t_3=format_export(15, 3))
        self.run_exports(format_rows(25, 4), t_4=format_export(25, 4))
        self.run_exports(format_rows(15, 5), t_5=format_export(15, 5))

    def test_keyless_snapshot_is_held(self):
        self.start_scenario(DDL.replace(" PRIMARY KEY", ""), source=SNAPSHOT)
        self.run_exports(format_rows(40), t=format_export(40))
        self.run_exports(format_rows(40), 1, t=format_export(3, 2))
        self.assertEqual(self.list_findings(), [("t.csv", "held", "shrunk")])

    def test_cut_off_snapshot_with_fewer_rows_is_held_within_max_shrink(self):
        self.start_scenario(DDL, source=SNAPSHOT)
        self.run_exports(format_rows(40), t_1=format_export(40))
        self.run_exports(format_rows(40), 1, t_2=format_export(37, 2) + "37")
        self.assertEqual(self.list_findings(), [("t_2.csv", "held", "shrunk")])

    def test_missing_final_line_end_alone_is_not_a_cut(self):
        self.start_scenario(DDL, source=SNAPSHOT)
        self.run_exports(format_rows(40), t_1=format_export(40))
        self.run_exports(format_rows(37, 2), t_2=format_export(37, 2).rstrip())


class Parts(VersionTestCase):
    def test_disjoint_files_of_one_run_are_held_until_parts_is_set(self):
        self.start_scenario(DDL, source=SNAPSHOT)
        self.run_exports("1,1 9,1", t_old="id,units 1,1 9,1 ")
        self.run_exports("1,1 9,1", 1, t_9="id,units 1,2 ", t_10="id,units 2,2 ")
        self.assertCountEqual(self.list_findings(), [("t_9.csv", "held", "ambiguous"), ("t_10.csv", "held", "ambiguous")])
        for value, expected_rows in ("yes", "1,2 2,2"), ("no", "2,2"):
            self.configure(source=SNAPSHOT + f"parts = {value}")
            self.run_exports(expected_rows)

    def test_files_that_share_a_key_are_successive_snapshots(self):
        self.start_scenario(DDL, source=SNAPSHOT)
        self.run_exports("2,2 3,2", t_1="id,units 1,1 2,1 ", t_2="id,units 2,2 3,2 ")

    def test_disjoint_files_of_different_runs_are_successive_snapshots(self):
        for setting in "", "parts = yes":
            self.start_scenario(DDL, source=SNAPSHOT + setting)
            self.run_exports("1,1", t_1="id,units 1,1 ")
            self.run_exports("2,1", t_2="id,units 2,1 ")

    def test_missing_part_is_held_as_shrunk(self):
        self.start_scenario(DDL, source=SNAPSHOT + "parts = yes")
        self.run_exports(format_rows(30) + " 99,1", t_1=format_export(30), t_2="id,units 99,1 ")
        self.run_exports(format_rows(30) + " 99,1", 1, t_4="id,units 99,2 ")
        self.assertEqual(self.list_findings(), [("t_4.csv", "held", "shrunk")])

    def test_held_part_does_not_remove_its_rows(self):
        self.start_scenario(DDL, source=SNAPSHOT + "parts = yes")
        self.run_exports("1,1 2,1", t_1="id,units 1,1 ", t_2="id,units 2,1 ")
        self.run_exports("1,1 2,1", 1, t_3="id,units 1,2 ", t_4="id,units 2,x ")

    def test_keyless_parts_are_read_together(self):
        self.start_scenario(DDL.replace(" PRIMARY KEY", ""), source=SNAPSHOT + "parts = yes")
        self.run_exports("1,1 1,1 2,1", t_1="id,units 1,1 ", t_2="id,units 1,1 2,1 ")
        self.run_exports("1,2 3,1", t_3="id,units 1,2 ", t_4="id,units 3,1 ")


if __name__ == "__main__":
    harness.main()
