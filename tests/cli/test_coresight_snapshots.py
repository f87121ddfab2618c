"""Real CoreSight traces: snapshot folders against OpenCSD's own lister, and simpleperf's files."""
import configparser
import gzip
import random
import re
import resource
import shutil
import struct
from collections import defaultdict

from harness import SHARED, Case, auxc2c, main, needs, needs_library, needs_native, needs_shared, run

TRACES = SHARED / "traces" / "coresight"
RANGE = re.compile(r"ID:(\w+); OCSD_GEN_TRC_ELEM_INSTR_RANGE\(exec range=(\w+):\[(\w+)\] "
                   r"num_i\((\d+)\) last_sz\((\d)\) \(ISA=(\w+)\)")


def script(path, *options, **more):
    return auxc2c("script", "-i", path, *options, **more)


def instructions_by_cpu(path):
    found = defaultdict(list)
    for line in script(path, "--itrace=i1iZ", "-F", "cpu,ip").stdout.splitlines():
        cpu, ip = line.split()
        found[cpu].append(int(ip, 16))
    return list(found.values())


def ranges_by_id(listing):
    by_id = defaultdict(list)
    for trace_id, start, end, count, last, isa in RANGE.findall(listing):
        by_id[trace_id].append((int(start, 16), int(end, 16), int(count), int(last), isa))
    return list(by_id.values())


def published_ranges(snapshot):
    """What OpenCSD 1.8 listed, by the name of the buffer."""
    found = {}
    for suffix in ("", "_multi_sess"):
        path = snapshot / "expected" / f"{snapshot.name}{suffix}.ppl.gz"
        listing = gzip.decompress(path.read_bytes()).decode() if path.exists() else ""
        parts = re.split(r"(?:^Using |Source name = )(\w+)", listing, flags=re.M)
        found |= {name: ranges_by_id(part) for name, part in zip(parts[1::2], parts[2::2])}
    return found


def listed_ranges(snapshot, scratch):
    """What the installed lister gives, likewise."""
    metadata = re.search(r"metadata=(\S+)", (snapshot / "snapshot.ini").read_text())[1]
    ini = configparser.ConfigParser(strict=False)
    ini.read(snapshot / metadata)
    names = [ini[section]["name"] for section in re.findall(r"\w+", ini["trace_buffers"]["buffers"])]
    return {name: ranges_by_id(run("trc_pkt_lister", "-ss_dir", snapshot, "-src_name", name,
                                   "-decode", "-decode_only", "-logstdout", status=None,
                                   cwd=scratch).stdout) for name in names}


def expected_ranges(snapshot, scratch):
    """A list for each trace id of each buffer, and whether that covers all buffers."""
    published, listed = published_ranges(snapshot), listed_ranges(snapshot, scratch)
    # Where the installed lister is too old for one buffer, it is no guide to the others.
    is_too_old = any(listed[name] != published[name] for name in published)
    names = [name for name in listed if name in published or not is_too_old]
    return ([ranges for name in names for ranges in published.get(name, listed[name])],
            len(names) == len(listed))


def take_ranges(ips, ranges):
    """What is left of `ips` after the instructions of `ranges`; None if it begins otherwise."""
    at = 0
    for start, end, count, last, isa in ranges:
        part = ips[at:at + count]
        at += count
        if isa != "T32":
            is_same = part == list(range(start, end, 4))
        else:
            lengths = [after - before for before, after in zip(part, part[1:] + [end])]
            is_same = part[:1] == [start] and set(lengths) <= {2, 4} and lengths[-1] == last
        if not is_same or len(part) != count:
            return None
    return ips[at:]


