# picoquic's own example program, as a baseline, and as a peer that speaks `perf`.
ARG LIBRARY_IMAGE=quicrig/picoquic-library
ARG RUNTIME_IMAGE=quicrig/runtime
FROM ${LIBRARY_IMAGE} AS library
FROM ${RUNTIME_IMAGE}
COPY --from=library /opt/picoquic/bin/picoquicdemo /usr/local/bin/
COPY entrypoint.sh /usr/local/bin/
