# A stack's libraries, with the Cargo dependencies of its adapter compiled.
ARG CRATES_IMAGE
ARG LIBRARY_IMAGE
FROM ${CRATES_IMAGE} AS crates

FROM ${LIBRARY_IMAGE}
COPY --from=crates /shared/ /
COPY . /src
RUN bash cargo-step.sh dependencies "$(cat PACKAGE)"
