"""The three model APIs as a provider speaks them. A reply is text, or a list of `(id, name, arguments)`."""

import json

USAGE = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}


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


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


class Chat:
    def fault(self, request):
        return order_fault(request["messages"])

    def body(self, request, reply, id):
        message, finish = {"role": "assistant", "content": reply}, "stop"
        if not isinstance(reply, str):
            made = [
                {"index": at, "id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
                for at, (id, name, args) in enumerate(reply)
            ]
            message, finish = {"role": "assistant", "content": None, "tool_calls": made}, "tool_calls"
        return {
            "id": f"chatcmpl-{id}",
            "object": "chat.completion",
            "created": id,
            "model": request["model"],
            "choices": [{"index": 0, "finish_reason": finish, "message": message}],
            "usage": USAGE,
        }

    def events(self, request, body):
        [choice] = body["choices"]
        chunk = body | {"object": "chat.completion.chunk", "usage": None}
        yield chunk | {"choices": [{"index": 0, "finish_reason": choice["finish_reason"], "delta": choice["message"]}]}
        if (request.get("stream_options") or {}).get("include_usage"):
            yield chunk | {"choices": [], "usage": body["usage"]}
        yield "[DONE]"


class Responses:
    def __init__(self):
        self.held = {}

    def items(self, request):
        given = request["input"]
        given = [{"role": "user", "content": given}] if isinstance(given, str) else given
        return self.held.get(request.get("previous_response_id") or request.get("conversation"), []) + given

    def fault(self, request):
        as_chat = []
        for item in self.items(request):
            if item.get("type") == "function_call":
                if not as_chat[-1].get("tool_calls"):
                    as_chat.append({"role": "assistant", "tool_calls": []})
                as_chat[-1]["tool_calls"].append({"id": item["call_id"]})
            else:
                as_chat.append({"role": item.get("role", "tool"), "tool_call_id": item.get("call_id")})
        return order_fault(as_chat)

    def body(self, request, reply, id):
        if isinstance(reply, str):
            content = [{"type": "output_text", "text": reply, "annotations": []}]
            output = [{"type": "message", "id": f"msg_{id}", "role": "assistant", "content": content}]
        else:
            output = [
                {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": json.dumps(args)}
                for id, name, args in reply
            ]
        self.held[request.get("conversation") or f"resp_{id}"] = self.items(request) + output
        usage = {"input_tokens": 1000, "output_tokens": 100, "input_tokens_details": {"cached_tokens": 0}}
        about = {"id": f"resp_{id}", "object": "response", "created_at": id, "model": request["model"]}
        return about | {"status": "completed", "output": output, "usage": usage}

    def events(self, request, body):
        yield {"type": "response.created", "response": body | {"status": "in_progress", "output": [], "usage": None}}
        yield {"type": "response.completed", "response": body}


class Messages:
    def fault(self, request):
        as_chat = []
        for at, message in enumerate(request["messages"]):
            if message["role"] != ("user", "assistant")[at % 2]:
                return "the roles do not alternate"
            blocks = [{"type": "text"}] if isinstance(message["content"], str) else message["content"]
            if message["role"] == "assistant":
                as_chat.append(message | {"tool_calls": [block for block in blocks if block["type"] == "tool_use"]})
                continue
            for block in blocks:
                role = "tool" if block["type"] == "tool_result" else "user"
                as_chat.append({"role": role, "tool_call_id": block.get("tool_use_id")})
        return order_fault(as_chat)

    def body(self, request, reply, id):
        content, reason = [{"type": "text", "text": reply}], "end_turn"
        if not isinstance(reply, str):
            content = [{"type": "tool_use", "id": id, "name": name, "input": args} for id, name, args in reply]
            reason = "tool_use"
        usage = {"input_tokens": 400, "cache_read_input_tokens": 600, "output_tokens": 100}
        about = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": request["model"]}
        return about | {"content": content, "stop_reason": reason, "usage": usage}

    def events(self, request, body):
        start = body | {"content": [], "stop_reason": None, "usage": body["usage"] | {"output_tokens": 1}}
        yield {"type": "message_start", "message": start}
        for index, block in enumerate(body["content"]):
            if block["type"] == "text":
                empty, deltas = {"text": ""}, [{"type": "text_delta", "text": half} for half in halves(block["text"])]
            else:
                parts = halves(json.dumps(block["input"]))
                empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": half} for half in parts]
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": {"output_tokens": 100}}
        yield {"type": "message_stop"}


def server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
