"""Intel PT that single-stepping cannot produce: a real CPU's, and rare sequences of packets."""
import struct

from harness import SHARED, main, needs_shared
from pt_traces import BareTraceCase, script

PSB = b"\x02\x82" * 8 + b"\x02\x23"
MODE_64, MODE_32, TIP_PGD, OVERFLOW = b"\x99\x01", b"\x99\x02", b"\x01", b"\x02\xf3"


def with_ip(opcode, offset):
    return bytes([0x60 | opcode]) + struct.pack("<Q", BareTraceCase.BASE + offset)[:6]


def start(offset):
    return PSB + MODE_64 + with_ip(0x11, offset)


def tip(offset):
    return with_ip(0x0d, offset)


def fup(offset):
    return with_ip(0x1d, offset)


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


if __name__ == "__main__":
    main()
