"""What ordinary application SQL costs beside PgBouncer, and what watching a catalog costs."""

import time
from itertools import count
from statistics import median
from types import SimpleNamespace

from lab import EDGE, OUT, PG_BIN, PGBOUNCER, TCP, Lab, cpu_seconds

FIXTURE = """
CREATE TABLE item AS SELECT id, md5(id::text) AS name FROM generate_series(1, 10000) id;
ALTER TABLE item ADD PRIMARY KEY (id); GRANT SELECT ON item TO PUBLIC; CREATE EXTENSION pg_trgm;
CREATE FUNCTION label(wanted int) RETURNS text STABLE LANGUAGE plpgsql
  AS $$BEGIN RETURN (SELECT name FROM item WHERE id = wanted); END$$;
CREATE FUNCTION rename(wanted int) RETURNS void LANGUAGE plpgsql
  AS $$BEGIN UPDATE item SET name = name WHERE id = wanted; END$$;
ANALYZE"""
READ = "SELECT name FROM item WHERE id = :id;"
WORKLOADS = {
    "plain read": READ,
    "rare built-in": "SELECT to_hex(id), pg_size_pretty(id::bigint) FROM item WHERE id = :id;",
    "extension function": "SELECT similarity(name, 'abc') FROM item WHERE id = :id;",
    "stored function": "SELECT label(:id);",
    "writing function": "SELECT rename(:id);",
    "update": "UPDATE item SET name = name WHERE id = :id;",
    "local tenant": f"BEGIN;\nSELECT set_config('app.tenant', :id, true);\n{READ}\nCOMMIT;",
    "reset query": f"{READ}\nRESET ALL;\nSELECT pg_advisory_unlock_all();",
    "DISCARD ALL": f"{READ}\nDISCARD ALL;",
    "session tenant": f"SELECT set_config('app.tenant', :id, false);\n{READ}",
    "timeout": f"SET statement_timeout = 5000;\n{READ}\nRESET statement_timeout;",
    "schema": f"SET search_path = north, public;\n{READ}\nRESET search_path;",
    "role": f"SET ROLE pg_monitor;\n{READ}\nRESET ROLE;",
}


def _rate(lab, server, script, seconds=2, clients=("-c40",), env=lambda index: {}):
    runs = [
        lab.pgbench(
            server,
            "\\set id random(1, 10000)\n" + script,
            f"-Mextended {option} -T{seconds}",
            {"PGSSLMODE": "disable", **env(index)},
        )
        for index, option in enumerate(clients)
    ]
    for run in runs:
        if run.wait() != 0:
            raise RuntimeError(run.output()[-600:])
    return sum(float(run.output().rsplit("tps = ", 1)[1].split()[0]) for run in runs)


def _ratio(lab, script, **options):
    _rate(lab, TCP, script, 3, **options)
    return median(
        _rate(lab, TCP, script, **options) / _rate(lab, PGBOUNCER, script, **options)
        for _ in range(3)
    )


def workloads():
    """Throughput over plain TCP as a ratio to PgBouncer's, the median of three alternating runs."""
    with Lab(OUT, 0, side_by_side=True) as lab:
        lab.sql(FIXTURE)
        _rate(lab, TCP, "\n".join(WORKLOADS.values()), 20)
        for name, script in WORKLOADS.items():
            yield f"{name}: {_ratio(lab, script):.2f}x"
        names = {"clients": ["-c5"] * 8, "env": lambda index: {"PGAPPNAME": f"app{index}"}}
        yield f"eight application names: {_ratio(lab, READ, **names):.2f}x"


MIGRATION = """
CREATE TABLE {name} (id serial PRIMARY KEY, note text);
ALTER TABLE {name} ADD changed timestamptz DEFAULT now();
CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN NEW; END$$;
CREATE TRIGGER stamp BEFORE UPDATE ON {name} FOR EACH ROW EXECUTE FUNCTION {name}();
INSERT INTO {name} (note) VALUES ('first');
CREATE OR REPLACE FUNCTION f1() RETURNS int LANGUAGE sql AS 'SELECT 2';
"""


def migration():
    """The time of 60 statements, mostly DDL, on a 100 ms link and beside 50,000 functions."""
    with Lab(OUT, 100) as lab:
        lab.sql(
            "DO $$BEGIN FOR n IN 1..50000 LOOP"
            " EXECUTE format('CREATE FUNCTION f%s() RETURNS int LANGUAGE sql AS %L', n, 'SELECT ' || n);"
            " IF n % 500 = 0 THEN COMMIT; END IF; END LOOP; END$$"
        )
        lab.sql("VACUUM ANALYZE")
        tables = (f"t{n}" for n in count())

        def seconds(server):
            script = lab.dir / "migration.sql"
            script.write_text("".join(MIGRATION.format(name=next(tables)) for _ in range(10)))
            host, port = server.split(":")
            start = time.monotonic()
            lab.run(
                "app",
                [PG_BIN / "psql", "-XbvON_ERROR_STOP=1", "-h", host, "-p", port, "-f", script],
            )
            return time.monotonic() - start

        seconds(EDGE)
        for name, server in (("TCP", TCP), ("an edge", EDGE)):
            ratio = median(seconds(server) / seconds(PGBOUNCER) for _ in range(3))
            yield f"through {name}: {ratio:.2f}x PgBouncer's time"


def watcher():
    """The CPU that PostgreSQL spends on the catalog's checks, with 50,000 tables."""
    with Lab(OUT, 0, side_by_side=True) as lab:
        lab.sql(
            "DO $$BEGIN FOR n IN 1..50000 LOOP"
            " EXECUTE format('CREATE TABLE t%s (n int DEFAULT 1 CHECK (n > 0))', n);"
            " IF n % 500 = 0 THEN COMMIT; END IF; END LOOP; END$$"
        )
        lab.sql("VACUUM ANALYZE")
        churn = "CREATE TEMP TABLE mine (n serial PRIMARY KEY); DROP TABLE mine;"
        lab.pgbench(PGBOUNCER, churn.replace("; ", "\\; "), "-R100 -T600")
        using = lab.pgbench(TCP, "SELECT 1;", "-R2 -T600")
        time.sleep(10)
        pid = lab.sql(
            "SELECT pid FROM pg_stat_activity WHERE application_name = 'pgquiver monitor'"
        )
        monitor = SimpleNamespace(pid=int(pid))

        def share(seconds):
            before = cpu_seconds(monitor)
            time.sleep(seconds)
            return (cpu_seconds(monitor) - before) / seconds * 100

        yield f"in use, beside 100 temporary tables a second: {share(60):.2f}% of a core"
        using.terminate()
        time.sleep(12)
        yield f"unused, with the health check alone: {share(20):.2f}% of a core"
