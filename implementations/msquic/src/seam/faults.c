// Steers round faults of MsQuic 2.5.1, at calls from one of its files to another.
#include "precomp.h"
#include "seam.h"

__typeof__(QuicConnGenerateNewSourceCid) __real_QuicConnGenerateNewSourceCid;
__typeof__(QuicPacketBuilderInitialize) __real_QuicPacketBuilderInitialize;
__typeof__(QuicVersionNegotiationExtEncodeVersionInfo)
    __real_QuicVersionNegotiationExtEncodeVersionInfo;

// A server picks its connection ID only once it has the whole ClientHello. If a part is lost, it
// acknowledges the rest under the ID that the client made up, and then changes IDs. Clients must
// keep to the first (RFC 9000 7.2), so the handshake fails.
//
// Here the ID is picked for the first packet sent. Until the connection is accepted it stays second
// in the list, because the Initial keys of a new version are derived from the first.

static QUIC_CID_HASH_ENTRY *second_id(QUIC_CONNECTION *connection) {
    CXPLAT_SLIST_ENTRY *link = connection->SourceCids.Next ? connection->SourceCids.Next->Next : NULL;
    return link ? CXPLAT_CONTAINING_RECORD(link, QUIC_CID_HASH_ENTRY, Link) : NULL;
}

static void swap_first_ids(QUIC_CONNECTION *connection) {
    CXPLAT_SLIST_ENTRY *first = connection->SourceCids.Next, *second = first->Next;
    first->Next = second->Next;
    second->Next = first;
    connection->SourceCids.Next = second;
}

static QUIC_CID_HASH_ENTRY *early_id(QUIC_CONNECTION *connection) {
    if (!second_id(connection) && __real_QuicConnGenerateNewSourceCid(connection, true)) {
        swap_first_ids(connection);
    }
    return second_id(connection);
}

// The listener calls this as it accepts the connection.
QUIC_CID_HASH_ENTRY *__wrap_QuicConnGenerateNewSourceCid(QUIC_CONNECTION *connection,
                                                         BOOLEAN is_initial) {
    QUIC_CID_HASH_ENTRY *picked = is_initial ? second_id(connection) : NULL;
    if (!picked) {
        return __real_QuicConnGenerateNewSourceCid(connection, is_initial);
    }
    swap_first_ids(connection);
    return picked;
}

BOOLEAN __wrap_QuicPacketBuilderInitialize(QUIC_PACKET_BUILDER *builder,
                                           QUIC_CONNECTION *connection, QUIC_PATH *path) {
    if (!__real_QuicPacketBuilderInitialize(builder, connection, path)) {
        return false;
    }
    // MsQuic never records the path of a packet. It would repeat a lost PATH_CHALLENGE on the first
    // path, and the new one would stay under the amplification limit for good. Other paths are
    // left as they are, since each challenge that is lost there counts as congestion.
    if (path->IsActive) {
        builder->Metadata->PathId = path->ID;
    }
    if (QuicConnIsServer(connection) && !connection->State.ListenerAccepted) {
        builder->SourceCid = early_id(connection);
    }
    return builder->SourceCid != NULL;
}

// A client lists the version that it opens with first, whatever it prefers. A server that follows
// the client's order (RFC 9368 3) then never switches.
const uint8_t *__wrap_QuicVersionNegotiationExtEncodeVersionInfo(QUIC_CONNECTION *connection,
                                                                 uint32_t *len) {
    const uint8_t *encoded = __real_QuicVersionNegotiationExtEncodeVersionInfo(connection, len);
    struct {
        uint32_t chosen, available[2];
    } *info = (void *)encoded;
    if (info && *len == sizeof *info && QuicConnIsClient(connection) &&
        connection->Settings.IsSet.VersionSettings &&
        connection->Settings.VersionSettings->AcceptableVersions[0] == info->available[1]) {
        info->available[0] = info->available[1];
        info->available[1] = info->chosen;
    }
    return encoded;
}

// Built without tracing, MsQuic still walks its table of streams at every packet, for a trace.
void __wrap_QuicStreamSetGetFlowControlSummary(const QUIC_STREAM_SET *streams, uint64_t *credit,
                                               uint64_t *window) {
    (void)streams;
    *credit = *window = 0;
}

// A close before this also goes out in a Handshake packet, where MsQuic gives it the code of
// INVALID_TOKEN (0xb) and not that of APPLICATION_ERROR (0xc).
bool quicrig_is_handshake_confirmed(HQUIC connection) {
    return ((QUIC_CONNECTION *)connection)->State.HandshakeConfirmed;
}
