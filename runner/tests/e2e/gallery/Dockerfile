ARG BASE_IMAGE=quicrig/base
FROM ${BASE_IMAGE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends python3-aioquic \
 && rm -rf /var/lib/apt/lists/*
COPY endpoint /gallery/endpoint
RUN python3 -m compileall -q /gallery
WORKDIR /gallery
ENTRYPOINT ["python3", "-m", "endpoint"]
