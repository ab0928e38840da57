"""reports/index.html as rendered by Chromium."""

import base64
import json
import os
import signal
import subprocess
from datetime import UTC, datetime, timedelta

import harness
from browser import Browser
from load_helpers import open_transaction, wait_for_blocked_query

DDL = """
CREATE TABLE clients (id integer PRIMARY KEY, name text);
CREATE TABLE sales (id integer PRIMARY KEY, client integer REFERENCES clients, day date, units integer CHECK (units > 0));
"""
GREEN_HEADLINE = "The data reached the warehouse. Nothing for you to do"
FAILED_HEADLINE = "The data did not reach the warehouse"
NO_REJECTION_LIMIT = {"pipeline.ini": "[pipeline]\nmax_rejected = 100%\n"}
CLIENTS = {"clients.csv": "id,name\n1,Ana\n2,\n"}


def format_sales_csv(ids, *extra_rows):
    return "id,client,day,units\n" + "".join(f"{n},1,2024-01-15,1\n" for n in ids) + "".join(f"{row}\n" for row in extra_rows)


class PageTestCase(harness.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def open_report(self, project, expected_exit_code=0, **viewport):
        project.run_programs(expected_exit_code=expected_exit_code)
        return self.open_page(project, **viewport)

    def open_page(self, project, **viewport):
        self.browser.open_page(project.path / "reports/index.html", **viewport)
        self.assertEqual(self.browser.get_events("Runtime.exceptionThrown") + self.browser.get_events("Log.entryAdded"), [])
        return self.browser

    def create_project_with_findings(self):
        rows = ["101,7,2024-01-15,1", "102,7,2024-01-15,1", "103,8,2024-01-15,1", "104,1,mañana,1", "1,1,2024-01-15,1"]
        return self.create_project(DDL, CLIENTS | {"sales_1.csv": format_sales_csv(range(1, 41), *rows)})


@harness.skip_under_sanitizer()
class HtmlReport(PageTestCase):
    def test_run_without_findings_requires_no_action(self):
        page = self.open_report(self.create_project(DDL, CLIENTS | {"sales.csv": format_sales_csv(range(3))}))
        self.assertEqual(page.get_texts("h1"), [GREEN_HEADLINE])
        self.assertEqual(page.get_texts("#finding-list .card"), ["No findings."])
        self.assertEqual(len(page.get_events("Network.requestWillBeSent")), 1)  # the page itself

    def test_no_exports(self):
        self.assertEqual(self.open_report(self.create_project(DDL)).get_texts("h1"), ["No exports yet"])

    def test_held_file_requires_action(self):
        page = self.open_report(self.create_project(DDL, CLIENTS | {"sales.csv": format_sales_csv([], "1,1,03/04/2024,1")}), expected_exit_code=1)
        self.assertEqual(page.get_texts("h1"), ["The warehouse was loaded, but something needs you"])
        self.assertIn("1 file held back", page.get_texts("#verdict li")[0])
        self.assertRegex(page.get_texts("#verdict .message")[0], r"(?s)^sales\.csv, line 2: held back.*What to do:.*dates =")
        self.assertIn("dates =", page.get_texts(".finding")[0])
        self.assertRegex(page.get_texts("#file-list tbody tr")[0], r"(?s)sales\.csv.*held back")

    def test_summary_lists_first_files_with_orphans(self):
        exports = {f"sales_{n}.csv": format_sales_csv([], *(f"{n}{i:02},7,,1" for i in range(20))) for n in range(1, 8)}
        page = self.open_report(self.create_project(DDL, CLIENTS | exports), expected_exit_code=1)
        self.assertEqual([text.split(":")[0] for text in page.get_texts("#verdict .message")], list(exports)[:5])
        self.assertIn("And 2 more", page.get_texts("#verdict")[0])

    def test_reexport_with_missing_keys_is_flagged(self):
        project = self.create_project(DDL, CLIENTS | {"sales.csv": format_sales_csv(range(5))})
        project.run_stage_and_transform()
        project.write_export("sales.csv", format_sales_csv(range(3)))
        page = self.open_report(project)
        self.assertEqual(page.get_texts("h1"), ["The data reached the warehouse, with a few things to look at"])
        self.assertIn("without 2 of its keys", page.get_texts("#verdict .message")[0])
        self.assertIn("without 2 earlier records", page.get_texts("#file-list tbody tr")[0])

    def test_rows_findings_parents_files_and_columns(self):
        page = self.open_report(self.create_project_with_findings())
        self.assertEqual(page.get_texts("h1"), ["The data reached the warehouse, except 4 rows"])
        self.assertEqual(page.get_texts("#table-list .legend span"), ["2 kept", "40 kept", "1 duplicate", "4 rejected"])
        self.assertEqual(page.get_texts(".finding .spread b"), ["3 rows rejected", "1 row rejected"])
        self.assertTrue(all("What to do:" in card for card in page.get_texts(".finding")))
        self.assertEqual(page.get_texts("#tasks .first"), ["Add 2 missing records to clients: 3 rows are waiting."])
        self.assertEqual([row.split() for row in page.get_texts("#parents tbody tr")], [["7", "sales", "2"], ["8", "sales", "1"]])
        self.assertIn("UTF-8, commas", page.get_texts("#file-list tbody tr")[0])
        page.evaluate_script("document.querySelector('#columns summary').click()")
        self.assertEqual([row.split() for row in page.get_texts("#columns details[open] tbody tr")],
                         [["id", "integer", "0%", "1", "2"], ["name", "text", "50%"]])

    def test_search_and_filters(self):
        page = self.open_report(self.create_project_with_findings())
        page.set_input_value("search", "MANANA")
        self.assertEqual(page.get_texts(".finding td[data-label=Value]"), ["mañana"])
        page.set_input_value("search", "")
        self.assertEqual(len(page.get_texts(".finding")), 2)
        for field, value in ("table", "clients"), ("action", "warned"), ("status", "2"):
            page.set_input_value(field, value)
            self.assertEqual(page.get_texts("#finding-list .card"), ["No findings match."])
            page.evaluate_script("document.querySelector('#verdict a').click()")
            self.assertEqual(len(page.get_texts(".finding")), 2)
        page.set_input_value("file-search", "client")
        self.assertEqual(page.get_texts("#file-list td[data-label=File]"), ["clients.csv"])

    def test_new_findings_are_listed_first_and_low_row_count_is_flagged(self):
        project = self.create_project_with_findings()
        for run_number in 2, 3, 4:
            project.run_stage_and_transform()
            rows = format_sales_csv(range(run_number * 1000, run_number * 1000 + 40)) if run_number < 4 else format_sales_csv(range(4000, 4019), "9,1,,0")
            project.write_export(f"sales_{run_number}.csv", rows)
        page = self.open_report(project)
        self.assertEqual(page.get_texts(".finding .tag"), ["new", "open", "open"])
        self.assertIn("sales has only 20 rows in the latest batch, where 40 are usual.", page.get_texts("#verdict li"))
        self.assertEqual(len(page.get_texts(".batches .low")), 1)

    def test_values_are_html_escaped(self):
        values = ["</script><script>document.title='ran'</script>", "<img src=x onerror=alert(1)>", "<!--<script>", "&amp;"]
        rows = [f"{100 + n},1,{value},1" for n, value in enumerate(values)]
        page = self.open_report(self.create_project(DDL, CLIENTS | {"sales <b>.csv": format_sales_csv(range(40), *rows)}))
        self.assertEqual(page.get_texts(".finding td[data-label=Value]"), values)
        self.assertIn("sales <b>.csv", page.get_texts("#file-list td[data-label=File]"))
        self.assertEqual(page.evaluate_script("document.querySelectorAll('img, script').length"), 4)

    def test_forget_command_clears_held_file(self):
        project = self.create_project(DDL, CLIENTS | {"sales Ana's $1.csv": format_sales_csv([], "1,1,03/04/2024,1")})
        [command] = self.open_report(project, expected_exit_code=1).get_texts("td[data-label='To drop it']")
        harness.run_command("sh", "-c", f'PATH="$0:$PATH"; {command}', harness.BIN, cwd=project.path)
        self.assertEqual(self.open_report(project).get_texts(".finding"), [])

    def test_orphan_links_to_rejected_parent_and_back_restores_list(self):
        clients = "id,name\n1,Ana\n" + "".join(f"{n},far too long\n" for n in (7, 8))
        rows = [f"{100 + n},{client},,1" for n, client in enumerate((7, 7, 7, 9, 9))]
        page = self.open_report(self.create_project(DDL.replace("name text", "name varchar(3)"),
                                                    {"clients.csv": clients, "sales.csv": format_sales_csv(range(40), *rows)}, NO_REJECTION_LIMIT))
        self.assertEqual(page.get_texts("#tasks .first, #tasks li"), [
            "Correct name in 2 rows of clients (values that are too long): 3 more rows are waiting for them.",
            "Add 1 missing record to clients: 2 rows are waiting."])
        page.set_input_value("table", "sales")
        page.click_element(".finding td[data-label=Note] a")
        self.assertEqual(page.get_texts(".finding td[data-label=Record]"), ["7"])
        page.evaluate_script("new Promise(resolve => { addEventListener('popstate', () => resolve()); history.back(); })")
        self.assertEqual(page.get_texts(".finding .spread b"), ["5 rows rejected"])
        self.assertEqual(page.evaluate_script("document.getElementById('table').value"), "sales")

    def test_missing_parents_are_counted_across_tables(self):
        rows = [f"{100 + n},{1000 + n},,1" for n in range(600)] + ["99,1005,,1"]
        project = self.create_project(DDL + "CREATE TABLE visits (id integer PRIMARY KEY, client integer REFERENCES clients);",
                                      CLIENTS | {"sales.csv": format_sales_csv([], *rows), "visits.csv": "id,client\n1,1000\n2,1000\n3,1000\n"},
                                      NO_REJECTION_LIMIT)
        page = self.open_report(project, expected_exit_code=None, width=360)
        self.assertEqual(page.get_texts("#parents .spread > *"), ["600 records missing from clients", "604 rows are waiting"])
        self.assertIn("Here are the 500", page.get_texts("#parents")[0])
        self.assertTrue(page.evaluate_script("[...document.querySelectorAll('#parents td')].every(node => node.scrollWidth <= node.clientWidth)"))
        lines = project.read_file("reports/missing_parents.csv").splitlines()
        self.assertEqual(lines[:4], ["\ufefftable,column,parent_table,value,rows", "visits,client,clients,1000,3",
                                     "sales,client,clients,1005,2", "sales,client,clients,1000,1"])
        self.assertEqual(len(lines), 602)

    def test_total_of_rejected_rows_is_explained(self):
        project = self.create_project_with_findings()
        project.run_programs()
        project.write_export("sales_2.csv", format_sales_csv([104]))
        page = self.open_report(project)
        self.assertEqual(page.get_texts("h1, .breakdown"),
                         ["The data reached the warehouse, except 3 rows", "Of the 4 rejected: 3 still waiting, 1 since corrected."])
        widths = page.evaluate_script("[...document.querySelectorAll('.batches i')].slice(-2).map(node => node.getBoundingClientRect().width)")
        self.assertEqual(page.get_texts(".batches b")[-2:], ["45", "1"])
        self.assertAlmostEqual(widths[0] / widths[1], 45, delta=1)

        page.set_input_value("search", "mañana")
        self.assertIn("1 more match is hidden by the filters", page.get_texts("#filter-note")[0])
        page.click_element("#filter-note button")
        self.assertEqual(page.get_texts(".finding td[data-label=Value]"), ["mañana"])

    def test_search_covers_100000_findings(self):
        rows = [f"{n},1,2024-01-15,x{n:06}y" for n in range(1, 100_051)]
        project = self.create_project(DDL, CLIENTS | {"sales.csv": format_sales_csv([0], *rows)}, NO_REJECTION_LIMIT)
        page = self.open_report(project)
        self.assertLess((project.path / "reports/index.html").stat().st_size, 4_000_000)
        for query, expected_keys in {"X-099.999/y": ["99999"], "098.765": ["98765"], "100 000": ["100000"], "100001": []}.items():
            page.set_input_value("search", query)
            self.assertEqual(page.get_texts(".finding td[data-label=Record]"), expected_keys)
        self.assertIn("leave out 50 of the 100,050 open findings", page.get_texts("#search-note")[0])

    def test_long_values_fit_mobile_viewport_and_print_in_full(self):
        rows = [f"{n},1,{'x' * 100}{n},1" for n in range(1, 151)]
        project = self.create_project(DDL, CLIENTS | {"sales.csv": format_sales_csv([0], *rows)}, NO_REJECTION_LIMIT)
        page = self.open_report(project, width=360, height=700)
        self.assertLessEqual(page.evaluate_script("document.documentElement.scrollWidth"), 360)
        page.set_input_value("table", "sales")
        page.click_element(".finding .more")
        self.assertEqual(len(page.get_texts(".finding tbody tr")), 105)

        page.evaluate_script("addEventListener('beforeprint', () => window.printedCounts = ['details:not([open])', '.finding tbody tr']"
                             ".map(selector => document.querySelectorAll(selector).length))")
        self.assertTrue(base64.b64decode(page.call_method("Page.printToPDF")["data"]).startswith(b"%PDF"))
        self.assertEqual(page.evaluate_script("printedCounts"), [0, 150])
        self.assertEqual(len(page.get_texts(".finding tbody tr")), 105)
        page.call_method("Emulation.setEmulatedMedia", media="print")
        self.addCleanup(page.call_method, "Emulation.setEmulatedMedia", media="")
        self.assertIn("Filtered by: sales.", page.get_texts("#findings")[0])


@harness.skip_under_sanitizer()
class RunStatus(PageTestCase):
    def create_loaded_project(self, postgres=True):
        """Returns a project whose page is green, and which has one more export to load."""
        project = self.create_project(DDL, CLIENTS | {"sales_1.csv": format_sales_csv(range(3))}, postgres=postgres)
        self.assert_verdict(self.open_report(project), "ok", GREEN_HEADLINE, "5 rows added, 0 changed, 0 removed")
        project.write_export("sales_2.csv", format_sales_csv(range(3, 6)))
        return project

    def assert_verdict(self, page, severity_class, headline, detail):
        self.assertEqual(page.get_texts(f"#verdict.{severity_class} h1"), [headline])
        self.assertIn(detail, page.get_texts("#verdict")[0])

    def run_nightly(self, project, expected_exit_code):
        harness.run_command(harness.ROOT / "bin/nightly", "-C", project.path, expected_exit_code=expected_exit_code,
                            env=project.env | {"PATH": f"{harness.BIN}:{os.environ['PATH']}"})

    def test_report_is_not_green_until_it_is_loaded(self):
        project = self.create_loaded_project()
        project.run_stage_and_transform()
        self.assert_verdict(self.open_page(project), "look", "This data has not been loaded yet", "Other data was last loaded")
        self.assert_verdict(self.open_report(project), "ok", GREEN_HEADLINE, "3 rows added")

    def test_refused_load(self):
        project = self.create_loaded_project()
        project.env["PGPASSWORD"] = "incorrect"
        self.assert_verdict(self.open_report(project, expected_exit_code=None), "act", FAILED_HEADLINE, "password authentication failed")

    def test_interrupted_load(self):
        project = self.create_loaded_project()
        project.run_stage_and_transform()
        for signal_number in signal.SIGKILL, signal.SIGTERM:
            with self.subTest(signal_number.name), open_transaction(project, "LOCK sales IN SHARE MODE"), subprocess.Popen(
                    [harness.BIN / "load", "-C", project.path, "--lock-timeout", "600"], env=harness.build_environment(**project.env),
                    stderr=subprocess.DEVNULL) as load:
                wait_for_blocked_query(project)
                load.send_signal(signal_number)
                load.wait(harness.TIMEOUT)
                self.assert_verdict(self.open_page(project), "act", FAILED_HEADLINE, "while loading the warehouse")

    def test_config_error(self):
        for project in self.create_loaded_project(postgres=False), self.create_project(DDL, CLIENTS):
            project.write_config("tables/sales.ini", "[table]\nlatets = day\n")
            self.run_nightly(project, 2)
            self.assert_verdict(self.open_page(project), "act", FAILED_HEADLINE, "latets")

    def test_act_alert(self):
        project = self.create_loaded_project(postgres=False)
        project.write_export("renamed.csv", "a,b\n1,2\n")
        self.run_nightly(project, 1)
        self.assert_verdict(self.open_page(project), "act", "The warehouse was loaded, but something needs you", "renamed.csv")

    def test_old_status(self):
        project = self.create_loaded_project(postgres=False)
        status = json.loads(project.read_file("reports/status.json"))
        status["time"] = f"{datetime.now(UTC) - timedelta(days=3):%Y-%m-%dT%H:%M:%SZ}"
        project.run_program("transform")
        for interval_seconds, severity_class, headline in (None, "act", "Nothing has been loaded for 3 days"), (7 * 86400, "ok", GREEN_HEADLINE):
            project.write_file("reports/status.json", json.dumps(status | {"interval_seconds": interval_seconds}))
            project.run_program("transform", "--rebuild")
            self.assert_verdict(self.open_page(project), severity_class, headline, "Loaded on")

    def test_load_does_not_outdate_report(self):
        project = self.create_loaded_project(postgres=False)
        page_path = project.path / "reports/index.html"
        inode = page_path.stat().st_ino
        project.run_program("transform")
        self.assertEqual(page_path.stat().st_ino, inode)
        page_path.unlink()
        project.run_program("transform")
        self.assertEqual(self.open_page(project).get_texts("h1"), [GREEN_HEADLINE])


@harness.skip_under_sanitizer()
class Corrections(PageTestCase):
    def decide_finding(self, query, action, scope, replacement=""):
        self.browser.set_input_value("search", query)
        self.browser.click_element(".finding td[data-label=Decision] button")
        self.browser.click_element(f"#scope-{scope}")
        self.browser.set_input_value("replacement", replacement)
        self.browser.click_element(f"#{action}")

    def save_download(self, project):
        """Saves the download in config, and returns its rows."""
        directory = self.create_temp_directory()
        self.browser.download_file("#download", directory)
        project.write_config("corrections.csv", (directory / "corrections.csv").read_bytes())
        return harness.parse_csv(project.read_file("config/corrections.csv"))

    @harness.for_each_warehouse
    def test_finding_is_corrected_through_download(self, postgres):
        items = 'id,units,code\n1,=1+1,a\n2,=1+1,b\n3,\'=2,c\n4,1,"much, ""much""\ntoo long"\n5,gift,d\n6,gift,e\n7,old,f\n8,=1+1,g\n9,1,h\n'
        earlier = "action;table;column;value;key;replacement;note\nreplace;items;units;old;;7;'@Ana\n"
        project = self.create_project("CREATE TABLE items (id integer PRIMARY KEY, units integer, code varchar(5))",
                                      {"items.csv": items}, NO_REJECTION_LIMIT | {"corrections.csv": earlier}, postgres=postgres)
        page = self.open_report(project)
        self.decide_finding("=1+1", "replace", "row", "-5")
        self.decide_finding("'=2", "replace", "all", "2")
        self.decide_finding("much too", "replace", "row", "=A1")
        page = self.open_page(project)
        self.assertEqual(page.get_texts("#pending-count"), ["3 corrections not in use yet."])
        self.decide_finding("gift", "accept", "all")
        self.assertEqual(page.get_texts(".finding .decision"), ["Accept", "Accept"])
        self.assertEqual(self.save_download(project), [
            ["\ufeffaction", "table", "column", "value", "key", "replacement", "note"],
            ["replace", "items", "units", "old", "", "7", "'@Ana"],
            ["replace", "items", "units", "'=1+1", "1", "-5", ""],
            ["replace", "items", "units", "''=2", "", "2", ""],
            ["replace", "items", "code", 'much, "much"\ntoo long', "4", "'=A1", ""],
            ["accept", "items", "units", "gift", "", "", ""]])

        page = self.open_report(project)
        self.assertEqual(project.query_rows("SELECT id, units, code FROM items ORDER BY id"),
                         [("1", "-5", "a"), ("3", "2", "c"), ("4", "1", "=A1"), ("7", "7", "f"), ("9", "1", "h")])
        self.assertEqual(page.get_texts("h1, #download-bar:not([hidden])"), ["The data reached the warehouse, except 2 rows"])
        self.decide_finding("=1+1", "replace", "all", "9")
        self.assertEqual(len(self.save_download(project)), 7)
        self.assertEqual(self.open_report(project).get_texts("h1"), [GREEN_HEADLINE])
        self.assertEqual(project.query_rows("SELECT units FROM items WHERE id IN (1, 2, 8) ORDER BY id"), [("-5",), ("9",), ("9",)])

    def test_correction_is_undone(self):
        page = self.open_report(self.create_project_with_findings())
        self.decide_finding("mañana", "replace", "row", "2024-01-16")
        self.assertEqual(page.get_texts(".decision"), ["Change to 2024-01-16"])
        page.click_element("#correction-list button")
        self.assertEqual(page.get_texts(".decision, #download-bar:not([hidden])"), [])


if __name__ == "__main__":
    harness.main()
