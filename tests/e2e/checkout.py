"""A temporary copy of the repository that uses the already built programs."""

import os
import shutil
from pathlib import Path

import harness

COPIED_PATTERNS = ["Makefile", "LICENSE", "*.md", ".env.example", ".gitignore", "ddl.sql", "bin/nightly", "config/**/*.ini", "docs/*",
                   "man/*", "scripts/*", "lib/*/*.h", "examples/*.md", "examples/*/*.*", "examples/*/config/**/*.ini",
                   "data/import_manual/*_sample.*", "examples/*/data/import_manual/*_sample.*"]

MAKE_VARIABLES = "MAKEFLAGS MFLAGS MAKELEVEL BIN BUILD PREFIX DESTDIR PROJECT TESTS CFLAGS"

# Never compiles or installs packages. Slow or destructive goals are dry runs (-n).
MAKE_WRAPPER = """#!/bin/sh
case " $* " in *" test"* | *" lint "* | *" bench "* | *" fuzz "* | *" clean "*) set -- -n -o test-address -o test-thread -o fuzz "$@" ;; esac
exec {make} -o deps -o bin/stage -o bin/transform -o bin/load "$@"
"""


def run_shell(script: str, directory: Path, expected_exit_code: int = 0, env: dict[str, str] | None = None) -> harness.Result:
    """Runs `script` in `directory`, without the variables that a parent make exports."""
    return harness.run_command("sh", "-ec", f"unset {MAKE_VARIABLES}\n{script}", cwd=directory, env=env,
                               expected_exit_code=expected_exit_code)


class Checkout:
    def __init__(self, directory: Path) -> None:
        self.path, self.home, tools_directory = directory / "sluice", directory / "home", directory / "tools"
        for pattern in COPIED_PATTERNS:
            for source in harness.ROOT.glob(pattern):
                if source.is_file() and source.name != ".env":
                    destination = self.path / source.relative_to(harness.ROOT)
                    destination.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(source, destination)
        for program in harness.PROGRAMS:
            (self.path / "bin" / program).symlink_to(harness.BIN / program)
        self.home.mkdir()
        tools_directory.mkdir()
        for name, script in ("make", MAKE_WRAPPER.format(make=shutil.which("make"))), ("xdg-open", '#!/bin/sh\ntest -f "$1"\n'):
            (tools_directory / name).write_text(script)
            (tools_directory / name).chmod(0o755)
        self.env = {"HOME": str(self.home), "TMPDIR": str(directory), "PATH": f"{tools_directory}:{self.path}/bin:{os.environ['PATH']}"}

    def run_shell(self, script: str, expected_exit_code: int = 0) -> harness.Result:
        return run_shell(script, self.path, expected_exit_code, self.env)
