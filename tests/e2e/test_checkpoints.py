"""What transform reads, stores and logs when it resumes a table from its checkpoint. Each night is compared with a rebuild."""

import json

import harness
from test_checkpoint_histories import parse_build_log
from test_fault_injection import run_traced

ITEMS_DDL = "CREATE TABLE items (id integer PRIMARY KEY, note text);"
OWNED_ITEMS_DDL = """CREATE TABLE owners (id integer PRIMARY KEY);
                     CREATE TABLE items (id integer PRIMARY KEY, owner integer REFERENCES owners, note text);"""
LINES_DDL = "CREATE TABLE items (id integer, line integer, note text, PRIMARY KEY (id, line));"
SNAPSHOT_CONFIG = {"sources/items.ini": "[source]\nmode = snapshot\nparts = no\n"}
EDITS_CONFIG = {"tables/items.ini": "[table]\nsource = items | edits\n", "sources/items.ini": "[source]\n", "sources/edits.ini": "[source]\n"}
TWO_SOURCES_CONFIG = EDITS_CONFIG | SNAPSHOT_CONFIG
FIRST_OWNER = {"owners_1.csv": "id\n1\n"}
LATE_OWNER = {"owners_2.csv": "id\n9\n"}


class CheckpointTestCase(harness.TestCase):
    def stage_exports(self, project, exports):
        for name, content in exports.items():
            project.write_export(name, content)
        self.assertIn(project.run_program("stage", expected_exit_code=None).returncode, (0, 1))
        for name in exports:
            (project.path / "data/import_manual" / name).unlink(missing_ok=True)

    def run_night(self, project, exports, *arguments):
        """Returns the result of parse_build_log()."""
        self.stage_exports(project, exports)
        result = project.run_program("transform", "--verbose", *arguments, expected_exit_code=None)
        self.assertIn(result.returncode, (0, 1), result.stderr)
        return parse_build_log(result.stderr)

    def create_history(self, ddl, nights, config=None):
        project = self.create_project(ddl, config=config)
        for exports in nights:
            self.run_night(project, exports)
        return project

    def assert_outcome(self, project, exports, expected_outcome, *arguments):
        """Runs one more night, and checks how it built the table `items`."""
        outcomes = self.run_night(project, exports, *arguments)
        harness.assert_matches_rebuild(project)
        self.assertEqual(outcomes["items"], expected_outcome)

    def list_opened_exports(self, project, exports):
        """Runs one more night, and returns the names of the exports whose staged rows transform opened."""
        self.stage_exports(project, exports)
        result, trace = run_traced(project, "transform", "-e", "trace=?open,openat", arguments=["--verbose"])
        self.assertEqual(parse_build_log(result.stderr)["items"], "resumed")
        harness.assert_matches_rebuild(project)
        return sorted(name for name, path in list_staged_paths(project).items() if path in trace)


def list_staged_paths(project):
    """Returns the path of each export's staged rows, by the export's name."""
    manifest = json.loads(project.read_file("data/staging/manifest.json"))
    return {entry["file"]: entry["rows"]["path"] for entry in manifest["arrivals"]}


