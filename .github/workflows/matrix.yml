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
      keep-logs:
        description: Remove the site's logs of all but this many runs
        default: ""

permissions:
  contents: read

concurrency: matrix

defaults:
  run:
    shell: bash

env:
  SERVERS: ${{ inputs.servers }}
  CLIENTS: ${{ inputs.clients }}
  # Pages gives nothing back, so the site is kept here between publications.
  SITE_BRANCH: refs/heads/quicrig-site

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
      contents: write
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
      # Each artifact has a folder in `parts`, unless there is only one.
      - run: |
          mapfile -t parts < <(find parts -maxdepth 2 -name run.json | sort)
          quicrig merge "${parts[@]}" -l merged --markdown >> "$GITHUB_STEP_SUMMARY" || [ -f merged/run.json ]
      # Captures, qlogs and large logs would outgrow a Pages site. The shards' artifacts keep them.
      - run: find merged -mindepth 2 -type f \( -name '*.pcap' -o -path '*/qlog/*' -o -size +10M \) -delete
      - name: Add the run to the earlier site
        env:
          KEEP_LOGS: ${{ inputs.keep-logs }}
        run: |
          mkdir site
          export GIT_INDEX_FILE=$RUNNER_TEMP/site-index
          earlier=$(git ls-remote origin "$SITE_BRANCH" | cut -f 1)
          if [ -n "$earlier" ]; then
            git fetch --quiet --depth=1 origin "$SITE_BRANCH"
            git archive "$earlier" | tar -x -C site
          fi
          quicrig report merged -o site ${KEEP_LOGS:+--keep-logs "$KEEP_LOGS"}
          git --work-tree=site add --all --force
          commit=$(git -c user.name=quicrig -c user.email=quicrig@localhost \
            commit-tree "$(git write-tree)" ${earlier:+-p "$earlier"} -m "Add a run")
          git push --quiet origin "$commit:$SITE_BRANCH"
      - uses: actions/upload-artifact@v7
        with:
          name: merged
          path: merged
      - uses: actions/upload-pages-artifact@v4
        with:
          path: site
      - id: deployment
        uses: actions/deploy-pages@v4
