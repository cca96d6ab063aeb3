# Shows that a card carries frames through a datapath, before any endpoint is given that card.
ARG SDK_IMAGE=quicrig/sdk
ARG RUNTIME_IMAGE=quicrig/runtime

FROM ${SDK_IMAGE} AS build
COPY prover.c .
RUN cc -O2 -Wall -Werror -s -o /endpoint prover.c $(pkg-config --cflags --libs quicrig-datapath)

FROM ${RUNTIME_IMAGE}
COPY --from=build /endpoint /usr/local/bin/
COPY --from=build /notices /usr/share/doc/quicrig/
