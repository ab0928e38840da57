"""Findings over several runs: repeated faults, corrected files, and cells that must stay out of the reports."""

import random
from collections import Counter

import harness

KEYED_DDL = "CREATE TABLE t (id int PRIMARY KEY, n int);"
KEYLESS_DDL = "CREATE TABLE t (id int, n int);"
WARNING_RULE = "[warn]\nsmall = n < 100\n"


def format_export(rows, header="id,n"):
    return "".join(f"{line}\n" for line in [header, *rows])


def is_valid(row):
    return len(cells := row.split(",")) == 2 and all(map(str.isdigit, cells))


def predict_rejections(deliveries):
    """Models a keyed table whose faulty keys never have a valid row. `deliveries` has one (name, rows) for each run."""
    first_runs, locations = {}, {}
    for run, (_, rows) in enumerate(deliveries):
        counts = Counter()
        for line, row in enumerate(rows, 2):
            if not is_valid(row):
                counts[row] += 1
                first_runs.setdefault((row, counts[row]), run)
                locations[row, counts[row]] = run, line
    findings = []
    for fault, (run, line) in locations.items():
        name, rows = deliveries[run]
        next_rows = next((later for other, later in deliveries[run + 1:] if other == name), [])
        is_corrected = any(is_valid(row) and row in next_rows for row in rows)
        findings.append(("superseded" if is_corrected else "new" if first_runs[fault] == len(deliveries) - 1 else "open", name, line))
    return sorted(findings)


class FindingsTestCase(harness.TestCase):
    def deliver(self, project, name, rows, header="id,n", expected_exit_code=0):
        project.write_export(name, format_export(rows, header))
        project.run_stage_and_transform(expected_exit_code=expected_exit_code)

    def list_findings(self, project, **filters):
        return sorted((row["status"], row["file"], int(row["line"] or 0)) for row in project.read_findings(**filters))


