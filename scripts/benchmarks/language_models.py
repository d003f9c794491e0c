"""Concurrent calls to an endpoint that takes 200 ms a reply. The clock is the wall's."""

import json
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import clenvs
from benchmarks import Row

SECONDS_A_REPLY = 0.2
LIMIT = 32
#: A hand takes one to four replies, so some worlds wait for others, as they would in a real run.
ID, REPLY = "CL/PokerText-v0", "call"


class SlowServer(ThreadingHTTPServer):
    request_queue_size = 4 * LIMIT


class SlowModel(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(SECONDS_A_REPLY)
        choice = {"message": {"role": "assistant", "content": REPLY}, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: object) -> None:
        pass


def calls_a_second(url: str, worlds: int, instances: int, concurrency: int) -> float:
    """Over a whole evaluation: both arms, the notepad's updates and the baselines."""
    start = time.perf_counter()
    result = clenvs.evaluate(
        ID,
        "llm-notepad",
        worlds,
        env_kwargs={"schedule": [clenvs.Phase(0, instances)]},
        agent_kwargs={"model": "slow", "base_url": url, "concurrency": concurrency},
        progress=False,
    )
    return result.total_cost.counts["calls"] / (time.perf_counter() - start)


def run() -> Iterator[Row]:
    with SlowServer(("127.0.0.1", 0), SlowModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        try:
            calls_a_second(url, 1, 1, 1)  # compiles and imports
            # One at a time, the rate doesn't depend on the size of the run, so a small one will do.
            serial = calls_a_second(url, 2, 2, 1)
            for worlds, target in ((32, 15), (8, None)):
                rate = calls_a_second(url, worlds, 4, LIMIT)
                name = f"llm-notepad, {worlds} worlds, a limit of {LIMIT}"
                yield Row(name, rate, "calls/s", "one call at a time", serial, at_least=target)
        finally:
            server.shutdown()
