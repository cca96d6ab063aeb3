ARG PEERS_IMAGE=quicrig/debian-peers
FROM ${PEERS_IMAGE}
COPY entrypoint.sh server.conf /peer/
RUN /peer/list-libraries.sh nginx=nginx OpenSSL=libssl3t64
