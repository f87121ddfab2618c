/** Two threads write adjacent volatile fields for the given number of milliseconds. Prints its pid. */
public class Neighbours {
    volatile long sent, received;

    void send() {
        for (int i = 0; i < 10000; i++)
            sent++;
    }

    void receive() {
        for (int i = 0; i < 10000; i++)
            received++;
    }

    static void repeat(Runnable work, long end) {
        new Thread(() -> {
            while (System.currentTimeMillis() < end)
                work.run();
        }).start();
    }

    public static void main(String[] arguments) {
        long end = System.currentTimeMillis() + Long.parseLong(arguments[0]);
        // Java cannot align an object, so the two fields of one may fall on two lines.
        Neighbours[] all = {new Neighbours(), new Neighbours(), new Neighbours()};
        repeat(() -> { for (Neighbours one : all) one.send(); }, end);
        repeat(() -> { for (Neighbours one : all) one.receive(); }, end);
        System.out.println(ProcessHandle.current().pid());
    }
}
