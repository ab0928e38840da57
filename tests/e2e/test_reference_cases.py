"""Runs the reference cases in ../shared/cases on both warehouses. Skipped when that directory is missing."""

import sys

import harness


@harness.skip_under_sanitizer()
class Sqlite(harness.TestCase):
    postgres = False

    def test_every_case_passes(self):
        directory = harness.get_shared_path("cases")
        files = sorted(directory.rglob("*.toml"))
        self.assertTrue(files)
        for file in files:
            with self.subTest(str(file.relative_to(directory))):
                result = harness.run_command(sys.executable, directory / "run.py", "--bin", harness.BIN, file,
                                             *["--postgres"] * self.postgres, expected_exit_code=None, timeout=600,
                                             env=harness.get_postgres_environment() if self.postgres else {})
                self.assertEqual(result.returncode, 0, result.stdout + result.stderr)


class Postgres(Sqlite):
    postgres = True


if __name__ == "__main__":
    harness.main()
