"""End-to-end test harness: temporary projects, the three programs, and SQLite and PostgreSQL warehouses.

    class Orders(harness.TestCase):
        @harness.for_each_warehouse
        def test_row_is_loaded(self, postgres):
            project = self.create_project("CREATE TABLE t (id int PRIMARY KEY)", {"t.csv": "id\\n1\\n"}, postgres=postgres)
            project.run_programs()
            self.assertEqual(project.query_rows("SELECT id FROM t"), [("1",)])

SLUICE_BIN is the directory of the programs (default: bin). PostgreSQL is always a temporary server:
that of an enclosing `pg_virtualenv -t`, or one started on first use. It is Debian's, unless SLUICE_POSTGRES_BIN
names the bin directory of another installation. A test that needs a newer server has @harness.require_postgres(18).
"""

import atexit
import base64
import csv
import difflib
import functools
import hashlib
import hmac
import io
import itertools
import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import unittest
import uuid
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("SLUICE_BIN", ROOT / "bin")).resolve()
PROGRAMS = ("stage", "transform", "load")
TIMEOUT = 120  # seconds; bounds a hung process
SANITIZER = os.environ.get("SLUICE_SANITIZER", "")  # "address" or "thread" when the programs are built with one
POSTGRES_BIN = os.environ.get("SLUICE_POSTGRES_BIN", "")
OLD_SERVER_REASON = "needs a newer PostgreSQL: run by make test-postgres"

Files = Mapping[str, str | bytes]
Row = tuple[str | None, ...]
Result = subprocess.CompletedProcess[str]

_CLEARED_VARIABLES = ("DATABASE_URL", "FETCH_FROM", "PUBLISH_TO", "NOTIFY_COMMAND", "NOTIFY_ON", "NO_COLOR")
_EXTRA_PROGRAM_DIRECTORIES = ("/usr/sbin", str(ROOT / "build/tools/node_modules/.bin"))  # pgbouncer, Azurite
_LEAK_CHECK_INTERVAL = 5  # the check doubles a short command's time; coprime with 2 and 3, so each program is checked
_COMMAND_NUMBERS = itertools.count()
_SANITIZER_REPORT = re.compile(r"(?:ERROR|WARNING): \w+Sanitizer|: runtime error: ")
_NULL_MARKER = "\x01"

# Both the leak check and the allocation stacks that it needs are expensive for a short command.
_FAST_ASAN_OPTIONS = os.environ.get("ASAN_OPTIONS", "exitcode=66:detect_leaks=0:malloc_context_size=0")

csv.field_size_limit(1 << 30)
for _sanitizer in "ASAN", "UBSAN", "TSAN":  # their default exit code, 1, also means a data error
    os.environ.setdefault(f"{_sanitizer}_OPTIONS", "exitcode=66")


def get_shared_path(path: str = "") -> Path:
    """Returns ../shared/`path`, relative to the repository. Skips the test if it does not exist."""
    shared_path = ROOT.parent / "shared" / path
    if not shared_path.exists():
        raise unittest.SkipTest(f"../shared/{path} is missing")
    return shared_path


def find_program(name: str) -> str | None:
    """Returns the path of the executable `name` in PATH or _EXTRA_PROGRAM_DIRECTORIES, or None."""
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *_EXTRA_PROGRAM_DIRECTORIES]))


def require_program(name: str) -> Callable[[Any], Any]:
    """Returns a decorator that skips a test or class if `name` is not installed. In CI, tests/run.py fails that skip."""
    return unittest.skipUnless(find_program(name), f"{name} is not installed")


def skip_under_sanitizer(reason: str = "covered by the release build") -> Callable[[Any], Any]:
    """Returns a decorator for a test or class that does not apply to a sanitizer build. CI allows that skip."""
    return unittest.skipIf(SANITIZER, f"not applicable under a sanitizer: {reason}")


def build_environment(**overrides: str) -> dict[str, str]:
    """Returns os.environ with `overrides`, and without variables that could select a real warehouse or remote."""
    inherited = {key: value for key, value in os.environ.items() if key not in _CLEARED_VARIABLES and key[:2] != "PG"}
    if SANITIZER == "address" and next(_COMMAND_NUMBERS) % _LEAK_CHECK_INTERVAL:
        inherited["ASAN_OPTIONS"] = _FAST_ASAN_OPTIONS
    return inherited | overrides


