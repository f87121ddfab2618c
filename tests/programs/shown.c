/* Never run: it lends its names, source and code to planted recordings. */
#define LINE __attribute__((aligned(128)))

struct tally {
    long received, sent;
};

struct tally tally LINE;
long requests LINE;
long buckets[4096] LINE;

void on_receive(void)
{
    tally.received = 1;
}

void on_send(void)
{
    tally.sent = 2;
}

void on_request(void)
{
    requests = 3; /* <b>every</b> thread comes here */
}

void on_bucket(long index)
{
    buckets[index] = 4;
}

int main(void)
{
    return 0;
}
