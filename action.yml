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
    description: An earlier run's directory. With it, only a regression fails the job.
    default: ""
  pin:
    description: Whether the peers keep the images that they had in the base.
    default: "true"
  known-failures:
    description: A file of failures that do not count.
    default: ""
  arguments:
    description: More options for `quicrig run`, split at white space.
    default: ""
  log-dir:
    description: A new directory for the run, its junit.xml and its comparison.md.
    default: quicrig-run

runs:
  using: composite
  steps:
    - name: Install quicrig
      shell: bash
      run: |
        "$GITHUB_ACTION_PATH/.github/install"

    - name: Run and judge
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
        PIN: ${{ inputs.pin }}
        KNOWN_FAILURES: ${{ inputs.known-failures }}
        ARGUMENTS: ${{ inputs.arguments }}
        LOG_DIR: ${{ inputs.log-dir }}
      run: |
        stack=$RUNNER_TEMP/quicrig/stack.json
        python3 -c 'import json, sys; print(json.dumps({sys.argv[1]: {"image": sys.argv[2]}}))' \
          "$NAME" "$IMAGE" > "$stack"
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
        known=(${KNOWN_FAILURES:+--known-failures "$KNOWN_FAILURES"})

        # -r marks the image as the one under test, which is never pinned.
        status=0
        quicrig run --implementations "$stack" -r "$NAME=$IMAGE" "${pairs[@]}" -t "$TESTS" \
          -l "$LOG_DIR" --markdown "${known[@]}" "${options[@]}" \
          | tee -a "$GITHUB_STEP_SUMMARY" || status=$?
        if [ -z "$BASE" ] || [ "$status" -gt 1 ]; then
          exit "$status"
        fi
        quicrig compare "$BASE" "$LOG_DIR" --markdown -o "$LOG_DIR/comparison.md" "${known[@]}" \
          | tee -a "$GITHUB_STEP_SUMMARY"
