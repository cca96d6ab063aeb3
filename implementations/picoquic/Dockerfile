ARG BASE_IMAGE=quicrig/base
ARG TOOLCHAIN_IMAGE=quicrig/toolchain

FROM ${BASE_IMAGE} AS source
COPY . /build/
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip \
 && PIP_CERT=/build/host-ca.crt pip download --no-deps --no-binary aiopquic --require-hashes \
      --requirement /build/requirements.txt --dest /tmp \
 && tar -xf /tmp/aiopquic-*.tar.gz -C /build --strip-components=2 --wildcards \
      '*/third_party/picoquic' '*/third_party/picotls'

FROM ${TOOLCHAIN_IMAGE}
COPY --from=source /build /build
RUN bash /build/library.sh
