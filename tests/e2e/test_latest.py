"""`latest` compares instants, also where the values are of type timestamp."""

import itertools
import json
import random
from datetime import datetime, timedelta, timezone

import harness

DDL = "CREATE TABLE orders (id integer PRIMARY KEY, state text, changed timestamp);"
LATEST = "[table]\nlatest = changed\n"
NEW_YORK = {"pipeline.ini": "[pipeline]\ntimezone = America/New_York\n"}
# Daylight saving time ends between these two, so the newer one has the earlier local time.
OLDER, NEWER = "2024-11-03T01:50:00-04:00", "2024-11-03T01:10:00-05:00"


class Instants(harness.TestCase):
    def assert_ascending(self, times, rules=LATEST, config=None, ddl=DDL, header="changed"):
        """Asserts for each pair of `times` that the later list item wins, in both line orders."""
        pairs = list(itertools.permutations(range(len(times)), 2))
        rows = "".join(f"{key},{index},{times[index]}\n" for key, pair in enumerate(pairs) for index in pair)
        project = self.create_project(ddl, {"orders.csv": f"id,state,{header}\n{rows}"}, {"tables/orders.ini": rules} | (config or {}))
        project.run_stage_and_transform()
        self.assertEqual([row["state"] for row in project.read_processed_rows("orders")], [str(max(pair)) for pair in pairs])
        self.assertEqual(project.read_findings(), [])

    def test_time_without_offset_is_utc_if_there_is_no_timezone(self):
        self.assert_ascending(["", "-infinity", "2024-11-03 05:49", OLDER, "2024-11-03 06:00", NEWER, "3 Nov 2024 1:20 AM EST",
                               "2024-11-03T06:30:00Z", "2024-11-03 06:31", "infinity"])

    def test_time_without_offset_is_local_if_there_is_a_timezone(self):
        self.assert_ascending(["2024-03-10T06:59:00Z", "2024-03-10 02:30", "2024-03-10 03:10", "2024-03-10T07:11:00Z",
                               "2024-11-03 00:59", "2024-11-03T05:00:00Z", OLDER, NEWER, "2024-11-03T06:59:59Z",
                               "2024-11-03 02:00", "2024-11-03T07:00:01Z"], config=NEW_YORK)

    def test_random_offsets_around_a_transition(self):
        rng = random.Random(1)
        for year, day in (2024, 3), (2824, 3):  # the calendar repeats every 400 years
            start = datetime(year, 11, day, 4, tzinfo=timezone.utc)
            times = [(start + timedelta(seconds=second)).astimezone(timezone(timedelta(minutes=30 * rng.randint(-20, 20)))).isoformat()
                     for second in sorted(rng.sample(range(4 * 3600), 40))]
            self.assert_ascending(times, config=NEW_YORK)

    def test_offset_is_kept_through_set_lines(self):
        for expression in ("updated::timestamp", "updated::timestamp(0)", "trim(updated)::timestamp", "updated::timestamptz::timestamp",
                           "coalesce(changed + interval '1 day', updated::timestamp)", "null_if_invalid(updated::timestamp)",
                           "CASE WHEN id >= 0 THEN updated::timestamp END", "greatest(changed, updated::timestamp)",
                           "updated::timestamptz AT TIME ZONE 'America/New_York'"):
            with self.subTest(expression):
                rules = f"[table]\nlatest = _latest\n[set]\nchanged = NULL\n_latest = {expression}\n"
                self.assert_ascending([OLDER, NEWER], rules, NEW_YORK, header="updated")

    def test_assigned_rounded_and_second_columns(self):
        self.assert_ascending([OLDER, NEWER], LATEST + "[set]\nchanged = updated\n", header="updated")
        self.assert_ascending([OLDER, NEWER], ddl=DDL.replace("timestamp", "timestamp(0)"))
        self.assert_ascending([OLDER, NEWER], "[table]\nlatest = id | changed\n")

    def test_computed_time_has_no_offset(self):
        self.assert_ascending([NEWER, OLDER], LATEST + "[set]\nchanged = changed + interval '1 day'\n")

    def test_filtered_version_is_compared_by_instant(self):
        rows = f"id,state,changed\n1,cancelled,{NEWER}\n1,paid,{OLDER}\n2,paid,{NEWER}\n2,cancelled,{OLDER}\n"
        project = self.create_project(DDL, {"orders.csv": rows}, {"tables/orders.ini": LATEST + "where = state <> 'cancelled'\n"})
        project.run_stage_and_transform()
        self.assertEqual([row["id"] for row in project.read_processed_rows("orders")], ["2"])

    def test_unnested_versions_are_compared_by_instant(self):
        for name, build_row in (("outer", lambda state, time: {"id": 1, "changed": time, "items": [{"state": state}]}),
                                ("element", lambda state, time: {"id": 1, "items": [{"state": state, "changed": time}]})):
            with self.subTest(name):
                rows = "".join(json.dumps(build_row(*version)) + "\n" for version in (("refunded", NEWER), ("paid", OLDER)))
                project = self.create_project(DDL, {"orders.jsonl": rows}, {"tables/orders.ini": LATEST + "unnest = items\n"})
                project.run_stage_and_transform()
                self.assertEqual([row["state"] for row in project.read_processed_rows("orders")], ["refunded"])

    @harness.for_each_warehouse
    def test_load_replaces_own_row_that_has_a_later_local_time(self, postgres):
        project = self.create_project(DDL, {"orders_1.csv": f"id,state,changed\n1,paid,{OLDER}\n"}, {"tables/orders.ini": LATEST}, postgres)
        project.run_programs()
        project.write_export("orders_2.csv", f"id,state,changed\n1,refunded,{NEWER}\n")
        project.run_programs()
        self.assertEqual(project.query_rows("SELECT state, changed FROM orders"), [("refunded", "2024-11-03 01:10:00")])


if __name__ == "__main__":
    harness.main()
