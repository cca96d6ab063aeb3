# Between its three sets of faults, this image misses every point of `quicrig stack check`.
ARG QUICHE_IMAGE=quicrig/quiche
FROM ${QUICHE_IMAGE}
COPY entrypoint.sh /usr/local/bin/
