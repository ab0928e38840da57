"""bench/run.py completes, and fails when a peer's results differ."""

import sys

import harness

BENCH_COMMAND = [sys.executable, harness.ROOT / "bench/run.py", "--size", "1000", "--runs", "1"]


@harness.skip_under_sanitizer()
class Bench(harness.TestCase):
    def test_one_workload_of_each_kind_runs(self):
        table = harness.run_command(*BENCH_COMMAND, "--bin", harness.BIN, "plain", "xlsx", "pivot", "sqlite-merge").stdout
        for row in "| plain | 1,000 |", "| pivot | 1,000 |", "| sqlite-merge | 500 |":
            self.assertIn(row, table)

    def test_last_night_is_repeated_from_saved_state(self):
        table = harness.run_command(*BENCH_COMMAND, "--bin", harness.BIN, "--runs", "2", "--nights", "6", "--warehouse", "sqlite",
                                    "nights-snapshot").stdout
        for text in "| 2 | 1 | 400 |", "| 6 | 2 | 400 |", "Night 6 over night 4: ":
            self.assertIn(text, table)

    def test_peer_result_mismatch_fails_benchmark(self):
        peers_directory = self.create_temp_directory()
        (peers_directory / "duckdb").write_text(
            '#!/bin/sh\n[ ! -d peer ] || sed 9d data/processed/sales.csv >peer/sales.csv\necho 1\n')
        (peers_directory / "duckdb").chmod(0o755)
        result = harness.run_command(*BENCH_COMMAND, "--bin", harness.BIN, "plain", env={"PEERS": str(peers_directory)}, expected_exit_code=1)
        self.assertIn("the results differ", result.stderr)


if __name__ == "__main__":
    harness.main()
