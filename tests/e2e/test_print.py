"""End-to-end tests of stage --print and of the CSV reader's limits."""

import json
import resource

import harness

MIB = 1 << 20


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB, 1024 * MIB))


class PrintTestCase(harness.TestCase):
    def run_print(self, content, *arguments, **options):
        path = self.create_temp_directory() / "export.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return harness.run_command(harness.BIN / "stage", "--print", path, *arguments, **options)


class Print(PrintTestCase):
    def test_output_is_utf8_csv_with_original_header(self):
        result = self.run_print('Estoque\r\n\r\nCódigo;Preço\r\n="007";1,50\r\nTotal;1,50\r\n'.encode("cp1252"))
        self.assertEqual(result.stdout, 'Código,Preço\n007,"1,50"\n')
        self.assertIn("Windows-1252: Código, Preço", result.stderr)
        self.assertIn("export.csv:5: a row of totals", result.stderr)

    def test_malformed_row_is_reported_and_omitted(self):
        text = "id,name\n1,Ann\n2,\x1b[2JBo,x\n3,Cy\n"
        result = self.run_print(text)
        self.assertEqual(result.stdout, "id,name\n1,Ann\n3,Cy\n")
        self.assertIn("export.csv:3: malformed: the row has 3 cells", result.stderr)
        self.assertNotIn("\x1b", result.stderr)
        self.run_print(text, "--strict", expected_exit_code=1)

    def test_held_file_prints_no_row(self):
        result = self.run_print("id,name,city\n1,Ann,Rio\nid,city,name\n2,Lima,Bo\n", expected_exit_code=1)
        self.assertEqual(result.stdout, "")
        self.assertIn("export.csv:3: the header comes again", result.stderr)

    def test_missing_file_is_usage_error(self):
        result = harness.run_command(harness.BIN / "stage", "--print", self.create_temp_directory() / "absent.csv", expected_exit_code=2)
        self.assertIn("absent.csv", result.stderr)

    def test_late_byte_determines_encoding_at_any_thread_count(self):
        text = "id,note\n" + "".join(f'{n},"a ""b"",\nc"\n' for n in range(300_000)) + "0,pão\n"
        for threads in "1", "4":
            self.assertTrue(self.run_print(text.encode("cp1252"), "--threads", threads).stdout == text, threads)

    def test_csv_spectrum(self):
        suite = harness.get_shared_path("samples/suites/csv-spectrum")
        files = sorted(suite.glob("csvs/*.csv"))
        self.assertTrue(files)
        for file in files:
            with self.subTest(file.stem):
                expected = json.loads((suite / "json" / f"{file.stem}.json").read_text(encoding="utf-8"))
                header, *rows = harness.parse_csv(self.run_print(file.read_bytes()).stdout)
                self.assertEqual([dict(zip(header, row)) for row in rows],
                                 expected if isinstance(expected, list) else [expected])

    def test_mojibake_suite(self):
        """The first 91 cases of ftfy, by Robyn Speer: simple repairs, and text that must not change."""
        cases = json.loads(harness.get_shared_path("samples/suites/mojibake/cases.json").read_text(encoding="utf-8"))[:91]
        quoted = (case["original"].replace('"', '""') for case in cases)
        result = self.run_print("id,text\n" + "".join(f'{n},"{text}"\n' for n, text in enumerate(quoted)))
        self.assertEqual([row[1] for row in harness.parse_csv(result.stdout)[1:]], [case["fixed"] for case in cases])


@harness.skip_under_sanitizer("its shadow memory exceeds RLIMIT_AS")
class Limits(PrintTestCase):
    def run_print(self, content, **options):
        return super().run_print(content, "--threads", "2", preexec_fn=limit_memory, **options)

    def test_file_over_limit_is_rejected(self):
        for name, content, message in (
            ("a long row", "a,b\n1,2\n3," + "x" * 33 * MIB, "limit of 32 MiB"),
            ("no line end", "x" * 40 * MIB, "limit of 32 MiB"),
            ("many columns", ",".join(f"c{n}" for n in range(16385)) + "\n", "limit of 16384"),
        ):
            with self.subTest(name):
                result = self.run_print(content, expected_exit_code=1)
                self.assertEqual(result.stdout, "")
                self.assertIn(message, result.stderr)

    def test_file_at_limit_is_parsed(self):
        for name, content in (
            ("a long cell", 'a,b\n1,"' + 'many ""words"",\n' * (31 * MIB // 16) + '"\n'),
            ("many columns", ",".join(f"c{n}" for n in range(16384)) + "\n" + "1," * 16383 + "2\n"),
        ):
            with self.subTest(name):
                self.assertTrue(self.run_print(content).stdout == content)

    def test_unterminated_quote_in_large_file_rejects_only_its_row(self):
        rows = f"2,{'b' * 97}\n" * (34 * MIB // 100)
        result = self.run_print(f'id,a\n1,"x\n{rows}')
        self.assertTrue(result.stdout == f"id,a\n{rows}")
        self.assertIn("export.csv:2: malformed", result.stderr)

    def test_stray_quotes_do_not_cause_quadratic_scan(self):
        result = self.run_print("id,a\n1," + '"x"y,' * 1_000_000 + "\n2,b\n")
        self.assertEqual(result.stdout, "id,a\n2,b\n")


if __name__ == "__main__":
    harness.main()
