# An image written for upstream's runner alone: no labels, and its own setup script.
# BEHAVIOUR, set by images that derive from it, makes it misbehave.
ARG RUNTIME_IMAGE
ARG QUICHE_IMAGE
ARG TOOLCHAIN_IMAGE
FROM ${QUICHE_IMAGE} AS program
FROM ${TOOLCHAIN_IMAGE} AS panic
COPY panic.rs /
RUN rustc -C strip=symbols -o /panic /panic.rs
FROM ${RUNTIME_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends net-tools
COPY --from=program /usr/local/bin/endpoint /usr/local/bin/endpoint
COPY --from=panic /panic /usr/local/bin/panic
COPY *.sh /
ENTRYPOINT ["bash", "/run.sh"]
