"""PostgreSQL, PgBouncer, the appliance and an edge, on the two sides of an emulated link.

Everything runs in two private network namespaces: "db" holds PostgreSQL and the poolers,
and "app" holds the clients and the edge. No port of the host is touched.
"""

import contextlib
import csv
import glob
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OUT = ROOT / "bench-results"
JAR = Path(os.environ.get("PGQUIVER_JAR", ROOT / "target/pgquiver.jar"))
EDGE_JAR = JAR.with_name("pgquiver-edge.jar")
PG_BIN = Path(os.environ.get("PG_BIN") or sorted(glob.glob("/usr/lib/postgresql/*/bin"))[-1])
# The one that sees the drivers of Debian's packages, whichever comes first on the path.
DEBIAN_PYTHON = "/usr/bin/python3"
DB, APP = "10.77.0.1", "10.77.0.2"
LOGIN = {"PGUSER": "app", "PGPASSWORD": "app-secret", "PGDATABASE": "postgres"}
TCP, QUIC, PGBOUNCER, EDGE = f"{DB}:6432", f"{DB}:6433", f"{DB}:7432", "127.0.0.1:5433"
QUERY = "SELECT trunc(random() * 100) AS value FROM generate_series(1, 10);"
ONE_POOL = "pools: {postgres: {size: 10, backends: [{name: main, host: 127.0.0.1}],\n  users: [{name: app, password: app-secret}]}}\n"


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_kb(process):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def descriptors(process):
    return len(os.listdir(f"/proc/{process.pid}/fd"))


class Run:
    """One run of `bench`, with the rows of its CSV file."""

    def __init__(self, prefix, summary):
        self.summary = summary
        with open(f"{prefix}.csv") as file:
            self.seconds = [{k: float(v) for k, v in row.items()} for row in csv.DictReader(file)]

    def figure(self, name):
        return float(re.search(rf"{name} (\d+\.\d+)", self.summary)[1])

    def window(self, first, last):
        """Mean latency of the queries due in these seconds, throughput, and closing backlog."""
        rows = self.seconds[first:last]
        waited = sum(row["due"] * row["mean_ms_of_due"] for row in rows)
        rate = sum(row["completed"] for row in rows) / len(rows)
        return waited / sum(row["due"] for row in rows), rate, rows[-1]["backlog"]


