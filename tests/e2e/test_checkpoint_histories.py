"""Runs long random histories on a project that never rebuilds, and compares each night with a rebuild in a copy.

SLUICE_HISTORIES=COUNT[:FIRST_SEED[:NIGHT_COUNT]] selects the histories, and prints how each kind of table was built.
SLUICE_KEEP_HISTORIES=DIRECTORY runs them there and keeps each failed one as seed-N. It is also replayed into
seed-N-before, up to the transform of the failed night.
"""

import contextlib
import csv
import io
import os
import random
import re
import shutil
import sys
from collections import Counter, defaultdict
from decimal import Decimal, InvalidOperation
from pathlib import Path

import harness
from history_generator import KINDS, KINDS_PER_PROJECT, PARENT_KINDS, SHARED_SOURCE_KIND, History
from project_generator import TYPES
from test_fault_injection import run_traced

COVERING_SEED_COUNT = len(KINDS) // KINDS_PER_PROJECT
DEFAULT_NIGHT_COUNT = 8 if harness.SANITIZER else 24
KEEP_DIRECTORY = os.environ.get("SLUICE_KEEP_HISTORIES")
BUILT_TWICE = "built twice"  # counted like a kind: a table that a later table's hold made transform build again
# Of the nights after the first on which a table changed, the share on which it must resume. 0 means that it never does.
MIN_RESUMED_SHARES = dict.fromkeys([*PARENT_KINDS, *KINDS, SHARED_SOURCE_KIND, BUILT_TWICE], 0.6) | {
    BUILT_TWICE: 0.4, "lookups": 0.4, "as_of_lookup": 0.4, "keyless_revised": 0.4, "secondary_unique": 0.3, "snapshot_unique": 0.3,
    "narrow_source": 0.05, "copied": 0, "aggregated": 0, "self_reference": 0, "snapshot_keyless": 0}
MIN_SAMPLE_SIZE = 15  # a kind that changed on fewer nights has no lower bound
BUILD_LOG_LINE = re.compile(r"(?P<unchanged>\w+) is unchanged|resuming (?P<resumed>\w+) from its checkpoint|rebuilding (?P<rebuilt>\w+): (?P<reason>.*)")
CORRECTION_COLUMNS = ("table", "column", "value", "key")


def parse_selection():
    """Returns the seeds and the night count of SLUICE_HISTORIES."""
    values = [int(value) for value in os.environ.get("SLUICE_HISTORIES", "").split(":") if value]
    count, first_seed, night_count = values + [COVERING_SEED_COUNT, 0, DEFAULT_NIGHT_COUNT][len(values):]
    return range(first_seed, first_seed + count), night_count


def parse_build_log(log):
    """Returns "unchanged", "resumed" or "rebuilt: REASON" for each table. A table that was rebuilt at any point counts as rebuilt."""
    matches = list(BUILD_LOG_LINE.finditer(log))
    return {match[outcome]: outcome + (f": {match['reason']}" if match["reason"] else "")
            for outcome in ("unchanged", "resumed", "rebuilt") for match in matches if match[outcome]}


def normalize_cell(cell):
    """Returns one value for a cell of SQLite and the same cell of a processed file."""
    try:
        return Decimal({"true": "1", "false": "0"}.get(cell, cell or ""))
    except InvalidOperation:
        return (cell or "").replace("+00:00", "+00").rstrip(" ")  # SQLite has char(n) without padding


