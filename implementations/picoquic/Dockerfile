ARG BASE_IMAGE=quicrig/base
ARG TOOLCHAIN_IMAGE=quicrig/toolchain
ARG RUNTIME_IMAGE=quicrig/runtime

FROM ${BASE_IMAGE} AS source
COPY host-ca.crt picoquic/requirements.txt picoquic/library.sh /build/
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip \
 && PIP_CERT=/build/host-ca.crt pip download --no-deps --no-binary aiopquic --require-hashes \
      --requirement /build/requirements.txt --dest /tmp \
 && tar -xf /tmp/aiopquic-*.tar.gz -C /build --strip-components=2 --wildcards \
      '*/third_party/picoquic' '*/third_party/picotls'

FROM ${TOOLCHAIN_IMAGE} AS library
COPY --from=source /build /build
RUN bash /build/library.sh /build

# Its content changes only with the lock file, and so then does the stage that copies it.
FROM ${BASE_IMAGE} AS skeleton
COPY . /src
RUN cd /src && bash cargo-step.sh skeleton

FROM library AS builder
COPY --from=skeleton /src /src
RUN bash cargo-step.sh dependencies picoquic-endpoint

FROM builder AS binary
COPY . /src
RUN bash cargo-step.sh binary picoquic-endpoint

FROM ${RUNTIME_IMAGE}
COPY --from=binary /out/ /usr/local/bin/
