ARG BASE_IMAGE=quicrig/base
ARG PEERS_IMAGE=quicrig/debian-peers

# Debian ships the makers' interop programs as source only.
FROM ${BASE_IMAGE} AS build
COPY build.sh /
RUN bash /build.sh

FROM ${PEERS_IMAGE}
COPY --from=build /out/ /
COPY entrypoint.sh /peer/
