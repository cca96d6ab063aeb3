// The places where the adapter touches MsQuic's core. None changes what the core decides.
#include "precomp.h"
#include "seam.h"

// Built without tracing, MsQuic still walks its table of streams at every packet, for a trace.
// library.sh names this replacement in the origin that every result records.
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

// Otherwise connections that follow one another would each pay for a socket, and only on sockets.
void quicrig_keep_port(HQUIC connection) {
    static QUIC_BINDING *kept;
    QUIC_BINDING *binding = ((QUIC_CONNECTION *)connection)->Paths[0].Binding;
    if (binding != kept && QuicLibraryTryAddRefBinding(binding)) {
        kept = binding;
    }
}

struct quicrig_connection_facts quicrig_facts_of(HQUIC handle) {
    const QUIC_CONNECTION *connection = (QUIC_CONNECTION *)handle;
    return (struct quicrig_connection_facts){
        .controller = connection->CongestionControl.Name,
        .peer_window = connection->PeerTransportParams.InitialMaxData,
        .congestion_window =
            QuicCongestionControlGetCongestionWindow(&connection->CongestionControl),
        .smoothed_rtt_us = connection->Paths[0].SmoothedRtt,
        .version = CxPlatByteSwapUint32(connection->Stats.QuicVersion),
        .largest_payload = QuicPathGetDatagramPayloadSize(&connection->Paths[0]),
    };
}
