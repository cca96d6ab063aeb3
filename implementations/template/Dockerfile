# Any image with bash will do. quicrig first builds a parent that is named like this one.
ARG BASE_IMAGE=quicrig/base
FROM ${BASE_IMAGE}

# network.sh needs ethtool and iproute2. Replace aioquic and example.py with your own stack.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ethtool iproute2 python3-aioquic \
 && rm -rf /var/lib/apt/lists/*
COPY entrypoint.sh network.sh example.py /stack/

ENTRYPOINT ["bash", "/stack/entrypoint.sh"]
