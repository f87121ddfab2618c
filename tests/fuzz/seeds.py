"""seeds.py FOLDER: fills FOLDER/seeds/TARGET with small, sound inputs from our trace writers."""
import io
import random
import struct
import sys
import tarfile
from pathlib import Path
from typing import Dict, List

from harness import PROGRAMS, auxc2c, run, tool
from pt_traces import why_no_pt
from recode import AUXTRACE, Recording

Inputs = Dict[str, bytes]

ACTIONS = 9  # in recordings.c
RECORDING_TARGETS = "container", "spe", "pt", "coresight", "archive"
PT_SCENARIOS = [
    "branch", "branch tsc mtc cyc ptw pwr_evt event cpus=2 psb_period=300 interrupt_period=200",
    "branch tsc noretcomp ptw fup_on_ptw overflow_period=300 loss_period=700 aside_period=400",
    "branch tsc mtc cpus=2 pebs_period=40 buffer_size=512 migrate_period=300 tick_period=500",
    "branch tsc psb_period=100 snapshot_size=256", "branch tsc cpus=1 sample_period=200",
    "branch tsc psb_period=100 in_samples=256 sample_period=300"]
ETM_LAYOUTS = ["raw per-thread", "", "v0 no-timestamps", "v2 shared cycles", "raw v2 vmid lossy",
               "overwrite no-context"]
ARM_START = 0x400078
# adrp x0; loop: ldr x1,[x0]; bl next; str x1,[x0,#8]; cbnz x1,loop; svc; next: ldadd x1,x2,[x0]; ret
ARM_CODE = struct.pack("<8I", 0xB0000000, 0xF9400001, 0x94000004, 0xF9000401, 0xB5FFFFA1,
                       0xD4000001, 0xF8210002, 0xD65F03C0)
ARM_SYMBOLS = {"count_left": ARM_START + 4, "count_right": ARM_START + 24, "tally": 0x400800}
SNAPSHOT = f"""[snapshot]\nversion=1.0\n[device_list]\ndevice0=core.ini\ndevice1=unit.ini
[trace]\nmetadata=trace.ini
=====
[device]\nname=cpu0\nclass=core\ntype=Cortex-A53\n[dump0]\nfile=code.bin\naddress={ARM_START:#x}
length=32\noffset=0
=====
[device]\nname=etm0\nclass=trace_source\ntype=PROTOCOL\n[regs]\nTRCCONFIGR(0x004)=0x840
TRCTRACEIDR=0x10\nTRCIDR0=0x28000ea1\nTRCIDR1=0x4100f423\nTRCIDR2=0x20001088\nETMTRACEIDR=0x10
=====
[trace_buffers]\nbuffers=buffer0\n[buffer0]\nname=sink\nfile=trace.bin\nformat=FORMAT
[source_buffers]\netm0=sink\n[core_trace_sources]\ncpu0=etm0
=====
"""


def record(kind: int, body: bytes, misc: int = 2) -> bytes:
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def symbols_of(program: Path) -> Dict[str, int]:
    rows = (row.split() for row in run("nm", "--defined-only", program).stdout.splitlines())
    return {row[2]: int(row[0], 16) for row in rows}


def planted(program: Path, at: Dict[str, int], kind: str, machine: str = "") -> bytes:
    path = program.parent / f"{kind}.data"
    lines = [f"machine cpus=4 nodes=2 buffer=512 {machine}", "process", f"elf path={program}",
             "thread tid=1001", "map start=0x7f0000000000 shared=1 path=/dev/shm/ring inode=7",
             "process pid=2000 parent=1000 time=5", "exec pid=2000 time=1000200000",
             "load pid=2000 cpu=3 addr=0x7f0000000008 from=remote-hitm count=3",
             "store cpu=1 addr=0x7f0000000000 count=3", "other kernel=1 ip=0xffffffff81000010"]
    for side, function in enumerate(["count_left", "count_right"]):
        who = f"tid={1000 + side} cpu={side} ip={at[function]} addr={at['tally'] + 8 * side}"
        lines += [f"load {who} from=hitm count=4", f"store {who} count=4"]
    lines += ["gap cpu=0 time=1000250000"] * kind.startswith("spe")
    tool("plant", kind, path, input="\n".join(lines) + "\n")
    return path.read_bytes()


