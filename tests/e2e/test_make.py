"""The Makefile: incremental builds, and the targets for running, installing and packaging."""

import shutil

import harness
from checkout import Checkout, run_shell

PRIVATE_FILES = ["data/import_manual/real.csv", "examples/pivot/data/import_manual/sales_real.csv", ".env"]


def list_files(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file())


@harness.skip_under_sanitizer()
class Make(harness.TestCase):
    def setUp(self):
        self.checkout = Checkout(self.create_temp_directory())

    def add_private_files(self):
        for name in PRIVATE_FILES:
            (self.checkout.path / name).write_text("# not for others\n")

    def assert_runs_without_the_sources(self, prefix):
        shutil.rmtree(self.checkout.path)
        project = self.copy_project(prefix / "share/doc/sluice/examples/shop")
        harness.run_command(prefix / "bin/nightly", cwd=project.path)
        self.assertEqual(project.query_value("SELECT count(*) FROM fato_vendas"), "15")

    def test_pipeline_targets_are_ordered_in_parallel_make(self):
        self.checkout.run_shell("make -j4 report load transform stage")
        self.assertEqual(harness.Project(self.checkout.path).query_value("SELECT count(*) FROM fato_vendas"), "15")

    def test_old_compiler_error_states_required_version(self):
        old_compiler = "cc -U__GNUC__ -D__GNUC__=15"
        self.assertIn("needs GCC 16", self.checkout.run_shell(f"make compiler CC='{old_compiler}'", expected_exit_code=2).stderr)

    def test_run_continues_after_data_error(self):
        (self.checkout.path / "data/import_manual/produtos_broken.zip").write_bytes(b"PK\x03\x04")
        self.checkout.run_shell("make run", expected_exit_code=2)
        self.assertEqual(harness.Project(self.checkout.path).query_value("SELECT count(*) FROM dim_produto"), "8")

    @harness.require_program("git")
    def test_git_ignores_outputs_and_real_exports(self):
        before = list_files(self.checkout.path)
        self.checkout.run_shell("make examples; nightly")
        self.add_private_files()
        untracked = self.checkout.run_shell("git init -q; git ls-files -z --others --exclude-standard").stdout
        self.assertEqual(sorted(untracked.split("\0")[:-1]), [name for name in before if name[4:] not in harness.PROGRAMS])

    @harness.require_program("scdoc")
    def test_install_and_uninstall(self):
        self.add_private_files()
        target = self.checkout.home / "staged here"
        variables = f"DESTDIR='{target}' PREFIX=/opt/sluice"
        self.checkout.run_shell(f"make install {variables}; make uninstall {variables}")
        self.assertEqual(list_files(target), [])
        self.checkout.run_shell(f"make install {variables}")
        installed = list_files(target / "opt/sluice")
        self.assertLessEqual({"bin/load", "share/man/man1/stage.1", "share/man/man7/sluice.7"}, set(installed))
        self.assertEqual([name for name in installed if name.endswith(("real.csv", ".env"))], [])
        self.assert_runs_without_the_sources(target / "opt/sluice")

    @harness.require_program("scdoc")
    @harness.require_program("dpkg-shlibdeps")
    def test_deb(self):
        version = harness.run_command(harness.BIN / "stage", "--version").stdout.split()[-1]
        self.checkout.run_shell(f"umask 077; make deb; dpkg-deb -x build/sluice_{version}_*.deb ~/unpacked")
        self.assertIn("libpq5", self.checkout.run_shell("dpkg-deb -f build/*.deb Depends").stdout)
        for entry in self.checkout.run_shell("dpkg-deb -c build/*.deb").stdout.splitlines():
            self.assertRegex(entry, r"^.rw.r-.r-. root/root")
        self.assert_runs_without_the_sources(self.checkout.home / "unpacked/usr")

    @harness.require_program("git")
    def test_dist_contains_only_committed_files(self):
        self.checkout.run_shell("git init -q; git add .; git -c user.name=Test -c user.email=test@example.com commit -qm Test")
        self.add_private_files()
        names = self.checkout.run_shell("make -s dist; tar -tf build/sluice-*.tar.gz | cut -d/ -f2-").stdout.splitlines()
        self.assertIn("data/import_manual/LISTAR_PEDIDOS_sample.xlsx", names)
        self.assertEqual(set(names) & set(PRIVATE_FILES), set())


@harness.skip_under_sanitizer()
class IncrementalBuild(harness.TestCase):
    """The real Makefile on a minimal tree, whose bin/stage prints the macro VALUE."""

    SOURCES = {
        "lib/base/value.h": "int get_value(void);\n",
        "lib/base/value.c": '#include "base/value.h"\nint get_value(void) { return VALUE; }\n',
        "lib/base/unused.c": "int unused_in_lib;\n",
        "stage/unused.c": "int unused_in_stage;\n",
        "stage/main.c": '#include <stdio.h>\n#include "base/value.h"\nint main(void) { printf("%d", get_value()); }\n',
    }

    def setUp(self):
        self.root = self.create_temp_directory()
        shutil.copy(harness.ROOT / "Makefile", self.root)
        for name, text in self.SOURCES.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        self.build_stage(value=1)

    def build_stage(self, value, expected_exit_code=0):
        return run_shell(f"make bin/stage CFLAGS=-DVALUE={value}", self.root, expected_exit_code)

    def test_unchanged_tree_is_not_rebuilt(self):
        mtime = (self.root / "bin/stage").stat().st_mtime_ns
        self.build_stage(value=1)
        self.assertEqual((self.root / "bin/stage").stat().st_mtime_ns, mtime)

    def test_changed_cflags_cause_rebuild(self):
        for value in 2, 1:
            self.build_stage(value)
            self.assertEqual(harness.run_command(self.root / "bin/stage").stdout, str(value))

    def test_deleted_source_causes_relink(self):
        (self.root / "lib/base/value.c").unlink()
        self.assertRegex(self.build_stage(value=1, expected_exit_code=2).stderr, "undefined .*get_value")


if __name__ == "__main__":
    harness.main()
