# The image of a stack whose adapter is a member of this workspace.
ARG BUILDER_IMAGE
ARG RUNTIME_IMAGE=quicrig/runtime

FROM ${BUILDER_IMAGE} AS binary
COPY . /src
# Only here, since the dependencies and the tests would pay for it too.
RUN bash cargo-step.sh binary "$(cat PACKAGE)" endpoint -C lto=fat -C codegen-units=1

FROM ${RUNTIME_IMAGE}
COPY --from=binary /out/ /
