"""Ticks in a small kernel of our own, recorded through the simulated one."""
import json
import platform
import re
import shutil
import struct
import tempfile
import unittest
from pathlib import Path

import machines
from harness import BINARIES, PROGRAMS, Case, auxc2c, main, needs, report, run
from mapped import build_id
from terminal import Terminal

LINKED, BOOTED = 0xFFFFFFFF81000000, 0xFFFFFFFF9A400000
MODULE = {".text": 0xFFFFFFFFC0010000, ".bss": 0xFFFFFFFFC0200000}
FILE = 0xFFFF888001234000
CPU_1 = 0xFFFF888000200000  # its per-CPU offset; the first thread runs there
SOURCES = PROGRAMS / "kernel"


def symbols(path):
    rows = (line.split() for line in run("nm", "-n", path).stdout.splitlines())
    return [(int(row[0], 16), row[1], row[2]) for row in rows if len(row) == 3]


def note(path):
    identity = bytes.fromhex(build_id(path))
    return struct.pack("<III4s", 4, len(identity), 3, b"GNU") + identity


@needs("cc", "ld", "nm", "readelf")
@unittest.skipUnless(platform.machine() == "x86_64", "needs an x86-64 assembler")
class SmallKernel(Case):
    @classmethod
    def build(cls, name, source, flags, linking):
        run("cc", "-c", "-g", "-O2", "-fno-pie", "-mcmodel=kernel", "-fcf-protection=none",
            "-fno-asynchronous-unwind-tables", *flags, SOURCES / source, "-o", cls.folder / "o")
        run("ld", "--build-id", *linking, cls.folder / "o", "-o", cls.folder / name)
        return cls.folder / name

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        script, labels = ("-T", SOURCES / "vmlinux.ld"), "-Wa,-L"
        cls.vmlinux = cls.build("vmlinux", "vmlinux.c", [], [f"--defsym=START={LINKED}", *script])
        # The linker does for this one what the kernel does as it boots.
        cls.kcore = cls.build("kcore", "vmlinux.c", ["-DBOOTED", labels],
                              [f"--defsym=START={BOOTED}", *script])
        (cls.folder / "modules").mkdir()
        cls.module = cls.build("modules/ring.ko", "module.c", ["-gz"], ["-r"])
        listed = [(*row, "") for row in symbols(cls.kcore)]
        labelled = cls.build("ring", "module.c", [labels], ["-r"])
        listed += [(address + MODULE[".bss" if kind == "B" else ".text"], kind, name, "\t[ring]")
                   for address, kind, name in symbols(labelled)]
        cls.at = {name[len(".Lin_"):]: address for address, _, name, _ in listed
                  if name.startswith(".Lin_")}
        cls.kallsyms = "\n".join(f"{address:016x} {kind} {name}{module}"
                                 for address, kind, name, module in listed
                                 if not name.startswith((".L", "START")))

    def record(self, first, second=None, *options, kcore=False, capable=1, status=0):
        """Each thread spends three ticks of four in a function, with a value for its argument."""
        root = Path(tempfile.mkdtemp(dir=self.folder))
        machine = machines.skylake.but(capable=capable, files={
            "proc/kallsyms": self.kallsyms,
            "proc/modules": f"ring 16384 0 - Live {MODULE['.text']:#x}",
            **machines.under("sys/module/ring/sections",
                             {name: f"{address:#x}" for name, address in MODULE.items()})})
        machine.write(root)
        for name, binary in (("sys/kernel/notes", self.vmlinux),
                             ("sys/module/ring/notes/.note.gnu.build-id", self.module)):
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_bytes(note(binary))
        if kcore:
            shutil.copy(self.kcore, root / "proc/kcore")
        stops = [f"{key}{thread}={value}" for thread, (function, argument)
                 in enumerate((first, second or first))
                 for key, value in (("kernel_ip", self.at[function]), ("argument", argument))]
        self.said = run(BINARIES / "tests/simulate", root, *machine.settings(), *stops, "record",
                        "--source", "timer", "--buildid-dir", "cache", *options, "--", "cat",
                        cwd=root, status=status).stderr
        return root / "perf.data"


