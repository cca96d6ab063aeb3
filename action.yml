name: quicrig
description: Runs a QUIC stack's image against its peers, and fails on a regression.

inputs:
  image:
    description: The stack's image, built by an earlier step or ready to be pulled.
    required: true
  name:
    description: The stack's name in the results.
    required: true
  role:
    description: server, client or both.
    default: both
  servers:
    description: The servers that its client meets, with commas between them.
    default: quiche,picoquic
  clients:
    description: The clients that its server meets, with commas between them.
    default: quiche,picoquic
  tests:
    description: Tests and suites, as for `quicrig run -t`.
    default: interop
  base:
    description: An earlier run's directory. With it, only a regression or an error fails the job.
    default: ""
  base-image:
    description: The stack's earlier image. The two take turns, and only a regression or an error fails the job.
    default: ""
  pin:
    description: Whether the peers keep the images that they had in the base.
    default: "true"
  known-failures:
    description: A file of failures that do not count, besides the default peers' own faults.
    default: ""
  registry:
    description: A repository of quicrig's published images, which saves building them.
    default: ""
  arguments:
    description: More options for `quicrig run`, split at white space.
    default: ""
  log-dir:
    description: A new directory for the run, its junit.xml and its comparison.md.
    default: quicrig-run

outputs:
  complete:
    description: true if the run is fit to be a base, since each of its cells got a verdict.
    value: ${{ steps.run.outputs.complete }}

runs:
  using: composite
  steps:
    - name: Install quicrig
      shell: bash
      run: |
        "$GITHUB_ACTION_PATH/.github/install"

    - name: Run and judge
      id: run
      shell: bash
      # Inputs reach the script as variables, so that none of them is read as code.
      env:
        IMAGE: ${{ inputs.image }}
        NAME: ${{ inputs.name }}
        ROLE: ${{ inputs.role }}
        SERVERS: ${{ inputs.servers }}
        CLIENTS: ${{ inputs.clients }}
        TESTS: ${{ inputs.tests }}
        BASE: ${{ inputs.base }}
        BASE_IMAGE: ${{ inputs.base-image }}
        PIN: ${{ inputs.pin }}
        KNOWN_FAILURES: ${{ inputs.known-failures }}
        REGISTRY: ${{ inputs.registry }}
        ARGUMENTS: ${{ inputs.arguments }}
        LOG_DIR: ${{ inputs.log-dir }}
      run: |
        home=$RUNNER_TEMP/quicrig
        "$home/venv/bin/python" "$GITHUB_ACTION_PATH/.github/inputs.py" "$home"
        known=(--known-failures "$home/known-failures.yaml")
        if [ -n "$REGISTRY" ]; then
          export QUICRIG_REGISTRY=$REGISTRY
        fi
        case "${ROLE,,}" in
          both) pairs=(-s "$NAME,$SERVERS" -c "$NAME,$CLIENTS" -i "$NAME") ;;
          server) pairs=(-s "$NAME" -c "$CLIENTS") ;;
          client) pairs=(-s "$SERVERS" -c "$NAME") ;;
          *) echo "quicrig: the input role must be server, client or both." >&2; exit 2 ;;
        esac
        read -r -a options <<< "${ARGUMENTS//$'\n'/ }"
        case "${PIN,,}" in
          true) options+=(${BASE:+--pin "$BASE"}) ;;
          false) ;;
          *) echo "quicrig: the input pin must be true or false." >&2; exit 2 ;;
        esac
        options+=(${BASE_IMAGE:+--baseline "$NAME=$BASE_IMAGE"})

        # -r marks the image as the one under test, which is never pinned.
        status=0
        quicrig run --implementations "$home/stack.json" -r "$NAME=$IMAGE" "${pairs[@]}" \
          -t "$TESTS" -l "$LOG_DIR" --markdown "${known[@]}" "${options[@]}" \
          | tee -a "$GITHUB_STEP_SUMMARY" || status=$?
        complete=false
        case $status in
          0 | 1) [ ! -f "$LOG_DIR/run.json" ] || complete=true ;;
          3) ;;
          *) exit "$status" ;;
        esac
        echo "complete=$complete" >> "$GITHUB_OUTPUT"
        if [ -z "$BASE$BASE_IMAGE" ] || [ ! -f "$LOG_DIR/run.json" ]; then
          exit "$status"
        fi
        quicrig compare ${BASE:+"$BASE"} "$LOG_DIR" --markdown -o "$LOG_DIR/comparison.md" \
          "${known[@]}" | tee -a "$GITHUB_STEP_SUMMARY"
