"""Planted recordings for the tests of the report's formats and of the viewer."""
import shutil

from harness import PROGRAMS, run, tool

# Acts on a terminal and is markup, yet is a valid file, symbol and thread name.
NASTY = "\x1b[31m<img>&'\x07"
NASTY_SHOWN = "\\x1b[31m<img>&'\\x07"


def build(folder, name):
    """Compiles shown.c, as `name`.c, to `name`; gives the program and its symbols."""
    source, program = folder / f"{name}.c", folder / name
    shutil.copy(PROGRAMS / "shown.c", source)
    run("cc", "-g", "-O1", "-no-pie", "-fno-pie", source, "-o", program)
    rows = (row.split() for row in run("nm", "--defined-only", program).stdout.splitlines())
    return program, {row[2]: int(row[0], 16) for row in rows}


def plant(path, lines, kind="pebs"):
    tool("plant", kind, path, input="\n".join(lines) + "\n")
    return path


def fight(tid, cpu, ip, address, count, latency=200, more=""):
    """One thread's side: loads that hit another core's cache, and stores."""
    common = f"tid={tid} cpu={cpu} ip={ip} addr={address} count={count} {more}"
    origin = "remote-hitm" if cpu >= 2 else "hitm"
    return [f"load {common} from={origin} latency={latency}", f"store {common}"]


def server(folder, name="server", threads=("receiver", "sender"), kind="pebs"):
    """False sharing in tally, true sharing in requests, and two falsely shared lines of buckets."""
    program, at = build(folder, name)
    lines = ["machine cpus=4 nodes=2", "process name=server", f"elf path={program}",
             f"thread tid=1001 name={threads[0]}", f"thread tid=1002 name={threads[1]}",
             "thread tid=1003 name=worker"]
    lines += fight(1001, 0, at["on_receive"], at["tally"], 400)
    lines += fight(1002, 2, at["on_send"], at["tally"] + 8, 400, latency=300)
    for tid, cpu in (1001, 0), (1003, 1):
        lines += fight(tid, cpu, at["on_request"], at["requests"], 200)
    for offset in 0, 256:
        lines += fight(1002, 2, at["on_bucket"], at["buckets"] + offset, 50)
        lines += fight(1003, 1, at["on_bucket"], at["buckets"] + offset + 8, 50)
    return plant(folder / f"{len(list(folder.iterdir()))}.data", lines, kind)


def nasty(folder):
    """The server, with NASTY as its file, source, thread, function and variable names."""
    recording = server(folder, NASTY, (NASTY, NASTY))
    program = folder / NASTY
    code = program.read_bytes()
    # Same lengths, so the debug information and the build-id stay valid.
    program.write_bytes(code.replace(b"on_receive\0", b"\x1b[2J<hr>\xff\"\0")
                        .replace(b"tally\0", b"<u>\x1bc\0"))
    recording.touch()  # or the program would count as rebuilt since
    return recording


def quiet(folder):
    """Two busy threads that share nothing."""
    lines = ["process", "thread tid=1001", "map start=0x600000"]
    for cpu in 0, 1:
        common = f"tid={1000 + cpu} cpu={cpu} addr={0x600000 + 512 * cpu} count=2000"
        lines += [f"load {common}", f"store {common}"]
    return plant(folder / "quiet.data", lines)


def blind(folder):
    """Too few samples to have shown anything."""
    return plant(folder / "blind.data", ["process", "load addr=0x600000 count=3"])


def crowd(folder, findings):
    """Each finding has a mapping and instructions of its own, so that none are folded."""
    lines = ["process", "thread tid=1001"]
    for i in range(findings):
        start = 0x10000000 + 0x2000 * i
        lines.append(f"map start={start} path=/data/part{i} inode={i + 1}")
        for cpu in 0, 1:
            lines += fight(1000 + cpu, cpu, 0x400000 + 16 * i + 8 * cpu, start + 8 * cpu, 3,
                           latency=100 + i % 100)
    return plant(folder / "crowd.data", lines)
