"""Machines that we do not have, as their sysfs and procfs, for the simulated kernel to stand in."""
import struct
from dataclasses import dataclass, field, replace
from pathlib import Path

DEVICES = "sys/bus/event_source/devices"
COUNTERS = 0x401000
# As enum sim_cpu.
SKYLAKE, SAPPHIRE, ALDER, GRACEMONT, ZEN3, ZEN4, ZEN5, NEOVERSE, ETM4, ETE = range(10)


def under(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def pmu(name, number, terms, files=None):
    return under(f"{DEVICES}/{name}", {"type": number, **under("format", terms), **(files or {})})


def intel_core(name, number, loads, stores, **more):
    terms = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18",
             "inv": "config:23", "cmask": "config:24-31", "ldlat": "config1:0-15"}
    files = {"events/cpu-cycles": "event=0x3c", "events/mem-loads": loads + ",ldlat=3",
             "events/mem-stores": stores}
    return pmu(name, number, terms, {**files, **more})


def golden_cove(name, **more):
    return intel_core(name, 4, "event=0xcd,umask=0x1", "event=0xcd,umask=0x2",
                      **{"events/mem-loads-aux": "event=0x03,umask=0x82"}, **more)


def gracemont(name, number, **more):
    return intel_core(name, number, "event=0xd0,umask=0x5", "event=0xd0,umask=0x6", **more)


def intel_pt(ptwrite):
    bits = {"pt": 0, "cyc": 1, "fup_on_ptw": 5, "mtc": 9, "tsc": 10, "noretcomp": 11, "ptw": 12,
            "branch": 13, "mtc_period": "14-17", "cyc_thresh": "19-22", "psb_period": "24-27"}
    caps = {"mtc": 1, "mtc_periods": "249", "psb_cyc": 1, "psb_periods": "3f", "ptwrite": ptwrite}
    return pmu("intel_pt", 8, {term: f"config:{at}" for term, at in bits.items()},
               {**under("caps", caps), "tsc_art_ratio": "50:1", "max_nonturbo_ratio": 20})


def amd(files=None, **terms):
    return {**pmu("cpu", 4, {"event": "config:0-7,32-35", "umask": "config:8-15"}),
            **pmu("ibs_op", 11, {"cnt_ctl": "config:19", **terms}, files)}


def coresight(has_ete, timestamp="config:28"):
    unit = {"trcidr/trcidr0": "0x28000ea1", "trcidr/trcidr2": "0x20001088", "trcidr/trcidr8": "0x0",
            "trcidr/trcidr1": "0x4100fff0" if has_ete else "0x4100f423",
            "mgmt/trcauthstatus": "0xcc"}
    if has_ete:
        unit.update({"mgmt/trcdevarch": "0x47705a13", "ts_source": 1})
    files = {"sinks/tmc_etr0": "0xa6509eae"}
    for cpu in range(3):
        files.update(under(f"cpu{cpu}", unit))
    return pmu("cs_etm", 9, {"cycacc": "config:12", "contextid1": "config:14",
                             "contextid2": "config:15", "timestamp": timestamp,
                             "contextid": "config:15" if has_ete else "config:14",
                             "sinkid": "config2:0-31"}, files)


def etm3(timestamp):
    unit = {"mgmt/etmidr": "0x410cf250", "mgmt/etmccer": "0x344008f2"}
    return pmu("cs_etm", 9, {"cycacc": "config:12", "timestamp": timestamp, "retstack": "config:29"},
               {**under("cpu1", unit), **under("cpu2", unit)})


ARM_CORE = pmu("armv8_pmuv3_0", 7, {"event": "config:0-15"}, {"cpus": "0-3"})
SPE = pmu("arm_spe_0", 12,
          {"ts_enable": "config:0", "pa_enable": "config:1", "pct_enable": "config:2",
           "jitter": "config:16", "branch_filter": "config:32", "load_filter": "config:33",
           "store_filter": "config:34", "event_filter": "config1:0-63",
           "min_latency": "config2:0-11"}, {"cpumask": "0-3", "caps/min_interval": 1024})
SKYLAKE_CORE = intel_core("cpu", 4, "event=0xcd,umask=0x1", "event=0xd0,umask=0x82")


@dataclass(frozen=True)
class Machine:
    cpu: int
    identity: tuple  # (vendor, family, model), or a MIDR for each CPU
    kernel: int      # 310 for 3.10
    files: dict = field(default_factory=dict)
    paranoid: int = 2
    capable: int = 1
    seccomp: int = 0
    only_perfmon: int = 0
    contained: int = 0
    virtual: bool = False
    cpus: int = 4
    line: int = COUNTERS  # what the program's loops bump

    def but(self, **changes):
        return replace(self, **changes)

    def settings(self):
        return [f"{key}={getattr(self, key)}"
                for key in ("cpu", "kernel", "paranoid", "capable", "seccomp", "only_perfmon",
                            "contained", "cpus")]

    def processor_files(self):
        if self.cpu >= NEOVERSE:
            files = {f"sys/devices/system/cpu/cpu{cpu}/regs/identification/midr_el1": f"{midr:#018x}"
                     for cpu, midr in enumerate(self.identity)}
            return {**files, "sys/class/dmi/id/sys_vendor": "QEMU" if self.virtual else "GIGABYTE"}
        vendor, family, model = self.identity
        return {"proc/cpuinfo": f"vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n"
                                f"model name\t: {vendor} {model}\nstepping\t: 1\n"
                                f"flags\t\t: fpu{' hypervisor' * self.virtual}"}

    def write(self, root: Path):
        capabilities = self.capable * (1 << 38 | (not self.only_perfmon) << 21)
        files = {
            f"{DEVICES}/software/type": 1,
            "sys/devices/system/cpu/online": f"0-{self.cpus - 1}",
            "sys/devices/system/cpu/cpu0/cache/index0/coherency_line_size": 64,
            "sys/devices/system/node/node0/cpulist": f"0-{self.cpus - 1}",
            "proc/sys/kernel/osrelease": f"{self.kernel // 100}.{self.kernel % 100}.0",
            "proc/sys/kernel/perf_event_paranoid": self.paranoid,
            "proc/self/status": f"CapEff:\t{capabilities:016x}\nSeccomp:\t{2 * self.seccomp}",
            "proc/kallsyms": "ffffffff81000000 T _text\nffffffff82000000 T _etext",
            "proc/modules": "loop 32768 0 - Live 0xffffffffc0000000",
            **self.processor_files(), **self.files}
        for cpu in range(self.cpus):
            files.update(under(f"sys/devices/system/cpu/cpu{cpu}/topology",
                               {"thread_siblings_list": cpu, "physical_package_id": 0}))
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{text}\n")
        (root / "program").write_bytes(program(self.cpu >= NEOVERSE, self.line))


