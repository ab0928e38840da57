"""Finds the programs and the peers, and starts a temporary PostgreSQL."""

import argparse
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

# Each command prints the version of a tool that a scenario requires.
VERSION_COMMANDS = {
    "duckdb": "duckdb -init /dev/null -list -noheader -c \"SELECT 'DuckDB ' || version()\"",
    "calamine": 'python3 -c \'import importlib.metadata as m; print("calamine", m.version("python-calamine"))\'',
    "sqlite3": "sqlite3 -init /dev/null :memory: \"SELECT 'SQLite ' || sqlite_version()\"",
    "postgres": "command -v pg_virtualenv >/dev/null && psql --version",
}
SERVER_VARIABLES = ("PGHOST", "PGPORT", "PGUSER", "PGPASSWORD")


def parse_bin_directory(text: str) -> Path:
    if not Path(text, "stage").exists():
        raise argparse.ArgumentTypeError(f"there is no {Path(text, 'stage')}; run make")
    return Path(text)


def add_bin_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bin", type=parse_bin_directory, default="bin", metavar="DIR", help="contains stage, transform and load"
    )


def set_environment(bin_directory: Path) -> None:
    """Prepends `bin_directory` and $PEERS to PATH, and unsets the variables that could select a real database."""
    for name in [name for name in os.environ if name.startswith("PG") or name == "DATABASE_URL"]:
        del os.environ[name]
    peer_directories = [os.path.abspath(os.environ["PEERS"])] if os.environ.get("PEERS") else []
    os.environ["PATH"] = os.pathsep.join([str(bin_directory.resolve()), *peer_directories, os.environ["PATH"]])


@cache
def get_version(tool: str) -> str | None:
    """Returns the version of `tool`, or None if it is not installed."""
    process = subprocess.run(VERSION_COMMANDS[tool], shell=True, capture_output=True, text=True, check=False)
    return process.stdout.strip() if process.returncode == 0 else None


@contextmanager
def run_postgres_server() -> Iterator[None]:
    """Runs a server and points the PG variables at it. Unlike the tests' server, it has fsync enabled."""
    script = f"printf 'server %s %s %s %s\\n' {' '.join(f'${name}' for name in SERVER_VARIABLES)}; cat"
    with subprocess.Popen(
        ["pg_virtualenv", "-t", "-o", "fsync=on", "sh", "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        connection_values = next((line.split()[1:] for line in server.stdout or () if line.startswith("server ")), None)
        if not connection_values:
            raise SystemExit("bench: pg_virtualenv could not start a server")
        os.environ.update(zip(SERVER_VARIABLES, connection_values))
        try:
            yield
        finally:
            server.communicate()  # closes stdin, so `cat` exits and pg_virtualenv stops the server
