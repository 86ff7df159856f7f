"""A chat-completions server on loopback, whose behaviour each test sets."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish="stop", **message):
    message = {"role": "assistant", "content": content, **message}
    usage = {"prompt_tokens": 1000, "completion_tokens": 10}
    return 200, {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}


def answering(answer="yes", quotes=("class ModelNew",), explanation="Because."):
    return completion(json.dumps({"answer": answer, "explanation": explanation, "quotes": quotes}))


def failing(status, message, **more):
    return status, {"error": {"message": message, **more}}


def prompt(request):
    return "\n".join(message["content"] for message in request["messages"])


class Server(ThreadingHTTPServer):
    """`respond` takes a request, and returns a status and a body, or None to hang up."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.respond = lambda request: answering()
        self.requests = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def hang(self):
        self.closing.wait()

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {"path": self.path, "authorization": self.headers["Authorization"]}
        self.server.requests.append(request)
        if (reply := self.server.respond(request)) is None:
            return
        status, body = reply
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.send_header("retry-after-ms", "1")
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass
