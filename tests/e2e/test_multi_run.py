"""Multi-run scenarios through all three programs: re-exports, snapshots, held files and config changes."""


import harness
from containers import build_workbook, build_zip
from scenario import ScenarioTestCase

STOCK_DDL = "CREATE TABLE stock (sku text PRIMARY KEY, units integer, note text);"
TIPS_DDL = "CREATE TABLE tips (waiter text, coins numeric(6, 2));"
TEAMS_DDL = """
CREATE TABLE teams (id integer PRIMARY KEY, name text UNIQUE);
CREATE TABLE players (id integer PRIMARY KEY, team integer REFERENCES teams);
CREATE TABLE goals (player integer REFERENCES players, minute integer);
"""
NO_NOTES = "[source]\noptional = note\n"
SNAPSHOT = "[source]\nmode = snapshot\n"


class Reexports(ScenarioTestCase):
    def test_keys_missing_from_reexport_are_kept_and_counted(self):
        self.start_scenario(STOCK_DDL)
        self.run_pipeline({"stock": "sku,units A,1 B,2 C,3"})
        self.assertRegex(self.run_pipeline({"stock": "sku,units A,5"}), r"stock\.csv: .*\b2\b")
        self.assert_table_rows("stock", "A,5 B,2 C,3")

    def test_run_order_overrides_name_order_and_mtime_is_ignored(self):
        self.start_scenario(STOCK_DDL, stock=NO_NOTES)
        self.run_pipeline({"stock_z": "sku,units A,1"})
        self.run_pipeline({"stock_a": "sku,units A,2"})
        self.run_pipeline({"stock_z": "sku,units A,1"})
        self.assert_table_rows("stock", "A,2")
        self.assertEqual(self.summarize_findings(), [])

    def test_invalid_newer_row_keeps_older_version_until_corrected(self):
        self.start_scenario(STOCK_DDL, stock=NO_NOTES)
        self.run_pipeline({"stock": "sku,units A,1 B,1"})
        self.run_pipeline({"stock": "sku,units A,lots B,2"})
        self.assert_table_rows("stock", "A,1 B,2")
        self.assertEqual(self.summarize_findings(), [("stock.csv", "invalid_value", "new")])
        self.run_pipeline({"stock_2": "sku,units C,1"})
        self.assertEqual(self.summarize_findings(), [("stock.csv", "invalid_value", "open")])
        self.run_pipeline({"stock": "sku,units A,3 B,2"})
        self.assertEqual(self.summarize_findings(), [("stock.csv", "invalid_value", "superseded")])
        self.project.run_program("transform", "--strict")

    def test_archived_or_renamed_exports_do_not_become_newest(self):
        for mode in "changes", "snapshot":
            self.start_scenario(STOCK_DDL, stock=f"[source]\nmode = {mode}\n")
            self.run_pipeline({"stock_may": "sku,units A,1"})
            self.run_pipeline({"stock_june": "sku,units A,2"})
            self.run_pipeline({"zipped.zip": build_zip({"stock_may.csv": "sku,units\nA,1\n"})})
            self.assert_table_rows("stock", "A,2")
            exports = self.project.path / "data/import_manual"
            for units in 3, 4:
                (exports / "stock_june.csv").rename(exports / "stock_old.csv")
                self.run_pipeline({"stock_june": f"sku,units A,{units}"})
                self.assert_table_rows("stock", f"A,{units}")
            self.assertEqual(self.summarize_findings(rule="conflict"), [])

    def test_new_file_is_newest_even_with_previously_staged_content(self):
        self.start_scenario(STOCK_DDL)
        for name, units in ("1/stock", 1), ("2/stock", 2), ("3/stock", 1), ("stock_4", 2):
            self.run_pipeline({name: f"sku,units A,{units}"})
            self.assert_table_rows("stock", f"A,{units}")

    def test_empty_reexport_loses_no_rows(self):
        self.start_scenario(STOCK_DDL)
        self.run_pipeline({"stock": "sku,units A,1"})
        for empty in "", "sku,units\n":
            self.run_pipeline({"stock.csv": empty})
            self.assert_table_rows("stock", "A,1")


