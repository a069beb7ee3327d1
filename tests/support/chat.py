"""A model server that speaks the chat protocols of OpenAI, Anthropic, Google and Bedrock."""

import json
import re
from dataclasses import dataclass

from .serving import Reply, Server


@dataclass
class Request:
    body: dict
    path: str

    @property
    def messages(self):
        sent = next(self.body[name] for name in ("messages", "contents", "input") if name in self.body)
        # Inspect tries out some of OpenAI's models with a bare text.
        sent = [{"role": "user", "content": sent}] if isinstance(sent, str) else sent
        return [(message["role"], _text(message.get("content") or message.get("parts"))) for message in sent]

    @property
    def chars(self):
        return sum(len(text) for _, text in self.messages)

    def copy(self, shift=0):
        """An MRCR answer, found apart from the product's parser: the right needle, or `shift` after it."""
        texts = [text for _, text in self.messages]
        asked = re.compile(r"Prepend (\w+) to the (\d+)\w\w \(1 indexed\) (.+)\. Do not")
        question = next(filter(None, map(asked.match, reversed(texts))), None)
        if question is None:
            return "OK"
        prefix, ordinal, subject = question.groups()
        request = f"write a {subject}"
        needles = [texts[i + 1] for i, text in enumerate(texts) if text.endswith(request)]
        return prefix + needles[(int(ordinal) - 1 + shift) % len(needles)]

    def reply(self, text, finish="stop", message=None, **usage):
        """A completion. `prompt_tokens=None` leaves the usage out."""
        usage = {"prompt_tokens": round(self.chars / 4.9), "completion_tokens": len(text) // 5 + 1} | usage
        common = {"id": "1", "model": self.body.get("model", "m")}
        read, written = usage["prompt_tokens"], usage["completion_tokens"]
        counts = {"input_tokens": read, "output_tokens": written}
        ended = "end_turn" if finish == "stop" else finish
        if self.path.endswith("/messages"):
            said = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": text}]}
            return Reply(common | said | {"stop_reason": ended, "usage": counts})
        if self.path.endswith("/converse"):
            said = {"output": {"message": {"role": "assistant", "content": [{"text": text}]}}}
            counts = {"inputTokens": read, "outputTokens": written, "totalTokens": read + written}
            return Reply(said | {"stopReason": ended, "usage": counts, "metrics": {"latencyMs": 1}})
        if "enerateContent" in self.path:
            said = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": finish.upper()}
            counts = {"promptTokenCount": read, "candidatesTokenCount": written}
            return Reply(
                {
                    "candidates": [said | {"index": 0}],
                    "usageMetadata": counts | {"totalTokenCount": read + written},
                }
            )
        if self.path.endswith("/responses"):
            content = [{"type": "output_text", "text": text, "annotations": []}]
            said = {
                "type": "message",
                "id": "m",
                "role": "assistant",
                "status": "completed",
                "content": content,
            }
            status = "completed" if finish == "stop" else finish
            return Reply(common | {"object": "response", "created_at": 0, "status": status, "output": [said]})
        said = {"role": "assistant", "content": text} | (message or {})
        choice = {"index": 0, "message": said, "finish_reason": finish}
        body = common | {"object": "chat.completion", "created": 0, "choices": [choice]}
        if read is not None:
            body["usage"] = usage | {"total_tokens": read + written}
        return Reply(body)

    @property
    def streams(self):
        return bool(self.body.get("stream")) or "streamGenerate" in self.path

    def broken_off(self, text):
        """A stream that holds this text, and closes cleanly before the events that end a reply."""
        events = _events(self.reply(text).body, self.path)
        if self.path.endswith("/messages"):
            return self._as_stream(events[:2])
        if self.path.endswith("/responses"):
            begun = events[0]["response"] | {"status": "in_progress"}
            return self._as_stream([{"type": "response.created", "sequence_number": 0, "response": begun}])
        for candidate in events[0].get("candidates", []):
            del candidate["finishReason"]
        return self._as_stream(events[:1])

    def streamed(self, reply):
        """The reply as server-sent events, if the request asked for them."""
        if reply.status != 200 or not self.streams or isinstance(reply.body, bytes):
            return reply
        return self._as_stream(_events(reply.body, self.path))

    def _as_stream(self, events):
        events = [f"data: {json.dumps(event)}\n\n" for event in events]
        if self.path.endswith("/messages"):
            events = [f"event: {json.loads(event[6:])['type']}\n{event}" for event in events]
        return Reply("".join(events).encode(), headers={"Content-Type": "text/event-stream"})


def _events(body, path):
    if "error" in body or "streamGenerate" in path:
        return [body]
    if path.endswith("/responses"):
        return [{"type": "response.completed", "sequence_number": 0, "response": body}]
    if path.endswith("/messages"):
        return [
            {"type": "message_start", "message": body | {"content": [], "stop_reason": None}},
            {"type": "content_block_start", "index": 0, "content_block": body["content"][0]},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": body["usage"]},
            {"type": "message_stop"},
        ]
    (choice,), chunk = (
        body["choices"],
        {"id": "1", "model": "m", "created": 0, "object": "chat.completion.chunk"},
    )
    end = {name: value for name, value in choice.items() if name != "message"} | {"delta": {}}
    start = {"index": 0, "delta": choice["message"]}
    return [chunk | {"choices": [start]}, chunk | {"choices": [end], "usage": body.get("usage")}]


class Chat(Server):
    """Answers with `behaviour(request)`, a text or a Reply. By default that is the right needle."""

    def __init__(self, behaviour=Request.copy, keep=True):
        super().__init__()
        self.behaviour, self.keep, self.requests = behaviour, keep, []

    def answer(self, method, path, body):
        if path == "/v1/models":
            return Reply({"data": []})
        if path.startswith("/api/"):
            return Reply({"error": "Only Ollama has this."}, 404)
        request = Request(json.loads(body or "{}"), path)
        if self.keep:
            self.requests.append(request)
        answer = self.behaviour(request)
        return request.streamed(request.reply(answer) if isinstance(answer, str) else answer)


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


class Batches(Server):
    """OpenAI's batch API, for one batch, which is done at once. `requests` holds its lines."""

    def answer(self, method, path, body):
        if path.endswith("/files"):
            self.requests = [json.loads(line) for line in body.splitlines() if line.startswith(b"{")]
            return Reply({"id": "input"})
        if path.endswith("/content"):
            return Reply("\n".join(map(_batch_result, self.requests)).encode())
        counts = {"total": len(self.requests), "completed": len(self.requests), "failed": 0}
        done = {"status": "completed", "output_file_id": "output", "request_counts": counts}
        return Reply({"id": "batch", "created_at": 0} | done)


def _batch_result(line):
    request = Request(line["body"], line["url"])
    response = {"status_code": 200, "body": request.reply(request.copy()).body}
    return json.dumps({"custom_id": line["custom_id"], "response": response, "error": None})


class GeminiBatches(Server):
    """Gemini's batch API, for one batch, which is done at once. Each of its lines fails with `error`."""

    def __init__(self, error):
        super().__init__()
        self.error = error
        self.keys = []

    def answer(self, method, path, body):
        if path.startswith("/upload/"):
            return Reply({}, headers={"X-Goog-Upload-URL": f"{self.url}/content"})
        if path == "/content":
            self.keys = [json.loads(line)["key"] for line in body.splitlines()]
            return Reply({"file": {"name": "files/input"}}, headers={"X-Goog-Upload-Status": "final"})
        if path.endswith(":download"):
            return Reply(
                "\n".join(json.dumps({"key": key, "error": self.error}) for key in self.keys).encode()
            )
        done = {"state": "BATCH_STATE_SUCCEEDED", "output": {"responsesFile": "files/output"}}
        return Reply({"name": "batches/1", "metadata": done})


class AnthropicBatches(Server):
    """Anthropic's batch API. Each batch is done at once, and its lines end as the next of `endings` says."""

    def __init__(self, *endings):
        super().__init__()
        self.endings = iter(endings)
        self.batches = []

    def answer(self, method, path, body):
        if method == "POST":
            self.batches.append(json.loads(body)["requests"])
        if path.endswith("/results"):
            ending = next(self.endings)
            return Reply("\n".join(_anthropic_result(line, ending) for line in self.batches[-1]).encode())
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        done = {"processing_status": "ended", "results_url": f"{self.url}/results", "request_counts": counts}
        return Reply({"id": "batch", "created_at": "2026-01-01T00:00:00Z"} | done)


def _anthropic_result(line, ending):
    request = Request(line["params"], "/messages")
    message = {"message": request.reply(request.copy()).body} if ending == "succeeded" else {}
    return json.dumps({"custom_id": line["custom_id"], "result": {"type": ending} | message})


def nested(message, status=400, **fields):
    return Reply(
        {"error": {"message": message, "type": "invalid_request_error", "code": status} | fields}, status
    )


def from_sagemaker(reply):
    """A container's refusal, as SageMaker passes it on."""
    said = json.dumps(reply.body)
    message = (
        f'Received client error ({reply.status}) from primary with message "{said}". See '
        "https://console.example/logs in account 123456789012 for more information."
    )
    body = {"Message": message, "OriginalStatusCode": reply.status, "OriginalMessage": said}
    return Reply(body, 424, {"x-amzn-ErrorType": "ModelError"})


def in_turn(*replies):
    """A behaviour: these replies, which may be functions of the request, and then the right needle."""
    left = iter(replies)

    def answer(request):
        reply = next(left, Request.copy)
        return reply(request) if callable(reply) else reply

    return answer
