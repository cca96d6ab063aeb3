/* Streams: what arrives on them goes to the SDK, and what it has to send goes into packets. */
#include "adapter.h"

static struct stream *new_stream(struct connection *connection, quicrig_stream name, int64_t id)
{
    struct stream *stream = malloc(sizeof *stream);
    *stream = (struct stream){.name = name, .id = id};
    TAILQ_INSERT_TAIL(&connection->all, stream, among_all);
    return stream;
}

static void set_queued(struct connection *connection, struct stream *stream, bool is_queued)
{
    if (is_queued && !stream->is_queued)
        TAILQ_INSERT_TAIL(&connection->unsent, stream, in_queue);
    if (!is_queued && stream->is_queued)
        TAILQ_REMOVE(&connection->unsent, stream, in_queue);
    stream->is_queued = is_queued;
    stream->is_blocked = false;
}

void free_stream(struct connection *connection, struct stream *stream)
{
    set_queued(connection, stream, false);
    TAILQ_REMOVE(&connection->all, stream, among_all);
    quicrig_free_stream(connection->endpoint, stream->name);
    if (stream->path)
        nghttp3_rcbuf_decref(stream->path);
    free(stream);
}

/* YOUR LIBRARY: do as the SDK has answered an event. */
int obey(struct connection *connection, struct stream *stream, quicrig_answer answer)
{
    if (answer == QUICRIG_RESET) {
        uint64_t code = quicrig_unsent(connection->endpoint, stream->name).reset_code;
        return ngtcp2_conn_shutdown_stream(connection->quic, 0, stream->id, code);
    }
    if (answer == QUICRIG_SEND && connection->http3)
        return send_in_http3(connection, stream);
    if (answer == QUICRIG_SEND)
        set_queued(connection, stream, true);
    return 0;
}

/* YOUR LIBRARY: open a client's stream, now or when the server allows one more. */
void open_stream(void *context, quicrig_stream name)
{
    struct connection *connection = context;
    struct stream *stream = new_stream(connection, name, -1);
    TAILQ_INSERT_TAIL(&connection->waiting, stream, in_queue);
}

void open_waiting_streams(struct connection *connection)
{
    struct stream *stream;
    while ((stream = TAILQ_FIRST(&connection->waiting)) &&
           ngtcp2_conn_open_bidi_stream(connection->quic, &stream->id, stream) == 0) {
        TAILQ_REMOVE(&connection->waiting, stream, in_queue);
        /* That fails after a GOAWAY. */
        if (obey(connection, stream, QUICRIG_SEND) != 0)
            quicrig_on_reset(connection->endpoint, stream->name);
    }
}

/* ngtcp2 has forgotten the streams of 0-RTT, so their requests start again. */
static int on_early_data_rejected(ngtcp2_conn *quic, void *context)
{
    struct connection *connection = context;
    struct stream *stream;
    TAILQ_INIT(&connection->waiting);
    TAILQ_FOREACH (stream, &connection->all, among_all) {
        set_queued(connection, stream, false);
        quicrig_rewind(connection->endpoint, stream->name);
        TAILQ_INSERT_TAIL(&connection->waiting, stream, in_queue);
    }
    return 0;
}

/* Turns the result of a call that was made for a callback into that callback's. */
static int checked(struct connection *connection, int64_t result)
{
    if (result >= 0)
        return 0;
    if (connection->http3)
        ngtcp2_ccerr_set_application_error(&connection->error,
                                           nghttp3_err_infer_quic_app_error_code(result), NULL, 0);
    return NGTCP2_ERR_CALLBACK_FAILURE;
}

void give_credit(struct connection *connection, int64_t id, size_t len)
{
    ngtcp2_conn_extend_max_stream_offset(connection->quic, id, len);
    ngtcp2_conn_extend_max_offset(connection->quic, len);
}

/* YOUR LIBRARY: the next four tell the SDK of a new stream, its data, its reset and its end. */

static int on_open(ngtcp2_conn *quic, int64_t id, void *context)
{
    struct connection *connection = context;
    if (!ngtcp2_is_bidi_stream(id))
        return 0;
    struct stream *stream = new_stream(connection, quicrig_accept_stream(connection->endpoint), id);
    return ngtcp2_conn_set_stream_user_data(quic, id, stream);
}

static int on_data(ngtcp2_conn *quic, uint32_t flags, int64_t id, uint64_t offset,
                   const uint8_t *bytes, size_t len, void *context, void *own)
{
    struct connection *connection = context;
    struct stream *stream = own;
    bool fin = flags & NGTCP2_STREAM_DATA_FLAG_FIN;
    if (connection->http3) {
        nghttp3_ssize framing = nghttp3_conn_read_stream(connection->http3, id, bytes, len, fin);
        give_credit(connection, id, framing > 0 ? framing : 0);
        return checked(connection, framing);
    }
    give_credit(connection, id, len);
    if (!stream)
        return 0;
    quicrig_answer answer = quicrig_on_data(connection->endpoint, stream->name, bytes, len, fin);
    return checked(connection, obey(connection, stream, answer));
}

static int on_reset(ngtcp2_conn *quic, int64_t id, uint64_t size, uint64_t code, void *context,
                    void *own)
{
    struct connection *connection = context;
    struct stream *stream = own;
    int result = connection->http3 ? nghttp3_conn_shutdown_stream_read(connection->http3, id) : 0;
    if (stream && result == 0)
        result = obey(connection, stream, quicrig_on_reset(connection->endpoint, stream->name));
    return checked(connection, result);
}

