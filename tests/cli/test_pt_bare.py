"""Intel PT that single-stepping cannot produce: a real CPU's, and rare sequences of packets."""
from harness import SHARED, main, needs_shared
from pt_traces import (MODE_32, MODE_64, OVERFLOW, PSB, TIP_PGD, BareTraceCase, fup, script, start,
                       tip)


class Bare(BareTraceCase):
    @needs_shared
    def test_a_real_trace(self):
        found = self.instructions((SHARED / "traces/pt/dynamorio/pt.bin").read_bytes())
        self.assertEqual([offset for offset in found if isinstance(offset, int)],
                         [0, 5, 10, 20, 25, 27, 32, 37])

    def test_the_width_of_the_code_changes_at_the_target(self):
        trace = start(0x40) + MODE_32 + tip(0x50) + MODE_64 + tip(27) + TIP_PGD
        self.assertEqual(self.instructions(trace), [0x40, 0x50, 0x51, 0x52, 27, 32, 37])

    def test_an_interrupt_into_traced_code(self):
        trace = start(0) + fup(10) + tip(27) + TIP_PGD
        self.assertEqual(self.instructions(trace), [0, 5, 27, 32, 37])

    def test_a_pointer_is_known_through_a_long_trace(self):
        taken, not_taken = b"\x06", b"\x04"
        stretch = PSB[:16] + MODE_64 + fup(0x97) + PSB[16:] + taken + bytes(100_000)
        path = self.write(start(0x90) + taken + stretch * 60 + not_taken + TIP_PGD)
        self.assertEqual(script(path, "M", "addr"), [[f"{self.BASE:x}"]] * 62)

    def test_a_deferred_tip(self):
        not_taken_then_taken = b"\x0a"
        trace = start(0x70) + not_taken_then_taken + tip(0x80) + TIP_PGD
        self.assertEqual(self.instructions(trace), [0x70, 0x72, 0x80, 0x83])

    def test_an_endless_loop_is_left(self):
        found = self.instructions(start(0x60) + tip(27) + TIP_PGD)
        self.assertEqual(found, [0x60, "loop", 27, 32, 37])

    def test_decoding_resumes_after_an_overflow_or_a_bad_packet(self):
        self.assertEqual(self.instructions(start(0) + OVERFLOW + fup(32) + TIP_PGD),
                         ["packet", 32, 37])
        self.assertEqual(self.instructions(start(0) + b"\x02\xff" + start(32) + TIP_PGD),
                         ["packet", 32, 37])

    def test_far_calls_and_returns_leave_the_return_stack_alone(self):
        trace = start(0xa0) + tip(0xb0) + tip(0xa9) + b"\x06" + TIP_PGD
        self.assertEqual(self.instructions(trace), [0xa0, 0xa7, 0xb0, 0xa9, 0xa5])

    def test_the_branches_of_fred_and_apx(self):
        trace = start(0xc0) + tip(0xc8) + tip(0xc4) + tip(37) + TIP_PGD
        self.assertEqual(self.instructions(trace), [0xc0, 0xc8, 0xc4, 37])

    def test_a_move_to_cr3_ends_the_trace_unless_it_gave_a_pip(self):
        self.assertEqual(self.instructions(start(0xe0) + TIP_PGD), [0xe0])
        self.assertEqual(self.instructions(start(0xe0) + b"\x02\x43" + bytes(6) + TIP_PGD),
                         [0xe0, 0xe3])

    def test_triggers_do_not_disturb_the_flow(self):
        plain, counted, placed = b"\xd9\x00\x06", b"\xd9\x40\x06\x06\x06", b"\xd9\x80\x06"
        trace = start(0) + plain + counted + placed + fup(10) + TIP_PGD
        self.assertEqual(self.instructions(trace), [0, 5, 10, 20, 25])

    def test_the_stray_byte_after_a_corrupt_tma_is_no_packet(self):
        trace = start(27) + b"\x02\x73\x01\x01\x01\x01\x00\x06" + TIP_PGD
        self.assertEqual(self.instructions(trace), [27, 32, 37])

    def test_an_event_tells_where_a_lost_flow_is(self):
        lost = start(0x70) + b"\x04" + tip(0x5000)
        for event, offset, after in ((b"\x02\xe2", 32, [32, 37]), (b"\x99\x21", 32, [32, 37]),
                                     (b"\x02\x92" + bytes(4), 0xf3, [0xf3, 0xf7])):
            self.assertEqual(self.instructions(lost + event + fup(offset) + TIP_PGD),
                             [0x70, 0x72, "instruction", *after])


if __name__ == "__main__":
    main()
