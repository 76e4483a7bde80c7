"""A scripted OpenAI-compatible provider on loopback. It counts calls and enforces the rules on message order."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

USAGE = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}


def calls(*tools):
    """A reply that calls each `(name, arguments)`."""
    return {"calls": tools}


def order_fault(messages):
    """Why a provider would refuse the conversation, or None."""
    waiting, begun = set(), False
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return "a tool result answers no pending call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return "a message stands between a tool call and its result"
        elif message["role"] == "system" and begun:
            return "a system message stands in the middle of the conversation"
        begun |= message["role"] != "system"
        waiting |= {call["id"] for call in message.get("tool_calls") or ()}
    return "a tool call has no result" if waiting else None


class Provider:
    """`script(request)` gives each reply: text, or `calls(...)`. Use it as a context manager."""

    def __init__(self, script):
        self.script = script
        self.requests = []
        self.refused = []
        self._ids = count(1)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.socket.listen(128)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._server.shutdown()
        self._server.server_close()
        assert not self.refused

    def reply_to(self, request):
        self.requests.append(request)
        reply = self.script(request)
        if isinstance(reply, str):
            return {"role": "assistant", "content": reply}, "stop"
        tool_calls = [
            {
                "index": index,
                "id": f"call_{next(self._ids)}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for index, (name, arguments) in enumerate(reply["calls"])
        ]
        return {"role": "assistant", "content": None, "tool_calls": tool_calls}, "tool_calls"

    def completion(self, request, kind, choices, **more):
        return {
            "id": f"chatcmpl-{next(self._ids)}",
            "object": kind,
            "created": 1,
            "model": request["model"],
            "choices": choices,
            **more,
        }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        provider = self.server.provider
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if fault := order_fault(request["messages"]):
            provider.refused.append(fault)
            self._send(400, json.dumps({"error": {"message": fault, "type": "invalid_request_error"}}))
            return
        message, finish = provider.reply_to(request)
        choice = {"index": 0, "finish_reason": finish}
        if not request.get("stream"):
            completion = provider.completion(request, "chat.completion", [choice | {"message": message}], usage=USAGE)
            self._send(200, json.dumps(completion))
            return
        chunks = [provider.completion(request, "chat.completion.chunk", [choice | {"delta": message}])]
        if (request.get("stream_options") or {}).get("include_usage"):
            chunks.append(chunks[0] | {"choices": [], "usage": USAGE})
        events = [*map(json.dumps, chunks), "[DONE]"]
        self._send(200, "".join(f"data: {event}\n\n" for event in events), "text/event-stream")

    def _send(self, status, body, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass
