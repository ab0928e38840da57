"""stage: export discovery, re-exports, config changes and --forget."""

import gzip
import io
import json
import os
import re
import shutil
import threading
import zipfile

import harness

DDL = "CREATE TABLE stock (sku text PRIMARY KEY, units integer); CREATE TABLE sales (id integer, sku text);"
MUG, JAR, POT = (f"sku,units\n{sku},1\n" for sku in ("MUG", "JAR", "POT"))
TRUNCATED_GZIP = gzip.compress(MUG.encode() * 50)[:-6]


def build_zip(*members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in members:
            archive.writestr(name, content)
    return data.getvalue()


def run_stage(project, *arguments, **options):
    return json.loads(project.run_program("stage", "--json", *arguments, **options).stdout)


def get_file_names(entries):
    return [entry["file"] for entry in entries]


def read_manifest_entries(project):
    return [entry for entry in json.loads(project.read_file("data/staging/manifest.json"))["arrivals"] if "state" not in entry]


def summarize_staged_files(project):
    """Returns (run, file, source, first cell of each row) for each manifest entry that has rows."""
    return [(entry["run"], entry["file"], entry["source"],
             " ".join(row[1] for row in harness.parse_csv(project.read_file(entry["rows"]["path"]))[1:]))
            for entry in read_manifest_entries(project) if "rows" in entry]


def list_staged_paths(project):
    return sorted(path for path in (project.path / "data/staging").glob("*/*"))


class Discovery(harness.TestCase):
    def test_staged_file_has_line_numbers_canonical_names_and_all_columns(self):
        project = self.create_project(DDL, {"stock.csv": "Código;units;note\r\nMUG;1;a,b\r\nJAR\r\n".encode("cp1252")},
                                      {"sources/stock.ini": "[columns]\nsku = Código\n"})
        result = run_stage(project)
        [entry] = read_manifest_entries(project)
        self.assertEqual(project.read_file(entry["rows"]["path"]), '_line,sku,units,note\n2,MUG,1,"a,b"\n')
        self.assertEqual(entry["headers"], ["Código", "units", "note"])
        self.assertRegex(project.read_file(entry["malformed"]["path"]), r"^line,reason,text\n3,.*JAR\n$")
        self.assertEqual((result["rows"], result["staged"][0]["malformed"]), (1, 1))
        for path in (project.path / "data/staging").rglob("*"):
            self.assertEqual(path.stat().st_mode & 0o077, 0, path)

    def test_strict_counts_a_malformed_row(self):
        self.create_project(DDL, {"stock.csv": MUG + "JAR\n"}).run_program("stage", "--strict", expected_exit_code=1)

    def test_subdirectories_and_archives_are_searched(self):
        project = self.create_project(DDL, {"2024/03/stock.csv": MUG, "stock.csv.gz": gzip.compress(JAR.encode()),
                                            "all.zip": build_zip(("in/stock.csv", POT), ("sales.csv", "id,sku\n7,MUG\n"),
                                                                 ("readme.txt", "hello"), ("Thumbs.db", "x")),
                                            "stock_may.zip": build_zip(("export.csv", MUG))})
        self.assertEqual(get_file_names(run_stage(project)["warnings"]), ["all.zip/readme.txt"])
        self.assertEqual(summarize_staged_files(project), [
            (1, "2024/03/stock.csv", "stock", "MUG"), (1, "all.zip/in/stock.csv", "stock", "POT"),
            (1, "all.zip/sales.csv", "sales", "7"), (1, "stock.csv.gz", "stock", "JAR"),
            (1, "stock_may.zip/export.csv", "stock", "MUG")])

    def test_hidden_and_temporary_files_are_silently_ignored(self):
        names = (".stock.csv", "~$stock.xlsx", "stock.csv.crdownload", "stock.csv.PART", ".git/stock.csv",
                 "Thumbs.db", "in/desktop.ini", "__MACOSX/stock.csv")
        project = self.create_project(DDL, dict.fromkeys(names, MUG))
        result = run_stage(project)
        self.assertEqual((result["staged"], result["warnings"]), ([], []))

    def test_unusual_file_names_remain_distinct_and_are_escaped(self):
        names = ["stock ç.csv", os.fsdecode(b"stock \xe7.csv"), 'stock "a"\n\x1b[2J.csv', "stock" + "x" * 246 + ".csv"]
        project = self.create_project(DDL, {name: f"sku,units\nS{i},1\n" for i, name in enumerate(names)})
        self.assertNotIn("\x1b", project.run_program("stage").stderr)
        self.assertEqual(len({file for _, file, *_ in summarize_staged_files(project)}), len(names))
        self.assertEqual(run_stage(project)["unchanged"], len(names))

    def test_symlinks_are_followed_except_cycles_and_outputs(self):
        project = self.create_project(DDL, {"in/stock.csv": MUG})
        exports = project.path / "data/import_manual"
        (exports / "stock_linked.csv").symlink_to(project.write_file("elsewhere/a.csv", JAR))
        project.write_file("data/processed/stock.csv", POT)
        for name, target in ("in/loop", ".."), ("up", ".."), ("results", "../processed"), ("self", "self"):
            (exports / name).symlink_to(target)
        run_stage(project)
        self.assertEqual(summarize_staged_files(project), [(1, "in/stock.csv", "stock", "MUG"), (1, "stock_linked.csv", "stock", "JAR")])

    def test_unopenable_file_is_held_while_it_exists(self):
        project = self.create_project(DDL, {"stock_1.csv": MUG, "all.zip": build_zip(("stock.csv", JAR))[:-30]})
        exports = project.path / "data/import_manual"
        os.mkfifo(exports / "stock_2.csv")
        (exports / "stock_3.csv").symlink_to("nowhere")
        held = get_file_names(run_stage(project, expected_exit_code=1)["held"])
        self.assertEqual(held, ["all.zip", "stock_2.csv", "stock_3.csv"])
        self.assertEqual(summarize_staged_files(project), [(1, "stock_1.csv", "stock", "MUG")])
        for name in held:
            (exports / name).unlink()
        self.assertEqual(run_stage(project)["held"], [])

    def test_unmatched_file_warns_until_deleted_or_matched(self):
        project = self.create_project(DDL, {"shelf.csv": MUG, "notes.txt": "hello"})
        for _ in range(2):
            self.assertEqual(get_file_names(run_stage(project)["warnings"]), ["notes.txt", "shelf.csv"])
        self.assertEqual([entry["run"] for entry in read_manifest_entries(project)], [1, 1])
        (project.path / "data/import_manual/notes.txt").unlink()
        project.write_config("sources/stock.ini", "[source]\nfiles = shelf*\n")
        self.assertEqual(run_stage(project)["warnings"], [])
        self.assertEqual(get_file_names(read_manifest_entries(project)), ["shelf.csv"])

    def test_threads_do_not_change_the_result(self):
        exports = {f"stock_{n}.csv": f"sku,units\nS{n % 150},1\n" for n in range(200)}
        exports["stock_big.csv"] = "sku,units\n" + "".join(f"B{n},{n}\n" for n in range(150_000))
        serial_project, parallel_project = self.create_project(DDL, exports), self.create_project(DDL, exports)
        run_stage(serial_project, "--threads", "1")
        run_stage(parallel_project, "--threads", "5")
        self.assertEqual(read_manifest_entries(serial_project), read_manifest_entries(parallel_project))
        self.assertEqual((len(read_manifest_entries(parallel_project)), len(list_staged_paths(parallel_project))), (201, 5))  # 4 packs


class Reexports(harness.TestCase):
    @harness.require_program("strace")
    def test_unchanged_exports_are_not_opened_and_staging_is_not_written(self):
        project = self.create_project(DDL, {"stock.csv": MUG, "a.zip": build_zip(("stock.csv", JAR)), "notes.txt": "hello"})
        run_stage(project)
        trace = harness.run_command("strace", "-f", "-e", "trace=openat", harness.BIN / "stage", "-C", project.path,
                                    env={"ASAN_OPTIONS": "detect_leaks=0"}).stderr
        self.assertEqual(re.findall(r'"data/((?:import_manual|staging)/[^"]+)"', trace), ["staging/manifest.json"])

    def test_rewrite_with_same_size_and_mtime_is_detected(self):
        project = self.create_project(DDL)
        for content in MUG, JAR, MUG:
            os.utime(project.write_export("stock.csv", content), (1e9, 1e9))
            run_stage(project)
        self.assertEqual([(run, rows) for run, _, _, rows in summarize_staged_files(project)], [(1, "MUG"), (2, "JAR"), (3, "MUG")])
        self.assertEqual(len(list_staged_paths(project)), 2)

    def test_unchanged_content_adds_no_manifest_entry(self):
        project = self.create_project(DDL, {"stock.csv": MUG})
        run_stage(project)
        before = project.read_file("data/staging/manifest.json")
        for apply_change in (lambda: project.write_export("stock.csv", MUG), lambda: shutil.rmtree(project.path / "data/cache"),
                             lambda: project.write_file("data/cache/exports", "torn" * 20),
                             (project.path / "data/import_manual/stock.csv").unlink, lambda: project.write_export("stock.csv", MUG)):
            apply_change()
            self.assertEqual(run_stage(project)["staged"], [])
            self.assertEqual(project.read_file("data/staging/manifest.json"), before)

    def test_only_changed_archive_members_are_restaged(self):
        project = self.create_project(DDL, {"a.zip": build_zip(("stock_1.csv", MUG), ("stock_2.csv", JAR))})
        run_stage(project)
        project.write_export("a.zip", build_zip(("stock_1.csv", MUG), ("stock_2.csv", POT)))
        self.assertEqual(get_file_names(run_stage(project)["staged"]), ["a.zip/stock_2.csv"])

    def test_corrupt_file_is_held_until_replaced(self):
        valid_zip = build_zip(("stock.csv", JAR))
        project = self.create_project(DDL, {"stock.gz": TRUNCATED_GZIP, "stock.zip": valid_zip[:-30]})
        run_stage(project, expected_exit_code=1)
        shutil.rmtree(project.path / "data/import_manual")
        self.assertEqual(get_file_names(run_stage(project, expected_exit_code=1)["held"]), ["stock.gz", "stock.zip"])
        self.assertEqual(list_staged_paths(project), [])
        project.write_export("stock.gz", gzip.compress(MUG.encode()))
        project.write_export("stock.zip", valid_zip)
        self.assertEqual(get_file_names(run_stage(project)["staged"]), ["stock.gz", "stock.zip/stock.csv"])

    def test_file_being_written_is_deferred(self):
        project = self.create_project(DDL, {"stock_1.csv": MUG})
        growing_path = project.write_export("stock_2.csv", "sku,units\n" + "JAR,1\n" * 500_000)
        stop_event = threading.Event()

        def append_rows():
            with growing_path.open("ab", buffering=0) as file:
                while not stop_event.wait(0.0002):
                    file.write(b"POT,1\n")

        writer = threading.Thread(target=append_rows)
        writer.start()
        try:  # under load, the writer may not be scheduled during a run
            deferred_result = next(result for result in (run_stage(project) for _ in range(50)) if result["waiting"])
        finally:
            stop_event.set()
            writer.join()
        self.assertEqual(deferred_result["waiting"], ["stock_2.csv"])
        self.assertNotIn("stock_2.csv", get_file_names(deferred_result["staged"]))
        self.assertEqual(run_stage(project)["rows"], growing_path.read_text().count("\n") - 1)


class ChangedConfig(harness.TestCase):
    def test_new_encoding_restages_in_order_and_reports_deleted_exports(self):
        project = self.create_project(DDL)
        for name in "stock_1.csv", "stock_2.csv":
            last_path = project.write_export(name, "sku,units\ngęsi,1\n".encode("cp1250"))
            run_stage(project)
        last_path.unlink()
        project.write_config("sources/stock.ini", "[source]\nencoding = cp1250\n")
        self.assertIn("stock_2.csv: stays as it was read", project.run_program("stage").stderr)
        self.assertEqual(summarize_staged_files(project), [(1, "stock_1.csv", "stock", "gęsi"), (2, "stock_2.csv", "stock", "gêsi")])
        self.assertEqual(run_stage(project)["not_restaged"], [])

    def test_wrong_encoding_is_reversible_after_export_is_deleted(self):
        project = self.create_project(DDL, {"stock.csv": MUG})
        run_stage(project)
        config_path = project.write_config("sources/stock.ini", "[source]\nencoding = utf-16le\n")
        run_stage(project, expected_exit_code=None)
        self.assertNotIn("MUG", [rows for *_, rows in summarize_staged_files(project)])
        shutil.rmtree(project.path / "data/import_manual")
        config_path.unlink()
        run_stage(project)
        self.assertEqual(summarize_staged_files(project), [(1, "stock.csv", "stock", "MUG")])

    def test_short_rows_are_rejected_until_the_hinted_setting_pads_them(self):
        project = self.create_project("CREATE TABLE stock (sku text PRIMARY KEY, units integer, note text);",
                                      {"stock.csv": "sku,units,note\nJAR,2\nMUG,1,chipped\nPOT,3\n"})
        project.run_stage_and_transform()
        self.assertEqual([row["line"] for row in project.read_findings(rule="malformed") if "short_rows = pad" in row["fix"]], ["2", "4"])
        project.write_config("sources/stock.ini", "[source]\nshort_rows = pad\n")
        project.run_stage_and_transform()
        self.assertEqual(project.read_processed_text("stock"), "sku,units,note\nJAR,2,\nMUG,1,chipped\nPOT,3,\n")

    def test_staged_files_follow_renamed_source_after_exports_are_deleted(self):
        project = self.create_project(DDL, {"stock.csv": MUG})
        run_stage(project)
        shutil.rmtree(project.path / "data/import_manual")
        project.write_config("sources/shelf.ini", "[source]\nfiles = stock*\n")
        project.write_config("tables/stock.ini", "[table]\nsource = shelf\n")
        run_stage(project)
        self.assertEqual(summarize_staged_files(project), [(1, "stock.csv", "shelf", "MUG")])

    def test_new_table_with_longer_name_match_receives_files(self):
        project = self.create_project(DDL, {"stock_moves.csv": MUG})
        run_stage(project)
        project.write_file("ddl.sql", DDL + "CREATE TABLE stock_moves (sku text, units integer);")
        run_stage(project)
        self.assertEqual(summarize_staged_files(project), [(1, "stock_moves.csv", "stock_moves", "MUG")])

    def test_excluded_file_keeps_its_order_when_included_again(self):
        project = self.create_project(DDL, {"stock_old.csv": MUG})
        run_stage(project)
        config_path = project.write_config("sources/stock.ini", "[source]\nfiles = stock_new*\n")
        self.assertEqual(get_file_names(run_stage(project)["warnings"]), ["stock_old.csv"])
        self.assertEqual(summarize_staged_files(project), [])
        config_path.unlink()
        run_stage(project)
        self.assertEqual(summarize_staged_files(project), [(1, "stock_old.csv", "stock", "MUG")])


class Forgetting(harness.TestCase):
    def test_staged_file_is_deleted_and_only_new_content_is_staged(self):
        project = self.create_project(DDL, {"stock_1.csv": MUG, "stock_2.csv": JAR, "stock_3.csv": MUG})
        run_stage(project)
        run_stage(project, "--forget", "stock_2.csv")
        run_stage(project, "--forget", project.path / "data/import_manual/stock_3.csv")
        shutil.rmtree(project.path / "data/cache")
        run_stage(project)
        self.assertEqual((summarize_staged_files(project), len(list_staged_paths(project))), ([(1, "stock_1.csv", "stock", "MUG")], 1))
        project.write_export("stock_2.csv", POT)
        self.assertEqual(get_file_names(run_stage(project)["staged"]), ["stock_2.csv"])

    def test_earlier_versions_are_kept_without_every_version(self):
        project = self.create_project(DDL)
        for content, exit_code in (MUG, 0), (TRUNCATED_GZIP, 1), (TRUNCATED_GZIP[:-1], 1):
            project.write_export("stock.csv", content)
            run_stage(project, expected_exit_code=exit_code)
        self.assertEqual([run_stage(project, "--forget", "stock.csv")["forgotten"] for _ in range(2)], [1, 0])
        self.assertEqual(run_stage(project)["held"], [])
        self.assertEqual(summarize_staged_files(project), [(1, "stock.csv", "stock", "MUG")])
        run_stage(project, "--forget", "stock.csv", "--every-version")
        run_stage(project)
        self.assertEqual((read_manifest_entries(project), list_staged_paths(project)), ([], []))

    def test_archive_and_an_unknown_file_can_be_forgotten(self):
        project = self.create_project(DDL, {"a.zip": build_zip(("stock_1.csv", MUG), ("stock_2.csv", JAR)), "notes.txt": "hello"})
        run_stage(project)
        for name in "a.zip", "notes.txt":
            run_stage(project, "--forget", name)
        self.assertEqual((run_stage(project)["warnings"], read_manifest_entries(project)), ([], []))

    def test_mistyped_name_gets_suggestion(self):
        project = self.create_project(DDL, {"stock_1.csv": MUG})
        run_stage(project)
        self.assertIn('"stock_1.csv"', project.run_program("stage", "--forget", "stok_1.csv", expected_exit_code=2).stderr)


class Manifest(harness.TestCase):
    def test_missing_corrupt_or_newer_manifest_fails_without_deleting_files(self):
        project = self.create_project(DDL, {"stock.csv": MUG})
        run_stage(project)
        manifest, staged_paths = project.path / "data/staging/manifest.json", list_staged_paths(project)
        text = manifest.read_text()
        for corrupt_manifest, message in ((lambda: manifest.write_text(text[:-9]), "corrupt"), (manifest.unlink, "missing"),
                                          (lambda: manifest.write_text(text.replace('"version":', '"version":9')), "newer")):
            corrupt_manifest()
            for program in "stage", "transform":
                self.assertIn(message, project.run_program(program, expected_exit_code=3).stderr)
            self.assertEqual(list_staged_paths(project), staged_paths)


if __name__ == "__main__":
    harness.main()
