/* A server's adapter that makes the mistake which its argument names. */
#include <quicrig_endpoint.h>

static const char *mistake;

static bool makes(const char *name)
{
    return strcmp(mistake, name) == 0;
}

static void *start(quicrig_endpoint *endpoint, const quicrig_options *options)
{
    static const uint8_t asks_for_five[8] = {[7] = 5};
    quicrig_connection connection = quicrig_accept(endpoint, endpoint);
    quicrig_stream stream = quicrig_accept_stream(endpoint);
    if (makes("early-send"))
        quicrig_unsent(endpoint, stream);
    if (makes("null-bytes"))
        quicrig_on_data(endpoint, stream, NULL, 8, true);
    quicrig_on_data(endpoint, stream, asks_for_five, 8, true);
    quicrig_sent(endpoint, stream, makes("beyond-piece") ? 6 : 5);
    quicrig_free_stream(endpoint, stream);
    if (makes("freed-stream"))
        quicrig_on_reset(endpoint, stream);
    if (makes("null-handshake"))
        quicrig_on_established(endpoint, connection, NULL);
    quicrig_on_closed(endpoint, connection, 0, NULL);
    if (makes("closed-connection"))
        quicrig_on_closed(endpoint, connection, 0, NULL);
    return makes("no-start") ? NULL : endpoint;
}

static void receive(void *stack, const quicrig_path *path, uint8_t *bytes, size_t len, uint64_t now)
{
}

static size_t transmit(void *stack, uint8_t *room, size_t capacity, quicrig_path *path,
                       size_t *segment_len, uint64_t now)
{
    return makes("beyond-room") ? capacity + 1 : makes("no-path");
}

int main(int count, char **arguments)
{
    mistake = arguments[1];
    quicrig_stack table = {
        .version = makes("no-version") ? 0 : QUICRIG_ENDPOINT_VERSION + makes("other-version"),
        .start = start,
        .receive = makes("no-receive") ? NULL : receive,
        .transmit = transmit,
    };
    return quicrig_main(&table);
}
