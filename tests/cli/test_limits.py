"""docs/limits.md: large machines work, and what is past a limit is refused with its cause."""
import bz2
import gzip
import re
import resource
import struct
import tarfile

from harness import BUILD, ROOT, Case, auxc2c, main, needs_library, needs_native, report, tool

PIPE_HEADER = b"PERFILE2" + struct.pack("<Q", 16)
BLOCK = 128 * 1024
ARCHIVE_FILES = 262144


def record(kind, body=b""):
    return struct.pack("<IHH", kind, 2, 8 + len(body)) + body


def event(sample_type=0x3):
    return record(64, struct.pack("<IIQQQ32x", 0, 64, 0, 1, sample_type))


def zstd_of_one_byte(value, blocks):
    """A frame of blocks that each repeat one byte."""
    return b"\x28\xb5\x2f\xfd\x00\x50" + ((BLOCK << 3 | 2).to_bytes(3, "little") + value) * blocks


def limit(name):
    text = (ROOT / "base" / "limits.h").read_text()
    value, shift = re.search(rf"LIMIT_{name} \D*?(?:64_C\()?(\d+)[u)](?: << (\d+))?", text).groups()
    return int(value) << int(shift or 0)


class Limits(Case):
    def refusal(self, content, command="info"):
        path = self.folder / "past-limit"
        path.write_bytes(content)
        return auxc2c(command, "-i", path, status=2).stderr

    def test_4096_cpus_and_100000_threads(self):
        threads, cpus, start = 100000, 4096, 0x7F0000000000
        lines = [f"machine cpus={cpus} nodes=64 smt=2", "process", f"map start={start}"]
        for i in range(threads):
            who = f"tid={2000 + i} cpu={i % cpus} addr={start + i % 8 * 8} time={10**9 + 100 * i}"
            lines += [f"thread tid={2000 + i} name=t{i}",
                      f"store {who}" if i % 3 else f"load {who} from=hitm"]
        for kind in "pebs", "spe":
            with self.subTest(kind):
                path = self.folder / f"{kind}.data"
                tool("plant", kind, path, input="\n".join(lines))
                line, = report(path)["lines"]
                self.assertEqual(line["loads"] + line["stores"], threads)
                for key, count in ("tids", threads), ("cpus", cpus), ("nodes", 64):
                    self.assertEqual(len({n for each in line["accesses"] for n in each[key]}), count)
                rows = auxc2c("script", "-i", path, "--itrace=M", "-F", "comm,tid,cpu").stdout
                self.assertTrue(rows.split() == [word for i in range(threads) for word in
                                                 (f"t{i}", str(2000 + i), f"[{i % cpus:03}]")])

    def test_too_many_cpus(self):
        cpus = limit("CPUS")
        for available, online in (cpus + 1, 1), (1, cpus + 1):
            feature = record(80, struct.pack("<QII", 7, available, online))
            self.assertIn(f"more than {cpus} CPUs", self.refusal(PIPE_HEADER + event() + feature))

    def test_too_many_events(self):
        events = limit("EVENTS")
        self.assertIn(f"more than {events} events",
                      self.refusal(PIPE_HEADER + event() * (events + 1)))

    @needs_native
    def test_too_many_tasks_for_the_limit_or_for_memory(self):
        """ITRACE_START would also be kept as a switch; AUX_OUTPUT_HW_ID is as short, and is not."""
        if "-fsanitize=address" in (BUILD / "compile_commands.json").read_text():
            scarce = {"env": {"ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=200"}}
        else:
            scarce = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (256 << 20,) * 2)}
        path, many = self.folder / "tasks.data", record(21, bytes(8)) * (1 << 20)
        self.addCleanup(path.unlink)
        path.write_bytes(PIPE_HEADER + event())
        for more, cause in ((3, f"out of memory for its {3 << 20} mappings and tasks"),
                            (14, f"more than {limit('MAPPINGS')} mappings and tasks")):
            with open(path, "ab") as file:
                file.writelines([many] * more)
            self.assertIn(cause, auxc2c("info", "-j", 1, "-i", path, status=2, **scarce).stderr)

    def test_an_archive_of_too_many_files(self):
        empty = tarfile.TarInfo("empty").tobuf()
        self.assertIn(f"more than {ARCHIVE_FILES} files", self.refusal(
            gzip.compress(empty * 1024, 1) * (ARCHIVE_FILES // 1024 + 1)))

    def test_a_deep_call_chain_is_read(self):
        depth = 4 * limit("CALL_DEPTH")
        sample = record(9, struct.pack(f"<QIIQ{depth}Q", 1, 7, 7, depth, *range(1, depth + 1)))
        path = self.folder / "deep.data"
        path.write_bytes(PIPE_HEADER + event(0x23) + sample)
        self.assertEqual(len(auxc2c("script", "-i", path, "-F", "ip").stdout.split()), depth)
        self.assertIn(str(limit("CALL_DEPTH")),
                      auxc2c("script", "-i", path, f"--itrace=g{depth}", status=2).stderr)

    def test_compressed_records_that_never_end(self):
        """0x08 repeated is a sound record of 2056 bytes; each COMPRESSED record holds 2 GB."""
        bomb = record(81, zstd_of_one_byte(b"\x08", 16000))
        self.assertIn(f"more than {limit('UNPACK_RATIO')} times its size",
                      self.refusal(PIPE_HEADER + event() + bomb))

    def test_archives_that_never_end(self):
        member = tarfile.TarInfo("perf.data")
        member.size = 1 << 40
        header = member.tobuf(tarfile.GNU_FORMAT)
        for name, bomb in [("zstd", zstd_of_one_byte(b"P", 8000)),
                           ("tar.bz2", bz2.compress(header) + bz2.compress(bytes(1 << 22)) * 250)]:
            with self.subTest(name):
                self.assertIn("unpacks to more than", self.refusal(bomb))

    def snapshot(self, top="", trace="[trace_buffers]\nbuffers=a", core="", status=2):
        folder = self.folder / "snapshot"
        folder.mkdir(exist_ok=True)
        (folder / "snapshot.ini").write_text(
            f"[trace]\nmetadata=trace.ini\n[device_list]\ncore=core.ini\n{top}")
        (folder / "trace.ini").write_text(trace)
        (folder / "core.ini").write_text(f"[device]\nname=cpu\nclass=core\n{core}")
        return auxc2c("script", "-i", folder, status=status).stderr

    @needs_library("OpenCSD")
    def test_snapshots(self):
        devices, buffers, dumps = (limit(f"SNAPSHOT_{n}") for n in ("DEVICES", "BUFFERS", "DUMPS"))
        self.assertIn(f"more than {devices} devices", self.snapshot(top="d=core.ini\n" * devices))
        self.assertIn(f"more than {buffers} buffers", self.snapshot(
            trace="[trace_buffers]\nbuffers=" + ",".join(f"b{n}" for n in range(buffers + 1))))
        self.assertIn("too large", self.snapshot(top="\n" * limit("SNAPSHOT_INI_BYTES")))
        self.assertIn(f"more than {dumps}", self.snapshot(status=None, core="".join(
            f"[dump{n}]\nfile=trace.ini\naddress={n}\n" for n in range(dumps + 1))))
        self.assertIn("bytes of .ini files", self.snapshot(top="d=core.ini\n" * (devices - 1),
                                                           core="a=b\n" * 100000, status=None))
        self.assertIn("empty file name", self.snapshot(top="d=\n", status=None))

    def test_the_manual_gives_the_limits(self):
        page = (ROOT / "docs" / "limits.md").read_text()
        for name in re.findall(r"define LIMIT_(\w+)", (ROOT / "base/limits.h").read_text()):
            value = limit(name)
            spellings = f"{value:,}", f"{value >> 10} KiB", f"{value >> 30} GiB"
            self.assertTrue(any(f"| {each} " in page for each in spellings), name)


if __name__ == "__main__":
    main()