class Snapshots(ScenarioTestCase):
    def test_dropped_parent_keeps_last_version_while_referenced(self):
        self.start_scenario(TEAMS_DDL, teams=SNAPSHOT, players=SNAPSHOT)
        self.run_pipeline({"teams": "id,name 1,Red 2,Blue 3,Grey", "players": "id,team 7,1 8,2", "goals": "player,minute 8,90"})
        self.run_pipeline({"teams": "id,name 1,Red 2,Navy 3,Grey"})
        self.run_pipeline({"teams": "id,name 1,Red", "players": "id,team 7,1"})
        self.assert_table_rows("teams", "1,Red 2,Navy")
        self.assert_table_rows("players", "7,1 8,2")
        self.project.run_program("stage", "--forget", "goals.csv")
        self.run_pipeline()
        self.assert_table_rows("teams", "1,Red")
        self.assert_table_rows("players", "7,1")

    def test_late_child_restores_deleted_parent(self):
        self.start_scenario(TEAMS_DDL, teams=SNAPSHOT)
        self.run_pipeline({"teams": "id,name 1,Red 2,Blue"})
        self.run_pipeline({"teams": "id,name 1,Red"})
        self.run_pipeline({"players": "id,team 8,2"})
        self.assert_table_rows("teams", "1,Red 2,Blue")

    def test_unique_value_moves_from_dropped_row_to_new_row(self):
        self.start_scenario(TEAMS_DDL, teams=SNAPSHOT)
        self.run_pipeline({"teams": "id,name 1,Red 2,Blue"})
        self.run_pipeline({"teams": "id,name 1,Red 3,Blue"})
        self.assert_table_rows("teams", "1,Red 3,Blue")

    def test_referenced_parent_is_kept_when_newest_version_is_rejected(self):
        self.start_scenario(TEAMS_DDL.replace("name text", "name varchar(4)"), teams=SNAPSHOT)
        self.run_pipeline({"teams": "id,name 1,Red 2,Blue", "players": "id,team 8,2"})
        self.run_pipeline({"teams": "id,name 1,Red 2,Turquoise"})
        self.assert_table_rows("players", "8,2")
        self.assertEqual(self.summarize_findings(), [("teams.csv", "too_long", "new")])

    def test_held_snapshot_keeps_previous_and_is_superseded_by_next(self):
        self.start_scenario(STOCK_DDL, stock=SNAPSHOT)
        self.run_pipeline({"stock_mon": "sku,units A,1 B,1"})
        for name, invalid_content in ("stock_tue.csv", "sku,units\nA,x\n"), ("stock_wed.csv", ""):
            self.run_pipeline({name: invalid_content}, expected_exit_code=1, prune=True)
            self.assert_table_rows("stock", "A,1 B,1")
        self.run_pipeline({"stock_fri": "sku,units A,2"})
        self.assert_table_rows("stock", "A,2")

    def test_forgetting_newest_snapshot_activates_previous(self):
        self.start_scenario(STOCK_DDL, stock=SNAPSHOT)
        self.run_pipeline({"stock": "sku,units A,1 B,1"})
        self.run_pipeline({"stock": "sku,units A,2"})
        self.project.run_program("stage", "--forget", "stock.csv")
        self.run_pipeline()
        self.assert_table_rows("stock", "A,1 B,1")

    def test_sum_and_a_lookup_follow_the_snapshot(self):
        self.start_scenario(TEAMS_DDL + "CREATE TABLE sizes (team integer PRIMARY KEY, players integer, name text);", players=SNAPSHOT)
        self.project.write_config("tables/sizes.ini", "[table]\nfrom = players\n[set]\n_name = lookup(teams.name, team)\n"
                                                      "[aggregate]\nplayers = count(*)\nname = min(_name)\n")
        self.run_pipeline({"teams": "id,name 1,Red", "players": "id,team 7,1 8,1"})
        self.run_pipeline({"teams": "id,name 1,Rose", "players": "id,team 7,1"})
        self.assert_table_rows("sizes", "1,1,Rose")
        self.assert_table_rows("players", "7,1")

    def test_keyless_snapshot_replaces_its_rows(self):
        self.start_scenario(TIPS_DDL, tips=SNAPSHOT)
        self.run_pipeline({"tips": "waiter,coins Al,1 Al,1 Bo,2"})
        self.run_pipeline({"tips": "waiter,coins Al,1 Bo,3"})
        self.assert_table_rows("tips", "Al,1 Bo,3")