@needs_shared
@needs_library("OpenCSD")
class RealTraces(Case):
    def copy(self, name):
        target = self.folder / self.id() / name
        shutil.copytree(TRACES / "opencsd" / name, target, copy_function=shutil.copyfile,
                        ignore=shutil.ignore_patterns("*.gz"))
        for folder in [target, *(path for path in target.rglob("*") if path.is_dir())]:
            folder.chmod(0o700)
        return target

    @needs("trc_pkt_lister")
    def test_every_snapshot_gives_the_listers_instructions(self):
        compared = 0
        for snapshot in sorted(path.parent for path in TRACES.glob("opencsd/*/*/snapshot.ini")):
            with self.subTest(snapshot.name):
                cpus = instructions_by_cpu(snapshot)
                streams, is_all = expected_ranges(snapshot, self.folder)
                for ranges in streams:
                    rests = [take_ranges(ips, ranges) for ips in cpus]
                    matches = [i for i, rest in enumerate(rests) if rest is not None]
                    self.assertTrue(matches, f"no CPU goes on with {ranges[:3]}")
                    best = min(matches, key=lambda i: len(rests[i]))
                    cpus[best] = rests[best]
                    compared += sum(count for _, _, count, _, _ in ranges)
                if streams and is_all:
                    self.assertEqual([len(ips) for ips in cpus], [0] * len(cpus))
                elif not cpus:
                    done = script(snapshot, "--itrace=i1ie")
                    self.assertTrue(done.stderr or done.stdout, "neither decoded nor warned")
        self.assertGreater(compared, 100_000)

    def test_ini_files_read_the_same_from_any_editor(self):
        snapshot = self.copy("etm/TC2")
        before = script(snapshot, "--itrace=b").stdout
        for path in snapshot.glob("*.ini"):
            text = path.read_text().replace("=", " = ").replace("\n", " \r\n\r\n; note\r\n")
            path.write_bytes(b"\xef\xbb\xbf" + text.encode())
        self.assertGreater(before.count("\n"), 1000)
        self.assertEqual(script(snapshot, "--itrace=b").stdout, before)

    def test_letter_case_changes_nothing(self):
        snapshot = self.copy("etm/TC2")
        before = script(snapshot, "--itrace=b")
        metadata = (snapshot / "trace.ini").read_text()
        (snapshot / "trace.ini").write_text(metadata.swapcase())
        for path in [*snapshot.glob("cpu_*.ini"), *snapshot.glob("*.bin"), snapshot / "snapshot.ini"]:
            path.rename(path.with_name(path.name.title()))
        for path in (snapshot, snapshot / "Snapshot.Ini"):
            after = script(path, "--itrace=b")
            self.assertTrue(after.stdout == before.stdout)
            self.assertEqual(after.stderr.count("\n"), before.stderr.count("\n"), after.stderr)
        (snapshot / "trace.ini").write_text(metadata.replace("=ETB_0", "=etb_0", 2))
        self.assertTrue(script(snapshot, "--itrace=b").stdout == before.stdout)

    def test_a_name_that_matches_nothing_is_told(self):
        snapshot = self.copy("etm/TC2")
        metadata = (snapshot / "trace.ini").read_text()
        self.assertNotIn("of the snapshot is", script(snapshot, "--itrace=b").stderr)
        for good, bad, warning in (("cpu_1=", "cpu_l=", "ETM_1 .* a CPU of its own"),
                                   ("ETM_1=", "ETM_l=", "ETM_1 .* left out")):
            (snapshot / "trace.ini").write_text(metadata.replace(good, bad))
            self.assertRegex(script(snapshot, "--itrace=b").stderr, warning)
        (snapshot / "trace.ini").write_text(metadata, encoding="utf-16")
        self.assertIn("trace.ini is UTF-16", script(snapshot, status=2).stderr)

    def test_code_comes_from_the_space_that_it_ran_in(self):
        snapshot = self.copy("ete/feat_cmpbr")  # runs at EL1, and is not secure
        before = script(snapshot, "--itrace=be").stdout
        (snapshot / "zeros").write_bytes(bytes(1 << 16))
        core = (snapshot / "cpu_0.ini").read_text()
        for space, is_same in (("EL1S", True), ("el3", True), ("N", False)):
            other = f"[dump0]\nfile=zeros\naddress=0x1000000\nspace={space}\n"
            (snapshot / "cpu_0.ini").write_text(other + core)
            self.assertEqual(script(snapshot, "--itrace=be").stdout == before, is_same, space)

    @needs_native
    def test_few_descriptors_are_enough(self):
        snapshot = TRACES / "opencsd/ete/001-ack_test"
        free, bound = (script(snapshot, "--itrace=be", preexec_fn=limit) for limit in
                       (None, lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))))
        self.assertGreater(free.stdout.count("\n"), 1000)
        self.assertEqual(bound.stderr, free.stderr)
        self.assertTrue(bound.stdout == free.stdout)

    def test_names_cannot_leave_the_folder(self):
        snapshot = self.copy("etm/juno_r1_1")
        (snapshot / "cstrace.bin").rename(snapshot.parent / "outside.bin")
        (snapshot / "link.bin").symlink_to("../outside.bin")
        metadata = (snapshot / "trace.ini").read_text()
        for name in ["../outside.bin", "..\\outside.bin", "link.bin", snapshot.parent / "outside.bin"]:
            with self.subTest(name):
                (snapshot / "trace.ini").write_text(metadata.replace("cstrace.bin", str(name)))
                done = script(snapshot, "--itrace=b")
                self.assertEqual(done.stdout, "")
                self.assertRegex(done.stderr, "leads outside the snapshot|No such file")

    def test_damaged_trace_is_survived_in_silence(self):
        chance = random.Random(4)
        for name, file in [("etm/TC2", "cstrace.bin"), ("etm/juno_r1_1", "cstrace.bin"),
                           ("ete/q_elem", "session1.bin"), ("ete/ete_spec_1", "session1.bin")]:
            path = self.copy(name) / file
            original = path.read_bytes()
            for attempt in range(6):
                data = bytearray(original)
                for _ in range(1 + len(data) // 100):
                    data[chance.randrange(len(data))] = chance.randrange(256)
                path.write_bytes(data)
                with self.subTest(name, attempt=attempt):
                    done = script(path.parent, "--itrace=c", "-F", "cpu,ip")
                    self.assertRegex(done.stdout, r"\A(\[\d+\] +[0-9a-f]+ *\n)*\Z")
                    self.assertNotIn("OCSD", done.stderr)

    def test_dump_lists_a_snapshots_packets(self):
        text = auxc2c("dump", "-i", TRACES / "opencsd/etm/TC2").stdout
        self.assertIn("ETMv3 trace of CPU 0, id 0x10", text)
        self.assertIn("PTM trace of CPU 3", text)
        self.assertIn("I_SYNC", text)

    def test_etmv3_and_ptm_read_the_same_from_perf_data(self):
        snapshot = TRACES / "opencsd/etm/TC2"
        trace = (snapshot / "cstrace.bin").read_bytes()
        words = [3, 0, 9 << 32 | 5, 0]  # CoreSight, header version 0, PMU type and CPUs
        for cpu in range(5):
            registers = dict(re.findall(r"(\w+)\(.*\)=(\w+)",
                                        (snapshot / f"device_{5 + cpu}.ini").read_text()))
            words += [0x3030303030303030, cpu, *(int(registers[name], 16) for name in
                                                 ["ETMCR", "ETMTRACEIDR", "ETMCCER", "ETMIDR"])]
        path = self.folder / "tc2.data"
        path.write_bytes(b"PERFILE2" + struct.pack("<Q", 16)
                         + struct.pack("<IHHII56xQ", 64, 0, 80, 9, 64, 1)
                         + struct.pack(f"<IHH{len(words)}Q", 70, 0, 8 + 8 * len(words), *words)
                         + struct.pack("<IHH3Q4I", 71, 0, 48, len(trace), 0, 0, 0, 0, 0, 0) + trace)
        ours, theirs = ([line for line in auxc2c("dump", "-i", source).stdout.splitlines()
                         if line.startswith(".")] for source in (path, snapshot))
        self.assertGreater(len(ours), 10_000)
        self.assertTrue(ours == theirs)

    def test_simpleperf_reaches_the_code_that_is_missing(self):
        for name in ["perf_etm", "perf_with_unformatted_trace"]:
            with self.subTest(name):
                done = script(TRACES / "simpleperf" / f"{name}.data", "--itrace=be", "-F",
                              "ip,addr,dso")
                self.assertIn("etm_test_loop", done.stderr)
                targets = {int(to, 16) % 4096 for to in re.findall(r"=> +(\w+)", done.stdout)}
                # The ranges of simpleperf's own listing that are entered from other binaries.
                self.assertEqual(targets, {0x000, 0x08c, 0x0a4})

    def test_simpleperf_packets_and_losses(self):
        for name in ["perf_etm", "perf_for_small_binary", "perf_kernel"]:
            self.assertIn("I_ATOM", auxc2c("dump", "-i", TRACES / f"simpleperf/{name}.data").stdout)
        self.assertIn("never saved",
                      script(TRACES / "simpleperf/perf_with_missing_aux_data.data").stderr)


if __name__ == "__main__":
    main()
