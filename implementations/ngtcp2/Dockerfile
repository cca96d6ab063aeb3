ARG PEERS_IMAGE=quicrig/debian-peers
FROM ${PEERS_IMAGE}
COPY entrypoint.sh /peer/
RUN /peer/list-libraries.sh ngtcp2=libngtcp2-16 nghttp3=libnghttp3-9 GnuTLS=libgnutls30t64
