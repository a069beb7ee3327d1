"""A stand-in for Ollama, which cuts and refuses prompts as the real one does in `test_ollama_server.py`."""

import json
import math
import re

from .chat import Chat, Request
from .serving import Reply


def tokens(text, per_word=1.1):
    """The tokens of one message, with the five of its template. A punctuation mark counts as a word."""
    return math.ceil(len(re.findall(r"\w+|[^\w\s]", text)) * per_word) + 5


def fitted(counts, window):
    """Of messages with these token counts, the tokens that Ollama keeps."""
    kept = counts[-1]
    for count in reversed(counts[:-1]):
        if kept + count > window:
            break
        kept += count
    return min(kept, window)


class Ollama(Chat):
    """`sizes` holds the tokens of each whole request, by its right answer. `requests` has both APIs'."""

    def __init__(self, window):
        super().__init__()
        self.window = window
        self.own_api = {
            "/api/ps": Reply({"models": [{"name": "m:latest", "context_length": window}]}),
            "/api/version": Reply({"version": "0.24.0"}),
        }
        self.omits_cached_tokens = False
        self.written = 5
        self.sizes = {}

    def answer(self, method, path, body):
        if path in self.own_api:
            return self.own_api[path]
        request = Request(json.loads(body), path)
        counts = [tokens(text) for _, text in request.messages]
        self.sizes[request.copy()] = sum(counts)
        self.requests.append(request)
        if path == "/api/chat":
            is_refused = request.body.get("truncate") is False and sum(counts) > self.window
            refusal = Reply({"error": "the input length exceeds the context length"}, 400)
            return refusal if is_refused else Reply({"done": True})
        counted = 1 if self.omits_cached_tokens else fitted(counts, self.window)
        reply = request.reply(self.behaviour(request), prompt_tokens=counted, completion_tokens=self.written)
        reply.body["system_fingerprint"] = "fp_ollama"
        return reply
