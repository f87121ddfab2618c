"""report -g draws call chains as the installed perf c2c does."""
import re
import struct
import sys

from harness import ROOT, SHARED, Case, auxc2c, main, needs, needs_shared, run
from perf_profile import with_short_attrs

sys.path.insert(0, str(ROOT / "tests/traces"))
from recode import SAMPLE, Recording  # noqa: E402

PROGRAM_CODE = 0x61c72f4a9000
IP, PERIOD, CHAIN = 8, 56, 64  # in a sample of this recording
CONTEXTS = 2**64 - 4096


def comparable(record):
    """
    Takes away what the two see differently: the period, by which perf weighs, and the skid of the
    first frame. The outermost frame is garbage, which we would cut, so it becomes a caller.
    """
    if record[0] != SAMPLE:
        return record
    data = bytearray(record)
    count, = struct.unpack_from("<Q", data, CHAIN)
    chain = list(struct.unpack_from(f"<{count}Q", data, CHAIN + 8))
    frames = [at for at, entry in enumerate(chain) if entry < CONTEXTS]
    if len(frames) > 1:
        chain[frames[-1]] = PROGRAM_CODE + 1 + (chain[frames[-1]] % 11).bit_length()
    chain[frames[0]], = struct.unpack_from("<Q", data, IP)
    struct.pack_into(f"<2Q{count}Q", data, PERIOD, 1, count, *chain)
    return bytes(data)


def drawings(text):
    """By line, offset and instruction, the lines below each row of the pareto."""
    found, line, lines = {}, None, []
    for row in text.partition("Pareto")[2].splitlines():
        words = re.findall(r"0x[0-9a-f]+", row)
        if re.match(r" +\d+\.?( +\d+)* +0x", row):
            line, lines = words[0], []
        elif re.match(r"( +[\d.]+%){5}", row):
            lines = found.setdefault((line, *words[:2]), [])
        elif row.strip(" -"):
            lines.append(row.rstrip())
    return found


def weights(lines):
    return re.findall(r"(?m)(?:--|^ *)([\d.]+)(?:%|--| 0x|$)", "\n".join(lines))


def is_tied(lines):
    return len(set(weights(lines))) < len(weights(lines))


@needs_shared
@needs("perf")
class Layouts(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        recording = Recording(SHARED / "traces/pebs/c2c-coffeelake.data")
        recording.records = list(map(comparable, recording.records))
        cls.path = cls.folder / "chains.data"
        cls.path.write_bytes(with_short_attrs(recording.as_file()))

    def ours(self, words):
        return drawings(auxc2c("report", "-i", self.path, "--call-graph", words).stdout)

    def test_each_layout(self):
        for words in ("graph,0.5,caller,count", "graph,0.5,callee,count", "fractal,0,callee",
                      "fractal,0,caller", "flat,0,caller,count", "folded,0,callee,count"):
            ours = self.ours(words)
            theirs = drawings(run("perf", "c2c", "report", "-f", "--stdio", "--no-source",
                                  "-i", self.path, "-g", words).stdout)
            # Which of two equal branches comes first is chance.
            rows = [row for row in ours if ours[row] and row in theirs and not is_tied(ours[row])]
            with self.subTest(words):
                self.assertGreater(len(rows), 10)
                forks = [row for row in rows if len(weights(ours[row])) > 1]
                self.assertGreater(len(forks), 2)
                for row in rows:
                    self.assertEqual(ours[row], theirs[row], row)

    def test_the_least_share_and_the_limit(self):
        def most(words):
            return max(len(lines) for lines in self.ours(words).values())
        self.assertGreater(most("folded,0"), 2)
        self.assertEqual((most("folded,0,2"), most("folded,51")), (2, 1))
        shares = [float(share) for lines in self.ours("graph,30,caller").values()
                  for share in re.findall(r"--([\d.]+)%", " ".join(lines))]
        self.assertGreaterEqual(min(shares), 30)
        self.assertIn("%--[...]", str(self.ours("fractal,30,callee")))


if __name__ == "__main__":
    main()
