"""stage: the order of exports, the integrity of staged files, and snapshots in parts."""

import json
import os
import random
import shutil

import harness
from test_stage import DDL, JAR, MUG, POT, build_zip, get_file_names, read_manifest_entries, run_stage, summarize_staged_files

MANIFEST = "data/staging/manifest.json"
URN = "sku,units\nURN,1\n"


def get_staged_path(project, name, kind="rows"):
    return project.path / next(entry[kind]["path"] for entry in read_manifest_entries(project) if entry["file"] == name)


def read_tree(project):
    return {path: path.read_bytes() for path in project.path.rglob("*") if path.is_file()}


class Order(harness.TestCase):
    def test_digits_are_numbers_and_copies_follow_their_original(self):
        names = ["a/stock.csv", "a (1)/stock.csv", "a9/stock.csv", "a10/stock.csv", "stock.csv", "stock (1).csv", "stock (2).csv",
                 "stock (10).csv", "stock - Copy.csv", "stock - Copy (2).csv", "stock(1).csv", "stock_0.csv", "stock_09.csv", "stock_9.csv",
                 "stock_9 (1).csv", "stock_10.csv", f"stock_{10 ** 30 - 1}.csv", f"stock_{10 ** 30}.csv"]
        members = ["stock.csv", "stock (1).csv", "stock_9.csv", "stock_10.csv"]
        archive = build_zip(*((member, MUG) for member in reversed(members)))
        project = self.create_project(DDL, dict.fromkeys(random.Random(1).sample(names, len(names)), MUG) | {"z.zip": archive, "z (1).zip": archive})
        run_stage(project)
        self.assertEqual(get_file_names(read_manifest_entries(project)),
                         names + [f"{name}/{member}" for name in ("z.zip", "z (1).zip") for member in members])

    def test_version_1_manifest_is_reordered_when_opened(self):
        project = self.create_project(DDL, {"stock_9.csv": "sku,units\nMUG,9\n", "stock_10.csv": "sku,units\nMUG,10\n"})
        run_stage(project)
        manifest = json.loads(project.read_file(MANIFEST))
        entries = sorted(manifest["arrivals"], key=lambda entry: entry["file"])
        project.write_file(MANIFEST, json.dumps({"version": 1, "runs": manifest["runs"], "arrivals": entries}))
        project.run_program("transform")
        self.assertEqual(project.read_processed_text("stock"), "sku,units\nMUG,10\n")


class Integrity(harness.TestCase):
    def test_missing_or_resized_file_is_restored_or_reported_on_every_run(self):
        for kind, corrupt_file, defect in (("rows", os.unlink, "is missing"), ("malformed", os.unlink, "is missing"),
                                           ("rows", lambda path: os.truncate(path, 3), "has the wrong size")):
            project = self.create_project(DDL, {"stock_1.csv": MUG + "JAR\n"})
            run_stage(project)
            path, manifest = get_staged_path(project, "stock_1.csv", kind), project.read_file(MANIFEST)
            content = path.read_bytes()
            corrupt_file(path)
            run_stage(project)
            self.assertEqual((path.read_bytes(), project.read_file(MANIFEST)), (content, manifest))
            corrupt_file(path)
            (project.path / "data/import_manual/stock_1.csv").unlink()
            project.write_export("stock_2.csv", POT)
            for _ in range(2):
                self.assertRegex(project.run_program("stage", expected_exit_code=3).stderr, f"{path.name} {defect}.*stock_1.csv.*\n.*backup.*--forget")
            self.assertEqual(get_file_names(read_manifest_entries(project)), ["stock_1.csv", "stock_2.csv"])
            run_stage(project, "--forget", "stock_1.csv")
            self.assertEqual(run_stage(project)["defective"], [])

    def test_lost_earlier_version_is_reported(self):
        project = self.create_project(DDL, {"stock.csv": MUG})
        run_stage(project)
        get_staged_path(project, "stock.csv").unlink()
        project.write_export("stock.csv", JAR)
        self.assertIn("--every-version", project.run_program("stage", expected_exit_code=3).stderr)

    def test_verify_finds_a_changed_byte_and_changes_nothing(self):
        project = self.create_project(DDL, {"stock_1.csv": MUG, "stock_2.csv": JAR, "stock_3.csv": MUG})
        run_stage(project, "--verify", expected_exit_code=2)
        run_stage(project)
        self.assertEqual(run_stage(project, "--verify")["checked"], 2)
        path = get_staged_path(project, "stock_2.csv")
        path.write_bytes(path.read_bytes().replace(b"JAR", b"JAM"))
        project.write_export("stock_4.csv", POT)
        before = read_tree(project)
        self.assertEqual(get_file_names(run_stage(project, "--verify", "--threads", "2", expected_exit_code=3)["defective"]), ["stock_2.csv"])
        self.assertEqual(read_tree(project), before)
        path.unlink()
        run_stage(project)
        self.assertEqual(run_stage(project, "--verify")["checked"], 3)