class RebuildReasons(CheckpointTestCase):
    FIRST = {"items_1.csv": "id,note\n1,a\n"}
    SECOND = {"items_2.csv": "id,note\n1,b\n"}

    def test_options(self):
        project = self.create_history(ITEMS_DDL, [self.FIRST])
        self.assert_outcome(project, {}, "rebuilt: --rebuild is given", "--rebuild")
        self.assert_outcome(project, {}, "rebuilt: --explain needs every version", "--explain", "items", "1")

    def test_tables_without_checkpoint(self):
        project = self.create_project(ITEMS_DDL + """CREATE TABLE copies (id integer); CREATE TABLE unfed (id integer); CREATE TABLE levels (level integer);
                                                     CREATE TABLE nodes (id integer PRIMARY KEY, parent integer REFERENCES nodes);""",
                                      config={"tables/copies.ini": "[table]\nfrom = items\n", "sources/levels.ini": "[source]\nmode = snapshot\n"})
        self.assertEqual(self.run_night(project, self.FIRST | {"nodes.csv": "id,parent\n1,1\n", "levels.csv": "level\n1\n"}), {
            "items": "rebuilt: it has no checkpoint", "copies": "rebuilt: it is made from other tables", "unfed": "rebuilt: it has no files",
            "levels": "rebuilt: it is a snapshot without a key", "nodes": "rebuilt: it refers to itself"})

    def test_changed_rules(self):
        project = self.create_history(ITEMS_DDL, [self.FIRST])
        project.write_config("tables/items.ini", "[table]\nwhere = id > 1\n")
        self.assert_outcome(project, self.SECOND, "rebuilt: its rules, its columns or the program changed")

    def test_edited_processed_file(self):
        project = self.create_history(ITEMS_DDL, [self.FIRST])
        project.write_file("data/processed/items.csv", "id,note\n1,z\n")
        self.assert_outcome(project, {"items_2.csv": "id,note\n2,b\n"}, "rebuilt: its checkpoint is corrupt, or does not match its processed file")

    def test_forgotten_file(self):
        project = self.create_history(ITEMS_DDL, [self.FIRST, self.SECOND])
        project.run_program("stage", "--forget", "items_2.csv")
        self.assert_outcome(project, {}, "rebuilt: an earlier file was dropped, held back, staged again or regrouped")

    def test_removed_parent_row(self):
        project = self.create_history(OWNED_ITEMS_DDL, [FIRST_OWNER | LATE_OWNER | {"items.csv": "id,owner,note\n1,1,a\n2,9,b\n"}])
        project.run_program("stage", "--forget", "owners_2.csv")
        self.assert_outcome(project, {}, "rebuilt: a row that its earlier rows refer to or look up has changed")

    def test_late_parent_of_redelivered_file_without_key(self):
        ddl = "CREATE TABLE owners (id integer PRIMARY KEY); CREATE TABLE items (owner integer REFERENCES owners);"
        project = self.create_history(ddl, [FIRST_OWNER | {"items.csv": "owner\n1\n9\n"}, {"items.csv": "owner\n1\n1\n"}])
        self.assert_outcome(project, LATE_OWNER, "rebuilt: a parent came late for a file that came again")

    def test_late_parent_of_partly_repeated_group(self):
        ddl = "CREATE TABLE owners (id integer PRIMARY KEY); CREATE TABLE items (id integer, owner integer REFERENCES owners, PRIMARY KEY (id, owner));"
        project = self.create_history(ddl, [FIRST_OWNER | {"items_1.csv": "id,owner\n1,1\n1,9\n"}, {"items_2.csv": "id,owner\n1,1\n"}])
        self.assert_outcome(project, LATE_OWNER, "rebuilt: a parent came late for a file that later files may repeat in part")

    def test_second_file_that_replaces_groups(self):
        project = self.create_history(LINES_DDL, [{"items_1.csv": "id,line,note\n1,1,a\n"}], {"tables/items.ini": "[table]\nreplace_by = id\n"})
        self.assert_outcome(project, {"items_2.csv": "id,line,note\n1,2,b\n"}, "rebuilt: its rows form other groups")

    def test_released_hold(self):
        project = self.create_history(ITEMS_DDL, [self.FIRST, {"edits.csv": "id\n1\n"}], EDITS_CONFIG)
        self.assert_outcome(project, {"items_3.csv": "id,note\n1,c\n"}, "rebuilt: an earlier file is newly held back, or no longer")

    def test_late_parent_of_last_change_in_snapshot(self):
        ddl = """CREATE TABLE owners (id integer PRIMARY KEY);
                 CREATE TABLE items (id integer, owner integer REFERENCES owners, changed integer, valid_from integer, valid_to integer, PRIMARY KEY (id, valid_from));"""
        project = self.create_history(ddl, [FIRST_OWNER | {"items.csv": "id,owner,changed\n1,1,1\n2,9,2\n"}],
                                      SNAPSHOT_CONFIG | {"tables/items.ini": "[table]\nkey = id\nlatest = changed\nhistory = valid_from | valid_to\n"})
        self.assert_outcome(project, LATE_OWNER, "rebuilt: an earlier snapshot ends at another time")

    def test_unique_value_of_revised_row(self):
        project = self.create_history("CREATE TABLE items (id integer PRIMARY KEY, note text UNIQUE);", [self.FIRST, self.SECOND])
        self.assert_outcome(project, {"items_3.csv": "id,note\n2,b\n"}, "rebuilt: a revised row competes for a UNIQUE value")

    def test_file_without_column_of_dropped_row(self):
        project = self.create_history(ITEMS_DDL, [self.FIRST, self.SECOND], EDITS_CONFIG)
        self.assert_outcome(project, {"edits.csv": "id\n2\n"}, "rebuilt: a file lacks a column that replaced rows had")