static int on_close(ngtcp2_conn *quic, uint32_t flags, int64_t id, uint64_t code, void *context,
                    void *stream)
{
    struct connection *connection = context;
    int result = 0;
    if (connection->http3) {
        bool has_code = flags & NGTCP2_STREAM_CLOSE_FLAG_APP_ERROR_CODE_SET;
        result =
            nghttp3_conn_close_stream(connection->http3, id, has_code ? code : NGHTTP3_H3_NO_ERROR);
    }
    if (stream && ngtcp2_conn_is_server(quic))
        ngtcp2_conn_extend_max_streams_bidi(quic, 1);
    if (stream)
        free_stream(connection, stream);
    return result == NGHTTP3_ERR_STREAM_NOT_FOUND ? 0 : checked(connection, result);
}

static int on_credit(ngtcp2_conn *quic, int64_t id, uint64_t limit, void *context, void *own)
{
    struct connection *connection = context;
    struct stream *stream = own;
    if (stream && stream->is_blocked)
        set_queued(connection, stream, true);
    return connection->http3
               ? checked(connection, nghttp3_conn_unblock_stream(connection->http3, id))
               : 0;
}

static int on_acknowledged(ngtcp2_conn *quic, int64_t id, uint64_t offset, uint64_t len,
                           void *context, void *own)
{
    struct connection *connection = context;
    return connection->http3
               ? checked(connection, nghttp3_conn_add_ack_offset(connection->http3, id, len))
               : 0;
}

static int on_more_streams(ngtcp2_conn *quic, uint64_t limit, void *context)
{
    struct connection *connection = context;
    if (connection->http3)
        nghttp3_conn_set_max_client_streams_bidi(connection->http3, limit);
    return 0;
}

void add_stream_callbacks(ngtcp2_callbacks *callbacks)
{
    callbacks->stream_open = on_open;
    callbacks->recv_stream_data = on_data;
    callbacks->stream_reset = on_reset;
    callbacks->stream_close = on_close;
    callbacks->extend_max_stream_data = on_credit;
    callbacks->acked_stream_data_offset = on_acknowledged;
    callbacks->extend_max_remote_streams_bidi = on_more_streams;
    callbacks->tls_early_data_rejected = on_early_data_rejected;
}

/* What is offered to the packet that is being built. An ID of -1 offers nothing. */
struct offer {
    int64_t id;
    int fin;
    nghttp3_ssize count;
    nghttp3_vec pieces[8];
};

/* YOUR LIBRARY: here it takes a stream's bytes from the SDK, without a copy. */
static struct offer next_offer(struct connection *connection)
{
    struct offer offer = {.id = -1};
    struct stream *stream = TAILQ_FIRST(&connection->unsent);
    if (!ngtcp2_conn_get_max_data_left(connection->quic))
        return offer;
    if (connection->http3) {
        offer.count =
            nghttp3_conn_writev_stream(connection->http3, &offer.id, &offer.fin, offer.pieces, 8);
    } else if (stream) {
        quicrig_message unsent = quicrig_unsent(connection->endpoint, stream->name);
        offer.pieces[0] = (nghttp3_vec){(uint8_t *)unsent.bytes, unsent.len};
        offer.id = stream->id, offer.fin = unsent.is_last, offer.count = 1;
    }
    return offer;
}

static int note_taken(struct connection *connection, const struct offer *offer, size_t len)
{
    struct stream *stream = TAILQ_FIRST(&connection->unsent);
    if (connection->http3)
        return nghttp3_conn_add_write_offset(connection->http3, offer->id, len);
    quicrig_sent(connection->endpoint, stream->name, len);
    if (offer->fin && len == offer->pieces[0].len)
        set_queued(connection, stream, false);
    return 0;
}

static void note_refused(struct connection *connection, int64_t id, bool is_for_good)
{
    struct stream *stream = TAILQ_FIRST(&connection->unsent);
    if (connection->http3 && is_for_good) {
        nghttp3_conn_shutdown_stream_write(connection->http3, id);
    } else if (connection->http3) {
        nghttp3_conn_block_stream(connection->http3, id);
    } else {
        set_queued(connection, stream, false);
        stream->is_blocked = !is_for_good;
    }
}

ngtcp2_ssize write_packet(ngtcp2_conn *quic, ngtcp2_path *path, ngtcp2_pkt_info *info,
                          uint8_t *room, size_t capacity, ngtcp2_tstamp now, void *context)
{
    struct connection *connection = context;
    for (;;) {
        struct offer offer = next_offer(connection);
        if (offer.count < 0)
            return checked(connection, offer.count);
        uint32_t flags =
            NGTCP2_WRITE_STREAM_FLAG_MORE | (offer.fin ? NGTCP2_WRITE_STREAM_FLAG_FIN : 0);
        ngtcp2_ssize taken,
            len = ngtcp2_conn_writev_stream(quic, path, info, room, capacity, &taken, flags,
                                            offer.id, (ngtcp2_vec *)offer.pieces, offer.count, now);
        bool is_gone = len == NGTCP2_ERR_STREAM_SHUT_WR || len == NGTCP2_ERR_STREAM_NOT_FOUND;
        if (is_gone || len == NGTCP2_ERR_STREAM_DATA_BLOCKED) {
            note_refused(connection, offer.id, is_gone);
            continue;
        }
        if (taken >= 0 && checked(connection, note_taken(connection, &offer, taken)) != 0)
            return NGTCP2_ERR_CALLBACK_FAILURE;
        if (len != NGTCP2_ERR_WRITE_MORE)
            return len;
    }
}
