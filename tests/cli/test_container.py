"""Reading perf.data: real recordings, their other forms, and damaged copies."""
import json
import random
import re
import struct
import sys

from harness import ROOT, SHARED, Case, auxc2c, main, needs, needs_shared, run

sys.path.insert(0, str(ROOT / "tests" / "traces"))
from recode import SAMPLE, Recording

TRACES = SHARED / "traces"
SMALL = TRACES / "format/perf.data.group_desc-4.14"


def info(path, **options):
    return json.loads(auxc2c("info", "--json", "-i", path, **options).stdout)


def listing(path, *arguments):
    return auxc2c("script", "--json", "-F", "+brstack,-sym,-symoff", "-i", path, *arguments).stdout


@needs_shared
class RealRecordings(Case):
    def test_record_counts(self):
        for row in (TRACES / "expected-counts.tsv").read_text().splitlines()[1:]:
            name, *counts, note = row.split("\t")
            if not counts[0].isdigit():
                counts = re.search(r"SAMPLE (\d+), \S+ (\d+), COMM (\d+), AUXTRACE (\d+)",
                                   note).groups()
            with self.subTest(name):
                found = info(TRACES / name)
                records = found["records"]
                self.assertEqual([records["SAMPLE"], records["MMAP"] + records["MMAP2"],
                                  records["COMM"], records["AUXTRACE"]], [int(n) for n in counts])
                self.assertEqual(sum(e["samples"] for e in found["events"]), records["SAMPLE"])
                self.assertEqual(found["damaged_records"], 0)

    def test_build_ids(self):
        for expected in TRACES.glob("*/*.buildids"):
            found = info(expected.with_suffix(""))
            if found["form"] == "pipe":  # its list came from the mappings
                continue
            with self.subTest(expected.name):
                ours = {b["id"].ljust(40, "0") for b in found["build_ids"]}
                theirs = {i.ljust(40, "0") for i in re.findall(r"\b[0-9a-f]{16,40}\b",
                                                               expected.read_text())}
                self.assertTrue(theirs)
                self.assertEqual(ours, theirs)

    def test_text_names_events_and_counts(self):
        text = auxc2c("info", "-i", TRACES / "pebs/c2c-coffeelake.data").stdout
        self.assertRegex(text, r"mem-loads.*: 1186 samples")
        self.assertRegex(text, r"SAMPLE +5075")
        self.assertRegex(text, r"Cache line +64 bytes")

    def test_dump_lists_every_record(self):
        text = auxc2c("dump", "-i", SMALL).stdout
        for name, count in info(SMALL)["records"].items():
            self.assertEqual(len(re.findall(rf"^0:\S+ \[.*?\] {name}\b", text, re.M)), count, name)


@needs_shared
class OtherForms(Case):
    def save(self, data):
        path = self.folder / "form.data"
        path.write_bytes(data)
        return path

    def test_every_form_gives_the_same_samples(self):
        for name in ("pebs/c2c-coffeelake.data", "format/perf.data.branch-4.14",
                     "format/perf.data.group_desc-4.14", "format/perf.data.i686-3.4"):
            recording = Recording(TRACES / name)
            expected, described = listing(TRACES / name), info(TRACES / name)
            forms = {"big-endian": recording.as_file(big=True),
                     "big-endian, 32-bit": recording.as_file(big=True, long_bits=32),
                     "legacy": recording.as_file(legacy=True),
                     "legacy, big-endian": recording.as_file(big=True, legacy=True),
                     "huge attrs": recording.as_file(attr_padding=200),
                     "pipe": recording.as_pipe(), "big-endian pipe": recording.as_pipe(big=True)}
            for form, data in forms.items():
                with self.subTest(name=name, form=form):
                    path = self.save(data)
                    self.assertTrue(listing(path) == expected)
                    found = info(path)
                    for key in ("header", "build_ids", "lost", "first_time", "warnings"):
                        self.assertEqual(found[key], described[key])

    @needs("perf")
    def test_perf_accepts_the_big_endian_twin(self):
        twin = self.save(Recording(SMALL).as_file(big=True))
        theirs = run("perf", "script", "-F", "tid,period,ip", "-i", twin).stdout
        self.assertEqual(sorted(auxc2c("script", "-F", "tid,period,ip", "-i", twin).stdout.split()),
                         sorted(theirs.split()))

    def test_standard_input(self):
        for data in (SMALL.read_bytes(), Recording(SMALL).as_pipe()):
            self.assertEqual(info("-", input=data, text=False)["records"]["SAMPLE"], 13)

    def test_directory(self):
        Recording(SMALL).write_directory(self.folder / "threads", 3)
        self.assertEqual(info(self.folder / "threads")["form"], "directory")
        self.assertEqual(listing(self.folder / "threads"), listing(SMALL))

    def test_unknown_records_and_features_are_counted(self):
        recording = Recording(SMALL)
        recording.records.insert(5, struct.pack("<IHHQ", 50, 0, 16, 0))
        recording.features[77] = b"from the future"
        found = info(self.save(recording.as_file()))
        self.assertEqual((found["unknown_records"], found["unknown_features"]), (1, 1))
        self.assertEqual(listing(self.folder / "form.data"), listing(SMALL))

    def test_a_bad_section_only_warns(self):
        recording = Recording(SMALL)
        recording.features[13] = b"\xff" * 12
        found = info(self.save(recording.as_file()))
        self.assertEqual(found["records"]["SAMPLE"], 13)
        self.assertIn("CPU topology is damaged", found["warnings"][0])

    def test_truncation_keeps_all_whole_records(self):
        recording = Recording(SMALL)
        data = recording.as_file()
        end, = struct.unpack_from("<Q", data, 40)
        samples = 0
        for record in recording.records:
            end += len(record)
            if record[0] != SAMPLE:
                continue
            killed = data[:48] + bytes(8) + data[56:end]
            for cut, expected in ((data[:end - 1], samples), (killed, samples + 1)):
                found = info(self.save(cut))
                self.assertEqual(found["records"]["SAMPLE"], expected)
                self.assertTrue(found["cut_short"] and found["warnings"])
            samples += 1

    def test_damage_never_crashes(self):
        dice = random.Random(1)
        originals = [SMALL.read_bytes(), Recording(SMALL).as_pipe(big=True),
                     (TRACES / "format/perf.data.branch-4.14").read_bytes(),
                     (TRACES / "format/sleep.compressed2.data").read_bytes()]
        for trial in range(120):
            data = bytearray(originals[trial % len(originals)])
            for _ in range(dice.choice((1, 4, 40))):
                reach = dice.choice((500, len(data)))
                data[dice.randrange(reach)] = dice.choice((0, 255, dice.randrange(256)))
            done = auxc2c(dice.choice(("info", "script", "dump")), "-i", self.save(data),
                          status=None, timeout=30)
            self.assertIn(done.returncode, (0, 2), done.stderr)


class BadInput(Case):
    def test_messages_name_the_file_and_the_cause(self):
        (self.folder / "empty").write_bytes(b"")
        (self.folder / "text").write_text("just some words\n" * 20)
        (self.folder / "stub").write_bytes(b"PERFILE2" + bytes(20))
        for name, cause in (("empty", "is empty"), ("text", "not a perf.data"),
                            ("stub", "cut short"), ("absent", "no such file"),
                            ("", "no file named data")):
            message = auxc2c("info", "-i", self.folder / name, status=2).stderr
            self.assertIn(str(self.folder / name), message)
            self.assertIn(cause, message)


if __name__ == "__main__":
    main()
