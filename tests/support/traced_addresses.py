"""Steps programs into traces with ticks, and holds --itrace=M against the addresses really used."""
import collections
import csv
import os
import shlex
import unittest
from dataclasses import dataclass, field

from harness import BINARIES, PROGRAMS, SHARED, auxc2c, report, run, tool

LINE = 64
KERNEL_DIGITS = 16
LEAST_CONTENDED = 100  # accesses by each of two threads


def build_for_pt(source, level, path, *flags):
    run("cc", "-g", level, "-pthread", "-Wl,-z,now", source, PROGRAMS / "stop_at_start.c", *flags,
        "-o", path)
    return path


def build_for_coresight(source, level, path, *flags):
    run("aarch64-linux-gnu-gcc", "-g", level, "-pthread", "-static", source, *flags, "-o", path)
    return path


def step_into_pt(traces, command, from_entry=False):
    """`traces` maps each path to the settings of step_pt."""
    settings = [word for path, text in traces.items()
                for word in (",", "truth", *text.split(), path)]
    done = tool("step_pt", *settings[1:], "--entry" if from_entry else "--", *command,
                status=None, timeout=3600)
    if "under ptrace" in done.stderr:
        raise unittest.SkipTest("ptrace is not allowed here")
    if done.returncode:
        raise AssertionError(done.stderr)


def step_into_coresight(traces, command):
    """`traces` maps each path to the options of write_etm."""
    has_new_name = "one-insn" in run("qemu-aarch64", "-h", status=None).stdout
    qemu = ["qemu-aarch64", "-one-insn-per-tb" if has_new_name else "-singlestep",
            "-d", "exec,cpu,page,nochain", "-D", "/dev/fd/3", *command]
    writers = [shlex.join(map(str, [BINARIES / "tests" / "write_etm", command[0], path,
                                    *options.split()])) for path, options in traces.items()]
    # The log is a kilobyte for each instruction, so it goes through pipes.
    pipeline = f"{shlex.join(map(str, qemu))} 3>&1 >/dev/null"
    for writer in writers[1:]:
        pipeline += f" | {{ tee /dev/fd/3 | {writer}; }} 3>&1"
    run("bash", "-o", "pipefail", "-c", f"{pipeline} | {writers[0]}", timeout=3600,
        env={"PATH": os.environ["PATH"]})


@dataclass
class Score:
    """Counts accesses, other than pushes and pops. A contended one is to a line that two threads
    use often, and that is often written."""
    used: int = 0
    right: int = 0
    contended: int = 0
    contended_right: int = 0
    wrong: list = field(default_factory=list)  # the ip, the address given, those used


def read_steps(path):
    """For each thread, the ip of each instruction, and the addresses of those that have any; and
    the stores to each line."""
    ips, addresses = collections.defaultdict(list), collections.defaultdict(dict)
    stores = collections.Counter()
    with open(f"{path}.truth") as truth:
        for kind, tid, ip, *rest in map(str.split, truth):
            if kind == "i":
                ips[tid].append(ip)
            elif kind == "m":
                addresses[tid].setdefault(len(ips[tid]) - 1, []).append(rest[0])
            elif kind == "s":
                stores[int(rest[0], 16) // LINE] += 1
    return ips, addresses, stores


def contended_lines(addresses, stores):
    users = collections.Counter()
    for steps in addresses.values():
        uses = collections.Counter(int(address, 16) // LINE
                                   for both in steps.values() for address in both)
        users.update(line for line, count in uses.items() if count >= LEAST_CONTENDED)
    return {line for line, count in users.items() if count > 1 and stores[line] >= LEAST_CONTENDED}


def score(path):
    """No instruction runs twice between two branches, so those tie each access to its step."""
    ips, addresses, stores = read_steps(path)
    shared = contended_lines(addresses, stores)
    result, places = Score(), collections.Counter()
    left = {tid: {index: list(both) for index, both in steps.items()}
            for tid, steps in addresses.items()}
    listing = auxc2c("script", "-i", path, "--itrace=Mb", "-F", "tid,event,ip,addr",
                     timeout=3600).stdout
    for tid, event, *numbers in map(str.split, listing.splitlines()):
        if event.startswith("branches"):
            source, _, target = numbers
            if "0" not in (source, target) and max(len(source), len(target)) < KERNEL_DIGITS:
                places[tid] = ips[tid].index(source, places[tid]) + 1
        elif event.startswith("memory"):
            address, ip = numbers
            index = places[tid] = ips[tid].index(ip, places[tid])
            if address in left[tid].get(index, ()):
                left[tid][index].remove(address)
            elif address not in addresses[tid].get(index, ()):
                result.wrong.append((ip, address, addresses[tid].get(index)))
    for tid, steps in addresses.items():
        for index, both in steps.items():
            for address in both:
                is_right = address not in left[tid][index]
                is_shared = int(address, 16) // LINE in shared
                result.used += 1
                result.right += is_right
                result.contended += is_shared
                result.contended_right += is_shared and is_right
    return result


def known_answer_faults(path, case, source):
    """Where the report on a case of sharing.c differs from its known answer."""
    with open(SHARED / "workloads/answers.tsv") as table:
        answer, = (row for row in csv.DictReader(table, delimiter="\t") if row["case"] == case)
    found = report(path)
    if found["source"] != source or not found["lines"]:
        return [f"{found['source']} finds {len(found['lines'])} lines"]
    line = found["lines"][0]
    fields = " ".join(access["field"] or "" for access in line["accesses"])
    faults = [f"no {name}" for name in answer["names"].split() if name not in fields]
    return faults + [line["verdict"]] * (line["verdict"] != answer["verdict"])
