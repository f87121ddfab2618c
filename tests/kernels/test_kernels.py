"""Records under real kernels in QEMU. scripts/test_kernels prepares and runs this."""
import base64
import io
import json
import lzma
import os
import re
import shutil
import tarfile
from pathlib import Path

import harness
from harness import ROOT, Case, run

HERE = Path(__file__).parent
GUESTS = Path(os.environ["AUXC2C_GUESTS"])
SOURCE = HERE / "guest_counters.c"


def copy_with_libraries(program, system, triplet, root, name):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(program, root / name)
    headers = run("readelf", "-dlW", program).stdout
    for path in [*re.findall(r"program interpreter: /(.*)\]", headers),
                 *(f"lib/{triplet}/{name}" for name in re.findall(r"NEEDED.*\[(.*)\]", headers))]:
        if not (root / path).exists():
            copy_with_libraries(system / path, system, triplet, root, path)


def without_kernel_code(recording):
    """Turns each kept function with code into one without, and an entry of an unknown kind."""
    data = bytearray(recording)
    for found in re.finditer(rb"(?s)\x02\0{7}.{4}\xff{4}(.{3})\0{5}[\w.]+\0", recording):
        size = int.from_bytes(found[1], "little")
        if size > 24:
            data[found.start()] = 1
            data[found.end():found.end() + size] = bytes(24) + b"x" * (size - 25) + b"\0"
    return data


class Guest:
    """Boots once, and each test looks at what one of its steps left."""
    cpus, modules = 2, ()

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.root, files = cls.folder / "root", GUESTS / cls.kernel
        counters, callers = (cls.compile(source, "-O2", *cls.flags, compiler=f"{cls.triplet}-gcc")
                             for source in (SOURCE, HERE / "guest_callers.c"))
        for source, name in ((cls.build / "auxc2c", "bin/auxc2c"),
                             (cls.build / "libauxc2c-heap.so", "lib/auxc2c/libauxc2c-heap.so"),
                             (counters, "bin/guest_counters"), (callers, "bin/guest_callers"),
                             (files / "busybox", "bin/busybox")):
            copy_with_libraries(source, cls.system, cls.triplet, cls.root, name)
        for folder in ("proc", "sys", "dev", "tmp", "etc"):
            (cls.root / folder).mkdir()
        (cls.root / "etc/passwd").write_text("user:x:1000:1000::/tmp:/bin/sh\n")
        shutil.copy(HERE / "init", cls.root)
        shutil.copy(HERE / cls.steps, cls.root / "steps")
        for module in cls.modules:
            (cls.root / module).write_bytes(lzma.decompress((files / f"{module}.xz").read_bytes()))
        run("sh", "-c", "find . | cpio -o -H newc >../initrd", cwd=cls.root)
        # Time counts instructions, so a busy host cannot keep the two CPUs from running together,
        # and an interrupt can come after any instruction.
        console = run(*cls.machine.split(), "-icount", "shift=3,sleep=off", "-smp", cls.cpus,
                      "-m", "1G", "-nodefaults", "-nic", "none", "-display", "none",
                      "-serial", "stdio", "-no-reboot",
                      "-kernel", files / "vmlinuz", "-initrd", cls.folder / "initrd",
                      "-append", f"console={cls.console} quiet panic=-1",
                      input="", timeout=900).stdout
        found = re.search(r"results begin(.*)results end", console, re.DOTALL)
        if not found:
            raise AssertionError(f"The guest did not finish:\n{console}")
        cls.results = cls.folder / "results"
        with tarfile.open(fileobj=io.BytesIO(base64.b64decode(found[1]))) as archive:
            archive.extractall(cls.results, filter="data")
        print("\nLinux", (cls.results / "kernel.out").read_text(), flush=True)

    def step(self, name, status=0):
        out, err, found = ((self.results / f"{name}.{kind}").read_text()
                           for kind in ("out", "err", "status"))
        self.assertEqual(int(found), status, out + err)
        return out, err

    def assert_reads_in_kernel(self, report):
        self.assertIn("vfs_read", [each["name"] for each in report["kernel"]["functions"]])
        caller = report["kernel"]["callers"][0]
        self.assertEqual(caller["name"], "read_on")
        # AArch64's pread jumps to a function that the stripped C library has no name for.
        if self.kernel != "arm64":
            self.assertRegex(caller["through"], "pread")
        self.assertGreater(caller["share"], 0.5)


