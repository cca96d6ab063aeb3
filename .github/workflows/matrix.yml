# Fans the matrix out over several runners, merges it, and publishes the dashboard on GitHub Pages.
name: Matrix

on:
  workflow_dispatch:
    inputs:
      servers:
        description: Servers, with commas between them
        default: msquic,lsquic,quiche,picoquic
      clients:
        description: Clients, with commas between them
        default: msquic,lsquic,quiche,picoquic
      tests:
        description: The tests to divide among the shards
        default: interop
      size:
        description: The file that bulkgoodput transfers
        default: 1GiB

permissions:
  contents: read

concurrency: matrix

defaults:
  run:
    shell: bash

env:
  SERVERS: ${{ inputs.servers }}
  CLIENTS: ${{ inputs.clients }}

jobs:
  interop:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
      - run: .github/install
      # Status 1 is an endpoint's failure, which is a result like any other here.
      - env:
          TESTS: ${{ inputs.tests }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: quicrig run -s "$SERVERS" -c "$CLIENTS" -t "$TESTS" --shard "$SHARD" -l run || [ $? = 1 ]
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: run-shard-${{ matrix.shard }}
          path: run

  # One job, because hosted runners differ and figures can be ranked only within one machine.
  throughput:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - run: .github/install
      - env:
          SIZE: ${{ inputs.size }}
        run: quicrig run -s "$SERVERS" -c "$CLIENTS" -t throughput --set "size=$SIZE" -l run || [ $? = 1 ]
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: run-throughput
          path: run

  publish:
    needs: [interop, throughput]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - uses: actions/checkout@v6
      - run: .github/install
      - uses: actions/download-artifact@v8
        with:
          pattern: run-*
          path: parts
      # A shard that broke off has failed its own job. The dashboard names the cells that it lacks.
      - run: quicrig merge parts/* -l merged --markdown >> "$GITHUB_STEP_SUMMARY" || [ $? = 1 ]
      # Captures and qlogs would outgrow a Pages site. The shards' artifacts keep them.
      - run: |
          find merged -type f \( -name '*.pcap' -o -path '*/qlog/*' \) -delete
          quicrig report merged -o site
      - uses: actions/upload-artifact@v7
        with:
          name: merged
          path: merged
      - uses: actions/upload-pages-artifact@v4
        with:
          path: site
      - id: deployment
        uses: actions/deploy-pages@v4
