"""Archives: ours, perf's, and ones that are damaged or up to no good."""
import bz2
import gzip
import io
import json
import os
import resource
import shutil
import signal
import struct
import subprocess
import sys
import tarfile

import harness
import machines
import mapped
import scenes
from harness import auxc2c, needs, run, tool
from mapped import BASE, build_id, segments, symbols, write
from test_hardware import Simulated

sys.path.insert(0, str(harness.ROOT / "tests" / "traces"))
from recode import SAMPLE, Recording

AUXTRACE_FEATURE, AUXTRACE_RECORD = 18, 71


def tarball(members, mode="w:bz2"):
    """Bytes make a file, and a str a symbolic link."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode) as tar:
        for name, contents in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(contents, str):
                info.type, info.linkname, contents = tarfile.SYMTYPE, contents, b""
            info.size = len(contents)
            tar.addfile(info, io.BytesIO(contents))
    return out.getvalue()


@needs("cc", "readelf")
class Archives(mapped.Case):
    def setUp(self):
        super().setUp()
        self.built = self.compile("placed.c", "-fPIE", "-pie", "-Wl,--build-id")
        self.program = shutil.copy(self.built, self.here / "server")
        self.data = write(self.here / "perf.data", segments(self.program))
        self.packed = self.here / "out.tar.zst"
        self.temporary = self.here / "tmp" / "deep"
        self.temporary.mkdir(parents=True)
        self.environment["TMPDIR"] = str(self.temporary)

    def tearDown(self):
        self.assertEqual(os.listdir(self.temporary), [])

    def archive(self, source, output, status=0):
        return auxc2c("archive", "-i", source, "-o", output, env=self.environment, status=status)

    def assert_names(self, path):
        question = ("symbol", BASE + symbols(self.built)["tally"][0])
        self.assertEqual(self.ask(path, [question]), ["tally+0/16"])
        self.assertEqual(self.warnings, "")

    def test_fields_are_named_after_a_rebuild_or_deletion(self):
        tally = BASE + symbols(self.built)["tally"][0]
        tool("plant", "pebs", self.data, input=(
            f"process\nthread tid=1001\nelf path={self.program} base={BASE}\n"
            f"load tid=1001 cpu=1 addr={tally + 8} from=hitm count=200\n"
            f"store cpu=0 addr={tally} count=200\n"))
        self.archive(self.data, self.packed)
        self.data.unlink()
        shutil.copy(self.compile("placed.c", "-DFIELD=other"), self.program)
        for _ in range(2):
            accesses = harness.report(self.packed)["lines"][0]["accesses"]
            self.assertEqual({a["field"] for a in accesses}, {"tally.sent", "tally.received"})
            self.program.unlink(missing_ok=True)

    @needs("tar", "zstd")
    def test_it_is_a_private_tar_file_keyed_by_build_id(self):
        self.archive(self.data, self.packed)
        self.assertEqual(run("tar", "--zstd", "-tf", self.packed).stdout.split(),
                         ["perf.data", f"binaries/{build_id(self.built)}.elf"])
        self.assertEqual(self.packed.stat().st_mode & 0o777, 0o600)

    def test_an_archive_can_be_archived(self):
        self.archive(self.data, self.packed)
        self.program.unlink()
        self.archive(self.packed, self.here / "again.tar.zst")
        self.assert_names(self.here / "again.tar.zst")

    def test_no_file_is_destroyed(self):
        before = self.data.read_bytes()
        self.assertIn("would replace", self.archive(self.data, self.data, status=2).stderr)
        self.assertEqual(self.data.read_bytes(), before)
        self.packed.write_text("precious")
        self.archive(self.data, self.packed)
        self.assertEqual((self.here / "out.tar.zst.old").read_text(), "precious")

    def test_what_is_missing_or_cannot_be_written_is_told(self):
        self.program.unlink()
        self.assertIn("server was not found", self.archive(self.data, self.packed).stderr)
        self.assertIn("cannot create", self.archive(self.data, self.here / "no/x", status=2).stderr)

    def test_the_layouts_of_perf_archive(self):
        identity = build_id(self.built)
        inner = tarball({f".build-id/{identity[:2]}/{identity[2:]}": f"../../server/{identity}",
                         f"server/{identity}/elf": self.built.read_bytes()})
        self.program.unlink()
        self.packed.write_bytes(tarball({"my.data": self.data.read_bytes(),
                                         "perf.symbols.tar.bz2": inner}))
        self.assert_names(self.packed)
        beside = self.here / "perf.data.tar.bz2"
        beside.write_bytes(inner)
        self.assert_names(self.data)
        self.assertIn("holds no recording", self.archive(beside, self.packed, status=2).stderr)

    def test_a_recording_that_is_merely_compressed(self):
        self.packed.write_bytes(gzip.compress(self.data.read_bytes()))
        self.assert_names(self.packed)

    def test_a_compressed_recording_is_from_this_machine(self):
        plain = scenes.server(self.here)
        self.packed.write_bytes(gzip.compress(plain.read_bytes()))
        self.assertEqual(harness.report(self.packed)["findings"][0]["name"], "tally")

    def test_the_names_from_a_perf_map_travel(self):
        tool("plant", "pebs", self.data, input=(
            "process pid=77\nmap pid=77 start=0x10000 path=//anon exec=1\nload pid=77 addr=4096\n"))
        (self.here / "root/tmp").mkdir(parents=True)
        (self.here / "root/tmp/perf-77.map").write_text("10000 40 generated\n")
        auxc2c("archive", "-i", self.data, "-o", self.packed, "--symfs", self.here / "root")
        self.assertEqual(tool("ask_machine", self.packed, input="symbol 77 0 0x10008\n").stdout,
                         "generated+8/64\n")

    def test_more_members_than_descriptors(self):
        members = {f"binaries/{number:040x}.elf": b"x" * number for number in range(100)}
        self.program.unlink()
        self.packed.write_bytes(tarball(members | {"server": self.built.read_bytes(),
                                                   "perf.data": self.data.read_bytes()}))
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, limits[1]))
        self.assert_names(self.packed)

    def test_nothing_stays_whatever_ends_the_reader(self):
        tool("plant", "pebs", self.data, input=(
            f"process\nelf path={self.program} base={BASE}\nload addr=4096 count=20000\n"))
        self.archive(self.data, self.packed)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL):
            with self.subTest(number), subprocess.Popen(
                    [harness.AUXC2C, "script", "-i", self.packed], env=self.environment,
                    stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as reader:
                self.assertTrue(reader.stdout.readline())  # it then waits for room in the pipe
                self.assertEqual(os.listdir(self.temporary), [])
                reader.send_signal(number)

    def test_member_names_decide_nothing(self):
        self.packed.write_bytes(tarball({
            "link": str(self.here), "link/escaped": b"x", "../../escaped": b"x",
            str(self.here / "escaped"): b"x", "binaries/../../../escaped.elf": b"x",
            "perf.data/../../../escaped": b"x", "../../escaped.data": self.data.read_bytes()}))
        self.assert_names(self.packed)
        self.assertEqual(list(self.here.rglob("escaped*")), [])

    def test_cut_and_bloated_archives_are_refused(self):
        self.archive(self.data, self.packed)
        self.packed.write_bytes(self.packed.read_bytes()[:-900])
        done = self.archive(self.packed, self.here / "x", status=2)
        self.assertIn(f"{self.packed}: cannot be unpacked", done.stderr)
        header = tarfile.TarInfo("zeros")
        header.size = 1 << 30
        self.packed.write_bytes(bz2.compress(header.tobuf()) + bz2.compress(bytes(8 << 20)) * 12)
        self.assertIn("unpacks to more than", self.archive(self.packed, self.here / "x", status=2).stderr)


@harness.needs_shared
@needs("tar", "zstd")
class OtherFields(harness.Case):
    def inside_archive(self, data):
        original, inside = self.folder / "original.data", self.folder / "perf.data"
        original.write_bytes(data)
        auxc2c("archive", "-i", original, "-o", self.folder / "out.tar.zst")
        run("tar", "--zstd", "-xf", self.folder / "out.tar.zst", "-C", self.folder, "perf.data")
        self.assertEqual(*(auxc2c("script", "-G", "-F", "tid,time,ip", "-i", path).stdout
                           for path in (inside, original)))
        return inside

    def test_either_byte_order_loses_the_same(self):
        recording = Recording(harness.SHARED / "traces/format/perf.data.callgraph-3.8")
        seen = []
        for data in (recording.as_file(), recording.as_file(big=True), recording.as_pipe(big=True)):
            inside = self.inside_archive(data)
            seen.append((auxc2c("script", "-F", "ip", "-i", inside).stdout,
                         json.loads(auxc2c("info", "--json", "-i", inside).stdout)["header"]))
        self.assertIn("6465766f6d65722d", seen[0][0])
        self.assertIn("'...'", str(seen[0][1]))
        self.assertTrue(seen[0] == seen[1] == seen[2])

    def test_raw_payloads_are_wiped(self):
        data = (harness.SHARED / "traces/format/perf.data.raw-3.4").read_bytes()
        # Each sample ends with its payload's size, which is 4, and the payload.
        marked = bytearray(data)
        at, size = struct.unpack_from("<QQ", data, 40)
        end = at + size
        while at < end:
            kind, _, length = struct.unpack_from("<IHH", data, at)
            at += length
            if kind == SAMPLE:
                self.assertEqual(data[at - 8:at - 4], b"\4\0\0\0")
                marked[at - 4:at] = b"Zq7#"
        self.assertIn(b"Zq7#", marked)
        self.assertNotIn(b"Zq7#", self.inside_archive(marked).read_bytes())


@needs("tar", "zstd")
@harness.needs_library("libipt")
class TraceAmongCompressedSamples(Simulated):
    def test_its_index_follows_it(self):
        made = self.record(machines.skylake.but(kernel=703), "-z", "-g", "--user-regs",
                           "-e", "cpu/mem-stores/P", "-e", "intel_pt//")
        packed, inside = self.folder / "out.tar.zst", self.folder / "perf.data"
        auxc2c("archive", "-i", made.path, "-o", packed)
        run("tar", "--zstd", "-xf", packed, "-C", self.folder, "perf.data")
        listings = [auxc2c("script", "-G", "--itrace=i100i", "-F", "tid,time,ip", "-i", path).stdout
                    for path in (made.path, inside)]
        self.assertTrue(listings[0] and listings[0] == listings[1])
        data = inside.read_bytes()
        self.assertNotEqual(len(data), made.path.stat().st_size)
        start, size, _, _, features = struct.unpack_from("<5Q", data, 40)
        earlier = bin(features % (1 << AUXTRACE_FEATURE)).count("1")
        index, = struct.unpack_from("<Q", data, start + size + 16 * earlier)
        count, = struct.unpack_from("<Q", data, index)
        positions = struct.unpack_from(f"<{2 * count}Q", data, index + 8)[::2]
        self.assertEqual({data[at] for at in positions}, {AUXTRACE_RECORD})


if __name__ == "__main__":
    harness.main()
