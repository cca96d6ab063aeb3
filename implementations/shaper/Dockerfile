# The holder of a shaped link.
ARG CRATES_IMAGE
ARG TOOLCHAIN_IMAGE=quicrig/toolchain
ARG TOOLS_IMAGE=quicrig/tools
FROM ${CRATES_IMAGE} AS crates

FROM ${TOOLCHAIN_IMAGE} AS build
COPY --from=crates /shared/ /
COPY . /src
RUN bash cargo-step.sh binary quicrig-shaper quicrig-shaper

FROM ${TOOLS_IMAGE}
COPY --from=build /out/ /
