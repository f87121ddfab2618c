"""Rewrites a little-endian perf.data file in its other forms, independently of the C reader."""
import struct
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional

SAMPLE, ATTR, FINISHED_ROUND, AUXTRACE, FEATURE = 9, 64, 68, 71, 80

# The leading numbers of each record's body; "*" makes words of the rest.
BODIES = {1: "IIQQQ", 2: "*", 3: "II", 4: "IIIIQ", 5: "*", 6: "*", 7: "IIIIQ", 10: "IIQQQIIQQII",
          11: "*", 12: "II", 13: "*", 14: "", 15: "II", 16: "II*", 17: "QIHH", 68: "", 69: "*",
          70: "II*", 71: "QQQIIII", 79: "QQQ", 82: ""}
# Feature sections: "s" is a string, and "[...]" repeats as often as the count before it says.
SECTIONS = {3: "s", 4: "s", 5: "s", 6: "s", 7: "II", 8: "s", 9: "s", 10: "Q", 11: "[s]",
            13: "[s][s]", 14: "[IQQs]", 16: "[Is]", 17: "[sII]", 20: "I[IIIIsss]"}


class Event(NamedTuple):
    attr: bytes
    ids: bytes

    def word(self, offset: int) -> int:
        return int.from_bytes(self.attr[offset:offset + 8], "little")