def timer(program: Path) -> bytes:
    """Ticks with call chains, registers and stacks, on the first bytes of two functions."""
    at, image = symbols_of(program), program.read_bytes()
    attr = struct.pack("<IIQQQQQ32xQI4x", 1, 96, 0, 250000, 0x30A7, 0, 0, 0xFF03FF, 64)
    parts = [b"PERFILE2", struct.pack("<Q", 16), record(64, attr + struct.pack("<Q", 1)),
             record(80, struct.pack("<QI16s", 6, 16, b"x86_64")),
             record(1, struct.pack("<IIQQQ", 9, 9, 0x400000, len(image), 0) + bytes(program) + b"\0")]
    for tick in range(24):
        ip = at[["count_left", "count_right"][tick % 2]] + 7 + tick // 2
        registers = [at["tally"]] * 6 + [0x7FFC0020, 0x7FFC0000, ip] + [tick] * 9
        parts.append(record(9, struct.pack(
            "<QIIQQ3Q19Q10Q", ip, 9, 9 + tick % 2, 10**9 + tick * 125000, tick % 2, 2, ip,
            at["main"], 2, *registers, 64, *[at["walk"] + 30] * 8, 64)))
    return b"".join(parts)


def containers(folder: Path, program: Path) -> Inputs:
    made = {kind: planted(program, symbols_of(program), kind) for kind in ("pebs", "ibs-zen4")}
    pebs = Recording(folder / "pebs.data")
    pipe = pebs.as_pipe()
    first_sample = pipe.index(next(each for each in pebs.records if each[0] == 9))
    rest = pipe[first_sample:]
    # A zstd frame of one block that is stored as it is; the record must not be padded.
    frame = b"\x28\xb5\x2f\xfd\x00\x50" + (len(rest) << 3 | 1).to_bytes(3, "little") + rest
    packed = pipe[:first_sample] + struct.pack("<IHH", 81, 0, 8 + len(frame)) + frame
    return made | {"pipe": pipe, "big": pebs.as_file(big=True), "big-pipe": pebs.as_pipe(big=True),
                   "legacy": pebs.as_file(legacy=True), "zstd": packed, "timer": timer(program),
                   "frames": planted(program, symbols_of(program), "pebs", "zstd=1")}


def pt(folder: Path) -> Inputs:
    if why_no_pt():
        return {}
    program = folder / "stepped"
    run("cc", "-O1", "-pthread", "-DSTEPPED", "-static", PROGRAMS / "short_walk.c", "-s", "-o", program)
    paths = [folder / f"pt{number}.data" for number in range(len(PT_SCENARIOS))]
    words = [word for text, path in zip(PT_SCENARIOS, paths) for word in (",", *text.split(), path)]
    done = tool("step_pt", *words[1:], "--", program, status=None)
    if "under ptrace" in done.stderr:
        return {}
    return {path.stem: path.read_bytes() for path in paths}


def coresight(folder: Path) -> Inputs:
    program, size = folder / "arm", 120 + len(ARM_CODE)
    program.write_bytes(
        b"\x7fELF\2\1\1" + struct.pack("<9xHHIQQQIHHH6x", 2, 183, 1, ARM_START, 64, 0, 0, 64, 56, 1) +
        struct.pack("<IIQQQQQQ", 1, 5, 0, 0x400000, 0x400000, size, size, 4096) + ARM_CODE)
    steps = "".join(f"{thread} {ARM_START + 4 * index:x}\n" for thread in (0, 1)
                    for index in [0] + [1, 2, 6, 7, 3, 4] * 60 + [5])
    paths = [folder / f"etm{number}.data" for number in range(len(ETM_LAYOUTS))]
    for layout, path in zip(ETM_LAYOUTS, paths):
        tool("write_etm", program, path, *layout.split(), input=steps)
    return {path.stem: path.read_bytes() for path in paths}


