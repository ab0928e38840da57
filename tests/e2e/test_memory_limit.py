"""--memory: what cannot spill is refused beyond its limit, and wide tables stay within it."""

import sys

import harness

PADDING = "x" * 2000
ROW_COUNT = 2300  # with PADDING, above the minimum limit of 4 MiB
KEYED_DDL = "CREATE TABLE t (id text PRIMARY KEY, v text);"
SNAPSHOT_CONFIG = {"sources/t.ini": "[source]\nmode = snapshot\nmax_shrink = 100%\nmax_rejected = 100%\n"}
# A child's peak starts from its parent's size, so a new small process starts it.
PRINT_PEAK_KIB = "import os, sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"


def format_export(row_format, row_count=ROW_COUNT):
    return "id,v\n" + "".join(row_format.format(index=index, half=index // 2, padding=PADDING) + "\n" for index in range(row_count))


@harness.skip_under_sanitizer("it changes the memory use, and these inputs are large")
class MemoryLimit(harness.TestCase):
    def assert_refused(self, contents, ddl, exports, config=None):
        project = self.create_project(ddl, config=config or {})
        for index, export in enumerate(exports):
            project.write_export(f"t_{index}.csv", export)
            project.run_program("stage")
        result = project.run_program("transform", "--memory", "4M", expected_exit_code=3)
        self.assertRegex(result.stderr, f"{contents} cannot spill to disk.* 4 MiB that --memory allows")
        self.assertEqual(list(project.path.glob("data/processed/*.csv")), [])
        project.run_program("transform", "--memory", "200M")

    def test_versions_of_one_key(self):
        self.assert_refused("the rows of one key or group", KEYED_DDL, [format_export("1,{index}{padding}", 1200)])

    def test_distinct_values_of_one_group(self):
        self.assert_refused('"totals": the values of one group', "CREATE TABLE t (id integer, v text); CREATE TABLE totals (n bigint);",
                            [format_export("{index},{index}", 40_000)], {"tables/totals.ini": "[table]\nfrom = t\n[aggregate]\nn = count(DISTINCT v)\n"})

    def test_self_references(self):
        self.assert_refused('"t": the references to its own rows', "CREATE TABLE t (id text PRIMARY KEY, v text REFERENCES t);",
                            [format_export("{index}{padding},")])

    def test_unique_conflicts(self):
        self.assert_refused('"t": the rows that compete for a UNIQUE value', "CREATE TABLE t (id integer PRIMARY KEY, v integer UNIQUE);",
                            [format_export("{index},{half}", 28_000)], {"sources/t.ini": "[source]\nmax_rejected = 100%\n"})

    def test_rejected_keys_of_a_snapshot(self):
        self.assert_refused('"t": the keys that a snapshot rejects', "CREATE TABLE t (id text PRIMARY KEY, v integer NOT NULL);",
                            [format_export("{index},1", 1), format_export("{index}{padding},") + "0,1\n"], SNAPSHOT_CONFIG)

    def test_rows_of_older_snapshots(self):
        self.assert_refused('"t": the rows that only older snapshots have', KEYED_DDL + "CREATE TABLE child (id text REFERENCES t);",
                            [format_export("{index},", 36_000), format_export("{index},", 1)], SNAPSHOT_CONFIG)

    def test_wide_table_stays_within_the_limit(self):
        columns = ", ".join(f"c{index} integer" for index in range(1500))
        project = self.create_project(f"CREATE TABLE t (id integer PRIMARY KEY, v text, {columns});", {"t.csv": format_export("{index},", 300)})
        for program in harness.PROGRAMS:
            result = harness.run_command(sys.executable, "-c", PRINT_PEAK_KIB, harness.BIN / program, "-C", project.path, "--memory", "64M",
                                         "--threads", "64", env=project.env)
            self.assertLess(int(result.stdout.split()[-1]), 64 << 10, program)
        self.assertEqual(project.query_value("SELECT count(*) FROM t"), "300")
