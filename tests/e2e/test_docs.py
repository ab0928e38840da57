"""Documentation checks: shell examples run, links resolve, and manual pages list every option."""

import re

import harness
from checkout import Checkout

PAGES = sorted(page for pattern in ("*.md", "docs/*.md", "bench/*.md", "examples/*.md", "examples/*/*.md")
               for page in harness.ROOT.glob(pattern))
RECIPES_PAGE = harness.ROOT / "docs/recipes.md"
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
EXTERNAL_COMMAND = re.compile(r"\b(sudo|apt|apt-get|rclone|crontab|systemctl|psql)\b|://|\.ci/run|make [\w ]*install *($|#)", re.M)


def read_anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@harness.skip_under_sanitizer()
class Docs(harness.TestCase):
    def test_commands_run(self):
        executed_page_count = 0
        for page in PAGES:
            blocks = [code for language, code in CODE_BLOCK.findall(page.read_text()) if language == "sh" and not EXTERNAL_COMMAND.search(code)]
            if blocks and page != RECIPES_PAGE:
                with self.subTest(str(page.relative_to(harness.ROOT))):
                    Checkout(self.create_temp_directory()).run_shell("set -x\n" + "".join(blocks))
                executed_page_count += 1
        self.assertGreater(executed_page_count, 10)

    def test_recipes_print_the_results_shown(self):
        blocks = CODE_BLOCK.findall(RECIPES_PAGE.read_text())
        script, expected_output = ("".join(code for language, code in blocks if language == name) for name in ("sh", "text"))
        result = Checkout(self.create_temp_directory()).run_shell("set -x\n" + script)
        self.assertEqual(result.stdout, expected_output, result.stderr)

    def test_links_resolve(self):
        for page in PAGES:
            prose = re.sub(r"`[^`\n]*`", "", CODE_BLOCK.sub("", page.read_text()))
            for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose):
                with self.subTest(page=page.name, link=path, anchor=anchor):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, read_anchors(target))

    def test_manual_pages_list_same_options_as_help(self):
        def read_documented_options(name):
            return set(re.findall(r"--[a-z-]+", " ".join(re.findall(r"^\*-.*", (harness.ROOT / "man" / name).read_text(), re.M))))

        checkout = Checkout(self.create_temp_directory())
        for program in *harness.PROGRAMS, "nightly":
            with self.subTest(program):
                common_options = set() if program == "nightly" else read_documented_options("sluice.7.scd")
                help_options = set(re.findall(r"--[a-z-]+", checkout.run_shell(f"{program} --help").stdout))
                self.assertEqual(read_documented_options(f"{program}.1.scd") | common_options, help_options)


if __name__ == "__main__":
    harness.main()
