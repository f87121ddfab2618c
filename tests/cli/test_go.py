"""Names, advice and patches for Go, with the first `go` on the PATH."""
import platform
import re
import unittest

import harness
from dialects import DialectTree, instruction
from disassembly import X86_REGISTERS
from planted import LINE, MEMORY, PlantedCase, side
from ticks import IP_REGISTER, PID, recording_of

FILES = {path: (harness.PROGRAMS / "go_app" / path).read_text()
         for path in ("main.go", "meter/meter.go", "go.mod")}
GO_HEAP = 0xC000000000
LEVELS = "example.com/app/meter.Levels"


@harness.needs("go", "objdump")
@unittest.skipUnless(platform.machine() == "x86_64", "looks for x86-64 instructions")
class Go(PlantedCase):
    built = None

    def setUp(self):
        self.tree = Go.built = Go.built or DialectTree(self, FILES)
        self.tree.case = self

    def code(self):
        return self.tree.finding()["advice_details"]["code"]

    def test_names_of_globals(self):
        tree = self.tree
        self.assertEqual(tree.share("main.stats", 0, 8).fields(),
                         {"main.stats.sent", "main.stats.received"})
        self.assertEqual(tree.share("main.shards", 16, 24).fields(),
                         {"main.shards[0].RWMutex", "main.shards[0].items"})
        self.assertEqual(tree.share(LEVELS, 0, 8).fields(), {f"{LEVELS}.High", f"{LEVELS}.Low"})

    def test_names_on_the_heap(self):
        for tree in self.tree, DialectTree(self, FILES, "-gcflags=-N -l"):
            self.assertEqual(tree.on_heap("main.(*board).score", 0, 8).fields(),
                             {"main.board.sums[]"})
            self.assertEqual(tree.on_heap("main.(*shard).put", 24, 56).fields(),
                             {"main.shard.items"})
            self.assertEqual(tree.on_heap("main.bump", 0, 0).fields(), {"*count in main.bump()"})
            self.assertEqual(tree.on_heap("main.capture.func1", 0, 0).fields(),
                             {"own in main.capture.func1()"})
            self.assertEqual(tree.on_heap("main.capture.func2", 0, 8).fields(), {"sums[]"})
            self.assertEqual(tree.on_heap("main.dispatch.func1", 0, 8).fields(), {"tallies[]"})

    def test_advice_is_go(self):
        self.tree.share(LEVELS, 0, 8)
        self.assertEqual(
            self.code(), "type Gauge struct {\n    High atomic.Int64\n"
            "    _ [64]byte\n    Low int64\n}")
        self.tree.share("main.stats", 0, 8)
        self.assertIn("\n    received int64\n    *meter.Gauge\n}", self.code())
        self.tree.share("main.slots", 0, 8)
        self.assertEqual(self.code(), "var slots [4][8]int64 // slots[i] becomes slots[i][0]")

    def test_goroutines_that_change_threads_still_get_a_slot_each(self):
        ip = instruction(self.tree.program, "main.(*board).score")
        turns = (side(thread, LINE + 8 * (thread ^ turn),
                      f"ip={ip:#x} time={1 + turn}000000000")
                 for turn in range(2) for thread in range(2))
        finding = self.tree.plant("".join(turns)).finding()
        self.assertEqual(finding["verdict"], "false-sharing")
        self.assertIn("Give each element of main.board.sums its own line", finding["advice"])

    def verdicts_of_ticks(self, goroutine_of, offset_of):
        """Two threads in one atomic; both arguments are functions of the tick and the thread."""
        listing = harness.run("objdump", "--no-show-raw-insn", "--disassemble=main.bump",
                              self.tree.program).stdout
        base, after = re.search(r"lock.*\(%(\w+)\)\n\s*(\w+):", listing).groups()
        path = self.folder / "ticks.data"
        path.write_bytes(recording_of("x86-64", self.tree.program, 250_000, [
            (PID + thread, 250_000 * (tick + 1) + thread,
             {X86_REGISTERS[base]: GO_HEAP + 0x100000 + offset_of(tick, thread),
              X86_REGISTERS["rsp"]: GO_HEAP + 0x40000,
              X86_REGISTERS["r14"]: goroutine_of(tick, thread),
              IP_REGISTER["x86-64"]: int(after, 16)})
            for tick in range(1000) for thread in range(2)]))
        archive = self.folder / "ticks.tar.zst"
        harness.auxc2c("archive", "-i", path, "-o", archive)
        verdicts, archived = ([finding["verdict"] for finding in harness.report(each)["findings"]]
                              for each in (path, archive))
        self.assertEqual(archived, verdicts)
        return verdicts

    def test_a_goroutine_takes_its_data_to_its_next_thread(self):
        def which(tick, thread):
            return (tick // 2 + thread) % 2

        def swapping(tick, thread):
            return GO_HEAP + 416 * which(tick, thread)

        self.assertEqual(self.verdicts_of_ticks(swapping, lambda *at: 8 * which(*at)),
                         ["false-sharing"])
        self.assertEqual(self.verdicts_of_ticks(swapping, lambda *at: 4096 * which(*at)), [])
        self.assertEqual(self.verdicts_of_ticks(swapping, lambda *at: 0), ["true-sharing"])

    def test_a_borrowed_register_makes_no_two_threads_one_goroutine(self):
        for value in 0, 77, 0x7F0000001000:
            self.assertEqual(self.verdicts_of_ticks(lambda *at: value, lambda *at: 0),
                             ["true-sharing"])

    def test_a_stack_moves_with_its_goroutine_and_is_not_shared(self):
        ip = instruction(self.tree.program, "main.main", r"movq? +\S+,0x\w+\(%rsp\)")
        self.tree.plant(MEMORY + "".join(side(thread, LINE, f"ip={ip:#x}") for thread in range(2)))
        self.assertEqual(harness.report(self.tree.recording)["findings"], [])

    def test_the_runtime_is_not_the_users_to_edit(self):
        tree = self.tree
        for function, cure in ("runtime.schedule", "GOMAXPROCS"), ("runtime.mallocgc", "GOGC"):
            tree.plant("".join(side(thread, tree.at["runtime.sched"] + 8 * thread,
                                    f"ip={tree.at[function]:#x}") for thread in range(2)))
            self.assertIn("runtime.sched.goidgen", tree.fields())
            self.assertIn(cure, tree.finding()["advice"])
            self.assertIsNone(self.code())
            tree.refused("")

    def test_patches(self):
        tree = self.tree
        text = tree.patched_all(
            (tree.share, "main.stats", 0, 8), (tree.share, "main.slots", 0, 8),
            (tree.share, "main.rows", 4, 8), (tree.share, "main.both", 0, 8),
            (tree.share, "main.loose", 0, 8), (tree.share, LEVELS, 0, 8),
            (tree.on_heap, "main.(*board).score", 0, 8),
            (tree.on_heap, "main.(*shard).put", 24, 56))
        self.assertIn("make([][8]int64, 3)", text)
        self.assertIn("\titems int64\n\t_ [64]byte // against false sharing\n}", text)

    def test_asking_where_a_value_lies_is_no_obstacle(self):
        tree = self.tree.share("main.stats", 0, 8)
        self.addCleanup(tree.restore)
        tree.main.write_text(tree.main.read_text().replace(
            "\t// more", "\t_ = uintptr(unsafe.Pointer(&stats)) % 64"))
        self.assertIn(b"+\t_ [64]byte", tree.fix()[0])

    def test_neighbouring_variables(self):
        tree = self.tree
        first = tree.first_of_a_pair("main.hits", "main.hops", "main.hues")
        self.assertIn("bump(&hits.v)", tree.patched_all((tree.share, first, 0, 8)))

    def test_what_would_change_the_program_is_left_alone(self):
        tree = self.tree.share("main.stats", 0, 8)
        for addition, reason in (
                ("stats = traffic{1, 2, nil}", "by position"),
                ("_ = []*traffic{{1, 2, nil}}", "by position"),
                ("_ = traffic(other)", "converts"),
                ("fmt.Println(stats)", "would see the padding"),
                ("p := &stats; log.Printf(`%v`, *p)", "would see the padding"),
                ("type all struct{ t [2]traffic }; var x all; binary.Write(w, o, &x)", "would see"),
                ("_ = unsafe.Pointer(uintptr(unsafe.Pointer(&stats)) / 8 * 8)", "would see"),
                ("_ = unsafe.Sizeof(traffic{})", "would see the padding")):
            tree.refused_with("\t// more", addition, reason)
        tree.on_heap("main.(*board).score", 0, 8)
        tree.refused_with("\t// more", "b = &board{nil}", "by position")
        tree.refused_with("\t// more", "json.Marshal(b)", "would see the padding")
        tree.share("main.slots", 0, 8)
        for addition in ("use(slots[:])", "use(slots)", "slots = [4]int64{}",
                         "for i, v = range slots {}"):
            tree.refused_with("\t// more", addition, "relies on its type")
        tree.refused_with("\t// more", "slots := 1", "both .* declare slots")


if __name__ == "__main__":
    harness.main()