class HeldFiles(ScenarioTestCase):
    def test_held_file_keeps_its_order_after_config_fix(self):
        self.start_scenario(STOCK_DDL)
        self.run_pipeline({"stock_2": "code,units A,1 B,1"}, expected_exit_code=1)
        self.run_pipeline({"stock_1": "sku,units A,2"}, expected_exit_code=1)
        self.clear_exports()
        self.run_pipeline(expected_exit_code=1)
        self.configure_sources(stock="[columns]\nsku = code | sku\n")
        self.run_pipeline()
        self.assert_table_rows("stock", "A,2 B,1")

    def test_corrected_file_need_not_have_the_columns_of_the_held_one(self):
        for source in "", SNAPSHOT:
            self.start_scenario(STOCK_DDL, stock=source)
            self.run_pipeline({"stock": "sku,units,note A,many,x"}, expected_exit_code=1)
            self.run_pipeline({"stock": "sku,units A,1"})
            self.assert_table_rows("stock", "A,1")

    def test_missing_column_holds_later_files_until_optional(self):
        self.start_scenario(STOCK_DDL)
        self.run_pipeline({"stock_1": "sku,units,note A,1,x"})
        self.run_pipeline({"stock_2": "sku,units B,1"}, expected_exit_code=1)
        self.run_pipeline({"stock_3": "sku,units C,1"}, expected_exit_code=1)
        self.assert_table_rows("stock", "A,1,x")
        self.configure_sources(stock=NO_NOTES)
        self.run_pipeline()
        self.assert_table_rows("stock", "A,1,x B,1 C,1")

    def test_children_of_a_held_file_load_when_it_is_corrected(self):
        self.start_scenario(TEAMS_DDL)
        self.run_pipeline({"teams": "number,name 1,Red", "players": "id,team 7,1", "goals": "player,minute 7,5"}, expected_exit_code=1)
        self.assert_table_rows("goals", "")
        self.run_pipeline({"teams": "id,name 1,Red"})
        self.assert_table_rows("goals", "7,5")
        self.assertEqual(self.summarize_findings(), [])

    def test_file_held_by_one_table_is_excluded_from_all(self):
        self.start_scenario("CREATE TABLE buyers (buyer text PRIMARY KEY); CREATE TABLE sales (id integer PRIMARY KEY, buyer text);")
        self.project.write_config("tables/buyers.ini", "[table]\nsource = sales\n")
        self.run_pipeline({"sales_1": "id,buyer 1,Al", "sales_2": "id,buyer x,Bo"}, expected_exit_code=1)
        self.assert_table_rows("buyers", "Al")
        self.run_pipeline({"sales_2": "id,buyer 2,Cy"})
        self.assert_table_rows("buyers", "Al Cy")

    def test_corrected_file_that_is_held_too_is_the_only_finding(self):
        self.start_scenario(STOCK_DDL)
        self.run_pipeline({"stock": "sku,units A,x"}, expected_exit_code=1)
        self.run_pipeline({"stock": "code,units A,1"}, expected_exit_code=1)
        self.assertEqual(self.summarize_findings(action="held"), [("stock.csv", "missing_column", "new")])
        self.project.run_program("stage", "--forget", "stock.csv")
        self.run_pipeline()

    def test_file_of_orphans_succeeds_once_parents_are_exported(self):
        self.start_scenario(TEAMS_DDL)
        self.run_pipeline({"players": "id,team " + " ".join(f"{n},1" for n in range(12))}, expected_exit_code=1)
        self.run_pipeline(expected_exit_code=1)
        self.run_pipeline({"teams": "id,name 1,Red"})
        self.assertEqual(self.project.query_value("SELECT count(*) FROM players"), "12")