def run_command(*command: str | Path, expected_exit_code: int | None = 0, env: Mapping[str, str] | None = None, **options: Any) -> Result:
    """Runs `command`. Fails on a sanitizer report, or if the exit code is not `expected_exit_code` (None accepts any).

    `env` is passed to build_environment(), and `options` to subprocess.run(). Newlines are not translated.
    """
    options.setdefault("timeout", TIMEOUT)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(command, env=build_environment(**(env or {})), capture_output=True, check=False, **options)
    stdout, stderr = (stream.decode(errors="surrogateescape") for stream in (result.stdout, result.stderr))
    if _SANITIZER_REPORT.search(stderr) or expected_exit_code not in (None, result.returncode):
        raise AssertionError(f"{' '.join(map(str, command))} exited {result.returncode} (expected {expected_exit_code}):\n{stderr}")
    return subprocess.CompletedProcess(command, result.returncode, stdout, stderr)


def _start_postgres() -> dict[str, str]:
    """Starts a server that stops when this process exits, and returns its environment variables."""
    if not POSTGRES_BIN and not shutil.which("pg_virtualenv"):
        raise unittest.SkipTest("pg_virtualenv is not installed")
    launcher = [str(ROOT / "tests/with-postgres"), os.path.abspath(POSTGRES_BIN)] if POSTGRES_BIN else ["pg_virtualenv", "-t"]
    # pg_virtualenv picks the first unused port, so two concurrent instances can collide.
    # A bound, non-listening SO_REUSEADDR socket reserves a port and still lets the server bind it.
    with socket.socket() as reserved_socket:
        reserved_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved_socket.bind(("127.0.0.1", 0))
        server = subprocess.Popen([*launcher, "sh", "-c", "env; echo ready; cat"],
                                  env=build_environment(PGPORT=str(reserved_socket.getsockname()[1])),
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        atexit.register(server.communicate)  # closes the stdin of `cat`, which stops the server
        lines = []
        while (line := server.stdout.readline()) != "ready\n":
            if not line:
                raise AssertionError(f"{launcher[0]} could not start a server:\n{''.join(lines)}")
            lines.append(line)
    return dict(line.rstrip("\n").partition("=")[::2] for line in lines)


def _format_scram_verifier(password: str) -> str:
    """Returns a verifier with one iteration (RFC 5802). With the default 4,096, authentication dominates a short connection."""
    salt = os.urandom(16)
    salted_password = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    client_key, server_key = (hmac.digest(salted_password, name, "sha256") for name in (b"Client Key", b"Server Key"))
    return "SCRAM-SHA-256$1:{}${}:{}".format(*(base64.b64encode(part).decode() for part in (salt, hashlib.sha256(client_key).digest(), server_key)))


@functools.cache
def get_postgres_environment() -> dict[str, str]:
    """Returns PGHOST, PGPORT, PGUSER and PGPASSWORD of the temporary server, and a PATH that starts with its bin directory."""
    is_enclosed = not POSTGRES_BIN and "pg_virtualenv" in os.environ.get("PG_CLUSTER_CONF_ROOT", "")
    server_environment = os.environ if is_enclosed else _start_postgres()
    path = f"{Path(server_environment['PG_CONFIG']).parent}:{os.environ['PATH']}"  # Debian's own psql is a slow wrapper
    # Not "localhost", which PgBouncer may resolve to ::1, where the server may not listen.
    env = {key: server_environment[key] for key in ("PGPORT", "PGUSER", "PGPASSWORD")} | {"PGHOST": "127.0.0.1", "PATH": path}
    if not is_enclosed:
        run_command("psql", "-Xq", "-d", "postgres", "-c", f"ALTER ROLE CURRENT_USER PASSWORD '{_format_scram_verifier(env['PGPASSWORD'])}'", env=env)
    return env


def run_psql(database: str, sql: str) -> list[Row]:
    """Runs `sql` in `database` on the temporary server, in UTC, and returns the result rows."""
    env = get_postgres_environment() | {"PGTZ": "UTC", "PGCLIENTENCODING": "UTF8"}
    result = run_command("psql", "-Xqt", "--csv", "-P", f"null={_NULL_MARKER}", "-v", "ON_ERROR_STOP=1", "-d", database,
                         env=env, input=sql.encode())
    return [tuple(None if cell == _NULL_MARKER else cell for cell in row or [""]) for row in parse_csv(result.stdout)]


@functools.cache
def get_postgres_version() -> int:
    """Returns the major version of the temporary server."""
    return int(run_psql("postgres", "SHOW server_version_num")[0][0]) // 10000


def require_postgres(min_version: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Returns a decorator for a test method that needs PostgreSQL `min_version` or later.

    An older Debian server skips the test, and an older SLUICE_POSTGRES_BIN fails it. `make test-postgres` runs every such test.
    """
    def decorate(test: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(test)
        def run_test(*arguments: Any) -> None:
            if get_postgres_version() >= min_version:
                return test(*arguments)
            if POSTGRES_BIN:
                raise AssertionError(f"{POSTGRES_BIN} is PostgreSQL {get_postgres_version()}, expected {min_version} or later")
            raise unittest.SkipTest(OLD_SERVER_REASON)
        run_test.min_postgres_version = min_version
        return run_test
    return decorate


def parse_csv(text: str) -> list[list[str]]:
    return list(csv.reader(io.StringIO(text, newline="")))


class Project:
    """A project directory and its warehouse. `env` is added to the environment of every program run in it."""

    def __init__(self, path: Path, database: str | None = None) -> None:
        self.path = path
        self.database = database
        self.env = get_postgres_environment() | {"DATABASE_URL": f"postgresql:///{database}"} if database else {}
        (path / "data/import_manual").mkdir(parents=True, exist_ok=True)

    @property
    def uses_postgres(self) -> bool:
        return self.database is not None

    def write_file(self, name: str, content: str | bytes) -> Path:
        """Writes `content` to the project-relative path `name`. Text is UTF-8, without newline translation."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read_file(self, name: str) -> str:
        return (self.path / name).read_bytes().decode()

    def write_export(self, name: str, content: str | bytes) -> Path:
        return self.write_file(f"data/import_manual/{name}", content)

    def write_config(self, name: str, content: str | bytes) -> Path:
        """Writes config/`name`, for example "tables/orders.ini"."""
        return self.write_file(f"config/{name}", content)

    def run_program(self, program: str, *arguments: str | Path, env: Mapping[str, str] | None = None, **options: Any) -> Result:
        """Runs `program` in this project. `options` go to run_command(), for example expected_exit_code=2."""
        return run_command(BIN / program, "-C", self.path, *arguments, env=self.env | dict(env or {}), **options)

    def run_programs(self, *arguments: str, expected_exit_code: int | None = 0, programs: tuple[str, ...] = PROGRAMS) -> Result:
        """Runs `programs` in order until an exit code exceeds 1. Returns the highest exit code and the combined output."""
        max_exit_code, stdout, stderr = 0, "", ""
        for program in programs:
            result = self.run_program(program, *arguments, expected_exit_code=None)
            max_exit_code = max(max_exit_code, result.returncode if result.returncode >= 0 else 128 - result.returncode)
            stdout, stderr = stdout + result.stdout, stderr + result.stderr
            if max_exit_code > 1:
                break
        if expected_exit_code not in (None, max_exit_code):
            raise AssertionError(f"highest exit code is {max_exit_code}, expected {expected_exit_code}:\n{stderr}")
        return subprocess.CompletedProcess(programs, max_exit_code, stdout, stderr)

    def run_stage_and_transform(self, *arguments: str, expected_exit_code: int | None = 0) -> Result:
        """Runs stage and transform, but not load."""
        return self.run_programs(*arguments, expected_exit_code=expected_exit_code, programs=PROGRAMS[:2])

    def read_processed_text(self, table: str) -> str:
        return self.read_file(f"data/processed/{table}.csv")

    def read_processed_rows(self, table: str) -> list[dict[str, str]]:
        """Returns the processed rows of `table`, keyed by column name. NULL is ""."""
        return list(csv.DictReader(io.StringIO(self.read_processed_text(table), newline="")))

    def read_summary(self) -> dict[str, Any]:
        return json.loads(self.read_file("reports/summary.json"))

    def read_status(self) -> dict[str, Any]:
        return json.loads(self.read_file("reports/status.json"))

    def read_row_counts(self, table: str) -> dict[str, int]:
        table_summary = self.read_summary()["tables"][table]
        return {name: table_summary[name] for name in ("read", "kept", "duplicate", "filtered", "rejected")}

    def read_findings(self, **filters: object) -> list[dict[str, str]]:
        """Returns the rows of inconsistencies.csv that match `filters`, for example read_findings(rule="check", line=3)."""
        text = self.read_file("reports/inconsistencies.csv").removeprefix("\ufeff")
        return [row for row in csv.DictReader(io.StringIO(text, newline=""))
                if all(row[column] == str(value) for column, value in filters.items())]

    def query_rows(self, sql: str) -> list[Row]:
        """Returns the result of `sql` in the warehouse. Every cell is text, or None for NULL."""
        if self.database:
            return run_psql(self.database, sql)
        with closing(sqlite3.connect(f"{(self.path / 'data/warehouse.db').as_uri()}?mode=rw", uri=True)) as db:
            return [tuple(None if cell is None else str(cell) for cell in row) for row in db.execute(sql)]

    def query_value(self, sql: str) -> str | None:
        """Returns the single cell that `sql` selects."""
        [(cell,)] = self.query_rows(sql)
        return cell

    def execute_sql(self, script: str) -> None:
        """Runs `script` in the warehouse on a separate connection."""
        if self.database:
            run_psql(self.database, script)
            return
        with closing(sqlite3.connect(self.path / "data/warehouse.db")) as db:
            db.executescript(script)


def _read_outputs(project_directory: Path) -> dict[str, bytes]:
    return {str(path.relative_to(project_directory)): path.read_bytes() for directory in ("data/processed", "reports")
            for path in (project_directory / directory).rglob("*") if path.is_file() and path.name != "status.json"}


def assert_matches_rebuild(project: Project, *arguments: str) -> Result:
    """Asserts that `transform --rebuild` reproduces data/processed and reports of `project` byte for byte.

    The rebuild runs in a copy, so the cache of `project` is never refreshed. `arguments` are added to its
    command line. Returns its result.
    """
    actual = _read_outputs(project.path)
    with tempfile.TemporaryDirectory(prefix="sluice-rebuild-") as directory:
        # Without the old outputs, a file that the rebuild does not write cannot compare equal.
        omitted_paths = {project.path / name for name in (*actual, "data/cache", "data/staging", "data/import_manual", "data/warehouse.db")}
        copy = Project(shutil.copytree(project.path, Path(directory, project.path.name), symlinks=True,
                                       ignore=lambda parent, names: [name for name in names if Path(parent, name) in omitted_paths]))
        (copy.path / "data/staging").symlink_to(project.path.resolve() / "data/staging")  # transform only reads it
        result = copy.run_program("transform", "--rebuild", *arguments, expected_exit_code=None)
        if result.returncode not in (0, 1):
            raise AssertionError(f"transform --rebuild exited {result.returncode} (expected 0 or 1):\n{result.stderr}")
        expected = _read_outputs(copy.path)
    for name in sorted(actual.keys() | expected.keys()):
        if actual.get(name) != expected.get(name):
            lines = (outputs.get(name, b"").decode(errors="replace").splitlines() for outputs in (expected, actual))
            diff = "\n".join(difflib.unified_diff(*lines, "rebuild", "incremental", lineterm=""))
            raise AssertionError(f"{name} differs from the output of transform --rebuild:\n{diff[:4000]}")
    return result


class for_each_warehouse:
    """Decorator that replaces test_x(self, postgres) with two tests: test_x_on_sqlite and test_x_on_postgres."""

    def __init__(self, test: Callable[..., None]) -> None:
        self.test = test

    def __set_name__(self, test_class: type, name: str) -> None:
        delattr(test_class, name)
        for warehouse in "sqlite", "postgres":
            setattr(test_class, f"{name}_on_{warehouse}", self._bind_warehouse(warehouse == "postgres"))

    def _bind_warehouse(self, postgres: bool) -> Callable[[unittest.TestCase], None]:
        return functools.wraps(self.test)(lambda test_case: self.test(test_case, postgres))


class TestCase(unittest.TestCase):
    """Directories and databases created by these methods are removed when the test ends."""

    maxDiff = None

    def create_temp_directory(self) -> Path:
        temp_directory = tempfile.TemporaryDirectory(prefix="sluice-test-")
        self.addCleanup(temp_directory.cleanup)
        return Path(temp_directory.name)

    def create_database(self) -> str:
        """Creates an empty database on the temporary server and returns its name."""
        name = f"test_{uuid.uuid4().hex}"
        run_psql("postgres", f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'")
        self.addCleanup(run_psql, "postgres", f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        return name

    def create_project(self, ddl: str | None = None, exports: Files | None = None, config: Files | None = None,
                       postgres: bool = False) -> Project:
        project = Project(self.create_temp_directory() / "project", self.create_database() if postgres else None)
        if ddl is not None:
            project.write_file("ddl.sql", ddl)
        for name, content in (exports or {}).items():
            project.write_export(name, content)
        for name, content in (config or {}).items():
            project.write_config(name, content)
        return project

    def copy_project(self, source: Path, postgres: bool = False, exports: bool = True) -> Project:
        """Creates a project with the DDL and config of `source`, and with its exports if `exports` is true."""
        project = self.create_project((source / "ddl.sql").read_text(encoding="utf-8"), postgres=postgres)
        for directory in ["config"] + ["data/import_manual"] * exports:
            if (source / directory).is_dir():
                shutil.copytree(source / directory, project.path / directory, copy_function=shutil.copyfile,
                                dirs_exist_ok=True)
        return project


def main() -> None:
    unittest.main()