def trace_of(path: Path) -> bytes:
    return next(each[48:] for each in Recording(path).records if each[0] == AUXTRACE)


def snapshots(folder: Path) -> Inputs:
    kinds = [("ETM4", "source_data", 0), ("ETE", "source_data", 0), ("ETM4", "coresight", 1),
             ("PTM1.1", "coresight", 1), ("ETM3.5", "dstream_coresight", 1)]
    return {f"{protocol}-{form}": SNAPSHOT.replace("PROTOCOL", protocol).replace("FORMAT", form)
            .encode() + ARM_CODE + b"\n=====\n" + trace_of(folder / f"etm{number}.data")
            for protocol, form, number in kinds}


def tar_of(members: Inputs, mode: str) -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode, format=tarfile.GNU_FORMAT) as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return out.getvalue()


def archives(folder: Path, program: Path) -> Inputs:
    pebs, own = (folder / "pebs.data").read_bytes(), folder / "own.tar.zst"
    auxc2c("archive", "-i", folder / "pebs.data", "-o", own)
    symbols = tar_of({".build-id/elf": program.read_bytes(),
                      "[kernel.kallsyms]/0123/kallsyms": b"ffffffff81000000 T _text\n"}, "w:bz2")
    return {"own": own.read_bytes(),
            "plain": tar_of({"perf.data": pebs, "program": program.read_bytes()}, "w"),
            "directory": tar_of({"perf.data/data": pebs, "binaries/content-01.elf": b"?"}, "w"),
            "nested": tar_of({"perf.data": pebs, "perf.symbols.tar.bz2": symbols}, "w:bz2")}


def numbers(*values: int) -> bytes:
    out = bytearray()
    for value in values:
        while value >= 0x80:
            out.append(value & 0x7F | 0x80)
            value >>= 7
        out.append(value)
    return bytes(out)


def parts() -> Inputs:
    log = numbers(4, 1, 2, 0x10010, 0x10020, 80, 0x20080, 64, 1, 400 + 1, 0, 80, 0, 32, 1,
                  80 + 2, 0x3FF80, 0x20000, 1, 800 + 3, 0, 0x1000)
    return {"recorder": b"\1source=timer\nfrequency=1000\nwarning=Too hot.\n",
            "heap": b"\2" + struct.pack("<QIIQQ", 0, len(log), 1000, 4096, 100) + log,
            "code": b"\3" + struct.pack("<3Q", 1000, 100, 0x10000) + bytes(4096),
            "namespaces": b"\5" b"3e8 0 1 1\n3e8 100 2 3\n", "hashes": b"\6" + bytes(range(40)),
            "names": b"\7" b"3e8 0 10000 100 first\n3e8 100 10040 10 second\n",
            "runtimes": b"\x0ckind 0 0 Stats\nfield 10 8 0 sent\tlong\t\tStats\nperiod 3e8 64 c8\n"
                        b"object 10040 20 1 1 0\nmethod 0 Stats.send\tStats.java\n"
                        b"code 3e8 64 10000 100 1\nscope 0 1 7\nscope 1 1 9\nupto 80 2\n",
            "kernel": b"\x0e" + b"".join(
                struct.pack("<3Q", kind, address, size) + rest for kind, address, size, rest in [
                    (2, 0xFFFFFFFF81000000, 8, b"fput\0\xfb\x65\x48\xff\x07\x9d\x90\xc3"),
                    (1, 0xFFFFFFFF81000010, 16, b"fget\0"), (4, 0, 4096, b"\0"),
                    (3, 0xFFFFFFFFC0000000, 0, b"[m].text\0"), (5, 0xFFFFFFFF81000000, 1, b"\0")]),
            "sleeps": b"\x0d" + struct.pack("<4I4Q4I2HI2Q2I2H2Q4s", 9, 1, 1, 1, 100, 150, 90,
                                            0x30000, 1000, 1000, 1001, 5, 1, 0, 4, 0x10000,
                                            0x7000, 2, 4, 0, 1, 0x7010, 0x10048, b"Lock"),
            "identities": b"\x08" + bytes(range(80))}