def loop(is_arm, address, word):
    if is_arm:  # adr x0, word; ldr x1, [x0]; str x1, [x0]; b.ne loop
        return struct.pack("<4I", 0x10000000 | (word - address) >> 2 << 5, 0xf9400001, 0xf9000001,
                           0x54ffffa1)
    # lock incq word(%rip); jne loop
    return b"\xf0\x48\xff\x05" + struct.pack("<i", word - address - 8) + b"\x75\xf6"


def program(is_arm, line=COUNTERS):
    """An ELF file whose loops `first` and `second` each bump their own word of `counters`."""
    loops = [loop(is_arm, 0x400100 + 0x40 * i, line + 8 * i) for i in range(2)]
    names = b"\0.text\0.bss\0.symtab\0.strtab\0first\0second\0counters\0"
    symbols = bytes(24) + b"".join(
        struct.pack("<IBBHQQ", names.index(name), kind, 0, section, address, size)
        for name, kind, section, address, size in [(b"first", 0x12, 1, 0x400100, len(loops[0])),
                                                   (b"second", 0x12, 1, 0x400140, len(loops[1])),
                                                   (b"counters", 0x11, 2, COUNTERS, 16)])
    sections = bytes(64) + b"".join(
        struct.pack("<IIQQQQIIQQ", names.index(name), *rest) for name, *rest in [
            (b".text", 1, 6, 0x400100, 0x100, 0x80, 0, 0, 16, 0),
            (b".bss", 8, 3, COUNTERS, 0x1000, 64, 0, 0, 64, 0),
            (b".symtab", 2, 0, 0, 0x200, len(symbols), 4, 1, 8, 24),
            (b".strtab", 3, 0, 0, 0x300, len(names), 0, 0, 1, 0)])
    header = struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 2, 183 if is_arm else 62, 1, 0x400100,
                         64, 0x400, 0, 64, 56, 2, 64, 5, 4)
    header += struct.pack("<II6Q", 1, 5, 0, 0x400000, 0x400000, 0x180, 0x180, 4096)
    header += struct.pack("<II6Q", 1, 6, 0x1000, COUNTERS, COUNTERS, 0, 64, 4096)
    image = bytearray(0x1000)
    for at, part in {0: header, 0x100: loops[0], 0x140: loops[1], 0x200: symbols, 0x300: names,
                     0x400: sections}.items():
        image[at:at + len(part)] = part
    return bytes(image)


N1, V2, A53 = 0x413fd0c1, 0x410fd4f0, 0x410fd034
skylake = Machine(SKYLAKE, ("GenuineIntel", 6, 85), 510, {**SKYLAKE_CORE, **intel_pt(0)})
linux_3_10 = Machine(SKYLAKE, ("GenuineIntel", 6, 63), 310, SKYLAKE_CORE)
sapphire_rapids = Machine(SAPPHIRE, ("GenuineIntel", 6, 143), 601,
                          {**golden_cove("cpu"), **intel_pt(1)})
alder_lake = Machine(ALDER, ("GenuineIntel", 6, 151), 608,
                     {**golden_cove("cpu_core", cpus="0-1"),
                      **gracemont("cpu_atom", 10, cpus="2-3"), **intel_pt(1)})
alder_lake_n = Machine(GRACEMONT, ("GenuineIntel", 6, 190), 612,
                       {**gracemont("cpu", 4), **intel_pt(1)})
zen3 = Machine(ZEN3, ("AuthenticAMD", 25, 1), 601, amd())
zen4 = Machine(ZEN4, ("AuthenticAMD", 25, 17), 614,
               amd({"caps/zen4_ibs_extensions": 1}, l3missonly="config:16", swfilt="config2:0"))
zen5 = Machine(ZEN5, ("AuthenticAMD", 26, 2), 703,
               amd({"caps/zen4_ibs_extensions": 1, "caps/ldlat": 1}, l3missonly="config:16",
                   swfilt="config2:0", ldlat="config1:0-11"))
neoverse_n1 = Machine(NEOVERSE, (N1,) * 4, 515, {**ARM_CORE, **SPE})
neoverse_v2 = Machine(NEOVERSE, (V2,) * 4, 614, {**ARM_CORE, **SPE})
coresight_board = Machine(ETM4, (A53,) * 4, 601, {**ARM_CORE, **coresight(False)})
ete_board = Machine(ETE, (V2,) * 4, 608, {**ARM_CORE, **coresight(True)})
