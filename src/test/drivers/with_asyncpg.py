"""asyncpg: its statement cache, its pool's reset, COPY and LISTEN."""

import asyncio

import asyncpg

INSERT = "INSERT INTO entry VALUES (current_setting('app.client')::int, $1)"


async def work(pool, client):
    async with pool.acquire() as connection:
        heard = asyncio.Event()

        def listener(*_):
            heard.set()

        await connection.add_listener(f"c{client}", listener)
        await connection.execute(f"SET app.client = {client}")
        for n in range(10):
            async with connection.transaction():
                await connection.execute(INSERT, n)
        await connection.executemany(INSERT, [(n,) for n in range(10, 15)])
        records = [(client, n) for n in range(15, 20)]
        await connection.copy_records_to_table("entry", records=records)
        await connection.execute(f"NOTIFY c{client}")
        await asyncio.wait_for(heard.wait(), 10)
        await connection.remove_listener(f"c{client}", listener)
    assert await pool.fetchval("SHOW search_path") == "public"


async def main():
    settings = {"search_path": "public"}
    async with asyncpg.create_pool(server_settings=settings) as pool:
        await asyncio.gather(*(work(pool, client) for client in range(6)))


asyncio.run(main())
