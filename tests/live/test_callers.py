"""A finding says which of the user's calls led to it, in a program without frame pointers."""
import harness


class Callers(harness.LiveCase):
    def finding(self, case, *options):
        program = self.compile("callers.c", "-O2", "-fomit-frame-pointer")
        pinning = self.compile("two_cpus.c", "-shared", "-fPIC")
        self.recording = self.folder / f"{case}.data"
        # A busy machine may run the threads one after the other; then they do not contend.
        for _ in range(5):
            harness.auxc2c("record", "--source", "timer",  "-o", self.recording,
                           *options, "--", "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {pinning}" "$@"',
                           "sh", program, case)
            findings = harness.report(self.recording)["findings"]
            if findings and findings[0]["ticks"] > 200:
                break
        self.assertTrue(findings, harness.auxc2c("report", "-i", self.recording).stdout)
        return findings[0]

    def check_shares(self, finding, *start):
        def share(caller):
            return sum(item["share"] for item in finding["callers"]
                       if item["chain"][:len(start) + 2] == [*start, caller, "serve"])

        self.assertGreater(share("often"), share("seldom"))
        self.assertGreater(share("seldom"), 0)
        self.assertAlmostEqual(share("often") + share("seldom"), 1, delta=0.1)

    def test_in_a_helper(self):
        finding = self.finding("helper")
        self.check_shares(finding)
        self.assertIn("total, a counter", finding["advice"])
        self.assertRegex(harness.auxc2c("report", "-i", self.recording).stdout,
                         r"Callers +\S+% often from serve")

    def test_in_a_lock(self):
        finding = self.finding("locked")
        self.check_shares(finding, "locked")
        self.assertIn("lock, a lock", finding["advice"])

    def test_the_c_library_is_not_to_be_edited(self):
        for case, way_out in ("dice", "rand_r"), ("logged", "its own buffer"):
            finding = self.finding(case)
            self.assertRegex(finding["advice"], rf"^Calls from {case} at callers.c:\d+ .*{way_out}")
            self.assertIsNone(finding["advice_details"]["code"])

    def test_the_site_of_a_block_is_past_its_wrapper(self):
        lines = (harness.PROGRAMS / "callers.c").read_text().splitlines()
        site = next(number for number, line in enumerate(lines, 1) if "the site" in line)
        self.assertRegex(self.finding("blocks", "--heap")["advice"],
                         rf"^The allocator put .* at callers.c:{site}\.")
        patch = harness.auxc2c("fix", "-i", self.recording, "--source-root", harness.ROOT).stdout
        self.assertIn("zeroed(sizeof(long) + 64", patch)


if __name__ == "__main__":
    harness.main()
