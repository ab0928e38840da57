"""The reference model of groups and snapshots, and a base class for scenarios over several runs."""

import harness


def format_csv(header, rows):
    return "".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in [header, *rows])


def resolve_versions(versions, get_key, is_rejected):
    """Returns the winning rows of one group. `versions`, and the rows of each, are ordered newest first.

    A key takes its first valid row, and has none once a version lacks it.
    """
    winners, pending_keys = [], {get_key(row) for row in versions[0]}
    for rows in versions:
        pending_keys &= {get_key(row) for row in rows}
        for row in rows:
            if get_key(row) in pending_keys and not is_rejected(row):
                pending_keys.remove(get_key(row))
                winners.append(row)
    return winners


class VersionTestCase(harness.TestCase):
    """Scenarios on `self.project`, whose table is named t. In exports and expected rows, a space is a line end."""

    def start_scenario(self, ddl, table="", source=""):
        self.project = self.create_project(ddl)
        self.configure(table, source)

    def configure(self, table="", source=""):
        self.project.write_config("tables/t.ini", f"[table]\n{table}\n")
        self.project.write_config("sources/t.ini", f"[source]\n{source}\n")

    def run_exports(self, expected_rows, expected_exit_code=0, **exports):
        """Writes each of `exports` as NAME.csv, runs stage and transform, and checks the rows of t and a rebuild."""
        for name, text in exports.items():
            self.project.write_export(f"{name}.csv", text.replace(" ", "\n"))
        self.project.run_stage_and_transform(expected_exit_code=expected_exit_code)
        self.assertCountEqual(self.project.read_processed_text("t").splitlines()[1:], expected_rows.split())
        harness.assert_matches_rebuild(self.project)

    def list_findings(self, **filters):
        return [(finding["file"], finding["action"], finding["rule"]) for finding in self.project.read_findings(**filters)]

    def assert_independent_of_resources(self):
        for arguments in ("--threads", "1"), ("--threads", "4", "--memory", "1M"):
            harness.assert_matches_rebuild(self.project, *arguments)
