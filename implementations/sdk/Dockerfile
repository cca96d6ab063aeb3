# A builder image with the datapath as a C library. What it builds runs on quicrig/runtime.
ARG TOOLCHAIN_IMAGE=quicrig/toolchain
FROM ${TOOLCHAIN_IMAGE}
COPY . /src
RUN bash sdk/install.sh