def modules(folder: Path) -> Inputs:
    source, module = folder / "module.c", folder / "module.ko"
    source.write_text("extern long outside; long own; void add(void) { own += outside; }\n"
                      'asm(".section .altinstructions,\\"a\\"; .long add - ., 0, 0x04040000");\n')
    run("cc", "-c", "-g", "-gz", "-O1", "-fno-pie", source, "-o", module)
    return {"module": module.read_bytes()}


def lists(folder: Path) -> Inputs:
    jitdump = (struct.pack("<III28x", 0x4A695444, 1, 40) +
               struct.pack("<7Q8s", 64 << 32, 16, 0, 0x1000, 0x1000, 32, 5, b"method"))
    return {"kallsyms": b"ffffffff81000000 T _text\nffffffffc0000000 t probe\t[module]\n",
            "report": auxc2c("report", "--json", "-i", folder / "pebs.data", text=False).stdout,
            "accepted": b"# known\ntally\nblock from pool.c:88\n",
            "map": b"7f40 8 JS:*f /a.js:1\n", "jitdump": jitdump}


def make_seeds(folder: Path) -> Dict[str, Inputs]:
    """By target. The programs that the recordings name are left in `folder`."""
    program = folder / "walk"
    run("cc", "-g", "-O1", "-pthread", "-no-pie", "-fno-pie", "-Wl,-z,noseparate-code",
        PROGRAMS / "short_walk.c", "-o", program)
    seeds = {"container": containers(folder, program), "pt": pt(folder),
             "coresight": coresight(folder),
             "spe": {kind: planted(folder / "arm", ARM_SYMBOLS, kind, machine)
                     for kind, machine in [("spe", "context=0"), ("spe-v2", "")]}}
    traces = [trace_of(folder / f"{name}.data") for name in ["spe", *list(seeds["pt"])[:4]]]
    noise = random.Random(1).randbytes(200)
    code = [b"\0" + program.read_bytes()[symbols_of(program)["count_left"] - 0x400000:][:200],
            b"\1" + noise, b"\2" + ARM_CODE + noise]
    letters = [b"i100nsg16l32", b"bcrxwpoIe-o+ld+a", b"y5ts100qqAZT", b"fmtaMG8L8"]
    return seeds | {"snapshot": snapshots(folder), "archive": archives(folder, program),
                    "parts": parts(), "lists": lists(folder), "module": modules(folder),
                    **{target: {str(number): each for number, each in enumerate(inputs)} for
                       target, inputs in [("packets", traces), ("instructions", code),
                                          ("itrace", letters)]}}


def write_seeds(folder: Path, seeds: Dict[str, Inputs]) -> Dict[str, List[Path]]:
    paths: Dict[str, List[Path]] = {}
    for target, inputs in seeds.items():
        takes_action = target in (*RECORDING_TARGETS, "snapshot")
        for name, content in inputs.items():
            for action in [bytes([n]) for n in range(ACTIONS)] if takes_action else [b""]:
                path = folder / "seeds" / target / f"{name}{action.hex()}"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(action + content)
                paths.setdefault(target, []).append(path)
    return paths


if __name__ == "__main__":
    work = Path(sys.argv[1]).resolve()
    work.mkdir(parents=True)
    write_seeds(work, make_seeds(work))