class ResumedNights(CheckpointTestCase):
    def test_only_new_staged_file_is_opened(self):
        project = self.create_history(ITEMS_DDL, [{"items_1.csv": "id,note\n1,a\ninvalid,b\n"}, {"items_2.csv": "id,note\n1,c\n"}])
        self.assertEqual(self.list_opened_exports(project, {"items_3.csv": "id,note\n2,d\n"}), ["items_3.csv"])

    def test_repeated_accepted_orphan_is_never_counted_as_orphan(self):
        config = {"corrections.csv": "table,column,value,key,action,replacement\nitems,owner,9,,accept,\n"}
        nights = [{"items.csv": f"id,owner,note\n1,9,a\n2,1,{note}\n"} for note in "abcd"]
        project = self.create_history(OWNED_ITEMS_DDL, [FIRST_OWNER, *nights], config)
        self.assertNotIn("refer to rows that are missing", project.read_file("reports/summary.json"))
        harness.assert_matches_rebuild(project)

    def test_growing_parent_leaves_child_unchanged(self):
        project = self.create_history(OWNED_ITEMS_DDL, [FIRST_OWNER | {"items.csv": "id,owner,note\n1,1,a\n2,5,orphan\n"}])
        self.assert_outcome(project, LATE_OWNER, "unchanged")

    def test_late_parent_rereads_only_file_with_its_orphans(self):
        exports = {f"items_{number}.csv": f"id,owner,note\n{number},1,a\n1{number},{owner},b\n" for number, owner in enumerate([1, 9, 5])}
        project = self.create_history(OWNED_ITEMS_DDL, [FIRST_OWNER | exports])
        self.assertEqual(self.list_opened_exports(project, LATE_OWNER), ["items_1.csv", "owners_2.csv"])

    def test_checkpoint_grows_only_by_statistics_of_each_full_export(self):
        ddl, warning = "CREATE TABLE items (id integer PRIMARY KEY, amount integer);", "[warn]\nis_positive = amount > 0\n"
        rows = "id,amount\n1,invalid\n2,invalid\n" + "".join(f"{key},{key % 2}\n" for key in range(10, 1010))
        for mode in "changes", "snapshot":
            with self.subTest(mode=mode):
                project, sizes = self.create_project(ddl, config={"tables/items.ini": warning, "sources/items.ini": f"[source]\nmode = {mode}\n"}), []
                for night in range(10):
                    outcome = self.run_night(project, {f"items_{night}.csv": rows + f"3,{night + 1}\n"})["items"]
                    sizes.append((project.path / "data/cache/checkpoint-items.csv").stat().st_size)
                self.assertEqual(outcome, "resumed")
                self.assertLess((sizes[9] - sizes[4]) / 5, 1000, sizes)  # a copy of the 500 rows with warnings has over 15,000 bytes


