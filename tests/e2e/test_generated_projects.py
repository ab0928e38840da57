"""Runs the projects of project_generator.py through the three programs, and checks invariants that hold for any project.

SLUICE_GENERATED_PROJECTS=COUNT or COUNT:FIRST_SEED selects the seeds.
"""

import os
from collections import Counter

import harness
from project_generator import generate_project

DEFAULT_PROJECT_COUNT = 12 if harness.SANITIZER else 40
MIN_SAMPLE_SIZE = 10  # a smaller run, such as one that reproduces a seed, does not check the acceptance rate


def get_seeds():
    count, _, first_seed = os.environ.get("SLUICE_GENERATED_PROJECTS", str(DEFAULT_PROJECT_COUNT)).partition(":")
    return range(int(first_seed or 0), int(first_seed or 0) + int(count))


class GeneratedProjects(harness.TestCase):
    def run_program(self, project, *command, exit_codes=(0, 1)):
        result = project.run_program(*command, expected_exit_code=None)
        self.assertIn(result.returncode, exit_codes, f"{' '.join(command)}:\n{result.stderr}")
        return result

    def assert_rows_are_accounted_for(self, project, table):
        counts = project.read_row_counts(table.name)
        self.assertEqual(counts["read"], sum(counts.values()) - counts["read"], table.name)
        self.assertEqual(counts["kept"], len(project.read_processed_rows(table.name)), table.name)
        self.assertEqual(counts["rejected"], len(project.read_findings(table=table.name, action="rejected")), table.name)

    def assert_constraints_hold(self, project, table):
        rows = project.read_processed_rows(table.name)
        for columns in filter(None, [table.key, *([column] for column in table.unique_columns)]):
            counts = Counter(tuple(row.get(column) for column in columns) for row in rows)
            self.assertEqual([values for values, count in counts.items() if count > 1 and all(values)], [], (table.name, columns))
        for column, parent in table.parents.items():
            if parent.column_types[parent.key[0]] != "numeric":  # its equal values can differ as text: 1.5 and 1.50
                parent_keys = {row[parent.key[0]] for row in project.read_processed_rows(parent.name)}
                self.assertEqual({row[column] for row in rows if row.get(column)} - parent_keys, set(), (table.name, column))

    def explain_key(self, project, table):
        rows = project.read_processed_rows(table.name)
        values = [rows[-1][column] if rows else "1" for column in table.key if column != f"valid_from_{table.name}"]
        self.run_program(project, "transform", "--explain", table.name, "--", *values, exit_codes=(0, 1, 2))

    def check_project(self, seed):
        """Returns whether transform accepted the project in every run and kept rows."""
        generated = generate_project(seed)
        project = self.create_project(generated.ddl, config=generated.config)
        for exports in generated.runs:
            for name, content in exports.items():
                project.write_export(name, content)
            for command in ["stage"], ["transform", "--threads", "1"]:
                if self.run_program(project, *command, exit_codes=(0, 1, 2)).returncode == 2:
                    return False
            for table in generated.tables:
                self.assert_rows_are_accounted_for(project, table)
                self.assert_constraints_hold(project, table)
            self.run_program(project, "load")
        harness.assert_matches_rebuild(project, "--threads", "4", "--memory", "1M")
        for table in generated.tables:
            if table.key:
                self.explain_key(project, table)
        return any(project.read_row_counts(table.name)["kept"] for table in generated.tables)

    def test_invariants_hold(self):
        seeds, unproductive_seeds = get_seeds(), []
        for seed in seeds:
            with self.subTest(SLUICE_GENERATED_PROJECTS=f"1:{seed}"):
                if not self.check_project(seed):
                    unproductive_seeds.append(seed)
            self.doCleanups()
        if len(seeds) >= MIN_SAMPLE_SIZE:
            self.assertLessEqual(len(unproductive_seeds), len(seeds) / 4, f"refused or empty: seeds {unproductive_seeds}")


class ReducedFailures(harness.TestCase):
    def test_row_with_null_key_is_kept_if_an_older_snapshot_has_it_too(self):
        project = self.create_project("CREATE TABLE a (k int UNIQUE, v int); CREATE TABLE b (k int REFERENCES a (k))",
                                      {"a_1.csv": "k,v\n,1\n5,5\n", "a_2.csv": "k,v\n,1\n2,2\n", "b.csv": "k\n2\n"},
                                      {"sources/a.ini": "[source]\nmode = snapshot\nparts = no\n"})
        project.run_stage_and_transform()
        self.assertCountEqual(project.read_processed_rows("a"), [{"k": "2", "v": "2"}, {"k": "", "v": "1"}])


if __name__ == "__main__":
    harness.main()