class Lab(contextlib.ExitStack):
    def __init__(
        self,
        out,
        rtt_ms,
        java_options=(),
        side_by_side=False,
        pgbouncer_mode="transaction",
        pools=ONE_POOL,
        schema=None,
        sslmode="prefer",
    ):
        """Side by side, pgbench runs beside the poolers, and the link costs no CPU.

        With a schema, the server can also publish its changes. The sslmode is that of pgbench across
        the link; it meets the edge without TLS, as an application beside it would.
        """
        super().__init__()
        self.pgbench_side = "db" if side_by_side else "app"
        self.out, self.rtt_ms, self.sslmode = out, rtt_ms, sslmode
        self.dir = Path(tempfile.mkdtemp(prefix="pgquiver-bench-"))
        self.dir.chmod(0o777)
        self.callback(shutil.rmtree, self.dir, ignore_errors=True)
        self.sides = {side: f"bench{os.getpid()}{side}" for side in ("db", "app")}
        try:
            self._join_sides()
            self._start_postgres(logical=schema is not None)
            if schema:
                self.sql(schema)
            self._start_pgbouncer(pgbouncer_mode)
            self._start_pgquiver(java_options, pools)
        except BaseException:
            self.close()
            raise

    def _join_sides(self):
        for name in self.sides.values():
            subprocess.run(["ip", "netns", "add", name], check=True)
            self.callback(subprocess.run, ["ip", "netns", "delete", name])
        wire = self.dir / "wanlink"
        subprocess.run(["gcc", "-O2", "-o", wire, ROOT / "src/bench/wanlink.c"], check=True)
        self.link = subprocess.Popen(
            [wire, *self.sides.values(), str(self.rtt_ms), "0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.callback(self.link.stdin.close)
        self.link.stdout.readline()
        for side, own, peer in (("db", DB, APP), ("app", APP, DB)):
            for words in (
                "link set lo up",
                f"addr add {own} peer {peer} dev wan0",
                "link set wan0 up txqueuelen 10000",
            ):
                subprocess.run(["ip", "-n", self.sides[side], *words.split()], check=True)

    def lose(self, percent):
        self.link.stdin.write(f"{self.rtt_ms} {percent}\n")
        self.link.stdin.flush()

    def start(self, side, command, ready=None, user=None, stop=signal.SIGKILL, env=None):
        """Starts a process, and waits for a word in its output if one is given."""
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"] if user else []
        log = Path(tempfile.mkstemp(dir=self.dir)[1])
        with open(log, "w") as file:
            process = subprocess.Popen(
                ["ip", "netns", "exec", self.sides[side], *become, *map(str, command)],
                env={**os.environ, **LOGIN, **(env or {})},
                cwd=self.dir,
                stdout=file,
                stderr=subprocess.STDOUT,
            )
        process.output = log.read_text
        self.callback(lambda: (process.send_signal(stop), process.wait()))
        if ready:
            self.wait_for(process, ready)
        return process

    @staticmethod
    def wait_for(process, word, times=1):
        deadline = time.monotonic() + 600
        while process.output().count(word) < times:
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"no '{word}' from {process.args}: {process.output()[-600:]}")
            time.sleep(0.02)

    def run(self, side, command, **options):
        process = self.start(side, command, **options)
        if process.wait() != 0:
            raise RuntimeError(f"{command} failed: {process.output()[-600:]}")
        return process.output()

    def _start_postgres(self, logical):
        (self.dir / "password").write_text(LOGIN["PGPASSWORD"])
        self.run(
            "db",
            [
                PG_BIN / "initdb",
                *"-D data -U app --pwfile password -A scram-sha-256 --no-sync".split(),
            ],
            user="postgres",
        )
        self.start(
            "db",
            [PG_BIN / "postgres", "-D", "data", "-k", self.dir, "-F", "-p", 5432]
            + (["-c", "wal_level=logical"] if logical else []),
            "ready to accept",
            "postgres",
            signal.SIGQUIT,
        )

    def _start_pgbouncer(self, mode):
        self.run(
            "db",
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split()
            + "-subj /CN=peer -keyout peer.key -out peer.crt".split(),
            user="postgres",
        )
        secret = self.sql("SELECT rolpassword FROM pg_authid WHERE rolname = 'app'")
        (self.dir / "users.txt").write_text(f'"app" "{secret}"\n')
        settings = {
            "listen_addr": "*",
            "listen_port": 7432,
            "listen_backlog": 4096,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": "users.txt",
            "pool_mode": mode,
            "default_pool_size": 10,
            "max_client_conn": 15000,
            "log_connections": 0,
            "log_disconnections": 0,
            "client_tls_sslmode": "prefer",
            "client_tls_key_file": "peer.key",
            "client_tls_cert_file": "peer.crt",
        }
        (self.dir / "pgbouncer.ini").write_text(
            "[databases]\npostgres = host=127.0.0.1 port=5432\n[pgbouncer]\n"
            + "".join(f"{name} = {value}\n" for name, value in settings.items())
        )
        self.pgbouncer = self.start(
            "db", ["/usr/sbin/pgbouncer", "pgbouncer.ini"], "process up", "postgres"
        )

    def _start_pgquiver(self, java_options, pools):
        (self.dir / "pools.yml").write_text(pools)
        settings = {
            "PGQUIVER_DATA_DIR": "appliance",
            "PGQUIVER_CONFIG_FILE": "pools.yml",
            "PGQUIVER_LISTEN_HOST": "0.0.0.0",
            "PGQUIVER_HOSTNAMES": DB,
        }
        self._serve = lambda: self.start(
            "db", ["java", *java_options, "-jar", JAR, "serve"], env=settings
        )
        self.appliance = self._serve()
        self.wait_for(self.appliance, "is ready")
        self._start_edge()

    def _start_edge(self, program=(EDGE_JAR,)):
        self.edge = self.start(
            "app",
            ["java", "-jar", *program, "--server", QUIC, "--ca", "appliance/tls/ca.crt"],
            "connected",
        )

    def restart_edge(self, program=(EDGE_JAR,)):
        self.edge.kill()
        self.edge.wait()
        self._start_edge(program)

    def restart_appliance(self):
        """Returns the seconds until it answers a query, and until its dashboard is ready."""
        self.appliance.kill()
        self.appliance.wait()
        start = time.monotonic()
        self.appliance = self._serve()
        query = [PG_BIN / "psql", "-Xh127.0.0.1", "-p6432", "-dsslmode=disable", "-cSELECT"]
        while self.appliance.poll() is None and self.start("db", query).wait() != 0:
            time.sleep(0.1)
        serving = time.monotonic() - start
        self.wait_for(self.appliance, "is ready")
        return serving, time.monotonic() - start

    def start_bench(self, name, server, options):
        """Returns once its clients have logged in."""
        command = ["java", "-XX:+UseSerialGC", "-jar", JAR, "bench"]
        process = self.start(
            "app",
            [
                *command,
                "--server",
                server,
                "--ca",
                "appliance/tls/ca.crt",
                "--out",
                self.out / name,
                *options.split(),
            ],
            "are logged in",
        )
        process.prefix = self.out / name
        return process

    @staticmethod
    def finish(process):
        process.wait()
        return Run(process.prefix, process.output().splitlines()[-1])

    def bench(self, name, server, options):
        return self.finish(self.start_bench(name, server, options))

    def sql(self, statement):
        """Runs on PostgreSQL itself."""
        return self.run("db", [PG_BIN / "psql", "-h127.0.0.1", "-XAtc", statement]).strip()

    def pgbench(self, server, sql, options, env=None):
        """Starts closed-loop load."""
        script = Path(tempfile.mkstemp(dir=self.dir)[1])
        script.write_text(sql + "\n")
        host, port = server.split(":")
        return self.start(
            self.pgbench_side,
            [PG_BIN / "pgbench", "-n", "-h", host, "-p", port, "-f", script, *options.split()],
            env={"PGSSLMODE": "disable" if server == EDGE else self.sslmode, **(env or {})},
        )