class Swapper:
    """Copies fields from little-endian bytes to big-endian ones."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at, self.out = data, 0, bytearray()

    def number(self, code: str) -> int:
        value, = struct.unpack_from("<" + code, self.data, self.at)
        self.out += struct.pack(">" + code, value)
        self.at += struct.calcsize(code)
        return value

    def copy(self, size: int) -> None:
        self.out += self.data[self.at:self.at + size]
        self.at += size

    def bit_fields(self, widths: List[int]) -> None:
        value, result = struct.unpack_from("<Q", self.data, self.at)[0], 0
        for width in widths + [64 - sum(widths)]:
            result = result << width | value & ((1 << width) - 1)
            value >>= width
        self.out += struct.pack(">Q", result)
        self.at += 8

    def fields(self, layout: str) -> "Swapper":
        while layout and self.at < len(self.data):
            code, layout = layout[0], layout[1:]
            if code == "[":
                inner, layout = layout.split("]", 1)
                for _ in range(self.number("I")):
                    self.fields(inner)
            elif code == "s":
                self.copy(self.number("I"))
            elif code == "*":
                self.fields("Q" * ((len(self.data) - self.at) // 8))
            else:
                self.number(code)
        return self

    def attr(self, size: int) -> "Swapper":
        inner = Swapper(self.data[self.at:self.at + size]).fields("IIQQQQ")
        inner.bit_fields([1] * 63)
        self.out += inner.fields("IIQQQQIIQIHHII*").done()
        self.at += size
        return self

    def done(self) -> bytes:
        return bytes(self.out) + self.data[self.at:]


def _swap_sample(body: bytes, event: Event) -> bytes:
    swapper, kinds = Swapper(body), event.word(24)
    assert not kinds & (1 << 4 | 1 << 12 | 1 << 13 | 1 << 18 | 1 << 20), "not supported here"
    for bit, layout in ((16, "Q"), (0, "Q"), (1, "II"), (2, "Q"), (3, "Q"), (6, "Q"), (9, "Q"),
                        (7, "II"), (8, "Q")):
        swapper.fields(layout if kinds >> bit & 1 else "")
    if kinds >> 5 & 1:
        swapper.fields("Q" * swapper.number("Q"))
    if kinds >> 10 & 1:
        swapper.fields("s")
    if kinds >> 11 & 1:
        count = swapper.number("Q")
        swapper.fields("Q" * (event.word(72) >> 17 & 1))
        for _ in range(count):
            swapper.fields("QQ").bit_fields([1, 1, 1, 1, 16, 4, 2, 4, 3])
    return swapper.fields("*").done()


class Recording:
    def __init__(self, path: Path) -> None:
        data = Path(path).read_bytes()
        each, attrs, attrs_size, at, size = struct.unpack_from("<5Q", data, 16)
        self.events: List[Event] = []
        for end in range(attrs + each, attrs + attrs_size + 1, each):
            ids, ids_size = struct.unpack_from("<QQ", data, end - 16)
            attr = data[end - each:end - 16]
            self.events.append(Event(attr[:4] + struct.pack("<I", len(attr)) + attr[8:],
                                     data[ids:ids + ids_size]))
        self.records: List[bytes] = []  # an AUXTRACE record includes its trace
        end = at + size
        while at < end:
            kind, _, size = struct.unpack_from("<IHH", data, at)
            size += struct.unpack_from("<Q", data, at + 8)[0] if kind == AUXTRACE else 0
            self.records.append(data[at:at + size])
            at += size
        self.features: Dict[int, bytes] = {}
        for bit in range(256):
            if data[72 + bit // 8] >> bit % 8 & 1:
                start, size = struct.unpack_from("<QQ", data, end + 16 * len(self.features))
                self.features[bit] = data[start:start + size]
        self.features.pop(18, None)  # the trace index holds file offsets, which will change

    def _event_of(self, kind: int, body: bytes) -> Event:
        if len(self.events) == 1 or not self.events[0].word(24) >> 16 & 1:
            return self.events[0]
        wanted = body[:8] if kind == SAMPLE else body[-8:]
        return next((e for e in self.events if (wanted,) in struct.iter_unpack("8s", e.ids)),
                    self.events[0])

    def _swap_record(self, record: bytes) -> bytes:
        kind, body = record[0], record[8:]
        head, event = Swapper(record[:8]).fields("IHH").done(), self._event_of(kind, body)
        if kind == SAMPLE:
            return head + _swap_sample(body, event)
        layouts = [layout for bit, layout in ((1, "II"), (2, "Q"), (6, "Q"), (9, "Q"), (7, "II"),
                                              (16, "Q"))
                   if kind < ATTR and event.word(40) >> 18 & event.word(24) >> bit & 1]
        split = len(body) - 8 * len(layouts)
        return (head + Swapper(body[:split]).fields(BODIES.get(kind, "")).done() +
                Swapper(body[split:]).fields("".join(layouts)).done())

    @staticmethod
    def _swap_feature(bit: int, section: bytes) -> Optional[bytes]:
        swapper = Swapper(section)
        if bit == 2:
            while swapper.at < len(section):
                swapper.copy(swapper.fields("IH").number("H") - 8)
        elif bit == 12:
            count, size = swapper.number("I"), swapper.number("I")
            for _ in range(count):
                swapper.fields("s" + "Q" * swapper.attr(size).number("I"))
        elif bit in SECTIONS:
            swapper.fields(SECTIONS[bit])
        else:
            return None
        return swapper.done()

    def _parts(self, big: bool) -> tuple:
        if not big:
            return "<", self.events, self.records, self.features
        events = [Event(Swapper(e.attr).attr(len(e.attr)).done(), Swapper(e.ids).fields("*").done())
                  for e in self.events]
        swapped = {bit: self._swap_feature(bit, data) for bit, data in self.features.items()}
        return (">", events, [self._swap_record(record) for record in self.records],
                {bit: data for bit, data in swapped.items() if data})

    def as_file(self, big: bool = False, long_bits: int = 64, legacy: bool = False,
                attr_padding: int = 0) -> bytes:
        order, events, records, features = self._parts(big)
        ids, attrs, data = b"", b"", b"".join(records)
        for event in events:
            attrs += event.attr + bytes(attr_padding)
            attrs += struct.pack(order + "QQ", 104 + len(ids), len(event.ids))
            ids += event.ids
        start = 104 + len(ids) + len(attrs)
        table, sections = b"", b""
        for _, section in sorted(features.items()):
            table += struct.pack(order + "QQ", start + len(data) + 16 * len(features) +
                                 len(sections), len(section))
            sections += section
        bits = sum(1 << bit for bit in features)
        bitmap = b"".join((bits >> low & (1 << long_bits) - 1).to_bytes(
            long_bits // 8, "big" if big else "little") for low in range(0, 256, long_bits))
        magic = b"PERFFILE" if legacy else b"2ELIFREP" if big else b"PERFILE2"
        header = struct.pack(order + "8Q", 104, len(attrs) // len(events), 104 + len(ids),
                             len(attrs), start, len(data), 0, 0)
        return magic + header + bitmap + ids + attrs + data + table + sections

    def as_pipe(self, big: bool = False) -> bytes:
        order, events, records, features = self._parts(big)

        def record(kind: int, body: bytes) -> bytes:
            return struct.pack(order + "IHH", kind, 0, 8 + len(body)) + body

        return b"".join([b"2ELIFREP" if big else b"PERFILE2", struct.pack(order + "Q", 16),
                         *(record(ATTR, event.attr + event.ids) for event in events),
                         *(record(FEATURE, struct.pack(order + "Q", bit) + section)
                           for bit, section in sorted(features.items()) if len(section) < 65000),
                         *records])

    def write_directory(self, folder: Path, streams: int) -> None:
        """Deals the samples out to data.0, data.1, ..., as `perf record --threads` does."""
        folder.mkdir()
        everything = self.records
        samples = [record for record in everything if record[0] == SAMPLE]
        self.records = [record for record in everything if record[0] != SAMPLE]
        (folder / "data").write_bytes(self.as_file())
        self.records = everything
        for number in range(streams):
            (folder / f"data.{number}").write_bytes(b"".join(samples[number::streams]))