class RepeatedFindings(FindingsTestCase):
    def test_random_deliveries_match_model(self):
        faults = ["901,x", "901,y", "902,x", "bad,1", "bad,2", ",3", "7,8,9", "7,8,10"]
        for seed in range(8):
            with self.subTest(seed=seed):
                generator, project, deliveries = random.Random(seed), self.create_project(KEYED_DDL), []
                for run in range(6):
                    rows = [f"{key},1" for key in generator.sample(range(12), 3)] + generator.choices(faults, k=generator.randrange(5))
                    generator.shuffle(rows)
                    rows = [f"{100 + 10 * run + i},1" for i in range(6)] + rows
                    deliveries.append((generator.choice(["t_a.csv", "t_b.csv"]), rows))
                    self.deliver(project, *deliveries[-1])
                    expected = predict_rejections(deliveries)
                    self.assertEqual(self.list_findings(project), expected)
                    counts = project.read_row_counts("t")
                    self.assertEqual((counts["read"], counts["rejected"]), (sum(len(rows) for _, rows in deliveries), len(expected)))
                harness.assert_matches_rebuild(project, "--threads", str(1 + seed % 3), "--memory", "16M")

    def test_growing_export_has_constant_findings(self):
        for label, ddl, source, table, name in [
            ("key", KEYED_DDL, "", "", "t_{}.csv"),
            ("key, one name", KEYED_DDL, "", "", "t.csv"),
            ("key, snapshot", KEYED_DDL, "mode = snapshot", "", "t_{}.csv"),
            ("key, groups", "CREATE TABLE t (id int, n int, PRIMARY KEY (id, n));", "", "replace_by = id", "t_{}.csv"),
            ("nullable key", "CREATE TABLE t (id int UNIQUE, n int);", "", "", "t_{}.csv"),
            ("no key", KEYLESS_DDL, "", "", "t_{}.csv"),
            ("no key, one name", KEYLESS_DDL, "", "", "t.csv"),
            ("no key, merge", KEYLESS_DDL, "overlap = merge", "", "t_{}.csv"),
            ("no key, changes", KEYLESS_DDL, "mode = changes", "", "t.csv"),
            ("no key, snapshot", KEYLESS_DDL, "mode = snapshot", "", "t_{}.csv"),
            ("no key, distinct", KEYLESS_DDL, "", "distinct = yes", "t_{}.csv"),
            ("no key, groups", KEYLESS_DDL, "", "replace_by = id", "t.csv"),
        ]:
            with self.subTest(label):
                project = self.create_project(ddl, config={"sources/t.ini": f"[source]\n{source}\n",
                                                           "tables/t.ini": f"[table]\n{table}\n{WARNING_RULE}"})
                rows = ["1,1", "2,x", "2,x", "bad,3", "4,4,4", "5,500", "6,6", "7,7"]
                for run in range(4):
                    rows.append(f"{10 + run},1")
                    self.deliver(project, name.format(run), rows)
                    status = "open" if run else "new"
                    findings = [finding for finding in self.list_findings(project) if finding[2]]
                    self.assertEqual(findings, [(status, name.format(run), line) for line in range(3, 8)])
                    self.assertEqual(project.read_row_counts("t")["rejected"], 4)
                self.assertEqual(project.read_summary()["verdict"], "ok")
                project.run_program("transform", "--strict", expected_exit_code=1)
                harness.assert_matches_rebuild(project, "--threads", "3")

    def test_appended_files_have_separate_findings_for_equal_rows(self):
        project = self.create_project(KEYLESS_DDL, config={"sources/t.ini": "[source]\noverlap = append\n"})
        self.deliver(project, "t_1.csv", ["1,1", "2,x"])
        self.deliver(project, "t_2.csv", ["3,3", "2,x"])
        self.assertEqual(self.list_findings(project), [("new", "t_2.csv", 3), ("open", "t_1.csv", 3)])

    def test_findings_that_compare_rows_are_not_new_again(self):
        ddl = "CREATE TABLE t (id int PRIMARY KEY, n int UNIQUE, parent int REFERENCES t);"
        for mode in "changes", "snapshot":
            with self.subTest(mode):
                project = self.create_project(ddl, config={"sources/t.ini": f"[source]\nmode = {mode}\n"})
                for run in range(3):
                    self.deliver(project, f"t_{run}.csv", ["1,1,", "2,1,", "3,3,99", "4,4,", "4,5,", f"{10 + run},,"], "id,n,parent")
                self.assertEqual([(row["status"], row["file"], row["rule"]) for row in project.read_findings()],
                                 [("open", "t_2.csv", rule) for rule in ("unique", "foreign_key", "conflict")])

    def test_unnested_element_is_one_finding(self):
        project = self.create_project("CREATE TABLE t (id int, item int, n int, PRIMARY KEY (id, item));",
                                      config={"tables/t.ini": "[table]\nunnest = items\n"})
        for run in range(3):
            project.write_export(f"t_{run}.jsonl", f'{{"id": 1, "items": [{{"item": 1, "n": {run}}}, {{"item": 2, "n": "x"}}]}}\n')
            project.run_stage_and_transform()
        self.assertEqual(self.list_findings(project), [("open", "t_2.jsonl", 1)])

    def test_warnings_about_whole_files_collapse(self):
        for mode in "changes", "snapshot":
            with self.subTest(mode):
                project = self.create_project("CREATE TABLE t (id text PRIMARY KEY, n int, note text);",
                                              config={"sources/t.ini": f"[source]\nmode = {mode}\n"})
                for run in range(3):
                    self.deliver(project, f"t_{run}.csv", ["a,1", "b,2", f"c,{run}", f"Total,{3 + run}"])
                self.assertEqual([(row["status"], row["file"], row["rule"]) for row in project.read_findings()],
                                 [("open", "t_2.csv", "totals"), ("open", "t_2.csv", "missing_column")])

    def test_fault_that_returns_after_its_correction_is_new(self):
        project = self.create_project(KEYED_DDL)
        for run, value in enumerate(["x", "2", "x"]):
            self.deliver(project, f"t_{run}.csv", [f"1,{run}", f"2,{value}"])
        self.assertEqual(self.list_findings(project), [("new", "t_2.csv", 3)])

    def test_older_version_in_later_file_leaves_finding_open(self):
        project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, n int, version int);",
                                      config={"tables/t.ini": "[table]\nlatest = version\n"})
        self.deliver(project, "t_1.csv", ["1,1,5", "1,x,9"], "id,n,version")
        self.deliver(project, "t_2.csv", ["2,1,5", "1,x,2"], "id,n,version")
        self.assertEqual(self.list_findings(project), [("open", "t_1.csv", 3)])

    def test_finding_of_derived_table_is_open_until_its_source_has_a_new_file(self):
        project = self.create_project(KEYED_DDL + "CREATE TABLE u (id int PRIMARY KEY, n int CHECK (n < 5)); CREATE TABLE v (id int);",
                                      config={"tables/u.ini": "[table]\nfrom = t\n"})
        self.deliver(project, "t.csv", ["1,1", "2,9"])
        self.assertEqual([row["status"] for row in project.read_findings()], ["new"])
        self.deliver(project, "v.csv", ["1"], "id")
        self.assertEqual([row["status"] for row in project.read_findings()], ["open"])


