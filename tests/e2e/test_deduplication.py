"""Deduplication: keys, `latest`, secondary UNIQUE constraints, foreign keys and snapshots."""

import bisect
import itertools
import random

import harness
from version_model import format_csv

PEOPLE_DDL = """CREATE TABLE people (id integer PRIMARY KEY, email text UNIQUE, badge integer UNIQUE,
                                 revision integer, units integer CHECK (units >= 0), state text);"""
STAFF_DDL = "CREATE TABLE staff (id integer PRIMARY KEY, boss integer REFERENCES staff, revision integer);"


def sort_newest_first(versions, revision_index):
    """Sorts (staging index, row) pairs in descending order of row[revision_index], NULL last, then of index."""
    return sorted(versions, key=lambda v: (v[1][revision_index] is not None, v[1][revision_index] or 0, v[0]), reverse=True)


def compute_claims(versions):
    """Returns, for each UNIQUE (column, value) of versions[0], the first staging index in its unbroken run of `versions`."""
    if not versions or versions[0][1][5] == "void":
        return {}
    row = versions[0][1]
    return {(column, row[column]): min(index for index, _ in itertools.takewhile(lambda v: v[1][column] == row[column] and v[1][5] != "void", versions))
            for column in (1, 2) if row[column] is not None}


def compute_expected_people(rows):
    """Each key claims the UNIQUE values of its newest valid version, and falls back one version when it loses to an earlier claim."""
    valid, by_key = [(index, row) for index, row in enumerate(rows) if row[4] >= 0 or row[5] == "void"], {}
    for version in sort_newest_first(valid, 3):
        by_key.setdefault(version[1][0], []).append(version)
    keys = sorted(by_key, key=lambda key: by_key[key][0][0])
    claims = {key: [compute_claims(versions[index:]) for index in range(len(versions) + 1)] for key, versions in by_key.items()}
    chosen, owners = dict.fromkeys(keys, 0), {}

    def choose_version(key, index):
        for value in claims[key][chosen[key]]:
            if owners.get(value) == key:
                del owners[value]
        chosen[key] = index

    pending = keys[::-1]
    while pending:
        key = pending.pop()
        while any(claims[owners[value]][chosen[owners[value]]][value] < since for value, since in claims[key][chosen[key]].items() if value in owners):
            chosen[key] += 1
        for value in claims[key][chosen[key]]:
            if (loser := owners.get(value)) is not None:
                choose_version(loser, chosen[loser] + 1)
                pending.append(loser)
            owners[value] = key
    previous = None
    while previous != chosen:  # a rejected version takes effect if its values have been released
        previous = dict(chosen)
        for key in keys:
            choose_version(key, next(index for index, values in enumerate(claims[key]) if all(owners.get(value, key) == key for value in values)))
            owners |= dict.fromkeys(claims[key][chosen[key]], key)
    winners = [by_key[key][index][1] for key, index in chosen.items() if index < len(by_key[key])]
    return sorted(row for row in winners if row[5] != "void"), set(range(len(rows))) - {index for key in keys for index, _ in by_key[key][chosen[key]:]}


def compute_expected_staff(rows):
    valid_ids = {row[0] for row in rows}
    while valid_ids != (next_valid_ids := {row[0] for row in rows if row[1] is None or row[1] in valid_ids}):
        valid_ids = next_valid_ids
    valid = [(index, row) for index, row in enumerate(rows) if row[1] is None or row[1] in valid_ids]
    by_key = {}
    for version in valid:
        by_key.setdefault(version[1][0], []).append(version)
    return sorted(sort_newest_first(versions, 2)[0][1] for versions in by_key.values()), set(range(len(rows))) - {index for index, _ in valid}


