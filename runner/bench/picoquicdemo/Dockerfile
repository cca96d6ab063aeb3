# picoquic's own example program, as a baseline for `bulkgoodput` and nothing else.
ARG LIBRARY_IMAGE=quicrig/picoquic-library
ARG RUNTIME_IMAGE=quicrig/runtime
FROM ${LIBRARY_IMAGE} AS library
FROM ${RUNTIME_IMAGE}
COPY --from=library /opt/picoquic/bin/picoquicdemo /usr/local/bin/
COPY entrypoint.sh /usr/local/bin/
