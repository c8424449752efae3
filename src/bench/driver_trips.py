"""The round trips that real drivers wait for, through an edge and through PgBouncer."""

import json
import subprocess

from lab import DEBIAN_PYTHON, EDGE, OUT, PGBOUNCER, ROOT, Lab

RTT_MS = 200
PROGRAMS, CACHE = ROOT / "src/bench/drivers", OUT / "drivers"
PGJDBC = "42.7.14"
DRIVERS = {
    "psycopg": [DEBIAN_PYTHON, PROGRAMS / "with_python.py", "psycopg"],
    "asyncpg": [DEBIAN_PYTHON, PROGRAMS / "with_python.py", "asyncpg"],
    "Django": [DEBIAN_PYTHON, PROGRAMS / "with_python.py", "django"],
    "node-postgres": ["node", PROGRAMS / "with_node.cjs", "pg"],
    "Postgres.js": ["node", PROGRAMS / "with_node.cjs", "postgres"],
    "PDO": ["php", PROGRAMS / "with_pdo.php"],
    "pgjdbc": ["java", "-cp", CACHE / f"postgresql-{PGJDBC}.jar", PROGRAMS / "WithJdbc.java"],
}


def _install():
    CACHE.mkdir(exist_ok=True)
    subprocess.run(
        ["npm", "install", "--silent", "--prefix", CACHE, "pg@8", "postgres@3"], check=True
    )
    subprocess.run(
        [
            "mvn",
            "-q",
            "dependency:copy",
            f"-Dartifact=org.postgresql:postgresql:{PGJDBC}",
            f"-DoutputDirectory={CACHE}",
        ],
        check=True,
        cwd=CACHE,
    )


def _start(lab, command, server, sslmode):
    host, port = server.split(":")
    env = {"PGHOST": host, "PGPORT": port, "PGSSLMODE": sslmode, "PGCLIENTENCODING": "UTF8"}
    node = {"NODE_PATH": str(CACHE / "node_modules"), "NODE_TLS_REJECT_UNAUTHORIZED": "0"}
    return lab.start("app", command, env={**env, **node})


def _trips(process):
    if process.wait() != 0:
        raise RuntimeError(process.output()[-600:])
    return " ".join(f"{ms / RTT_MS:.1f}" for ms in json.loads(process.output().splitlines()[-1]))


def drivers():
    """For a new connection and a read, a pooled read, and a write in a transaction."""
    _install()
    # In session mode, every driver works with every version of PgBouncer.
    with Lab(OUT, RTT_MS, pgbouncer_mode="session") as lab:
        lab.sql("CREATE TABLE item AS SELECT 1 AS id, 0 AS n")
        for name, command in DRIVERS.items():
            ours = _trips(_start(lab, command, EDGE, "disable"))
            theirs = _trips(_start(lab, command, PGBOUNCER, "require"))
            yield f"{name}: edge {ours}, PgBouncer with TLS {theirs}"
