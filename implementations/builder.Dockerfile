# A stack's libraries, with the Cargo dependencies of its adapter compiled.
ARG LIBRARY_IMAGE
FROM ${LIBRARY_IMAGE}
COPY . /src
RUN bash cargo-step.sh dependencies "$(cat PACKAGE)"