class HistoryRun:
    """Applies the nights of one seed to `project`, with the operator's actions and the faults between them."""

    def __init__(self, project, seed):
        self.project, self.rng = project, random.Random(seed)
        self.history = History(self.rng, seed)
        self.load_probability = 0.8 if seed % 4 == 1 else 0.1
        self.corrections, self.findings, self.staged_names = {}, [], set()
        self.events, self.log, self.last_log = [], "", ""
        self.write_project_files()

    def write_project_files(self):
        for name, content in self.history.format_project_files().items():
            self.project.write_file(name, content)

    def run_program(self, *command):
        result = self.project.run_program(*command, expected_exit_code=None)
        assert result.returncode in (0, 1), f"{' '.join(command)} exited {result.returncode}:\n{result.stderr}"
        return result

    def change_config(self):
        self.history.change_config()
        self.write_project_files()

    def change_corrections(self):
        """Adds a line for a finding, or removes a line."""
        column_types = {(table.name, column): type_name for table in self.history.tables for column, type_name in table.column_types.items()}
        findings = [finding for finding in self.findings if finding["value"] and (finding["table"], finding["column"]) in column_types]
        if self.corrections and self.rng.random() < 0.3:
            del self.corrections[self.rng.choice(list(self.corrections))]
        elif findings:
            finding = self.rng.choice(findings)
            finding = finding | {"key": self.rng.choice([finding["key"], ""])}
            replacement = TYPES[column_types[finding["table"], finding["column"]]][0](self.rng.randrange(6))
            self.corrections[tuple(finding[name] for name in CORRECTION_COLUMNS)] = self.rng.choice([("accept", ""), ("replace", replacement)])
        output = io.StringIO()
        csv.writer(output).writerows([(*CORRECTION_COLUMNS, "action", "replacement"), *(match + action for match, action in self.corrections.items())])
        self.project.write_config("corrections.csv", output.getvalue())

    def forget_file(self, name=None):
        name = name or self.rng.choice(sorted(self.staged_names))
        is_complete = self.rng.random() < 0.5
        result = self.project.run_program("stage", "--forget", name, *["--every-version"] * is_complete, expected_exit_code=None)
        assert result.returncode == 0 or (result.returncode == 2 and name in result.stderr), result.stderr  # 2: it has no staged copy
        if is_complete:
            self.staged_names.discard(name)

    def damage_file(self, directory):
        """Deletes a file of `directory`, truncates it, or changes one bit."""
        path = self.rng.choice(sorted(path for path in (self.project.path / directory).rglob("*") if path.is_file()) or [None])
        if not path:
            return
        content, fraction, damage = bytearray(path.read_bytes()), self.rng.random(), self.rng.choice(["delete", "truncate", "flip", "flip"])
        index = int(fraction * len(content))
        self.events.append(f"{damage} {path.name} at byte {index}")
        if damage == "delete" or not content:
            path.unlink()
        else:
            content[index] ^= 1
            path.write_bytes(content[:index] if damage == "truncate" else content)

    def damage_cache(self):
        self.damage_file("data/cache")

    def damage_processed_file(self):
        self.damage_file("data/processed")

    def list_held_files(self):
        return sorted({finding["file"] for finding in self.findings if finding["action"] == "held"})

    def resolve_holds(self):
        """Forgets some held files, and returns the redeliveries of some others."""
        redeliveries = {}
        for name in self.list_held_files():
            if (choice := self.rng.random()) < 0.3:
                self.events.append(f"redeliver({name})")
                redeliveries[name] = self.history.generate_redelivery(name)
            elif choice < 0.4:
                self.events.append(f"forget_file({name})")
                self.forget_file(name)
        return redeliveries

    def stage_exports(self):
        exports = self.resolve_holds()
        regular_exports, export_events = self.history.generate_night()
        self.events += export_events
        for name, content in (exports | regular_exports).items():
            self.project.write_export(name, content)
            self.staged_names.add(name)
        self.run_program("stage")
        for path in (self.project.path / "data/import_manual").iterdir():
            path.unlink()

    def kill_transform(self):
        """Sends SIGKILL at a random system call. Returns the log of transform, which completes if it makes fewer calls."""
        calls, max_number = self.rng.choice([("?rename,?renameat,renameat2", 16)] * 3 + [("write,pwrite64", 30), ("?unlink,unlinkat", 4)])
        injection = f"inject={calls}:signal=KILL:when={self.rng.randint(1, max_number)}"
        self.events.append(injection)
        result, _ = run_traced(self.project, "transform", "-e", f"trace={calls}", "-e", injection, arguments=["--verbose"])
        assert result.returncode in (0, 1, -9), result.stderr
        return result.stderr

    def choose_resource_options(self):
        return self.rng.choice([[], [], ["--threads", "1"], ["--threads", "3"], ["--threads", "4", "--memory", "1M"]])

    def load_and_compare(self):
        """The warehouse must equal data/processed. While a file is held, it may also have rows that await deletion,
        and lack those that need their UNIQUE values."""
        self.events.append("load")
        result = self.project.run_program("load", expected_exit_code=None)
        if result.returncode in (1, 2) and "--prune" in result.stderr:
            result = self.project.run_program("load", "--prune", expected_exit_code=None)
            if result.returncode == 2 and "fix the files that are held back" in result.stderr and self.list_held_files():
                return
        assert result.returncode in (0, 1), f"load exited {result.returncode}:\n{result.stderr}"
        for table in self.history.tables:
            header, *rows = harness.parse_csv(self.project.read_processed_text(table.name))
            columns = [column for column in header if column in table.column_types and not column.startswith("id_")]
            expected = Counter(tuple(normalize_cell(row[header.index(column)]) for column in columns) for row in rows)
            actual = Counter(tuple(map(normalize_cell, row)) for row in self.project.query_rows(f"SELECT {', '.join(columns)} FROM {table.name}"))
            missing_rows, extra_rows = expected - actual, actual - expected
            has_blocked_rows = f'table "{table.name}": left out' in result.stderr
            assert has_blocked_rows or (not missing_rows and (not extra_rows or self.list_held_files())), (
                f"{table.name} in the warehouse lacks {list(missing_rows)[:5]} and adds {list(extra_rows)[:5]}:\n{result.stderr}")

    def prepare_night(self):
        """Runs the steps that precede this night's transform."""
        self.events, self.log = [], ""
        for probability, apply_event in ((0.03, self.change_config), (0.04, self.change_corrections), (0.02, self.forget_file),
                                         (0.04, self.damage_cache), (0.02, self.damage_processed_file)):
            if self.staged_names and self.rng.random() < probability:
                self.events.append(apply_event.__name__)
                apply_event()
        self.stage_exports()
        if self.rng.random() < 0.06:
            self.log = self.kill_transform()
            if self.rng.random() < 0.5:  # the next transform has two runs of stage to process
                self.stage_exports()

    def run_night(self):
        """Returns the result of parse_build_log() for this night."""
        self.prepare_night()
        options = self.choose_resource_options()
        self.events.append(" ".join(["transform", *options]))
        result = self.run_program("transform", "--verbose", *options)
        self.log, self.last_log = self.log + result.stderr, result.stderr
        rebuild_result = harness.assert_matches_rebuild(self.project, *self.choose_resource_options())
        assert result.returncode == rebuild_result.returncode, f"transform exited {result.returncode}, and the rebuild {rebuild_result.returncode}"
        self.findings = self.project.read_findings()
        if self.rng.random() < self.load_probability:
            self.load_and_compare()
        return parse_build_log(self.log)


