ARG BASE_IMAGE=quicrig/base
ARG TOOLS_IMAGE=quicrig/tools

FROM ${BASE_IMAGE} AS build
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        g++ libgsl-dev libns3-dev make \
    && rm -rf /var/lib/apt/lists/*
COPY src /src
RUN make -C /src -j"$(nproc)" install PREFIX=/out

FROM ${TOOLS_IMAGE}
COPY --from=build /out /usr/local
