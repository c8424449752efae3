#!/usr/bin/env python3
"""Builds both targets of the Dockerfile with Buildah, and runs them as a deployment would.

It needs root, but no container engine and no image registry: the base images are made from
Debian's packages and the JDK 25 in JDK_25. The containers run in chroots, in a network namespace of
their own, so published ports and memory limits are not tried.
"""

import contextlib
import glob
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PG_BIN = Path(sorted(glob.glob("/usr/lib/postgresql/*/bin"))[-1])
NETWORK = f"pgquiver-image-{os.getpid()}"
INSIDE = ["ip", "netns", "exec", NETWORK]
LIMITS = ["--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096"]
BASE, JDK = "localhost/pgquiver-base", "localhost/pgquiver-jdk"
POSTGRES, EDGE = 5432, 5433
CLIENTS = 8

os.environ.update(
    BUILDAH_ISOLATION="chroot",
    PGHOST="127.0.0.1",
    PGUSER="app",
    PGPASSWORD="app-secret",
    PGDATABASE="postgres",
)


def run(*words, **options):
    return subprocess.check_output([*map(str, words)], text=True, **options).strip()


def require(holds, what):
    if not holds:
        raise SystemExit(f"FAILED: {what}")
    print(f"ok: {what}", flush=True)


def await_that(condition, what):
    deadline = time.monotonic() + 120
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.2)
    require(holds, what)


def sql(port, statement):
    """Empty if it fails."""
    psql = [*INSIDE, PG_BIN / "psql", "-XAtq", f"-p{port}", "-c", statement]
    return subprocess.run(psql, capture_output=True, text=True).stdout.strip()


def make_bases(scratch):
    run("mmdebstrap", "--quiet", "--variant=minbase", "bookworm", scratch / "base.tar")
    shutil.copytree(os.environ["JDK_25"], scratch / "jdk", ignore_dangling_symlinks=True)
    work = run("buildah", "from", "scratch")
    run("buildah", "add", work, scratch / "base.tar", "/")
    run("buildah", "commit", "-q", work, BASE)
    run("buildah", "copy", work, scratch / "jdk", "/opt/jdk")
    run("buildah", "config", "--env", "PATH=/opt/jdk/bin:/usr/bin:/bin", work)
    run("buildah", "commit", "-q", "--rm", work, JDK)


def build(target):
    """The two targets share their first stages, which --layers keeps."""
    image = f"localhost/pgquiver-{target}"
    options = "-q --layers --format docker --pull-never".split()
    arguments = [f"--build-arg=BASE={BASE}", f"--build-arg=JDK={JDK}", f"--target={target}"]
    maven = ["-v", f"{Path.home()}/.m2:/root/.m2"]
    run("buildah", "bud", *options, *LIMITS, *maven, *arguments, "-t", image, ROOT)
    return image


class Container:
    """A new one each time, so that nothing but a volume outlasts it."""

    def __init__(self, stack, image, options, arguments=None):
        self.config = json.loads(run("buildah", "inspect", "--type=image", image))["Docker"][
            "config"
        ]
        # Buildah unmounts a container when a command in it ends, so the health check gets its own.
        self.beside = self._enter(stack, image, options)
        command = self.config["Entrypoint"] + (arguments or self.config["Cmd"])
        self.process = subprocess.Popen(self._enter(stack, image, options) + command)
        stack.callback(self.stop)

    @staticmethod
    def _enter(stack, image, options):
        name = run("buildah", "from", *LIMITS, image)
        stack.callback(run, "buildah", "rm", name)
        # Buildah would mount a new volume where the image declares one, in place of ours.
        run("buildah", "config", "--volume=/data-", name)
        return [*INSIDE, "buildah", "run", *options, name, "--"]

    def is_healthy(self):
        check = self.beside + self.config["Healthcheck"]["Test"][1:]
        return subprocess.run(check, capture_output=True).returncode == 0

    def stop(self):
        """Signals the entry point itself, as an engine does. Returns its exit status."""
        if self.process.poll() is None:
            pid = self.process.pid
            while child := subprocess.run(["pgrep", "-oP", str(pid)], capture_output=True).stdout:
                pid = int(child)
            os.kill(pid, signal.SIGTERM)
        return self.process.wait(60)