@harness.require_program("strace")
class CheckpointHistories(harness.TestCase):
    def start_run(self, seed, name_suffix=""):
        directory = Path(KEEP_DIRECTORY or self.create_temp_directory(), f"seed-{seed}{name_suffix}").resolve()
        shutil.rmtree(directory, ignore_errors=True)
        return HistoryRun(harness.Project(directory), seed)

    def replay_history(self, seed, failed_night):
        """A copy of the project would not reproduce the failure, since the cache records the inode of each file."""
        run = self.start_run(seed, "-before")
        with contextlib.suppress(AssertionError):  # prepare_night() may be the step that failed
            for _ in range(failed_night):
                run.run_night()
            run.prepare_night()

    def run_history(self, seed, night_count, outcome_counts):
        run = self.start_run(seed)
        for night in range(min(night_count, run.history.profile.max_night_count)):
            try:
                outcomes = run.run_night()
            except AssertionError as error:
                if KEEP_DIRECTORY:
                    self.replay_history(seed, night)
                raise AssertionError(f"seed {seed}, night {night} (SLUICE_HISTORIES=1:{seed}:{night_count}): {error}\n"
                                     f"events: {', '.join(run.events)}\nlog:\n{run.log}") from None
            for kind, outcome in outcomes.items():
                if night and outcome != "unchanged":
                    outcome_counts[kind][outcome] += 1
                    if kind == run.history.first_reader_name and len(re.findall(rf"(resuming|rebuilding) {kind}\b", run.last_log)) > 1:
                        outcome_counts[BUILT_TWICE][outcome] += 1
        shutil.rmtree(run.project.path)

    def test_each_night_matches_rebuild_and_most_nights_resume(self):
        (seeds, night_count), outcome_counts = parse_selection(), defaultdict(Counter)
        for seed in seeds:
            with self.subTest(seed=seed):
                self.run_history(seed, night_count, outcome_counts)
        if "SLUICE_HISTORIES" in os.environ:
            for kind, counts in sorted(outcome_counts.items()):
                print(f"{kind}: resumed {counts['resumed']} of {counts.total()}; {counts.most_common(5)}", file=sys.__stderr__)
        covers_all_kinds = seeds.start == 0 and len(seeds) >= COVERING_SEED_COUNT
        if covers_all_kinds:
            self.assertCountEqual(outcome_counts, MIN_RESUMED_SHARES, "the kinds that transform --verbose logged")
        for kind, counts in outcome_counts.items():
            with self.subTest(kind=kind):
                if not MIN_RESUMED_SHARES[kind]:
                    self.assertEqual(counts["resumed"], 0)
                elif covers_all_kinds and counts.total() >= MIN_SAMPLE_SIZE:
                    self.assertGreaterEqual(counts["resumed"] / counts.total(), MIN_RESUMED_SHARES[kind], counts)


if __name__ == "__main__":
    harness.main()
