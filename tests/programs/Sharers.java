import java.util.Map;
import java.util.concurrent.BrokenBarrierException;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Two threads with known sharing: Sharers CASE..., each for -Dmillis. With -Dwait it prints its
 * pid and waits for a line. Java cannot align an object, so each case has enough data for some of
 * it to share a line wherever it lies.
 */
public class Sharers {
    static final int ROUNDS = 20000;

    static final class Stats {
        volatile long sent;
        volatile long received;
    }

    static final class Ring {
        volatile long head;
        volatile long tail;
    }

    static class Base {
        volatile int state;
    }

    static final class Job extends Base {
        volatile boolean busy;
        volatile String owner;
    }

    static final class Totals {
        static volatile long early;
        static volatile long middle;
        static volatile long late;
    }

    static final class Padded {
        long a0, a1, a2, a3, a4, a5, a6, a7;
        volatile long count;
        long b0, b1, b2, b3, b4, b5, b6, b7;
    }

    static final class Box {
        long a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7;
        volatile int fence;
        Object item;
    }

    static final Stats[] stats = {new Stats(), new Stats()};
    static final Ring[] rings = {new Ring(), new Ring()};
    static final Job[] jobs = {new Job(), new Job()};
    static final Padded[] padded = {new Padded(), new Padded()};
    static final Box[] boxes = new Box[12];
    static final AtomicLongArray slots = new AtomicLongArray(64);
    static final AtomicLong ids = new AtomicLong();
    static final AtomicLong[] lanes = new AtomicLong[4];
    static final long[] wide = new long[50000];
    static final CyclicBarrier start = new CyclicBarrier(3), next = new CyclicBarrier(2);
    static volatile Object garbage;
    static volatile long noise;

    static void send(Stats first, Stats second) {
        for (int i = 0; i < ROUNDS; i++) { first.sent++; second.sent++; }
    }

    static void receive(Stats first, Stats second) {
        for (int i = 0; i < ROUNDS; i++) { first.received++; second.received++; }
    }

    static void push(Ring first, Ring second) {
        for (int i = 0; i < ROUNDS; i++) { first.head++; second.head++; }
    }

    static void pop(Ring first, Ring second) {
        for (int i = 0; i < ROUNDS; i++) { first.tail++; second.tail++; }
    }

    static void step(Job first, Job second) {
        for (int i = 0; i < ROUNDS; i++) { first.state++; second.state++; }
    }

    static void claim(Job first, Job second) {
        for (int i = 0; i < ROUNDS; i++) { first.busy = !first.busy; second.owner = null; }
    }

    static void addOuter() {
        for (int i = 0; i < ROUNDS; i++) { Totals.early++; Totals.late++; }
    }

    static void addMiddle() {
        for (int i = 0; i < ROUNDS; i++) Totals.middle++;
    }

    static int place(int slot) { return slot; }

    static void tally(int first, int second) {
        for (int i = 0; i < ROUNDS; i++) { slots.incrementAndGet(first); slots.incrementAndGet(second); }
    }

    static void bump(AtomicLong first, AtomicLong second) {
        for (int i = 0; i < ROUNDS; i++) { first.incrementAndGet(); second.incrementAndGet(); }
    }

    static void count(Padded own) {
        for (int i = 0; i < ROUNDS; i++) own.count++;
    }

    static void put(Box box, Object item) {
        for (int i = 0; i < ROUNDS; i++) { box.item = item; box.fence = 1; }
    }

    /** Makes the collector move things, and fills registers and heap with false pointers. */
    static void litter() {
        long[] lookalikes = new long[1 << 15];
        long word = noise;
        for (int i = 0; i < lookalikes.length; i++) {
            word = word * 6364136223846793005L + 1442695040888963407L;
            lookalikes[i] = i % 2 == 0 ? 1 : word >>> 32 + i % 16;
        }
        noise = word;
        garbage = lookalikes;
    }

    static Map<String, Runnable[]> cases() {
        wide[40000] = 0x1122334455667788L;
        for (int i = 0; i < boxes.length; i++)
            boxes[i] = new Box();
        for (int i = 0; i < lanes.length; i++)
            lanes[i] = new AtomicLong();
        return Map.of(
            "java-fields", both(() -> send(stats[0], stats[1]), () -> receive(stats[0], stats[1])),
            "java-ring", both(() -> push(rings[0], rings[1]), () -> pop(rings[0], rings[1])),
            "java-inherited", both(() -> step(jobs[0], jobs[1]), () -> claim(jobs[0], jobs[1])),
            "java-statics", both(Sharers::addOuter, Sharers::addMiddle),
            "java-array", both(() -> tally(place(0), place(2)), () -> tally(place(1), place(3))),
            "java-atomics", both(() -> bump(lanes[0], lanes[2]), () -> bump(lanes[1], lanes[3])),
            "java-cards", both(() -> put(boxes[1], ids), () -> put(boxes[6], ids)),
            "java-moving", both(() -> { send(stats[0], stats[1]); litter(); },
                                () -> { receive(stats[0], stats[1]); litter(); }),
            "java-counter", both(() -> bump(ids, ids), () -> bump(ids, ids)),
            "java-padded", both(() -> count(padded[0]), () -> count(padded[1])));
    }

    static Runnable[] both(Runnable left, Runnable right) {
        return new Runnable[] {left, right};
    }

    static void work(Map<String, Runnable[]> cases, String[] names, int side) {
        long nanoseconds = Long.getLong("millis", 400) * 1000000;
        try {
            start.await();
            for (String name : names) {
                next.await();
                Runnable work = cases.get(name)[side];
                for (long end = System.nanoTime() + nanoseconds; System.nanoTime() < end;)
                    work.run();
            }
        } catch (InterruptedException | BrokenBarrierException stopped) {
            throw new IllegalStateException(stopped);
        }
    }

    public static void main(String[] names) throws Exception {
        Map<String, Runnable[]> cases = cases();
        // Until a method is optimised, its threads share the JVM's counters for it.
        for (int i = 0; names[0].equals("java-padded") && i < 1000; i++)
            count(padded[0]);
        new Thread(() -> work(cases, names, 0), "worker").start();
        new Thread(() -> work(cases, names, 1), "worker").start();
        if (System.getProperty("wait") != null) {
            System.out.println(ProcessHandle.current().pid());
            System.in.read();
        }
        start.await();
    }
}
