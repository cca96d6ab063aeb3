ARG PEERS_IMAGE=quicrig/debian-peers
FROM ${PEERS_IMAGE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends haproxy \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
COPY entrypoint.sh haproxy.cfg origin.conf /peer/
RUN /peer/list-libraries.sh HAProxy=haproxy OpenSSL=libssl3t64 nginx=nginx
