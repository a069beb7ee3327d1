"""A model server that speaks the chat protocols of OpenAI and Anthropic."""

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
        return [(message["role"], _text(message["content"])) for message in self.body["messages"]]

    @property
    def chars(self):
        return sum(len(text) for _, text in self.messages)

    def copy(self, shift=0):
        """An MRCR answer, found apart from the product's parser: the right needle, or `shift` after it."""
        texts = [text for _, text in self.messages]
        asked = re.compile(r"Prepend (\w+) to the (\d)\w\w \(1 indexed\) (.+)\. Do not")
        prefix, ordinal, subject = next(filter(None, map(asked.match, reversed(texts)))).groups()
        request = f"write a {subject}"
        needles = [texts[i + 1] for i, text in enumerate(texts) if text.endswith(request)]
        return prefix + needles[(int(ordinal) - 1 + shift) % len(needles)]

    def reply(self, text, finish="stop", **usage):
        """A completion. `prompt_tokens=None` leaves the usage out."""
        usage = {"prompt_tokens": round(self.chars / 4.9), "completion_tokens": len(text) // 5 + 1} | usage
        common = {"id": "1", "model": self.body["model"]}
        if self.path.endswith("/messages"):
            return self._anthropic(common, text, usage)
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
        body = common | {"object": "chat.completion", "created": 0, "choices": [choice]}
        if usage["prompt_tokens"] is not None:
            body["usage"] = usage | {"total_tokens": usage["prompt_tokens"] + usage["completion_tokens"]}
        return Reply(body)

    def _anthropic(self, common, text, usage):
        counts = {"input_tokens": usage["prompt_tokens"], "output_tokens": usage["completion_tokens"]}
        content = [{"type": "text", "text": text}]
        message = {"type": "message", "role": "assistant", "content": content, "stop_reason": "end_turn"}
        return Reply(common | message | {"usage": counts})


class Chat(Server):
    """Answers with `behaviour(request)`, a text or a Reply. By default that is the right needle."""

    def __init__(self, behaviour=Request.copy, keep=True):
        super().__init__()
        self.behaviour, self.keep, self.requests = behaviour, keep, []

    def answer(self, method, path, body):
        request = Request(json.loads(body or "{}"), path)
        if self.keep:
            self.requests.append(request)
        answer = self.behaviour(request)
        return request.reply(answer) if isinstance(answer, str) else answer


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
