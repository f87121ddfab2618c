"""An archive gives the same report as its recording, and none of the program's other data."""
import shutil

import harness
from harness import auxc2c, needs, report, run
from live import RecorderCase, samples
from mapped import symbols

KEY = "Zq7#Kx2!Vw9$Jm4%Hb6&Tn3*Rd8@Pf5^"


@needs("tar", "zstd", "readelf")
class Privacy(RecorderCase):
    def setUp(self):
        super().setUp()
        program = self.compile("holds_key.c", "-O2", "-fomit-frame-pointer", "-no-pie")
        tally = symbols(program)["tally"][0]
        self.counters = {tally, tally + 8}
        self.command = ["--", program, KEY]
        self.packed = self.data.with_suffix(".tar.zst")

    def perf_record(self, *options):
        run("perf", "record", "-N", "-e", "cpu-clock:u", "-F", "2000", "--user-regs", "-o",
            self.data, *options, *self.command)

    @staticmethod
    def pieces_in(path):
        """The words of the key that a recording holds, in its files or compressed within them."""
        found = b""
        for file in path.iterdir() if path.is_dir() else [path]:
            raw = file.read_bytes()
            at = int.from_bytes(raw[40:48], "little") if raw.startswith(b"PERFILE2h") else \
                16 if raw.startswith(b"PERFILE2") else 0
            stream = b""
            while size := int.from_bytes(raw[at + 6:at + 8], "little"):
                if raw[at:at + 4] == b"\x51\0\0\0":
                    stream += raw[at + 8:at + size]
                elif raw[at:at + 4] == b"\x53\0\0\0":
                    stream += raw[at + 16:][:int.from_bytes(raw[at + 8:at + 16], "little")]
                at += size
            found += raw + run("zstd", "-dc", input=stream, text=False, status=None).stdout
        words = [KEY[at:at + 4].encode() for at in range(0, len(KEY), 4)]
        return [found.count(word) for word in words]

    def check(self, whole=True):
        self.assertGreater(min(self.pieces_in(self.data)), 20)
        auxc2c("archive", "-i", self.data, "-o", self.packed)
        inside = self.folder / f"{self.id()}.inside"
        inside.mkdir()
        run("tar", "--zstd", "-xf", self.packed, "-C", inside)
        inside /= "perf.data"
        self.assertEqual(self.pieces_in(inside), [0] * 8)
        before, after = report(self.data), report(self.packed)
        for result in (before, after):
            result["warnings"] = len(result["warnings"])
            del result["path"]
        self.assertEqual(after, before)
        accesses = [samples(path, "-G", "--itrace=M", "-F", "tid,time,ip,addr")
                    for path in (self.data, self.packed)]
        self.assertEqual(accesses[1], accesses[0])
        self.assertLessEqual(self.counters, {int(access["addr"], 16) for access in accesses[1]
                                             if access.get("addr")})
        if whole and shutil.which("perf"):
            listings = [run("perf", "script", "-G", "-F", "tid,time,ip", "-i", path).stdout
                        for path in (self.data, inside)]
            self.assertGreater(listings[0].count("\n"), 50)
            self.assertEqual(listings[1], listings[0])

    def test_our_own_recording(self):
        self.record(*self.command)
        self.check()
        self.assertIn("holds_key", auxc2c("info", "-i", self.packed).stdout)

    def test_compressed_and_with_call_chains(self):
        self.record("-z", "-g", *self.command)
        self.check()

    def test_cut_in_the_middle_of_a_sample(self):
        self.record("-z0", *self.command)
        whole = self.data.read_bytes()
        self.data.write_bytes(whole[:whole.index(KEY.encode(), len(whole) * 3 // 4) + len(KEY)])
        self.check(whole=False)

    def test_cut_in_the_middle_of_a_frame(self):
        self.record(*self.command)
        whole = self.data.read_bytes()
        start, size = (int.from_bytes(whole[at:at + 8], "little") for at in (40, 48))
        self.data.write_bytes(whole[:start + size - 200])
        self.check(whole=False)

    @needs("perf")
    def test_perfs_large_stack_dumps(self):
        self.perf_record("--call-graph", "dwarf,32768", "--intr-regs", "-m", "16M")
        self.check()

    @needs("perf")
    def test_perfs_compressed_directory(self):
        self.perf_record("--call-graph", "dwarf,1024", "--threads", "-z")
        self.check()

    @needs("perf")
    def test_perfs_pipe_form(self):
        self.data.write_bytes(run("perf", "record", "-e", "cpu-clock:u", "--user-regs",
                                  "--call-graph", "dwarf,512", "-o", "-", *self.command,
                                  text=False).stdout)
        self.check()


if __name__ == "__main__":
    harness.main()
