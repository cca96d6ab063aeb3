"""Serves one request at a time on standard input and output.

A message is a line of JSON, followed by as many raw bytes as its "payload" key says.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

from agent import competitor, facts, files, network, processes, sampling, tcp, watch

OPERATIONS: dict[str, Callable[..., Any]] = {
    operation.__name__: operation
    for operation in (
        competitor.prepare_competitor,
        competitor.start_competitor,
        competitor.stop_competitor,
        facts.describe_host,
        files.embed_secrets,
        files.digest_downloads,
        files.empty_folders,
        files.list_logs,
        files.make_files,
        files.digest_repeated,
        files.read_file,
        files.write_files,
        network.count_echoes,
        network.exchange,
        network.identify_namespace,
        network.open_gate,
        network.probe_server,
        network.probe_tcp_server,
        network.protocol_counters,
        network.renew_namespace,
        processes.has_service_ended,
        processes.run_in_turn,
        processes.start_service,
        processes.start_side_by_side,
        processes.stop_service,
        processes.watch_side_by_side,
        sampling.sampled_bytes,
        sampling.start_listing,
        sampling.start_metering,
        sampling.start_sampling,
        sampling.stop_listing,
        sampling.stop_metering,
        sampling.stop_sampling,
        tcp.receive_tcp_flow,
        tcp.send_tcp_flow,
        watch.start_watch,
        watch.stop_watch,
        watch.was_refused_a_process,
    )
}


def serve() -> None:
    output = sys.stdout.buffer
    for line in sys.stdin.buffer:
        request, payload = json.loads(line), b""
        try:
            result = OPERATIONS[request["operation"]](**request["arguments"])
            payload = result if isinstance(result, bytes) else b""
            reply = {
                "result": None if isinstance(result, bytes) else result,
                "payload": len(payload),
            }
        except Exception as error:
            reply = {"error": str(error) or repr(error), "payload": 0}
        output.write(json.dumps(reply).encode() + b"\n")
        output.write(payload)
        output.flush()


if __name__ == "__main__":
    if sys.argv[1:] == ["describe"]:
        print(json.dumps(facts.describe_host()))
    else:
        serve()
