ARG BORINGSSL_IMAGE=quicrig/quiche-library
FROM ${BORINGSSL_IMAGE}
COPY . /build/
RUN bash /build/library.sh
