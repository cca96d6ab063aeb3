ARG TOOLCHAIN_IMAGE=quicrig/toolchain
FROM ${TOOLCHAIN_IMAGE}
COPY . /build/
RUN bash /build/library.sh
