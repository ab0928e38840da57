"""The test infrastructure can fail: the skip policy of tests/run.py, for_each_warehouse and assert_matches_rebuild."""

import sys
import unittest

import harness


@harness.skip_under_sanitizer()
class SkipPolicy(harness.TestCase):
    def assert_exit_code(self, exit_code, reason, ci="true", sanitizer="", has_passing_test=True):
        """Runs tests/run.py on a fake cmocka program that skips one test for `reason`."""
        program = self.create_temp_directory() / "test_fake"
        lines = ["[ RUN      ] test_a", "[       OK ] test_a"] * has_passing_test + [
            "[ RUN      ] test_b", *[reason] * bool(reason), "[  SKIPPED ] test_b",
            "[  SKIPPED ] 1 test(s), listed below:", "[  SKIPPED ] test_b"]
        program.write_text("\n".join(["#!/bin/sh", *(f"echo '{line}'" for line in lines)]))
        program.chmod(0o755)
        harness.run_command(sys.executable, harness.ROOT / "tests/run.py", program, expected_exit_code=exit_code,
                            env={"CI": ci, "SLUICE_SANITIZER": sanitizer, "SLUICE_RESULTS_FILE": ""})

    def test_missing_tool_fails_only_in_ci(self):
        self.assert_exit_code(0, "strace is not installed", ci="")
        self.assert_exit_code(1, "strace is not installed")
        self.assert_exit_code(1, "strace is not installed", sanitizer="address")

    def test_skip_without_reason_fails_in_ci(self):
        self.assert_exit_code(1, "")

    def test_citus_and_shared_directory_are_optional(self):
        self.assert_exit_code(0, "CITUS_URL is not set")
        self.assert_exit_code(0, "../shared/samples is missing")

    def test_sanitizer_skip_requires_sanitizer_build(self):
        self.assert_exit_code(0, "not applicable under a sanitizer", sanitizer="address")
        self.assert_exit_code(1, "not applicable under a sanitizer")

    def test_run_without_passing_test_fails(self):
        self.assert_exit_code(1, "CITUS_URL is not set", ci="", has_passing_test=False)


@harness.skip_under_sanitizer()
class Harness(harness.TestCase):
    def test_each_warehouse_is_a_separate_test(self):
        class FailsOnSqlite(unittest.TestCase):
            @harness.for_each_warehouse
            def test_x(self, postgres):
                self.assertTrue(postgres)

        result = unittest.defaultTestLoader.loadTestsFromTestCase(FailsOnSqlite).run(unittest.TestResult())
        self.assertEqual((result.testsRun, result.errors), (2, []))
        self.assertEqual([test.id().rpartition(".")[2] for test, _ in result.failures], ["test_x_on_sqlite"])

    def test_every_fifth_command_is_checked_for_leaks(self):
        script = "import harness; print(sum('detect_leaks=0' not in harness.build_environment()['ASAN_OPTIONS'] for _ in range(10)))"
        for assignments, expected_count in ([], 2), (["ASAN_OPTIONS=detect_leaks=1"], 10):
            result = harness.run_command("env", "-u", "ASAN_OPTIONS", "SLUICE_SANITIZER=address", *assignments, sys.executable, "-c", script,
                                         cwd=harness.ROOT / "tests/e2e")
            self.assertEqual(int(result.stdout), expected_count)

    def test_rebuild_comparison_detects_differences_and_preserves_cache(self):
        project = self.create_project("CREATE TABLE t (id int PRIMARY KEY)", {"t.csv": "id\n1\n"})
        project.run_stage_and_transform()
        cache_path = project.path / "data/cache/transform.json"
        mtime = cache_path.stat().st_mtime_ns
        harness.assert_matches_rebuild(project)
        self.assertEqual(cache_path.stat().st_mtime_ns, mtime)
        for name in "reports/index.html", "data/processed/t.csv", "data/processed/stale.csv":
            project.write_file(name, "modified")
            with self.assertRaisesRegex(AssertionError, f"{name} differs"):
                harness.assert_matches_rebuild(project)


if __name__ == "__main__":
    harness.main()
