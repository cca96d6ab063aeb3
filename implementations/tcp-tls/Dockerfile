ARG PEERS_IMAGE=quicrig/debian-peers
FROM ${PEERS_IMAGE}
COPY entrypoint.sh server.conf /peer/
RUN /peer/list-libraries.sh nginx=nginx curl=libcurl4t64 OpenSSL=libssl3t64
