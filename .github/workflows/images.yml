# Publishes the images in this repository's container registry, for `quicrig run --registry`.
name: Images

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      stacks:
        description: Stacks, with commas between them. By default all
        default: ""

permissions:
  contents: read

# One at a time, so that a digest of sources is published once.
concurrency: images

defaults:
  run:
    shell: bash

jobs:
  publish:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    env:
      REGISTRY: ghcr.io
    steps:
      - uses: actions/checkout@v6
      - run: .github/install
      - env:
          TOKEN: ${{ github.token }}
        run: docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
      # Only what the registry lacks is built. Docker takes names in lower case alone.
      - env:
          STACKS: ${{ inputs.stacks }}
        run: |
          repository=$REGISTRY/${GITHUB_REPOSITORY,,}
          quicrig build --push "$repository" -- "$STACKS"
          echo "Use these images with \`--registry $repository\`." >> "$GITHUB_STEP_SUMMARY"
