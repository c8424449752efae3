"""A thousand databases behind the wildcard, through one budget of connections."""

import asyncio
import time
from statistics import median

from lab import DEBIAN_PYTHON, OUT, PG_BIN, Lab, cpu_seconds, resident_kb

DATABASES, BUDGET, AT_ONCE = 1_000, 50, 25
CONFIG = f"""servers: [{{host: 127.0.0.1, maxConnections: {BUDGET}}}]
pools:
  "*":
    size: 5
    backends: [{{name: main, host: 127.0.0.1}}]
    users: [{{name: tenant, password: p}}, {{name: app, password: app-secret}}]
"""


def tenants():
    """The role's own limit makes PostgreSQL refuse any connection beyond the budget."""
    with Lab(OUT, 0, side_by_side=True) as lab:
        lab.sql(f"CREATE ROLE tenant LOGIN PASSWORD 'p' CONNECTION LIMIT {BUDGET}")
        script = lab.dir / "databases.sql"
        script.write_text(
            "".join(f"CREATE DATABASE t{n} STRATEGY FILE_COPY;\n" for n in range(DATABASES))
        )
        lab.run("db", [PG_BIN / "psql", "-qh127.0.0.1", "-vON_ERROR_STOP=1", "-f", script])
        (lab.dir / "pools.yml").write_text(CONFIG)
        lab.restart_appliance()
        clients = lab.start("db", [DEBIAN_PYTHON, __file__], "idle now")
        yield from clients.output().splitlines()[:-1]
        yield f"{lab.appliance.output().count('too many connections')} connections were refused"
        for _ in range(3):
            before = cpu_seconds(lab.appliance)
            time.sleep(20)
            yield f"idle for 20 s more: {(cpu_seconds(lab.appliance) - before) / 20:.2%} of a core"
        yield f"resident: {resident_kb(lab.appliance) // 1024} MB"


async def _visit_all():
    """Gives each database a client, which stays and keeps its pool in being."""
    import asyncpg

    clients, turns = {}, asyncio.Semaphore(AT_ONCE)

    async def visit(name):
        async with turns:
            start = time.monotonic()
            if name not in clients:
                clients[name] = await asyncpg.connect(f"postgres://tenant:p@127.0.0.1:6432/{name}")
            if await clients[name].fetchval("SELECT current_database()") != name:
                raise RuntimeError(f"another database answered for {name}")
            return time.monotonic() - start

    for visit_name in ("login and first query", "second query"):
        start = time.monotonic()
        times = await asyncio.gather(*(visit(f"t{n}") for n in range(DATABASES)))
        print(
            f"{visit_name}, {AT_ONCE} at once: {DATABASES / (time.monotonic() - start):.0f} databases"
            f" a second, median {median(times) * 1000:.0f} ms, longest {max(times) * 1000:.0f} ms"
        )
    print("idle now", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_visit_all())
