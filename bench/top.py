#!/usr/bin/env python3
"""`top` in tmux: how soon it shows a finding, and what it costs PostgreSQL under `pgbench -S`.

For the cost, one `top` stays attached throughout, so that its memory can be followed. Every ten
seconds its processes are stopped and its events switched off for two, and those are compared with
the three before them, when its window was full. It needs the right to trace that `top`.
"""
import argparse
import contextlib
import ctypes
import fcntl
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator

from measure import AUXC2C, ROOT, Command, run
from postgres import BACKENDS, Stretch, find_programs, rates, server

FILLING, WATCHED, UNWATCHED = 5, 3, 2
PIDFD_GETFD, EVENT_ENABLE, EVENT_DISABLE = 438, 0x2400, 0x2401


@contextlib.contextmanager
def viewer(folder: Path, target: Command) -> Iterator[tuple[list[int], Callable[[], str]]]:
    """Gives the pids of the viewer and of its recorder, and a way to read the screen."""
    tmux: Command = ["tmux", "-u", "-f", os.devnull, "-S", folder / "tmux"]
    # tmux would wake a stopped child of its own.
    run([*tmux, "new-session", "-d", "-x", 80, "-y", 24, "sh", "-c", '"$@"; read _', "sh", AUXC2C,
         "top", *target])
    try:
        def screen() -> str:
            return str(run([*tmux, "capture-pane", "-p"]))
        seconds_until(lambda: "[live" in screen())
        shell = run([*tmux, "display-message", "-p", "#{pane_pid}"]).strip()
        first = int(run(["pgrep", "-P", shell]))
        yield [first, int(run(["pgrep", "-P", first]))], screen
    finally:
        run([*tmux, "kill-server"])


def seconds_until(condition: Callable[[], bool]) -> float:
    start = time.monotonic()
    while not condition():
        if time.monotonic() > start + 30:
            sys.exit("the screen has not changed in 30 s")
        time.sleep(0.05)
    return time.monotonic() - start


def delay(folder: Path, rounds: int) -> None:
    program, switch = folder / "on_demand", folder / "apples"
    run(["cc", "-g", "-O2", "-pthread", ROOT / "tests/programs/on_demand.c", "-o", program])
    shown, dropped = [], []
    with viewer(folder, ["--", program, folder]) as (_, screen):
        time.sleep(FILLING)
        for _ in range(rounds):
            time.sleep(random.random())
            switch.touch()
            shown.append(seconds_until(lambda: "sharing in apples" in screen()))
            time.sleep(1)
            switch.unlink()
            dropped.append(seconds_until(lambda: "apples" not in screen()))
    print(f"shown after {statistics.median(shown):.1f} s, at most {max(shown):.1f} s; "
          f"dropped after {statistics.median(dropped):.1f} s, at most {max(dropped):.1f} s")


def open_files(pid: int, kind: str) -> Iterator[Path]:
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if kind in os.readlink(link):
                yield link


def let_run(pids: list[int], runs: bool) -> None:
    for pid in pids:
        os.kill(pid, signal.SIGCONT if runs else signal.SIGSTOP)
    process = os.pidfd_open(pids[-1])
    for link in open_files(pids[-1], "perf_event"):
        event = ctypes.CDLL(None).syscall(PIDFD_GETFD, process, int(link.name), 0)
        fcntl.ioctl(event, EVENT_ENABLE if runs else EVENT_DISABLE, 0)
        os.close(event)
    os.close(process)


def megabytes(pids: list[int]) -> float:
    """Both resident sizes, shared pages twice, and the recordings that they hold in memory."""
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
    files = {status.st_ino: status.st_size for pid in pids
             for status in map(os.stat, open_files(pid, "memfd:"))}
    return (pages * os.sysconf("SC_PAGE_SIZE") + sum(files.values())) / 1e6


def cpu_seconds(pid: int) -> float:
    """With the threads that have ended."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def sleep_stretch(seconds: float) -> Stretch:
    start = time.time()
    time.sleep(seconds)
    return start, time.time()


def summarise(label: str, costs: list[float], sizes: list[float]) -> None:
    print(f"{label:>8}: cost {statistics.median(costs):5.1%}, {statistics.median(sizes):3.0f} MB, "
          f"at most {max(sizes):.0f} MB")


def cost(folder: Path, rounds: int, reconnects: bool) -> None:
    programs = find_programs()
    stretches, sizes = [], []
    own = [0.0, 0.0]
    logged = 1 if reconnects else 0.25
    with server(programs, folder) as postmaster:
        os.environ.update(PGHOST=str(folder), PGPORT="5432", PGUSER="bench", PGDATABASE="postgres")
        run([programs / "pgbench", "-i", "-s", 2])
        length = 2 * rounds * (FILLING + WATCHED + UNWATCHED) + 60
        load = [programs / "pgbench", "-S", "-n", "-c", BACKENDS, "-j", 2, "-T", length, "-l",
                f"--sampling-rate={logged}", f"--log-prefix={folder}/ends",
                *(["-C"] if reconnects else [])]
        with contextlib.ExitStack() as ending:
            client = subprocess.Popen([str(word) for word in load], stdout=subprocess.DEVNULL)
            ending.enter_context(client)
            ending.callback(client.terminate)
            time.sleep(1)
            with viewer(folder, ["-p", postmaster]) as (pids, screen):
                for _ in range(rounds):
                    time.sleep(FILLING)
                    before = [cpu_seconds(pid) for pid in pids]
                    stretches.append(sleep_stretch(WATCHED))
                    own = [so_far + cpu_seconds(pid) - start
                           for so_far, pid, start in zip(own, pids, before)]
                    let_run(pids, False)
                    stretches.append(sleep_stretch(UNWATCHED))
                    sizes.append(megabytes(pids))
                    let_run(pids, True)
                # The end of pgbench's log is lost with it.
                time.sleep(3 if reconnects else 1)
                if "[live" not in screen():
                    sys.exit(f"top has stopped:\n{screen()}")
    measured = rates(folder, stretches)
    costs = [1 - watched / plain for watched, plain in zip(measured[::2], measured[1::2])]
    for first in range(0, rounds, 6):
        summarise(f"minute {first // 6 + 1}", costs[first:first + 6], sizes[first:first + 6])
    summarise("in all", costs, sizes)
    analysis, recorder = (seconds / rounds / WATCHED for seconds in own)
    print(f"{statistics.median(measured[1::2]) / logged:.0f} "
          f"transactions a second alone; single costs from {min(costs):.1%} to {max(costs):.1%}\n"
          f"of one CPU, the analysis and the screen took {analysis:.1%}, the recorder "
          f"{recorder:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["delay", "cost"])
    parser.add_argument("--seconds", type=int,
                        help="about how long to run (default: 60 for delay, 600 for cost)")
    parser.add_argument("--reconnect", action="store_true",
                        help="a new backend for each transaction, so that processes come and go")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.what == "delay":
            delay(Path(name), max((options.seconds or 60) // 8, 1))
        else:
            cost(Path(name), max((options.seconds or 600) // 10, 1), options.reconnect)


if __name__ == "__main__":
    main()
