# Every crate of the lock file, and compiled, those that all adapters depend on.
ARG TOOLCHAIN_IMAGE=quicrig/toolchain
FROM ${TOOLCHAIN_IMAGE}
COPY . /src
# This adapter has no dependency that the others lack.
RUN bash cargo-step.sh shared picoquic-endpoint