class Programs(Guest):
    steps = "user_steps"

    def report(self, name):
        self.step(name)
        report = json.loads(self.step(f"{name}-report")[0])
        self.assertEqual(report["source"], "timer")
        return report

    def assert_false_sharing(self, report):
        self.assertTrue(report["lines"], report)
        line = report["lines"][0]
        self.assertEqual(line["verdict"], "false-sharing")
        self.assertGreater(line["share"], 0.15)
        self.assertEqual({access["field"].split(".")[-1] for access in line["accesses"]},
                         {"left", "right"})
        return line

    def test_doctor_chooses_the_timer(self):
        text = self.step("doctor")[0]
        self.assertIn(self.step("kernel")[0].strip(), text)
        self.assertEqual(re.findall(r"^(\w+) +usable", text, re.MULTILINE), ["timer"])

    def test_a_refusal_names_the_setting(self):
        if int(self.step("default-rights")[0]) > 2:
            self.assertIn("perf_event_paranoid", self.step("default-user", status=2)[1])
        else:
            self.step("default-user")

    def test_neighbours_are_found_as_root_and_as_a_user(self):
        for name in ("root", "shared"):
            with self.subTest(name):
                self.assertEqual(self.step(name)[0], "counting\ndone\n")
                report = self.report(name)
                self.assert_false_sharing(report)
                self.assertEqual(report["findings"][0]["name"], "shared")
        self.assertIn("False sharing in shared", self.step("text-report")[0])

    def test_padding_gives_a_clean_report(self):
        for name in ("root-padded", "padded"):
            report = self.report(name)
            self.assertEqual(report["findings"], [])
            self.assertTrue(report["conclusive"], report)

    def test_root_sees_the_kernel_and_who_called_it(self):
        self.assert_reads_in_kernel(self.report("file"))
        self.assertIsNone(self.report("shared")["kernel"])

    def test_attaching_finds_them_and_leaves_the_program_running(self):
        self.assert_false_sharing(self.report("attach"))
        self.step("survives")

    def test_a_heap_block_has_its_allocation_site(self):
        number = next(number for number, code in enumerate(SOURCE.read_text().splitlines(), 1)
                      if "calloc" in code)
        line = self.assert_false_sharing(self.report("heap"))
        self.assertEqual([(found["kind"], found["allocated_at"]) for found in line["objects"]],
                         [("heap", f"{SOURCE.name}:{number}")])
        self.assertEqual(self.step("heap")[0], "counting\ndone\n")

    def test_another_machine_reads_the_recording_alike(self):
        here = harness.report(self.results / "heap.data", "--symfs", self.root)
        for key in ("verdict", "cost", "samples", "objects", "threads"):
            self.assertEqual(here["lines"][0][key], self.report("heap")["lines"][0][key])

    def test_perf_finds_the_samples_in_the_program(self):
        listed = run("perf", "script", "-f", "-i", self.results / "shared.data",
                     "--symfs", self.root, "-F", "ip,sym").stdout.splitlines()
        self.assertGreater(len(listed), 100)
        self.assertGreater(sum(" count_" in line for line in listed), 0.8 * len(listed))


class Arm64(Programs, Case):
    kernel, triplet, build = "arm64", "aarch64-linux-gnu", ROOT / "build-aarch64"
    machine, console = "qemu-system-aarch64 -machine virt -cpu neoverse-n1,pmu=off", "ttyAMA0"
    system = build / "sysroot"
    flags = ["-march=armv8.1-a"]


class X86:
    triplet, build = "x86_64-linux-gnu", harness.BUILD
    machine, console = "qemu-system-x86_64 -cpu max", "ttyS0"
    system, flags = Path("/"), []


class OldestX86(X86, Programs, Case):
    kernel = "oldest"


class NewestX86(X86, Programs, Case):
    kernel = "newest"


class DebuggedX86(X86, Guest, Case):
    """The reports are made here, as on another machine."""
    kernel, steps, cpus, modules = "debugged", "kernel_steps", 3, ["loop.ko"]

    def symbols(self):
        shutil.copytree(GUESTS / "debugged/debug", self.root / "debug", dirs_exist_ok=True)
        return "--symfs", self.root, "--vmlinux", GUESTS / "debugged/vmlinux"

    def report(self, name):
        self.step(name)
        return harness.report(self.results / f"{name}.data", "--show-all", *self.symbols())

    def finding(self, report, name):
        found = {each["name"]: each for each in report["findings"]}
        self.assertIn(name, found)
        self.assertTrue(found[name]["kernel"])
        return found[name]

    def test_one_descriptor_is_one_struct_file(self):
        for name in "file", "unread", "only":
            with self.subTest(name):
                report = self.report(name)
                self.assert_reads_in_kernel(report)
                finding = self.finding(report, "struct file")
                self.assertLessEqual({"struct file.f_count", "struct file.f_mode"},
                                     {each["name"] for each in finding["fields"]})
                self.assertRegex(finding["advice"], "read_on .* one file descriptor")

    def test_a_file_for_each_thread_is_no_finding(self):
        self.assertEqual(self.report("apart")["findings"], [])

    def test_a_modules_variable_has_its_declaration(self):
        for name in "module", "unread-module":
            with self.subTest(name):
                report = self.report(name)
                self.finding(report, "loop_ctl_mutex")
                self.assertIn("[loop]", [each["module"] for each in report["kernel"]["functions"]])
                self.assertRegex(" ".join(each["declared_at"] or "" for line in report["lines"]
                                          for each in line["objects"]), r"loop\.c:\d+")

    def test_a_per_cpu_variable_is_named_with_and_without_dwarf(self):
        for report in self.report("module"), json.loads(self.step("module-report")[0]):
            self.assertIn("per_cpu(osq_node)",
                          [each["name"] for each in report["findings"] + report["undecided"]])

    def accesses(self, path):
        lines = harness.auxc2c("script", "--itrace=M", "--json", "-i", path, *self.symbols()).stdout
        rows = (json.loads(line) for line in lines.splitlines())
        return {(row["tid"], row["time"], row["ip"]): row["addr"] for row in rows
                if row["event"] == "memory" and int(row["ip"], 16) >> 63}

    def test_the_files_give_the_addresses_that_the_running_code_does(self):
        for name in "file", "module":
            path, codeless = self.results / f"{name}.data", self.folder / "codeless.data"
            codeless.write_bytes(without_kernel_code(path.read_bytes()))
            as_run, from_files = self.accesses(path), self.accesses(codeless)
            both = as_run.keys() & from_files.keys()
            print(f"\n{name}: {len(as_run)} accesses by kcore, {len(from_files)} by the files,",
                  len(both), "by both")
            self.assertEqual({key: (as_run[key], from_files[key]) for key in both
                              if as_run[key] != from_files[key]}, {})
            self.assertGreater(len(both), 0.7 * len(as_run))
            self.assertLess(len(from_files), len(as_run))


if __name__ == "__main__":
    harness.main()