class CorrectedFiles(FindingsTestCase):
    def test_only_a_version_that_shares_a_valid_row_supersedes(self):
        for ddl in KEYED_DDL, KEYLESS_DDL:
            for rows, expected in (["1,1", "3,3"], "superseded"), (["4,4", "5,5"], "open"):
                with self.subTest(ddl=ddl, rows=rows):
                    project = self.create_project(ddl, config={"sources/t.ini": "[source]\nmode = changes\n"})
                    self.deliver(project, "t.csv", ["1,1", "33,x", "bad,2"])
                    self.deliver(project, "t.csv", rows)
                    self.assertEqual(self.list_findings(project), [(expected, "t.csv", 3), (expected, "t.csv", 4)])

    def test_version_that_is_cut_off_supersedes_nothing(self):
        project = self.create_project(KEYED_DDL)
        self.deliver(project, "t.csv", ["1,1", "2,2", "3,3", "4,x"])
        project.write_export("t.csv", "id,n\n1,1\n2,2\n3")
        project.run_stage_and_transform()
        self.assertEqual(self.list_findings(project), [("new", "t.csv", 4), ("open", "t.csv", 5)])

    def test_excess_orphans_are_one_problem_until_they_are_corrected(self):
        project = self.create_project("CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE t (id int, n int REFERENCES p, PRIMARY KEY (id, n));",
                                      {"p.csv": "id\n1\n"})
        for run in range(3):
            self.deliver(project, "t.csv", [f"{key},{1 if key < 2 else 7}" for key in range(30 + run)], expected_exit_code=1)
        self.assertEqual(len(project.read_summary()["problems"]), 1)
        self.deliver(project, "t.csv", [f"{key},1" for key in range(32)])
        project.run_program("transform", "--strict")


class UnusedColumns(FindingsTestCase):
    def test_no_report_has_a_cell_of_an_unused_column(self):
        header, rows = "password,id,n", [f"sesame{key},{key},{10 * key}" for key in range(1, 13)]
        for rule, content in [
            ("malformed", format_export([*rows, "sesame,20,1,1", "sesame,21", "sesame,22,1"], header)),
            ("malformed", format_export([*rows, '"sesame,20,1'], header)),
            ("malformed", format_export(["sesame,20,1,1"], header)),
            ("invalid_value", format_export([*rows, "sesame,x,1"], header)),
            ("truncated", format_export([f"sesame,{key},10.25" for key in range(12)], header) + "sesame,20,10.2"),
            ("totals", format_export([*rows, "sesame,,780"], header)),
            ("totals", format_export([*rows, "sesame,Total,780"], header)),
            ("skipped", format_export([*rows, "", "sesame was here"], header)),
            ("skipped", format_export([*rows, "", "user,secret,level,role", "al,sesame,1,x", "bo,sesame,2,y"], header)),
            ("unreadable", format_export([*rows[:3], header, *rows[3:]], "sesame0,0,0")),
            ("encoding", format_export([*rows, "sésame,20,1"], header).encode("cp1252")),
            ("unreadable", format_export([*rows, "sesameПароль,20,1"], header).encode("cp1251")),
        ]:
            with self.subTest(rule=rule, content=content[-40:]):
                project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, n numeric(8,2));", {"t.csv": content})
                result = project.run_stage_and_transform(expected_exit_code=None)
                self.assertTrue(project.read_findings(rule=rule), project.read_findings())
                reports = [path.read_text() for path in (project.path / "reports").rglob("*") if path.is_file()]
                for text in result.stdout, result.stderr, *reports:
                    self.assertEqual([line[:300] for line in text.splitlines() if "sesame" in line or "sésame" in line], [])

    def test_malformed_row_names_the_staged_file_with_its_text(self):
        project = self.create_project(KEYED_DDL)
        self.deliver(project, "t.csv", ["1,1", "2,2,sesame", "3,3"])
        [finding] = project.read_findings()
        self.assertIn("sesame", project.read_file(finding["message"].partition("its text is in ")[2]))


if __name__ == "__main__":
    harness.main()
