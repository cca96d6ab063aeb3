/* Prints the nanoseconds that a cache line takes from one of two CPUs to the other. */
#define _GNU_SOURCE
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PASSES = 40000 };

static _Alignas(128) atomic_int passes;

static void pin(const char *cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(atoi(cpu), &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0)
        err(1, "CPU %s", cpu);
}

static void take_turns(int first)
{
    for (int turn = first; turn < PASSES; turn += 2) {
        while (passes != turn)
            continue;
        passes = turn + 1;
    }
}

static void *partner(void *cpu)
{
    pin(cpu);
    take_turns(0);
    return NULL;
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc != 3)
        errx(2, "usage: core_latency CPU CPU");
    if (pthread_create(&thread, NULL, partner, argv[1]) != 0)
        errx(1, "cannot start a thread");
    pin(argv[2]);
    while (passes == 0)
        continue;
    double began = now_ns();
    take_turns(1);
    printf("%.0f\n", (now_ns() - began) / PASSES);
}
