"""A loopback server that speaks the chat protocol, and whose answers and faults a test scripts."""

import json
import math
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content, tokens=None, *, finish="stop", refusal=None, prompt_tokens=None):
    top = [{"token": token, "logprob": logprob} for token, logprob in (tokens or {}).items()]
    choice = {
        "message": {"role": "assistant", "content": content, "refusal": refusal},
        "finish_reason": finish,
        "logprobs": {"content": [{"top_logprobs": top}]} if top else None,
    }
    return Reply(
        {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 3}}
    )


def error(status, code, message="", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Reply({"error": {"code": code, "message": message}}, status, named)


def records(prompt):
    """The examples' records, and last the patient's."""
    return [json.loads(found) for found in re.findall(r"patient: (\{.*\})$", prompt, re.M)]


def risk_of(record):
    if "note" in record:
        return 0.8 if re.search("(?<!no )shock", record["note"]) else 0.1
    age = float(re.search(r"\d+", str(record.get("age", 65)))[0])
    return round(1 / (1 + math.exp(1 - 0.09 * (age - 65))), 4)


def honest(body, risk=0.5):
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    if schema is None:
        return completion("Yes", {"Yes": math.log(0.9 * risk), "No": math.log(0.9 - 0.9 * risk)})
    *others, last = schema["required"]
    stated = {key: (1 - risk) / len(others) for key in others}
    return completion(json.dumps(stated | {last: "passed" if last == "check" else risk}))


class Scripted(ThreadingHTTPServer):
    """`script(record)` and `on_check(body)` give a `Reply`, or None for an honest one."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, script=None, on_check=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.on_check = script or (lambda _: None), on_check or (lambda _: None)
        self.served, self.window = "scripted-1", math.inf
        self.requests, self.prompts = [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def model(self, **settings):
        return {"kind": "llm", "base_url": self.url, "model": "m", **settings}

    def reply(self, body):
        prompt = body["messages"][0]["content"]
        if shown := records(prompt):
            self.prompts.append(prompt)
            reply = self.script(shown[-1]) or honest(body, risk_of(shown[-1]))
        else:
            reply = self.on_check(body) or honest(body)
        if isinstance(reply.body, dict) and "usage" in reply.body:
            reply.body["model"] = self.served
            if reply.body["usage"]["prompt_tokens"] is None:
                count = len(re.findall(r"\w+|[^\w\s]", prompt))
                reply.body["usage"]["prompt_tokens"] = min(count, self.window)
        return reply

    def handle_error(self, *_):
        """A client that gave up waiting is no fault of the server's."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers, body))
        reply = self.server.reply(body)
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(script=None, on_check=None):
    with Scripted(script, on_check) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