class ChangedConfig(ScenarioTestCase):
    def test_new_encoding_corrects_values_and_keeps_the_order(self):
        self.start_scenario(STOCK_DDL)
        self.run_pipeline({"stock_2.csv": "sku,units,note\nA,1,gęsi\nB,1,gęsi\n".encode("cp1250")})
        self.run_pipeline({"stock_1": "sku,units,note A,2,new"})
        self.configure_sources(stock="[source]\nencoding = cp1250\n")
        self.run_pipeline()
        self.assert_table_rows("stock", "A,2,new B,1,gęsi")
        self.assertEqual(self.summarize_findings(), [])

    def test_new_encoding_that_changes_keys_requires_prune(self):
        self.start_scenario(STOCK_DDL)
        self.run_pipeline({"stock.csv": "sku,units\ngęsi,1\n".encode("cp1250")})
        self.configure_sources(stock="[source]\nencoding = cp1250\n")
        self.assertIn("--prune", self.run_pipeline(expected_exit_code=2))
        self.run_pipeline(prune=True)
        self.assert_table_rows("stock", "gęsi,1")

    def test_new_encoding_with_extended_keyless_file(self):
        self.start_scenario(TIPS_DDL)
        for rows in "Irenę,1\n", "Irenę,1\nBo,2\n":
            self.run_pipeline({"tips.csv": f"waiter,coins\n{rows}".encode("cp1250")})
        self.configure_sources(tips="[source]\nencoding = cp1250\n")
        self.assertIn("--every-version", self.run_pipeline(expected_exit_code=2))
        self.project.run_program("stage", "--forget", "tips.csv", "--every-version")
        (self.project.path / "data/import_manual/tips.csv").rename(self.project.path / "data/import_manual/tips_all.csv")
        self.run_pipeline(prune=True)
        self.assert_table_rows("tips", "Irenę,1 Bo,2")

    def test_another_sheet_replaces_the_first(self):
        self.start_scenario(STOCK_DDL, stock="[source]\nsheet = May\n")
        self.run_pipeline({"stock.xlsx": build_workbook(May=[["sku", "units"], ["A", 1]], June=[["sku", "units"], ["B", 2]])})
        self.configure_sources(stock="[source]\nsheet = Juin\n")
        self.assertIn("June", self.run_pipeline(expected_exit_code=2))
        self.configure_sources(stock="[source]\nsheet = June\n")
        self.assertIn("--prune", self.run_pipeline(expected_exit_code=2))
        self.run_pipeline(prune=True)
        self.assert_table_rows("stock", "B,2")

    def test_changed_alias_applies_after_export_is_deleted(self):
        self.start_scenario(STOCK_DDL, stock="[columns]\nunits = ordered\n")
        self.run_pipeline({"stock": "sku,ordered,shipped A,5,3"})
        self.clear_exports()
        self.configure_sources(stock="[columns]\nunits = shipped\n")
        self.run_pipeline()
        self.assert_table_rows("stock", "A,3")

    def test_new_table_and_a_new_column_are_filled_from_staging(self):
        self.start_scenario("CREATE TABLE stock (sku text PRIMARY KEY);")
        self.run_pipeline({"stock": "sku,units,note A,1,x"})
        self.clear_exports()
        self.project.write_file("ddl.sql", STOCK_DDL + "CREATE TABLE notes (note text PRIMARY KEY);")
        self.project.write_config("tables/notes.ini", "[table]\nsource = stock\n")
        self.assertIn("ALTER TABLE", self.run_pipeline(expected_exit_code=2))
        self.project.execute_sql("ALTER TABLE stock ADD units integer; ALTER TABLE stock ADD note text")
        self.run_pipeline()
        self.assert_table_rows("stock", "A,1,x")
        self.assert_table_rows("notes", "x")

    def test_date_order_and_timezone_apply_to_earlier_files(self):
        self.start_scenario("CREATE TABLE visits (id integer PRIMARY KEY, at timestamptz);", visits="[source]\ndates = dmy\n")
        self.run_pipeline({"visits.csv": "id,at\n1,03/04/2024 12:00\n"}, expected_exit_code=1)
        self.clear_exports()
        for zone, order, expected_time in ("UTC", "dmy", "04-03 12"), ("Asia/Tokyo", "dmy", "04-03 03"), ("UTC", "mdy", "03-04 12"):
            self.project.write_config("pipeline.ini", f"[pipeline]\ntimezone = {zone}\n")
            self.configure_sources(visits=f"[source]\ndates = {order}\n")
            self.run_pipeline()
            self.assertEqual(self.project.query_value("SELECT at FROM visits"), f"2024-{expected_time}:00:00+00:00")


if __name__ == "__main__":
    harness.main()
