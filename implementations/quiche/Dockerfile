ARG BASE_IMAGE=quicrig/base
ARG TOOLCHAIN_IMAGE=quicrig/toolchain
ARG RUNTIME_IMAGE=quicrig/runtime

FROM ${TOOLCHAIN_IMAGE} AS library
COPY host-ca.crt quiche/boringssl.sh /build/
RUN bash /build/boringssl.sh

# Its content changes only with the lock file, and so then does the stage that copies it.
FROM ${BASE_IMAGE} AS skeleton
COPY . /src
RUN cd /src && bash cargo-step.sh skeleton

FROM library AS builder
COPY --from=skeleton /src /src
RUN bash cargo-step.sh dependencies quiche-endpoint

FROM builder AS binary
COPY . /src
RUN bash cargo-step.sh binary quiche-endpoint

FROM ${RUNTIME_IMAGE}
COPY --from=binary /out/ /usr/local/bin/
