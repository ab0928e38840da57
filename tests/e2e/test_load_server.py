"""load with a server restart, TLS, a connection pooler and a dropped connection."""

import os
import shutil
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import harness
from load_helpers import STOCK_DDL, query_lines, run_pipeline

SERVER_USER = "postgres" if os.geteuid() == 0 else None  # PostgreSQL and PgBouncer do not run as root
INITIAL_EXPORTS = {"stock_1.csv": "sku,units\nMUG,1\n"}
UPDATED_EXPORTS = {"stock_2.csv": "sku,units\nJAR,2\nMUG,3\n"}


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout=harness.TIMEOUT):
    """Polls `condition` until it returns true. Fails after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"condition still false after {timeout} s"
        time.sleep(0.02)


class Servers(harness.TestCase):
    def create_server_directory(self):
        directory = self.create_temp_directory()
        if SERVER_USER:
            shutil.chown(directory, SERVER_USER)
        return directory

    def test_server_crash_during_copy_over_tls_and_after_an_external_deletion(self):
        """Starts a separate server, because restarting the shared one would break other tests."""
        harness.get_postgres_environment()
        bin_directory = Path(harness.run_command("pg_config", "--bindir").stdout.strip())
        directory, port = self.create_server_directory(), find_free_port()
        url = f"postgresql://tester@127.0.0.1:{port}/postgres?sslmode=verify-ca&sslrootcert={directory}/server.crt"

        def run_as_server_user(*command):
            return harness.run_command(*command, user=SERVER_USER, cwd=directory)

        def run_pg_ctl(*action):
            run_as_server_user(bin_directory / "pg_ctl", "-D", directory, "-l", "log", "-m", "immediate", *action, "-o",
                               f"-p {port} -h 127.0.0.1 -k {directory} -c ssl=on -c fsync=off")

        def query_server(sql):
            return harness.run_command("psql", "-XqAt", url, "-c", sql).stdout.strip()

        run_as_server_user(bin_directory / "initdb", "-NA", "trust", "-U", "tester", "-E", "UTF8", "--no-locale", directory)
        run_as_server_user("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", "-keyout", "server.key",
                           "-out", "server.crt")
        run_pg_ctl("start")
        self.addCleanup(run_pg_ctl, "stop")
        query_server(STOCK_DDL + """CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(100); RETURN NEW; END $$;
                       CREATE TRIGGER nap BEFORE INSERT ON stock FOR EACH ROW WHEN (NEW.sku = 'MUG') EXECUTE FUNCTION nap();""")
        project = self.create_project(STOCK_DDL, UPDATED_EXPORTS)
        project.env = {"DATABASE_URL": url}
        project.run_stage_and_transform()
        with ThreadPoolExecutor() as pool:
            load = pool.submit(project.run_program, "load", expected_exit_code=3)
            wait_until(lambda: load.done() or query_server("SELECT ssl FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) "
                                                           "WHERE wait_event = 'PgSleep' AND query LIKE 'COPY%'") == "t")
            run_pg_ctl("restart")
            self.assertIn("Nothing was loaded", load.result().stderr)
        self.assertEqual(query_server("DROP TRIGGER nap ON stock; SELECT count(*) FROM stock"), "0")
        project.run_program("load")
        self.assertEqual(query_server("SELECT count(*) FROM stock"), "2")
        query_server("DELETE FROM stock WHERE sku = 'JAR'")
        run_pg_ctl("restart")  # discards the statistics
        self.assertEqual(run_pipeline(project)["stock"]["inserted"], 1)

    def start_disconnecting_proxy(self, project, delivered):
        """Starts a proxy that disconnects at COMMIT, forwarding it if `delivered`. Returns the proxy's PG* variables."""
        listener = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(listener.close)

        def forward_requests():
            with listener.accept()[0] as client, socket.create_connection((project.env["PGHOST"], project.env["PGPORT"])) as server:
                committing = threading.Event()

                def forward_responses():
                    with suppress(OSError):
                        while (data := server.recv(65536)) and not committing.is_set():
                            client.sendall(data)

                response_thread = threading.Thread(target=forward_responses)
                response_thread.start()
                while (data := client.recv(65536)) and not data.endswith(b"COMMIT\0"):
                    server.sendall(data)
                committing.set()
                server.sendall(data * delivered)
                server.shutdown(socket.SHUT_WR)
                response_thread.join()

        threading.Thread(target=forward_requests, daemon=True).start()
        return {"PGHOST": "127.0.0.1", "PGPORT": str(listener.getsockname()[1]), "PGSSLMODE": "disable"}

    def test_connection_lost_during_commit(self):
        for delivered in False, True:
            project = self.create_project("CREATE TABLE tips (coins integer);", {"tips.csv": "coins\n1\n1\n"}, postgres=True)
            project.run_stage_and_transform()
            result = project.run_program("load", env=self.start_disconnecting_proxy(project, delivered), expected_exit_code=3)
            self.assertIn("during the commit", result.stderr)
            self.assertEqual(run_pipeline(project)["tips"]["inserted"], 0 if delivered else 2)
            self.assertEqual(project.query_value("SELECT count(*) FROM tips"), "2")

    @harness.require_program("pgbouncer")
    def test_load_leaves_no_session_state_on_pooled_connection(self):
        project, directory, port = self.create_project(STOCK_DDL, postgres=True), self.create_server_directory(), find_free_port()
        env = project.env
        (directory / "pool.ini").write_text(
            f"[databases]\n* = host={env['PGHOST']} port={env['PGPORT']} user={env['PGUSER']} password={env['PGPASSWORD']}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n")
        pooler = subprocess.Popen([harness.find_program("pgbouncer"), "-q", directory / "pool.ini"], user=SERVER_USER)
        self.addCleanup(pooler.wait)
        self.addCleanup(pooler.kill)
        project.env = env | {"PGHOST": "127.0.0.1", "PGPORT": str(port)}
        wait_until(lambda: harness.run_command("pg_isready", "-d", project.database, env=project.env, expected_exit_code=None).returncode == 0)
        run_pipeline(project, INITIAL_EXPORTS)
        run_pipeline(project, UPDATED_EXPORTS)
        self.assertEqual(query_lines(project, "SELECT sku, units FROM stock ORDER BY 1"), ["JAR 2", "MUG 3"])
        session_state = harness.run_command("psql", "-XqAt", project.database, "-c", """
            SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding')
            UNION SELECT relname FROM pg_class WHERE relnamespace = pg_my_temp_schema() UNION SELECT name FROM pg_prepared_statements
            UNION SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()""", env=project.env)
        self.assertEqual(session_state.stdout, "")


if __name__ == "__main__":
    harness.main()
