/* Answers each datagram with a burst of copies, which kernel sockets send as one GSO batch.
 * The runner reads its output: see lanes/hardware/proof.py. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include <quicrig_datapath.h>

enum { PORT = 443, COPIES = 16, IDLE_NS = 10000000 };

struct question {
    quicrig_path path;
    size_t len;
    uint8_t payload[9216];
};

static volatile sig_atomic_t stopped;

static void require(bool has_worked)
{
    if (has_worked)
        return;
    printf("error: %s\n", quicrig_error());
    exit(quicrig_exit_status());
}

static void keep_last(void *context, const quicrig_path *path, uint8_t *payload, size_t len)
{
    struct question *last = context;
    last->path = *path;
    last->len = len < sizeof last->payload ? len : sizeof last->payload;
    memcpy(last->payload, payload, last->len);
}

static void answer(quicrig_datapath *datapath, const struct question *asked)
{
    size_t left = COPIES, capacity;
    uint8_t *room;
    while (left && (room = quicrig_lend(datapath, &capacity)) && capacity >= asked->len) {
        size_t len = 0;
        for (; left && len + asked->len <= capacity; left--, len += asked->len)
            memcpy(room + len, asked->payload, asked->len);
        require(quicrig_commit(datapath, &asked->path, len, asked->len) == 0);
    }
    require(quicrig_flush(datapath) == 0);
}

static void print_setting(void *context, const char *name, const char *value)
{
    printf("effective %s=%s\n", name, value);
}

static void stop(int signal)
{
    stopped = 1;
}

int main(void)
{
    setlinebuf(stdout);
    signal(SIGTERM, stop);
    quicrig_datapath *datapath = quicrig_open();
    require(datapath && quicrig_listen(datapath, PORT) >= 0);
    require(quicrig_effective(datapath, print_setting, NULL) == 0);

    struct question last;
    for (bool has_heard = false; !stopped;) {
        last.len = 0;
        require(quicrig_receive(datapath, keep_last, &last) >= 0);
        if (!last.len) {
            require(quicrig_wait(datapath, IDLE_NS) == 0);
            continue;
        }
        if (!has_heard)
            puts("a frame arrived");
        has_heard = true;
        answer(datapath, &last);
    }
    quicrig_close(datapath);
}
