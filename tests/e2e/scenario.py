"""The base class of tests that run all three programs over several nights."""

import shutil

import harness


class ScenarioTestCase(harness.TestCase):
    def start_scenario(self, ddl, **sources):
        self.project = self.create_project(ddl)
        self.configure_sources(**sources)

    def configure_sources(self, **sources):
        for name, text in sources.items():
            self.project.write_config(f"sources/{name}.ini", text)

    def clear_exports(self):
        shutil.rmtree(self.project.path / "data/import_manual")

    def run_pipeline(self, exports=None, expected_exit_code=0, prune=False):
        """Writes `exports`, runs the three programs, compares with a rebuild, and returns their stderr.

        A name without an extension is a CSV file whose content has spaces in place of newlines.
        """
        for name, content in (exports or {}).items():
            if "." not in name:
                name, content = f"{name}.csv", content.replace(" ", "\n") + "\n"
            self.project.write_export(name, content)
        transform_result = self.project.run_stage_and_transform(expected_exit_code=None)
        load_result = self.project.run_program("load", *["--prune"] * prune, expected_exit_code=None)
        stderr = transform_result.stderr + load_result.stderr
        self.assertEqual(max(transform_result.returncode, load_result.returncode), expected_exit_code, stderr)
        harness.assert_matches_rebuild(self.project)
        return stderr

    def assert_table_rows(self, table, rows, processed=None):
        """Asserts that the warehouse has `rows`, and that the processed file has `processed` (default: `rows`)."""
        def format_rows(actual_rows):
            return sorted(",".join(cell or "" for cell in row).rstrip(",") for row in actual_rows)

        self.assertEqual(format_rows(self.project.query_rows(f"SELECT * FROM {table}")), sorted(rows.split()))
        self.assertEqual(format_rows([cell.removesuffix(".00") for cell in row.values()] for row in self.project.read_processed_rows(table)),
                         sorted((rows if processed is None else processed).split()))

    def summarize_findings(self, **filters):
        return [(row["file"], row["rule"], row["status"]) for row in self.project.read_findings(**filters)]
