"""Random values are parsed, rounded, formatted, binary-encoded and sorted as in PostgreSQL."""

import json
import random
import re
import zoneinfo

import evaluator
import harness
import random_values as values

VALUE_COUNT = 1500


def encode_cells(cells, name, size=-1, scale=0, zone="UTC"):
    """Returns the CSV, binary and sort-key encodings of each cell, or None for an invalid cell."""
    result = harness.run_command(evaluator.DRIVER.with_name("encode"), name, str(size), str(scale), zone,
                                 input="".join(f"{cell}\n" for cell in cells).encode())
    return [None if line == "error" else [bytes.fromhex(encoding) for encoding in line.split()] for line in result.stdout.splitlines()]


class Docs(harness.TestCase):
    def test_cells_read_as_documented(self):
        rows = re.findall(r"^\| (\w+)(?:\((.+?)\))? \| `(.+?)` \| `?(.+?)`? \|", (harness.ROOT / "docs/values.md").read_text(), re.M)
        self.assertGreater(len(rows), 30)
        for name, sizes, cell, value in rows:
            [encodings] = encode_cells([cell], name, *re.findall(r"\d+", sizes))
            self.assertEqual(harness.parse_csv(encodings[0].decode())[0][0] if encodings else "rejected", value, cell)


class Values(harness.TestCase):
    def setUp(self):
        self.rng = random.Random(values.SEED)

    def assert_matches_postgres(self, name, generate_value, size=-1, scale=0, zone="UTC", value_count=VALUE_COUNT, ordered=True):
        cells = [generate_value(self.rng) for _ in range(value_count)]
        sql_type = name if size < 0 else f"{name}({size}, {scale})" if name == "numeric" else f"{name}({size})"
        collation = ' COLLATE "C"' if name in ("text", "varchar") else ""
        expected = harness.run_psql("postgres", f"""
            CREATE FUNCTION pg_temp.attempt(cell text) RETURNS {sql_type} LANGUAGE plpgsql
                SET timezone = '{zone}' SET datestyle = 'ISO, MDY'
                AS $$ DECLARE x {sql_type}; BEGIN x := cell; RETURN x; EXCEPTION WHEN data_exception THEN RETURN NULL; END $$;
            SELECT x, encode(record_send(ROW(x)), 'hex'), dense_rank() OVER (ORDER BY x{collation})
            FROM jsonb_array_elements_text({evaluator.quote_literal(json.dumps(cells))}) WITH ORDINALITY AS cells (cell, n),
                 pg_temp.attempt(cell) x ORDER BY n""")
        actual = encode_cells(cells, name, size, scale, zone)
        ranks = set()
        for cell, encodings, (formatted, record, rank) in zip(cells, actual, expected, strict=True):
            context = f"{cell!r} as {sql_type} in {zone}"
            self.assertEqual(encodings is None, formatted is None, context)
            if formatted is not None:
                csv, binary, key = encodings
                self.assertEqual(harness.parse_csv(csv.decode()), [[formatted]], context)
                self.assertEqual(binary[2:].hex(), record[16:], context)  # skips the field counts and the type's OID
                ranks.add((key, int(rank)))
        self.assertGreater(len(ranks), value_count / 20)
        if ordered:
            self.assertEqual([rank for _, rank in sorted(ranks)], list(range(1, len(ranks) + 1)), sql_type)

    def test_integers(self):
        for name in "smallint", "integer", "bigint":
            self.assert_matches_postgres(name, lambda rng: values.generate_integer(rng, rng.choice([16, 17, 32, 33, 64, 65])))

    def test_numerics(self):
        for size, scale in (-1, 0), (5, 2), (12, 4), (18, 0), (19, 9), (40, 20), (3, 3):
            self.assert_matches_postgres("numeric", values.generate_decimal, size, scale)

    def test_floats(self):
        self.assert_matches_postgres("float8", values.generate_float, value_count=4 * VALUE_COUNT)
        self.assert_matches_postgres("float4", lambda rng: values.generate_float(rng, single=True), value_count=4 * VALUE_COUNT)

    def test_dates_and_times(self):
        self.assert_matches_postgres("date", values.generate_date)
        for size in -1, 0, 3:
            self.assert_matches_postgres("time", values.generate_time, size)
            self.assert_matches_postgres("timetz", lambda rng: values.generate_time(rng) + values.generate_utc_offset(rng), size)
            self.assert_matches_postgres("timestamp", values.generate_timestamp, size)
            self.assert_matches_postgres("timestamptz", lambda rng: values.generate_timestamp(rng) + values.generate_utc_offset(rng), size)

    def test_local_times_in_zones(self):
        random_zones = self.rng.sample(sorted(name for name in zoneinfo.available_timezones() if "/" in name), 6)
        for zone in "America/Sao_Paulo", "America/Chicago", "Europe/Dublin", "Australia/Lord_Howe", *random_zones:
            self.assert_matches_postgres("timestamptz", values.generate_timestamp, zone=zone)

    def test_intervals(self):
        self.assert_matches_postgres("interval", values.generate_interval)
        self.assert_matches_postgres("interval", lambda rng: values.generate_interval(rng, integral=False))
        self.assert_matches_postgres("interval", lambda rng: f"{rng.randint(-9, 9)} days {rng.choice('+-')}{values.generate_time(rng)}", 2)

    def test_texts_and_codes(self):
        self.assert_matches_postgres("text", values.generate_text)
        self.assert_matches_postgres("varchar", values.generate_text, 5)
        self.assert_matches_postgres("uuid", values.generate_uuid)
        self.assert_matches_postgres("jsonb", values.generate_json, ordered=False)


if __name__ == "__main__":
    harness.main()