class Reports(SmallKernel):
    def in_kernel(self, path, *options):
        """The verdict and the fields of each of the kernel's findings."""
        self.report = report(path, *options)
        return {finding["name"]: (finding["verdict"], {each["name"] for each in finding["fields"]})
                for finding in self.report["findings"] if finding["kernel"]}

    def unseen(self, words):
        return sum(spot["share"] for spot in self.report["blind_spots"] if words in spot["cause"])

    def each_way(self, *stops):
        """With the code from vmlinux, and then from kcore."""
        for kcore in False, True:
            yield self.in_kernel(self.record(*stops, kcore=kcore), "--vmlinux", self.vmlinux)

    def test_without_its_code_the_time_has_names_and_is_unseen(self):
        path = self.record(("fput", FILE), ("push", 0))
        self.assertEqual(self.in_kernel(path), {})
        self.assertEqual(self.report["warnings"], [])
        time = self.report["kernel"]
        self.assertAlmostEqual(time["share"], 0.75, delta=0.01)
        self.assertEqual({(each["name"], each["module"]) for each in time["functions"]},
                         {("fput", None), ("push", "[ring]")})
        self.assertAlmostEqual(sum(each["share"] for each in time["callers"]), time["share"])
        self.assertNotIn(time["callers"][0]["name"], ("unknown code", "no user code"))
        self.assertGreater(self.unseen("its code as it ran"), 0.5)
        auxc2c("report", "-i", path, "--html", self.folder / "page.html")
        for text in auxc2c("report", "-i", path).stdout, (self.folder / "page.html").read_text():
            self.assertRegex(text, r"(?s)In the kernel.*75%.*push.*\[ring\].*called in")

    def test_a_heap_object_is_named_by_its_type(self):
        for found in self.each_way(("fput", FILE)):
            self.assertEqual(found, {"struct file": ("true-sharing", {"struct file.f_count"})})
            self.assertIn("one file descriptor", self.report["findings"][0]["advice"])
            self.assertEqual(self.unseen("its code as it ran"), 0)

    def test_objects_of_their_own_are_no_finding(self):
        for found in self.each_way(("fput", FILE), ("fput", FILE + 256)):
            self.assertEqual(found, {})

    def test_a_global_is_found_where_kaslr_put_it_and_never_patched(self):
        stops = ("count_packet", 0), ("count_packet", 1)
        for found in self.each_way(*stops):
            self.assertEqual(found, {"net_statistics": (
                "false-sharing", {"net_statistics.sent", "net_statistics.received"})})
        done = auxc2c("fix", "-i", self.record(*stops), "--vmlinux", self.vmlinux,
                      "--finding", "net_statistics", "--source-root", SOURCES, status=None)
        self.assertEqual(done.stdout, "")
        self.assertIn("never patched", " ".join(done.stderr.split()))

    def test_a_per_cpu_variable_that_another_cpu_writes(self):
        path = self.record(("count_here", 0), ("count_there", CPU_1), kcore=True)
        name = "per_cpu(cpu_statistics)"
        self.assertEqual(self.in_kernel(path, "--vmlinux", self.vmlinux),
                         {name: ("false-sharing", {f"{name}.sent", f"{name}.received"})})
        self.assertEqual(list(self.in_kernel(path, "--kallsyms", path.parent / "proc/kallsyms")),
                         [name])

    def test_each_cpu_keeps_to_its_own_copy(self):
        for found in self.each_way(("count_here", 0)):
            self.assertEqual(found, {})

    def test_code_that_the_boot_rewrote_is_not_believed(self):
        unseen = []
        for found in self.each_way(("alternative", FILE)):
            self.assertEqual(found, {})
            unseen.append(self.unseen("its code as it ran") > 0.5)
        self.assertEqual(unseen, [True, False])

    def test_a_constant_that_the_boot_filled_in_comes_from_the_register(self):
        self.in_kernel(self.record(("look_up", FILE)), "--vmlinux", self.vmlinux)
        self.assertIn(hex(FILE), [line["address"] for line in self.report["lines"]])

    def test_ticks_that_waited_for_interrupts_blame_no_access(self):
        for found in self.each_way(("wake_up", FILE)):
            self.assertEqual(found, {})
            self.assertGreater(self.unseen("interrupts off"), 0.5)

    def test_a_module_is_decoded_and_named_from_its_file_and_from_an_archive(self):
        path, archive = self.record(("push", 0), ("pop", 0)), self.folder / "ring.tar.zst"
        where = "--symfs", self.module.parent
        auxc2c("archive", "-i", path, *where, "-o", archive)
        for arguments in (path, *where), (archive,):
            self.assertEqual(self.in_kernel(*arguments),
                             {"ring": ("false-sharing", {"ring.head", "ring.tail"})})
            self.assertRegex(self.report["findings"][0]["fields"][0]["source"], r"module\.c:\d+")

    def test_a_module_does_not_guess_where_the_kernels_variables_are(self):
        self.assertEqual(self.in_kernel(self.record(("count_in_kernel", 0)),
                                        "--symfs", self.module.parent), {})
        self.assertGreater(self.unseen("its code as it ran"), 0.5)

    def test_an_archive_keeps_only_the_registers_that_gave_an_address(self):
        for function, is_kept in ("fput", True), ("count_here", False):
            path, archive = self.record((function, FILE), kcore=True), self.folder / "k.tar.zst"
            auxc2c("archive", "-i", path, "--vmlinux", self.vmlinux, "-o", archive)
            self.assertEqual(self.in_kernel(archive),
                             self.in_kernel(path, "--vmlinux", self.vmlinux))
            inside = run("tar", "-xOf", archive, "perf.data", text=False).stdout
            self.assertEqual(struct.pack("<Q", FILE) in inside, is_kept)
            self.assertNotIn("kallsyms", run("tar", "-tf", archive).stdout)

    def test_an_archive_has_kallsyms_where_nothing_else_names_the_data(self):
        path = self.record(("count_packet", 0), ("count_packet", 1), kcore=True)
        archive = self.folder / "symbols.tar.zst"
        auxc2c("archive", "-i", path, "--kallsyms", path.parent / "proc/kallsyms", "-o", archive)
        self.assertEqual(list(self.in_kernel(archive)), ["net_statistics"])

    def test_the_kernel_alone_leaves_user_code_unsampled(self):
        self.in_kernel(self.record(("fput", FILE), None, "-k"))
        self.assertEqual(self.report["kernel"]["share"], 1)
        self.record(("fput", FILE), None, "-k", capable=0, status=2)
        self.assertIn("sampling the kernel", " ".join(self.said.split()))

    def test_an_ordinary_user_records_as_with_all_user(self):
        def events(path):
            self.assertNotIn("warning", self.said)
            self.assertIsNone(report(path)["kernel"])
            return [(each["name"], each["fields"]) for each in
                    json.loads(auxc2c("info", "--json", "-i", path).stdout)["events"]]

        self.assertEqual(events(self.record(("fput", FILE), capable=0)),
                         events(self.record(("fput", FILE), None, "-u")))

    def test_a_tick_in_user_code_has_its_registers_once(self):
        def sizes(*options):
            dump = auxc2c("dump", "-i", self.record(("fput", FILE), None, *options)).stdout
            return {int(size) for size in re.findall(r"(\d+) bytes.*SAMPLE", dump)}

        self.assertEqual(min(sizes()), min(sizes("-u")) + 8)


class Viewer(SmallKernel, Terminal):
    def test_the_summary_has_the_kernels_time(self):
        self.open("--vmlinux", str(self.vmlinux), recording=self.record(("fput", FILE)))
        self.press("5")
        self.expect("In the kernel .* 75%", "75% +fput")


if __name__ == "__main__":
    main()
