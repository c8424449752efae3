"""What a query costs, in counts. Unlike time, they show a change of a few percent on a noisy machine."""

import json
import re
import subprocess
from pathlib import Path

from lab import EDGE, OUT, PGBOUNCER, QUERY, TCP, Lab

EVENTS = {
    "instructions": "instructions",
    "raw_syscalls:sys_enter": "system calls",
    "context-switches": "context switches",
}
SECONDS = 8
UNITS = {"B": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


def _allocated(process):
    """The bytes that a JVM's event loops have taken from the heap; None for another program."""
    if Path(f"/proc/{process.pid}/comm").read_text().strip() != "java":
        return None
    dump = subprocess.check_output(["jcmd", str(process.pid), "Thread.print", "-e"], text=True)
    loops = re.findall(r'"pgquiver-(?:loop|link).* allocated=(\d+)([BKMG])', dump)
    return sum(int(number) * UNITS[unit] for number, unit in loops)


def _packets(lab):
    shown = ["ip", "-n", lab.sides["db"], "-j", "-s", "link", "show", "wan0"]
    counted = json.loads(subprocess.check_output(shown))[0]["stats64"]
    return counted["rx"]["packets"] + counted["tx"]["packets"]


def _events(report):
    """A virtual machine may have no counter of instructions."""
    rows = (line.split(",") for line in report.splitlines())
    return {EVENTS[row[2]]: int(row[0]) for row in rows if row[0].isdigit()}


def _count(lab, server, options, processes):
    """Everything is counted over one whole run, whose number of queries pgbench knows."""
    allocated = {name: _allocated(process) for name, process in processes.items()}
    packets = _packets(lab)
    running = lab.pgbench(server, QUERY, f"{options} -T{SECONDS}")
    until_done = ["tail", f"--pid={running.pid}", "-s0.1", "-f", "/dev/null"]
    counters = {
        name: subprocess.Popen(
            ["perf", "stat", "-x,", "-e", ",".join(EVENTS), "-p", str(process.pid), "--"]
            + until_done,
            stderr=subprocess.PIPE,
            text=True,
        )
        for name, process in processes.items()
    }
    running.wait()
    queries = int(re.search(r"actually processed: (\d+)", running.output())[1])
    packets = (_packets(lab) - packets) / queries
    for name, process in processes.items():
        counts = _events(counters[name].communicate()[1])
        if allocated[name] is not None:
            counts["bytes allocated"] = _allocated(process) - allocated[name]
        figures = ", ".join(f"{count / queries:.2f} {what}" for what, count in counts.items())
        yield f"{lab.rtt_ms} ms, {name}: {figures}, {packets:.2f} packets, {queries / SECONDS:.0f}/s"


def counts():
    for rtt_ms, options, ours in ((0, "-c50", TCP), (20, "-c200 -j50 -Mextended", EDGE)):
        with Lab(OUT, rtt_ms, sslmode="prefer" if rtt_ms else "disable") as lab:
            own = {"appliance": lab.appliance, **({"edge": lab.edge} if ours == EDGE else {})}
            lab.pgbench(ours, QUERY, f"{options} -T25").wait()
            yield from _count(lab, ours, options, own)
            yield from _count(lab, PGBOUNCER, options, {"PgBouncer": lab.pgbouncer})
