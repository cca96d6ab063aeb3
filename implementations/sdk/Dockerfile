# A builder image with the endpoint and its datapath, as a C library and as crates. What it builds
# runs on quicrig/runtime.
ARG CRATES_IMAGE
ARG TOOLCHAIN_IMAGE=quicrig/toolchain
FROM ${CRATES_IMAGE} AS crates

FROM ${TOOLCHAIN_IMAGE}
COPY --from=crates /shared/ /
COPY . /src
RUN bash sdk/install.sh