class ReferenceModel(harness.TestCase):
    def assert_matches_model(self, project, table, header, rows, kept_rows, rejected_indexes):
        starts = [len(rows) * file_index // 3 for file_index in range(4)]
        for file_index in range(3):
            project.write_export(f"{table}_{file_index}.csv", format_csv(header, rows[starts[file_index]:starts[file_index + 1]]))
        project.write_config("pipeline.ini", "[pipeline]\nmax_rejected = 100%\n")
        project.run_stage_and_transform()
        self.assertEqual(project.read_processed_text(table), format_csv(header, kept_rows))
        counts = project.read_row_counts(table)
        findings = project.read_findings(action="rejected")
        self.assertEqual((counts["read"], counts["kept"], counts["rejected"]), (len(rows), len(kept_rows), len(findings)))
        reported_indexes = {starts[int(finding["file"].removesuffix(".csv")[-1])] + int(finding["line"]) - 2 for finding in findings}
        self.assertEqual(reported_indexes - rejected_indexes, set())
        # A rejected row has no finding only if another file has one for its key.
        reported_keys = {(rows[index][0], bisect.bisect(starts, index)) for index in reported_indexes}
        for index in rejected_indexes - reported_indexes:
            self.assertTrue(any((rows[index][0], other) in reported_keys for other in {1, 2, 3} - {bisect.bisect(starts, index)}), rows[index])

    def test_unique_constraints_with_latest_and_where(self):
        for seed, row_count in (1, 60), (2, 300), (3, 30000):
            rng = random.Random(seed)
            randomly_omit = lambda value: value if rng.random() < 0.8 else None
            rows = [(rng.randrange(row_count // 2), randomly_omit(f"e{rng.randrange(row_count)}"), randomly_omit(rng.randrange(2 * row_count)),
                     randomly_omit(rng.randrange(4)), rng.randrange(-1, 9), rng.choice(["paid"] * 9 + ["void"]))
                    for _ in range(row_count)]
            project = self.create_project(PEOPLE_DDL, config={"tables/people.ini": "[table]\nlatest = revision\nwhere = state <> 'void'\n"})
            self.assert_matches_model(project, "people", ["id", "email", "badge", "revision", "units", "state"], rows, *compute_expected_people(rows))

    def test_sorted_nearly_sorted_and_repeated_keys(self):
        rng = random.Random(4)
        in_order = [(number, None, None, 1, rng.randrange(-1, 30), "void" if number % 97 == 0 else "paid") for number in range(60000)]
        repeated = [(rng.randrange(900), None, None, rng.choice([None, *range(50)]), *row[4:]) for row in in_order]
        for rows in in_order, in_order[:40000] + in_order[39999:], in_order + [(5, None, None, 2, 7, "paid")], repeated:
            project = self.create_project(PEOPLE_DDL.replace(" UNIQUE", ""), config={"tables/people.ini": "[table]\nlatest = revision\nwhere = state <> 'void'\n"})
            self.assert_matches_model(project, "people", ["id", "email", "badge", "revision", "units", "state"], rows, *compute_expected_people(rows))

    def test_self_referencing_table(self):
        for seed, row_count in (1, 90), (2, 20000):
            rng = random.Random(seed)
            rows = [(rng.randrange(row_count // 2), rng.randrange(row_count // 2) if rng.random() < 0.8 else None, rng.randrange(3))
                    for _ in range(row_count)]
            project = self.create_project(STAFF_DDL, config={"tables/staff.ini": "[table]\nlatest = revision\n"})
            self.assert_matches_model(project, "staff", ["id", "boss", "revision"], rows, *compute_expected_staff(rows))


class Keys(harness.TestCase):
    def test_rejection_cascades_down_reference_chain_and_cites_root(self):
        chain = [(number, number - 1, 1) for number in range(2, 5000)]
        project = self.create_project(STAFF_DDL, {"staff.csv": format_csv(["id", "boss", "revision"], [(0, None, 1), (1, None, "x"), *chain])})
        project.run_stage_and_transform(expected_exit_code=1)
        self.assertEqual(project.read_processed_text("staff"), "id,boss,revision\n0,,1\n")
        self.assertIn("line 3 of staff.csv", project.read_findings(key=2)[0]["message"])

    def test_multi_column_latest_treats_null_as_oldest(self):
        project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, day date, n int, v text);",
                                      {"t.csv": "id,day,n,v\n1,2024-01-02,,a\n1,2024-01-01,9,b\n1,,99,c\n2,2024-01-01,1,d\n2,2024-01-01,,e\n"},
                                      {"tables/t.ini": "[table]\nlatest = day | n\n"})
        project.run_stage_and_transform()
        self.assertEqual([row["v"] for row in project.read_processed_rows("t")], ["a", "d"])

    def test_rejected_row_is_identified_by_key_after_set(self):
        project = self.create_project("CREATE TABLE t (sku text PRIMARY KEY, n int, half numeric);", {"t_1.csv": "sku,n\nmug,0\njar,2\n"},
                                      {"tables/t.ini": "[set]\nhalf = 1 / n\nsku = upper(sku)\n"})
        project.run_stage_and_transform()
        project.write_export("t_2.csv", "sku,n\nMug,1\n")
        project.run_stage_and_transform()
        self.assertEqual([(finding["status"], finding["key"], finding["column"]) for finding in project.read_findings()], [("superseded", "MUG", "half")])

    def test_null_key_rows_are_not_duplicated_by_reexport(self):
        project = self.create_project("CREATE TABLE t (id serial PRIMARY KEY, code text UNIQUE, n int);", {"t.csv": "code,n\nA,1\n,2\n,2\n"})
        project.run_stage_and_transform()
        project.write_export("t.csv", "code,n\nA,5\n,2\n,2\n,3\n")
        project.run_stage_and_transform()
        self.assertCountEqual(project.read_processed_text("t").splitlines(), ["code,n", "A,5", ",2", ",2", ",3"])

    def test_keyless_reexport_can_correct_rejected_row(self):
        project = self.create_project("CREATE TABLE t (who text, n int);", {"t.csv": "who,n\na,1\nb,two\nc,3\n"})
        project.run_stage_and_transform()
        project.write_export("t.csv", "n;who;note\n1;a;x\n2;b;y\n3;c;z\n")
        project.run_stage_and_transform()
        self.assertEqual(project.read_processed_text("t"), "who,n\na,1\nc,3\nb,2\n")
        self.assertEqual([finding["status"] for finding in project.read_findings()], ["superseded"])

    def test_keyless_rows_under_another_file_name_are_not_duplicated(self):
        project = self.create_project("CREATE TABLE t (who text, n int);", {"t.csv": "who,n\na,1\nb,2\na,1\n", "t_other.csv": "who,n\nz,9\na,1\ny,8\n"})
        project.run_stage_and_transform()
        project.write_export("t (1).csv", "Tips of the week\n\nwho;n\na;1\nb; 2\na;1\n")
        project.write_export("t_to_date.csv", "who,n\na,1\nb,2\na,1\nc,3\n")
        project.run_stage_and_transform()
        self.assertEqual(project.read_processed_text("t"), "who,n\na,1\nb,2\na,1\nz,9\na,1\ny,8\nc,3\n")

    def test_malformed_row_is_superseded_only_by_corrected_file(self):
        for reexport, status in ("id,n\n1,1\n2,2\n", "superseded"), ("id,n\n7,1\n8,2\n", "open"):
            project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, n int);", {"t.csv": "id,n\n1,1\n2,2,2\n3,3\n"})
            project.run_stage_and_transform()
            project.write_export("t.csv", reexport)
            project.run_stage_and_transform()
            self.assertEqual([finding["status"] for finding in project.read_findings()], [status])

    def test_keys_missing_from_reexport_are_kept_and_counted(self):
        project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, n int);", {"t.csv": "id,n\n1,1\n2,2\n3,3\n"})
        project.run_stage_and_transform()
        project.write_export("t.csv", "id,n\n3,4\n")
        self.assertIn("without 2 of its keys", project.run_stage_and_transform().stderr)
        self.assertEqual(project.read_row_counts("t")["kept"], 3)

    def test_conflict_finding_has_column_and_kept_row(self):
        project = self.create_project("CREATE TABLE t (id int PRIMARY KEY, a text, b text);", {"t.csv": 'id,a,b\n1,"x,y",old\n1,"x,y",new\n'})
        project.run_stage_and_transform()
        [finding] = project.read_findings(rule="conflict", line=2, column="b", value="old", key=1)
        self.assertIn("line 3 of t.csv", finding["message"])

    @harness.for_each_warehouse
    def test_composite_foreign_keys_follow_match_type(self, postgres):
        ddl = """CREATE TABLE p (a int, b text, PRIMARY KEY (a, b));
                 CREATE TABLE loose (id int PRIMARY KEY, b text, a bigint, FOREIGN KEY (b, a) REFERENCES p (b, a));
                 CREATE TABLE whole (id int PRIMARY KEY, b text, a int, FOREIGN KEY (a, b) REFERENCES p MATCH FULL);"""
        children = "id,b,a\n1,x,1\n2,,1\n3,,\n4,y,1\n"
        project = self.create_project(ddl, {"p.csv": "a,b\n1,x\n", "loose.csv": children, "whole.csv": children}, postgres=postgres)
        project.run_programs()
        self.assertEqual(project.query_rows("SELECT id FROM loose ORDER BY id"), [("1",), ("2",), ("3",)])
        self.assertEqual(project.query_rows("SELECT id FROM whole ORDER BY id"), [("1",), ("3",)])
        self.assertEqual(project.read_findings(table="loose")[0]["value"], "1|y")

    def test_retired_row_retains_its_parents_and_releases_unique_value(self):
        ddl = """CREATE TABLE parts (sku text PRIMARY KEY, within text REFERENCES parts, tag text UNIQUE);
                 CREATE TABLE sales (id int PRIMARY KEY, sku text REFERENCES parts);
                 CREATE TABLE copied (sku text PRIMARY KEY);"""
        project = self.create_project(ddl, {"parts.csv": "sku,within,tag\nA,,a\nB,A,b\nC,B,c\nD,,d\nE,,e\n", "sales.csv": "id,sku\n1,C\n"},
                                      {"sources/parts.ini": "[source]\nmode = snapshot\n", "tables/copied.ini": "[table]\nfrom = parts\n"})
        project.run_stage_and_transform()
        project.write_export("parts.csv", "sku,within,tag\nF,,d\n")
        project.run_stage_and_transform()
        self.assertEqual([row["sku"] for row in project.read_processed_rows("parts")], ["A", "B", "C", "F"])
        self.assertEqual(project.read_row_counts("parts"), {"read": 6, "kept": 4, "duplicate": 2, "filtered": 0, "rejected": 0})
        self.assertEqual(project.read_processed_text("copied"), "sku\nF\n")

    def test_referenced_retired_row_retains_unique_value(self):
        ddl = "CREATE TABLE teams (id int PRIMARY KEY, name text UNIQUE); CREATE TABLE players (id int PRIMARY KEY, team int REFERENCES teams);"
        project = self.create_project(ddl, {"teams.csv": "id,name\n1,Red\n2,Blue\n", "players.csv": "id,team\n7,2\n"},
                                      {"sources/teams.ini": "[source]\nmode = snapshot\n"})
        project.run_stage_and_transform()
        project.write_export("teams.csv", "id,name\n3,Blue\n4,Red\n")
        project.run_stage_and_transform()
        self.assertEqual((project.read_processed_text("teams"), project.read_processed_text("players")), ("id,name\n2,Blue\n4,Red\n", "id,team\n7,2\n"))
        self.assertEqual([(finding["rule"], finding["key"]) for finding in project.read_findings()], [("unique", "3")])
        project.write_export("players.csv", "id,team\n7,3\n")
        project.run_stage_and_transform()
        self.assertEqual((project.read_processed_text("teams"), project.read_processed_text("players")), ("id,name\n3,Blue\n4,Red\n", "id,team\n7,3\n"))

    def test_orphan_of_secondary_unique_cites_rejected_parent(self):
        ddl = """CREATE TABLE p (id int PRIMARY KEY, a text, b text, n int, UNIQUE (a, b));
                 CREATE TABLE c (id int PRIMARY KEY, b text, a text, FOREIGN KEY (b, a) REFERENCES p (b, a));"""
        project = self.create_project(ddl, {"p.csv": "id,a,b,n\n1,x,y,1\n2,x,z,bad\n", "c.csv": "id,a,b\n1,x,y\n2,x,z\n3,z,x\n"})
        project.run_stage_and_transform()
        self.assertEqual(["line 3 of p.csv" in finding["message"] for finding in project.read_findings(table="c")], [True, False])
        self.assertEqual(project.read_findings(table="p")[0]["key"], "2")

    def test_snapshot_superseded_in_same_run_is_reported(self):
        project = self.create_project("CREATE TABLE t (n int);", {"t_north.csv": "n\n1\n2\n", "t_south.csv": "n\n2\n"},
                                      {"sources/t.ini": "[source]\nmode = snapshot\n"})
        self.assertIn("t_north.csv: not used", project.run_stage_and_transform().stderr)
        self.assertEqual(project.read_processed_text("t"), "n\n2\n")

    def test_foreign_key_cycle_is_rejected_only_between_nonempty_tables(self):
        ddl = """CREATE TABLE a (id int PRIMARY KEY, b int); CREATE TABLE b (id int PRIMARY KEY, a int REFERENCES a);
                 ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b;"""
        project = self.create_project(ddl, {"a.csv": "id,b\n1,\n"})
        project.run_stage_and_transform()
        project.write_export("b.csv", "id,a\n1,1\n")
        self.assertIn("cycle", project.run_stage_and_transform(expected_exit_code=2).stderr)


if __name__ == "__main__":
    harness.main()
