"""stage: many small exports of one run share staged files, the packs."""

import os

import harness
from test_stage import DDL, get_file_names, list_staged_paths, read_manifest_entries, run_stage
from test_stage_archive import MANIFEST, get_staged_path

EXPORT_COUNT = 70  # one full pack of 64 and a partial one
EXPORTS = {f"stock_{index}.csv": f'sku,units\n"SKU,{index:03}",{index}\n' for index in range(EXPORT_COUNT)}


def read_archive_text(project):
    return "".join(path.read_text() for path in list_staged_paths(project))


class Packs(harness.TestCase):
    def stage_exports(self, extra_exports=None, **options):
        project = self.create_project(DDL, EXPORTS | (extra_exports or {}))
        run_stage(project, **options)
        return project

    def assert_stock(self, project, indexes):
        project.run_program("transform", "--rebuild")
        self.assertEqual(project.read_processed_text("stock"), "sku,units\n" + "".join(f'"SKU,{index:03}",{index}\n' for index in indexes))
        self.assertEqual(run_stage(project, "--verify")["defective"], [])

    def test_each_entry_locates_its_own_rows(self):
        long_rows = "id,sku\n" + "1,2\n" * 8000  # small as an export, but not with its line numbers
        project = self.stage_exports({"sales_1.csv": "id,sku\n1,MUG\nmalformed\n", "sales_2.csv": long_rows, "sales_3.csv": "id,sku\n3,JAR\n",
                                      "sales_4.csv": "id,sku\n3,JAR\n", "sales_5.csv": "%PDF-1.7"}, expected_exit_code=1)
        files = {entry["file"]: entry.get("rows") for entry in read_manifest_entries(project)}
        self.assertEqual((files["sales_3.csv"], files["sales_5.csv"]), (files["sales_4.csv"], None))
        self.assertNotIn("pack_bytes", files["sales_2.csv"])
        for index in range(EXPORT_COUNT):
            file = files[f"stock_{index}.csv"]
            self.assertEqual(project.read_file(file["path"])[file.get("offset", 0):][:file["bytes"]], f'_line,sku,units\n2,"SKU,{index:03}",{index}\n')
        self.assertEqual([path.parent.name for path in list_staged_paths(project)], ["sales"] * 3 + ["stock"] * 2)
        project.run_program("transform", expected_exit_code=1)  # sales_5.csv is held
        self.assertEqual(project.read_processed_text("stock").count("SKU"), EXPORT_COUNT)

    def test_packs_do_not_depend_on_the_thread_count_and_are_not_written_again(self):
        project, other = self.stage_exports(), self.create_project(DDL, EXPORTS)
        run_stage(other, "--threads", "1")
        self.assertEqual(read_manifest_entries(project), read_manifest_entries(other))
        paths = list_staged_paths(project)
        project.write_file("config/sources/stock.ini", "[source]\ndelimiter = ,\n")
        (project.path / "data/import_manual/stock_0.csv").unlink()
        self.assertEqual(len(run_stage(project)["staged"]), EXPORT_COUNT - 1)
        self.assertEqual(list_staged_paths(project), paths)
        self.assert_stock(project, range(EXPORT_COUNT))

    def test_forget_removes_the_rows_from_their_pack(self):
        project = self.stage_exports()
        forgotten = (3, *range(64, EXPORT_COUNT))
        for index in forgotten:
            run_stage(project, "--forget", f"stock_{index}.csv")
            self.assertNotIn(f"SKU,{index:03}", read_archive_text(project))
        self.assertEqual(len(list_staged_paths(project)), 1)
        self.assertEqual(run_stage(project)["staged"], [])
        self.assert_stock(project, [index for index in range(EXPORT_COUNT) if index not in forgotten])

    def test_lost_pack_is_restored_from_the_exports_that_remain(self):
        for corrupt_file in os.unlink, lambda path: os.truncate(path, 100):
            project = self.stage_exports()
            manifest = project.read_file(MANIFEST)
            corrupt_file(get_staged_path(project, "stock_0.csv"))
            run_stage(project)
            self.assertEqual(project.read_file(MANIFEST), manifest)
            corrupt_file(get_staged_path(project, "stock_65.csv"))
            (project.path / "data/import_manual/stock_65.csv").unlink()
            self.assertEqual(get_file_names(run_stage(project, expected_exit_code=3)["defective"]), ["stock_65.csv"])
            run_stage(project, "--forget", "stock_65.csv")
            self.assertNotIn("SKU,065", read_archive_text(project))
            self.assert_stock(project, [index for index in range(EXPORT_COUNT) if index != 65])

    def test_changed_byte_affects_only_its_export(self):
        project = self.stage_exports()
        path = get_staged_path(project, "stock_7.csv")
        path.write_text(path.read_text().replace("SKU,007", "SKU,700"))
        self.assertIn("is not as it was written", project.run_program("transform", expected_exit_code=3).stderr)
        run_stage(project, "--forget", "stock_8.csv")
        self.assertRegex(project.run_program("stage", "--verify", expected_exit_code=3).stderr, r"stock_7\.csv.*\n.*Do not delete.*\n.*1 staged copy is")
        run_stage(project, "--forget", "stock_7.csv")
        self.assert_stock(project, [index for index in range(EXPORT_COUNT) if index not in (7, 8)])