def start_postgres(stack, scratch):
    data = scratch / "postgres"
    data.mkdir()
    shutil.chown(data, "postgres")
    (scratch / "password").write_text(os.environ["PGPASSWORD"])
    as_owner = [*INSIDE, "runuser", "-u", "postgres", "--"]
    login = ["-Uapp", "-Ascram-sha-256", f"--pwfile={scratch}/password"]
    run(*as_owner, PG_BIN / "initdb", "--no-sync", *login, data, cwd=scratch)
    control = [*as_owner, PG_BIN / "pg_ctl", "-sD", data]
    run(*control, "-l", data / "log", "-o", f"-F -p {POSTGRES} -k {data}", "start", cwd=scratch)
    stack.callback(run, *control, "-mimmediate", "stop", cwd=scratch)
    sql(POSTGRES, "CREATE TABLE ledger (n int)")


def start_load(stack, scratch):
    """Most of its time is spent inside a transaction, where a SIGTERM must wait for it."""
    script = scratch / "load.sql"
    script.write_text("BEGIN;\nINSERT INTO ledger VALUES (1);\nSELECT pg_sleep(0.05);\nCOMMIT;\n")
    options = ["-n", f"-p{EDGE}", f"-c{CLIENTS}", "-t100", "-f", script]
    load = subprocess.Popen(
        [*INSIDE, PG_BIN / "pgbench", *options], stdout=subprocess.PIPE, text=True
    )
    stack.callback(load.kill)
    return load


def rows():
    return int(sql(POSTGRES, "SELECT count(*) FROM ledger"))


def try_images(stack, scratch, appliance_image, edge_image):
    volume = scratch / "volume"
    volume.mkdir()
    os.chown(volume, 10001, 0)
    mount = ["-v", f"{volume}:/data"]
    url = f"PGQUIVER_DATABASE_URL=postgres://app:app-secret@127.0.0.1:{POSTGRES}/postgres"
    password = ["-e", "PGQUIVER_ADMIN_PASSWORD=only-for-this-test"]
    appliance = Container(stack, appliance_image, [*mount, *password, "-e", url])
    await_that(appliance.is_healthy, "the appliance is healthy after its first start")

    await_that((volume / "tls/ca.crt").exists, "it makes its authority in the volume")
    shutil.copy(volume / "tls/ca.crt", scratch / "ca.crt")
    trust = ["-v", f"{scratch}/ca.crt:/ca.crt"]
    edge = Container(stack, edge_image, trust, "--server localhost:6433 --ca /ca.crt".split())
    await_that(edge.is_healthy, "the edge is healthy")
    await_that(lambda: sql(EDGE, "SELECT 42") == "42", "a row comes through the edge")

    load = start_load(stack, scratch)
    await_that(lambda: rows() > 2 * CLIENTS, "the load runs")
    require(appliance.stop() == 0, "the appliance ends with 0 on SIGTERM")
    require(load.poll() is None, "the edge's clients wait for it")
    # Without the URL, the pool can only come from the volume.
    Container(stack, appliance_image, [*mount, *password])
    report = load.communicate(timeout=120)[0]
    done = re.search(r"actually processed: (\d+)/\1\n", report)
    require(load.returncode == 0 and done, "no transaction fails across the restart")
    require(rows() == int(done[1]), "each is stored once")

    before = rows()
    load = start_load(stack, scratch)
    await_that(lambda: rows() > before + 2 * CLIENTS, "the load runs again")
    require(edge.stop() == 0, "the edge ends with 0 on SIGTERM")
    done = re.search(r"actually processed: (\d+)", load.communicate(timeout=60)[0])
    require(rows() == before + int(done[1]), "what it has confirmed is stored, and nothing else")
    require(
        sql(POSTGRES, "SELECT xact_rollback FROM pg_stat_database WHERE datname = 'postgres'")
        == "0",
        "nothing was cut off",
    )


def main():
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        scratch.chmod(0o755)
        if JDK not in run("buildah", "images"):
            make_bases(scratch)
        images = build("appliance"), build("edge")
        run("ip", "netns", "add", NETWORK)
        stack.callback(run, "ip", "netns", "delete", NETWORK)
        run("ip", "-n", NETWORK, "link", "set", "lo", "up")
        start_postgres(stack, scratch)
        try_images(stack, scratch, *images)


main()