class CacheFiles(CheckpointTestCase):
    def create_shared_source_project(self):
        """`audits` holds items_2.csv, which `items` has read by then. So `items` also has a provisional checkpoint."""
        project = self.create_history(ITEMS_DDL + "CREATE TABLE audits (id integer PRIMARY KEY REFERENCES items, audit integer NOT NULL);", [
            {"items_1.csv": "id,note,audit\n1,secret,1\n2,b,1\ninvalid secret,c,1\n"}, {"items_2.csv": "id,note,audit\n" + "3,withheld,invalid\n" * 12}],
            {"tables/audits.ini": "[table]\nsource = items\n"})
        return project

    def list_cache_files(self, project, content=b""):
        return sorted(path.name for path in (project.path / "data/cache").iterdir() if content in path.read_bytes())

    def test_temporary_files_of_a_killed_run_are_removed_though_their_table_is_unchanged(self):
        project = self.create_history(ITEMS_DDL, [{"items_1.csv": "id,note\n1,a\n"}])
        leftovers = [project.path / "data/processed/.items.csv.new", project.path / "data/cache/.checkpoint-items.csv.new"]
        for path in leftovers:
            path.write_text("partial")
        project.run_program("transform")
        self.assertEqual([path for path in leftovers if path.exists()], [])

    def test_table_that_is_built_twice_resumes_both_times(self):
        self.assert_outcome(self.create_shared_source_project(), {"items_3.csv": "id,note,audit\n4,d,1\n"}, "resumed")

    def test_hold_from_first_of_two_builds_is_part_of_cached_result(self):
        """limits_2.csv makes `items` hold its file, before `audits` holds limits_2.csv."""
        ddl = """CREATE TABLE limits (id integer PRIMARY KEY, maximum integer); CREATE TABLE items (id integer PRIMARY KEY, kind integer);
                 CREATE TABLE audits (id integer PRIMARY KEY, audit integer, item integer REFERENCES items);"""
        config = {"tables/audits.ini": "[table]\nsource = limits\n", "tables/items.ini": "[check]\nis_small = id < lookup(limits.maximum, id => kind)\n"}
        project = self.create_history(ddl, [{"limits_1.csv": "id,maximum,audit,item\n1,99,1,\n",
                                             "items.csv": "id,kind\n" + "".join(f"{key},1\n" for key in range(20))}], config)
        self.run_night(project, {"limits_2.csv": "id,maximum,audit,item\n" + "1,0,invalid,\n" * 12})
        harness.assert_matches_rebuild(project)
        project.run_program("stage", "--forget", "limits_2.csv")
        self.run_night(project, {})
        harness.assert_matches_rebuild(project)
        self.assertEqual(project.read_row_counts("items")["kept"], 20)

    def test_provisional_checkpoint_does_not_select_result_of_other_rules(self):
        """The first build of `items` has the same rows under the new rules, and the second finds its parent's keys unchanged."""
        ddl = OWNED_ITEMS_DDL + "CREATE TABLE audits (id integer PRIMARY KEY, audit integer, item integer REFERENCES items);"
        project = self.create_history(ddl, [{"owners_1.csv": "id,audit,item\n1,1,\n", "items.csv": "id,owner,note\n1,1,a\n"}],
                                      {"tables/audits.ini": "[table]\nsource = owners\n"})
        project.write_config("tables/items.ini", "[table]\nwhere = id > 0\n")
        self.run_night(project, {"owners_2.csv": "id,audit,item\n" + "2,invalid,\n" * 12})
        harness.assert_matches_rebuild(project)

    def test_forgotten_values_remain_only_in_previous_files(self):
        project = self.create_shared_source_project()
        self.run_night(project, {"items_3.csv": "id,note,audit\n1,revised,1\n"})
        for name, value in ("items_1.csv", b"secret"), ("items_2.csv", b"withheld"):
            self.assertNotEqual(self.list_cache_files(project, value), [])
            project.run_program("stage", "--forget", name)
            self.run_night(project, {})
            self.assertEqual([name for name in self.list_cache_files(project, value) if not name.startswith("previous-")], [])

    def test_files_of_removed_table_are_removed(self):
        project = self.create_shared_source_project()
        self.assertIn("provisional-items.csv", self.list_cache_files(project))
        project.write_file("ddl.sql", "CREATE TABLE audits (id integer PRIMARY KEY, audit integer);")
        self.run_night(project, {})
        self.assertEqual([name for name in self.list_cache_files(project) if "items" in name], [])


