# The image of a stack whose adapter is a member of this workspace.
ARG BUILDER_IMAGE
ARG RUNTIME_IMAGE=quicrig/runtime

FROM ${BUILDER_IMAGE} AS binary
COPY . /src
RUN bash cargo-step.sh binary "$(cat PACKAGE)" endpoint

FROM ${RUNTIME_IMAGE}
COPY --from=binary /out/ /
