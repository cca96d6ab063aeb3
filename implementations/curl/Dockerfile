ARG PEERS_IMAGE=quicrig/debian-peers
FROM ${PEERS_IMAGE}
COPY entrypoint.sh /peer/
RUN /peer/list-libraries.sh curl=libcurl4t64 OpenSSL=libssl3t64 nghttp3=libnghttp3-9