class DroppedVersions(CheckpointTestCase):
    def test_orphan_that_gets_its_parent_is_compared_for_truncation(self):
        project = self.create_history(OWNED_ITEMS_DDL, [FIRST_OWNER | {"items_1.csv": "id,owner,note\n1,1,complete\n"},
                                                        {"items_2.csv": "id,owner,note\n2,1,b\n1,9,compl"},
                                                        {"items_3.csv": "id,owner,note\n1,1,revised\n"}])
        self.assert_outcome(project, LATE_OWNER, "resumed")
        self.assertEqual(project.read_row_counts("items")["rejected"], 1)

    def test_late_parent_revives_row_of_old_snapshot_whose_key_is_rejected_since(self):
        nights = [FIRST_OWNER | {"items.csv": "id,owner,note\n1,9,first\n2,1,a\n"}]
        nights += [{"items.csv": f"id,owner,note\n1,invalid,b\n2,1,{note}\n"} for note in "bcd"]
        project = self.create_history(OWNED_ITEMS_DDL, nights, SNAPSHOT_CONFIG)
        self.assert_outcome(project, LATE_OWNER, "resumed")
        self.assertEqual(project.read_processed_text("items"), "id,owner,note\n1,9,first\n2,1,d\n")

    def test_row_that_left_older_snapshots_has_no_column_to_lose(self):
        project = self.create_history(ITEMS_DDL, [{"items.csv": "id,note\n1,a\n2,a\n"}], TWO_SOURCES_CONFIG)
        for note in "bc":
            self.stage_exports(project, {"items.csv": f"id,note\n2,{note}\n"})
        self.assert_outcome(project, {"edits.csv": "id\n1\n"}, "resumed")
        self.assertEqual(project.read_findings(action="held"), [])

    def test_row_that_truncates_row_of_old_snapshot_stays_rejected(self):
        project = self.create_history(ITEMS_DDL, [{"items.csv": "id,note\n1,complete\n"}, {"edits.csv": "id,note\n2,b\n1,compl"}], TWO_SOURCES_CONFIG)
        for note in "bcde":
            self.assert_outcome(project, {"items.csv": f"id,note\n1,{note}\n"}, "resumed")
            self.assertEqual(project.read_row_counts("items")["rejected"], 1)

    def test_previous_snapshot_does_not_revive_row_that_its_group_replaces(self):
        nights = [{"items.csv": f"id,line,note\n1,1,{note}\n1,2,{note}\n"} for note in "abc"]
        config = TWO_SOURCES_CONFIG | {"tables/items.ini": "[table]\nsource = items | edits\nreplace_by = id\n"}
        project = self.create_history(LINES_DDL, nights, config)
        self.assert_outcome(project, {"edits.csv": "id,line,note\n1,1,d\n"}, "resumed")
        self.assertEqual(project.read_processed_text("items"), "id,line,note\n1,1,d\n")

    def test_previous_snapshot_does_not_revive_replaced_row_whose_key_is_rejected_in_another_group(self):
        nights = [{"items.csv": f"id,batch,amount\n1,1,{amount}\n1,2,invalid\n"} for amount in range(2)]
        config = TWO_SOURCES_CONFIG | {"tables/items.ini": "[table]\nsource = items | edits\nreplace_by = batch\n"}
        project = self.create_history("CREATE TABLE items (id integer PRIMARY KEY, batch integer, amount integer);", nights, config)
        self.assert_outcome(project, {"edits.csv": "id,batch,amount\n2,1,5\n"}, "resumed")
        self.assertEqual(project.read_processed_text("items"), "id,batch,amount\n2,1,5\n")

    def test_fallback_returns_after_its_group_was_replaced(self):
        header = "id,line,note\n1,1,a\n"
        nights = [{"items.csv": header + "1,2,5\n"}, {"items.csv": header + "1,2,invalid\n"}, {"edits.csv": header}]
        config = TWO_SOURCES_CONFIG | {"tables/items.ini": "[table]\nsource = items | edits\nreplace_by = id\n[check]\nis_valid = note <> 'invalid'\n"}
        project = self.create_history(LINES_DDL, nights, config)
        self.assert_outcome(project, {"items.csv": header + "1,2,invalid\n2,1,b\n"}, "resumed")
        self.assertEqual(project.read_processed_text("items"), header + "1,2,5\n2,1,b\n")

    def create_group_history(self, nights):
        exports = [{f"items_{night}.csv": "id,line,changed,note\n" + rows} for night, rows in enumerate(nights)]
        return self.create_history("CREATE TABLE items (id integer, line integer, changed integer, note text CHECK (note <> 'invalid'), PRIMARY KEY (id, line));",
                                   exports, {"tables/items.ini": "[table]\nreplace_by = id\nlatest = changed\n"})

    def test_truncated_row_falls_back_on_newest_complete_version_of_its_group(self):
        project = self.create_group_history(["1,1,7,first\n", "1,1,5,second\n1,2,9,b\n"])
        self.assert_outcome(project, {"items_2.csv": "id,line,changed,note\n1,2,10,b\n1,1,10,sec"}, "resumed")
        self.assertEqual(project.read_processed_text("items"), "id,line,changed,note\n1,1,5,second\n1,2,10,b\n")

    def test_last_row_of_obsolete_version_is_not_compared_for_truncation(self):
        project = self.create_group_history(["1,1,1,complete\n1,2,8,b\n", "1,2,5,b\n", "1,1,2,compl"])
        self.assert_outcome(project, {"items_3.csv": "id,line,changed,note\n1,1,9,c\n1,2,invalid,c\n"}, "resumed")

    def test_rejected_row_of_obsolete_version_stays_superseded_after_truncated_row(self):
        project = self.create_group_history(["1,1,7,invalid\n1,2,7,b\n", "1,1,5,second\n1,2,9,b\n"])
        self.assert_outcome(project, {"items_2.csv": "id,line,changed,note\n1,2,10,b\n1,1,10,sec"}, "resumed")
        self.assertEqual([finding["status"] for finding in project.read_findings(rule="check")], ["superseded"])

    def test_elements_of_older_snapshots_do_not_decide_groups(self):
        project = self.create_history(LINES_DDL, [{"items.jsonl": '{"id": 1, "note": "a", "lines": [{"id": 2, "line": 1}]}\n'}],
                                      SNAPSHOT_CONFIG | {"tables/items.ini": "[table]\nunnest = lines\n"})
        for note in "bcd":
            self.run_night(project, {"items.jsonl": "".join(json.dumps({"id": 1, "note": note, "lines": [{"line": line}]}) + "\n" for line in (1, 2))})
            harness.assert_matches_rebuild(project)
        self.assertEqual(project.read_processed_text("items"), "id,line,note\n1,2,d\n")

    def test_row_that_wins_as_its_key_leaves_another_group_may_lose_column(self):
        header = "id,batch,changed,note\n"
        project = self.create_history("CREATE TABLE items (id integer PRIMARY KEY, batch integer, changed integer, note text);", [
            {"items_1.csv": header + "1,1,1,a\n", "items_2.csv": header + "1,2,9,b\n3,1,2,b\n"}, {"edits.csv": "id,batch,changed\n1,1,3\n"}],
            {"sources/edits.ini": "[source]\n", "tables/items.ini": "[table]\nsource = items | edits\nreplace_by = batch\nlatest = changed\nwhere = changed <> 9\n"})
        self.assert_outcome(project, {"items_4.csv": header + "2,2,10,c\n"}, "rebuilt: a file lacks a column that replaced rows had")
        self.assertEqual([finding["file"] for finding in project.read_findings(action="held")], ["edits.csv"])


if __name__ == "__main__":
    harness.main()
