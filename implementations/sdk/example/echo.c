/* Sends every datagram back, over whichever backend the environment names. A QUIC stack has the
 * same loop, with its own calls for packets in and out in place of the copies. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include <quicrig_datapath.h>

#define MAX_WAITING 4096

struct datagram {
    struct sockaddr_storage local, peer;
    uint8_t ecn;
    size_t len;
    uint8_t payload[9216];
};

static struct datagram waiting[MAX_WAITING];
static size_t count;
static volatile sig_atomic_t stopped;

static int checked(int result)
{
    if (result >= 0)
        return result;
    fprintf(stderr, "error: %s\n", quicrig_error());
    exit(quicrig_exit_status());
}

static void take(void *context, const quicrig_path *path, uint8_t *payload, size_t len)
{
    if (count == MAX_WAITING || len > sizeof waiting->payload)
        return;
    struct datagram *datagram = &waiting[count++];
    datagram->local = quicrig_to_sockaddr(&path->local);
    datagram->peer = quicrig_to_sockaddr(&path->peer);
    datagram->ecn = path->ecn;
    datagram->len = len;
    memcpy(datagram->payload, payload, len);
}

static void send_back(quicrig_datapath *datapath, const struct datagram *datagram)
{
    size_t capacity;
    uint8_t *room = quicrig_lend(datapath, &capacity);
    if (!room || capacity < datagram->len)
        return;
    memcpy(room, datagram->payload, datagram->len);
    quicrig_path path = {quicrig_from_sockaddr((const struct sockaddr *)&datagram->local),
                         quicrig_from_sockaddr((const struct sockaddr *)&datagram->peer),
                         datagram->ecn};
    checked(quicrig_commit(datapath, &path, datagram->len, datagram->len));
}

static void print(void *context, const char *name, const char *value)
{
    printf(" %s=%s", name, value);
}

static void stop(int signal)
{
    stopped = 1;
}

int main(void)
{
    signal(SIGTERM, stop);
    quicrig_datapath *datapath = quicrig_open();
    checked(datapath ? 0 : -1);
    checked(quicrig_listen(datapath, 443));
    checked(quicrig_listen(datapath, 4433));
    printf("ready with");
    checked(quicrig_effective(datapath, print, NULL));
    printf("\n");
    fflush(stdout);

    while (!stopped) {
        if (checked(quicrig_receive(datapath, take, NULL)) == 0)
            checked(quicrig_wait(datapath, 10000000));
        for (size_t i = 0; i < count; i++)
            send_back(datapath, &waiting[i]);
        count = 0;
        checked(quicrig_flush(datapath));
    }
    quicrig_counters counters;
    checked(quicrig_count(datapath, &counters));
    fprintf(stderr, "sent %llu datagrams back\n", (unsigned long long)counters.tx_datagrams);
    quicrig_close(datapath);
}
