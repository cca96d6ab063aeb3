/* HTTP/3, by nghttp3. YOUR LIBRARY: without HTTP/3, delete this file, decline `is_http3` in
 * `supports`, and put `http: [0.9]` into the manifest. */
#include "adapter.h"

static struct stream *stream_of(struct connection *connection, int64_t id)
{
    return ngtcp2_conn_get_stream_user_data(connection->quic, id);
}

static int tell_data(struct connection *connection, int64_t id, const uint8_t *bytes, size_t len,
                     bool fin)
{
    struct stream *stream = stream_of(connection, id);
    quicrig_answer answer = quicrig_on_data(connection->endpoint, stream->name, bytes, len, fin);
    return obey(connection, stream, answer) == 0 ? 0 : NGHTTP3_ERR_CALLBACK_FAILURE;
}

static int on_body(nghttp3_conn *http3, int64_t id, const uint8_t *bytes, size_t len, void *context,
                   void *own)
{
    give_credit(context, id, len);
    return tell_data(context, id, bytes, len, false);
}

static int on_end(nghttp3_conn *http3, int64_t id, void *context, void *own)
{
    return tell_data(context, id, NULL, 0, true);
}

static int on_consumed(nghttp3_conn *http3, int64_t id, size_t len, void *context, void *own)
{
    give_credit(context, id, len);
    return 0;
}

static int on_header(nghttp3_conn *http3, int64_t id, int32_t token, nghttp3_rcbuf *name,
                     nghttp3_rcbuf *value, uint8_t flags, void *context, void *own)
{
    struct connection *connection = context;
    struct stream *stream = stream_of(connection, id);
    /* nghttp3 ends every value with a NUL. */
    const char *text = (const char *)nghttp3_rcbuf_get_buf(value).base;
    if (token == NGHTTP3_QPACK_TOKEN__STATUS)
        quicrig_on_status(connection->endpoint, stream->name, atoi(text));
    if (token == NGHTTP3_QPACK_TOKEN__METHOD)
        stream->is_get = strcmp(text, "GET") == 0;
    if (token == NGHTTP3_QPACK_TOKEN__PATH && !stream->path)
        nghttp3_rcbuf_incref(stream->path = value);
    return 0;
}

static int on_headers_end(nghttp3_conn *http3, int64_t id, int fin, void *context, void *own)
{
    struct connection *connection = context;
    struct stream *stream = stream_of(connection, id);
    if (!connection->stack->options->is_server)
        return 0;
    nghttp3_vec path =
        stream->is_get && stream->path ? nghttp3_rcbuf_get_buf(stream->path) : (nghttp3_vec){0};
    quicrig_answer answer =
        quicrig_on_request(connection->endpoint, stream->name, path.base, path.len);
    return obey(connection, stream, answer) == 0 ? 0 : NGHTTP3_ERR_CALLBACK_FAILURE;
}

static int stop_reading(nghttp3_conn *http3, int64_t id, uint64_t code, void *context, void *own)
{
    ngtcp2_conn_shutdown_stream_read(((struct connection *)context)->quic, 0, id, code);
    return 0;
}

static int stop_writing(nghttp3_conn *http3, int64_t id, uint64_t code, void *context, void *own)
{
    ngtcp2_conn_shutdown_stream_write(((struct connection *)context)->quic, 0, id, code);
    return 0;
}

int start_http3(struct connection *connection)
{
    const nghttp3_callbacks callbacks = {
        .recv_data = on_body,
        .end_stream = on_end,
        .deferred_consume = on_consumed,
        .recv_header = on_header,
        .end_headers = on_headers_end,
        .stop_sending = stop_reading,
        .reset_stream = stop_writing,
    };
    const quicrig_options *options = connection->stack->options;
    nghttp3_settings settings;
    nghttp3_settings_default(&settings);
    int error =
        options->is_server
            ? nghttp3_conn_server_new(&connection->http3, &callbacks, &settings, NULL, connection)
            : nghttp3_conn_client_new(&connection->http3, &callbacks, &settings, NULL, connection);
    if (error)
        return error;
    if (options->is_server)
        nghttp3_conn_set_max_client_streams_bidi(connection->http3, options->max_streams);
    int64_t ids[3];
    for (int i = 0; i < 3; i++)
        if (ngtcp2_conn_open_uni_stream(connection->quic, &ids[i], NULL) != 0)
            return NGHTTP3_ERR_H3_STREAM_CREATION_ERROR;
    error = nghttp3_conn_bind_control_stream(connection->http3, ids[0]);
    return error ? error : nghttp3_conn_bind_qpack_streams(connection->http3, ids[1], ids[2]);
}

static nghttp3_ssize next_piece(nghttp3_conn *http3, int64_t id, nghttp3_vec *pieces, size_t room,
                                uint32_t *flags, void *context, void *own)
{
    struct connection *connection = context;
    quicrig_stream name = stream_of(connection, id)->name;
    quicrig_message unsent = quicrig_unsent(connection->endpoint, name);
    quicrig_sent(connection->endpoint, name, unsent.len);
    pieces[0] = (nghttp3_vec){(uint8_t *)unsent.bytes, unsent.len};
    *flags |= unsent.is_last ? NGHTTP3_DATA_FLAG_EOF : 0;
    return unsent.len > 0;
}

static nghttp3_nv field(const char *name, const char *value)
{
    return (nghttp3_nv){(const uint8_t *)name, (const uint8_t *)value, strlen(name), strlen(value)};
}

int send_in_http3(struct connection *connection, struct stream *stream)
{
    quicrig_message message = quicrig_unsent(connection->endpoint, stream->name);
    if (message.path) {
        nghttp3_nv fields[] = {field(":method", "GET"), field(":scheme", "https"),
                               field(":authority", message.authority),
                               field(":path", message.path)};
        return nghttp3_conn_submit_request(connection->http3, stream->id, fields, 4, NULL, NULL);
    }
    char digits[8];
    snprintf(digits, sizeof digits, "%u", message.status);
    nghttp3_nv status = field(":status", digits);
    return nghttp3_conn_submit_response(connection->http3, stream->id, &status, 1,
                                        &(nghttp3_data_reader){next_piece});
}
