# An image written for upstream's runner alone: no labels, and its own setup script.
# BEHAVIOUR, set by images that derive from it, makes it misbehave.
ARG RUNTIME_IMAGE
ARG QUICHE_IMAGE
FROM ${QUICHE_IMAGE} AS program
FROM ${RUNTIME_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends net-tools
COPY --from=program /usr/local/bin/endpoint /usr/local/bin/endpoint
COPY . /
ENTRYPOINT ["bash", "/run.sh"]