class SnapshotParts(harness.TestCase):
    def start_snapshot(self, settings="parts = yes", exports=None):
        self.project = self.create_project(DDL, exports or {"stock_1.csv": MUG, "stock_2.csv": JAR},
                                           {"sources/stock.ini": f"[source]\nmode = snapshot\n{settings}\n"})
        self.stage_twice()

    def stage_twice(self, exports=None, expected_exit_code=0):
        """Stages `exports` without a cache, and asserts that further runs change nothing. Returns the first result."""
        for name, content in (exports or {}).items():
            self.project.write_export(name, content)
        shutil.rmtree(self.project.path / "data/cache", ignore_errors=True)
        result = run_stage(self.project, expected_exit_code=expected_exit_code)
        manifest = self.project.read_file(MANIFEST)
        for _ in range(2):
            run_stage(self.project, expected_exit_code=expected_exit_code)
            self.assertEqual(self.project.read_file(MANIFEST), manifest)
            shutil.rmtree(self.project.path / "data/cache")
        return result

    def get_newest_rows(self):
        staged = summarize_staged_files(self.project)
        return [rows for run, _, _, rows in staged if run == staged[-1][0]]

    def test_rewritten_unchanged_part_joins_the_new_run(self):
        for settings, expected in ("parts = yes", ["JAR"]), ("", ["JAR"]), ("parts = no", []):
            self.start_snapshot(settings)
            for content, sku in (POT, "POT"), (URN, "URN"):
                self.stage_twice({"stock_1.csv": content, "stock_2.csv": JAR})
                self.assertEqual(self.get_newest_rows(), [sku, *expected], settings)
            self.assertEqual(len(list((self.project.path / "data/staging/stock").iterdir())), 4)

    def test_unchanged_archive_member_joins_the_new_run(self):
        self.start_snapshot(exports={"a.zip": build_zip(("stock_1.csv", MUG), ("stock_2.csv", JAR), ("stock_3.csv", URN))})
        self.stage_twice({"a.zip": build_zip(("stock_1.csv", POT), ("stock_2.csv", JAR))})
        self.assertEqual(self.get_newest_rows(), ["POT", "JAR"])

    def test_part_that_was_not_rewritten_is_held_until_touched_or_removed(self):
        for resolve_hold, expected in (os.utime, ["POT", "JAR"]), (os.unlink, ["POT"]):
            self.start_snapshot()
            self.assertEqual(self.stage_twice({"stock_1.csv": MUG, "stock_2.csv": JAR})["reentered"], [])
            for content in URN, POT:
                self.assertEqual(get_file_names(self.stage_twice({"stock_1.csv": content}, expected_exit_code=1)["held"]), ["stock_2.csv"])
            resolve_hold(self.project.path / "data/import_manual/stock_2.csv")
            self.stage_twice()
            self.assertEqual(self.get_newest_rows(), expected)

    def test_parts_that_change_in_separate_runs_are_held(self):
        self.start_snapshot()
        self.stage_twice({"stock_1.csv": POT}, expected_exit_code=1)
        self.assertEqual(get_file_names(self.stage_twice({"stock_2.csv": URN}, expected_exit_code=1)["held"]), ["stock_1.csv"])

    def test_file_that_was_not_rewritten_is_omitted_if_parts_is_unset(self):
        self.start_snapshot("")
        self.assertEqual(self.stage_twice({"stock_1.csv": POT})["omitted"], ["stock_2.csv"])
        self.stage_twice({"stock_2.csv": JAR})
        self.assertEqual(self.get_newest_rows(), ["POT"])

    def test_parts_under_new_names_or_moved_to_a_subdirectory_are_not_held(self):
        self.start_snapshot()
        exports = self.project.path / "data/import_manual"
        (exports / "old").mkdir()
        for name in "stock_1.csv", "stock_2.csv":
            (exports / name).rename(exports / "old" / name)
        self.stage_twice({"stock_1.csv": POT, "stock_2.csv": URN})
        self.assertEqual(self.get_newest_rows(), ["POT", "URN"])
        self.stage_twice({"stock_may_1.csv": MUG})
        self.assertEqual(self.get_newest_rows(), ["MUG"])

    def test_forgotten_part_is_not_entered_again(self):
        self.start_snapshot()
        self.stage_twice({"stock_1.csv": POT, "stock_2.csv": JAR})
        run_stage(self.project, "--forget", "stock_2.csv")
        self.stage_twice({"stock_1.csv": URN, "stock_2.csv": JAR})
        self.assertEqual(self.get_newest_rows(), ["URN"])

    def test_part_without_a_recorded_mtime_is_compared_with_its_run(self):
        for mtime, exit_code, expected in (4e9, 0, ["POT", "JAR"]), (1e9, 1, ["POT"]):
            self.start_snapshot("parts = no")
            self.project.write_config("sources/stock.ini", "[source]\nmode = snapshot\nparts = yes\n")
            os.utime(self.project.path / "data/import_manual/stock_2.csv", (mtime, mtime))
            self.stage_twice({"stock_1.csv": POT}, expected_exit_code=exit_code)
            self.assertEqual(self.get_newest_rows(), expected)


if __name__ == "__main__":
    harness.main()
