/* The table through which the SDK drives the library. quicrig_endpoint.h describes each entry. */
#include <openssl/rand.h>

#include "adapter.h"

/* YOUR LIBRARY: what it chooses by itself. Results record this, and nothing depends on it. */
static void describe(const quicrig_options *options, quicrig_knobs *knobs)
{
    *knobs = (quicrig_knobs){.bbr_version = "bbr3",
                             .pacing = "quanta",
                             .largest_window_bytes = options->window_bytes,
                             .initial_window_packets = 10,
                             .initial_rtt_ms = NGTCP2_DEFAULT_INITIAL_RTT / NGTCP2_MILLISECONDS};
}

/* YOUR LIBRARY: set up what all its connections share. */
static void *start(quicrig_endpoint *endpoint, const quicrig_options *options)
{
    struct stack *stack = calloc(1, sizeof *stack);
    *stack = (struct stack){.endpoint = endpoint, .options = options};
    RAND_bytes(stack->retry_secret, sizeof stack->retry_secret);
    start_protection(options->has_aes_instructions);
    return start_tls(stack) ? stack : NULL;
}

static void tell_congestion(void *context, uint64_t *window_bytes, uint64_t *smoothed_rtt_ns)
{
    ngtcp2_conn_info info;
    ngtcp2_conn_get_conn_info(((struct connection *)context)->quic, &info);
    *window_bytes = info.cwnd;
    *smoothed_rtt_ns = info.smoothed_rtt;
}

int main(void)
{
    /* YOUR LIBRARY: add `supports` to decline the tests that it lacks. ngtcp2 has them all. */
    const quicrig_stack table = {
        .version = QUICRIG_ENDPOINT_VERSION,
        .describe = describe,
        .start = start,
        .connect = connect_to,
        .open = open_stream,
        .update_keys = update_keys,
        .close = close_connection,
        .receive = receive,
        .transmit = transmit,
        .abandon = free_connection,
        .congestion = tell_congestion,
    };
    return quicrig_main(&table);
}
