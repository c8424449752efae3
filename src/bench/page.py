"""One page of a shop, with the read cache and without, and what a hit costs the edge."""

import subprocess
import time
import zipfile
from statistics import median

from lab import DEBIAN_PYTHON, EDGE, JAR, OUT, PGBOUNCER, ROOT, Lab, cpu_seconds

RTT_MS = 100
PROGRAMS = ROOT / "src/bench/drivers"
SCHEMA = """
CREATE TABLE product (id int PRIMARY KEY, price int NOT NULL);
CREATE TABLE basket (id int PRIMARY KEY, items int NOT NULL);
INSERT INTO product SELECT n, n FROM generate_series(1, 9) n;
INSERT INTO basket SELECT n, 0 FROM generate_series(1, 5) n;
CREATE PUBLICATION cached FOR TABLE product
"""
# Two pools on one database, so that both are measured in the same run.
POOLS = """
pools:
  postgres:
    size: 10
    backends: [{name: main, host: 127.0.0.1}]
    users: [{name: app, password: app-secret}]
  cached:
    database: postgres
    size: 10
    backends: [{name: main, host: 127.0.0.1}]
    users: [{name: app, password: app-secret}]
    cache: {publication: cached, user: app}
"""


def _hibernate(lab):
    """The appliance's jar holds Hibernate and pgjdbc."""
    with zipfile.ZipFile(JAR) as jar:
        jar.extractall(lab.dir, [name for name in jar.namelist() if name.endswith(".jar")])
    path = f"{lab.dir}/BOOT-INF/lib/*:{lab.dir}"
    source = PROGRAMS / "PageInHibernate.java"
    subprocess.run(["javac", "-proc:none", "-cp", path, "-d", lab.dir, source], check=True)
    return ["java", "-cp", path, "PageInHibernate"]


def _trips(lab, command, server, database, sslmode):
    host, port = server.split(":")
    env = {"PGHOST": host, "PGPORT": port, "PGDATABASE": database, "PGSSLMODE": sslmode}
    process = lab.start("app", command, env=env)
    if process.wait() != 0:
        raise RuntimeError(process.output()[-600:])
    return median(map(float, process.output().splitlines()[-1].split())) / RTT_MS


def page():
    """Nine reads of a published table, five of another, and a transaction of four writes."""
    with Lab(OUT, RTT_MS, pgbouncer_mode="session", pools=POOLS, schema=SCHEMA) as lab:
        for name, command in (
            ("Django", [DEBIAN_PYTHON, PROGRAMS / "page_in_django.py"]),
            ("Hibernate", _hibernate(lab)),
        ):
            cached = _trips(lab, command, EDGE, "cached", "disable")
            plain = _trips(lab, command, EDGE, "postgres", "disable")
            theirs = _trips(lab, command, PGBOUNCER, "postgres", "require")
            yield f"{name}: cache {cached:.1f}, edge alone {plain:.1f}, PgBouncer with TLS {theirs:.1f} round trips"


def _edge_micros(lab, database):
    rate, seconds = 5_000, 4
    running = lab.pgbench(
        EDGE,
        "SELECT price FROM product WHERE id = 1;",
        f"-c150 -j2 -Mextended -R{rate} -P1 -T60",
        env={"PGDATABASE": database},
    )
    lab.wait_for(running, "progress:", 2)
    before, start = cpu_seconds(lab.edge), time.monotonic()
    time.sleep(seconds)
    spent = (cpu_seconds(lab.edge) - before) / (time.monotonic() - start)
    running.terminate()
    return spent / rate * 1e6


def hit():
    """The edge's CPU for a hit and for a query that crosses, at one rate. The first pairs warm up."""
    with Lab(OUT, 20, pools=POOLS, schema=SCHEMA) as lab:
        runs = [[_edge_micros(lab, pool) for pool in ("cached", "postgres")] for _ in range(5)]
        hits, crossings = (median(arm) for arm in zip(*runs[2:]))
        yield f"a hit {hits:.1f} µs, a query that crosses {crossings:.1f} µs"
