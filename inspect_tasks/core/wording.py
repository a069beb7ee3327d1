"""What kind of refusal a server's words describe.

Servers word their errors without end, so these look for the parts that each kind must have, not for phrases.
"""

import re

_READ_CHARS = 1500
_ECHOED_REQUEST = r"""['"]input['"]\s*:|input_value="""
# Stock words that name the prompt in errors about anything.
_STOCK = (
    r"https?://\S+|(invalid|bad|extra) (request|inputs?)|input (should|validation)|request ?id"
    r"|prompt (cache|logprobs)|error message"
)

_EXCESS = (
    r"exceed|too (long|large|big|many|much)|(long|larg|great|bigg|high)er than|more than|less than|at most"
    r"|over(flow|size|length)|\b(over|above|beyond|past|full|fit|max|maximum|limit|limited|range|up to)\b"
    r"|reduce|shorten|surpass|only (supports?|has|\d)|\bnot enough|<=|\d\D{0,9} > \d|[超过][长出过]"
)
_WINDOW = (
    r"context ?(length|window|size|limit|overflow|capacity|tokens)|(model|'s|available|maximum|max) context"
    r"|\b(n|num) ctx|(model|seq|sequence) len|position embeddings|上下文"
)
_PROMPT = r"\b(prompts?|inputs?|messages?|conversation|history|request|payload|body|content|text)\b|输入"
_SIZE = r"\b(long|longer|large|larger|big|length|len|size|chars|characters|bytes|words|items|many)\b|长"
_OUTPUT_LIMIT = r"\bmax ?(new|completion|output|gen)? ?(tokens|len\b)|(completion|output|budget) tokens?"
_PROMPT_SIZE = (
    r"(prompt|input|message)s?\W{1,3}(tokens?|length|size|is|are|has|have|contains|exceeds?|plus|and)\b"
    r"|(prompt|input)s?\W*[+(]|(in|from|of) (the|your) (prompt|input|messages)|max model len"
)
_OTHER_FIELD = (
    r"\b(images?|files?|audio|video|pdf|tools?|functions?|stop|name|id|ids|schema|metadata|headers?|uri|url"
    r"|key|logit|logprobs|temperature|top [kp]|penalty|seed|cache control|batch|choices|vocabulary|n)\b"
)
_UNKNOWN_FIELD = r"(unknown|unrecognized|unsupported|unexpected) (\w+ )?(param|argument|field|key)"
_TIME_OR_MONEY = (
    r"\bper (min|second|hour|day|month)|\b(tpm|tpd|rpm|daily|wait|afford)\b|rate ?limit|throttl|quota|credit"
    r"|balance|again later|too many (\w+ )?requests|concurren|timed? ?out|deadline|took too long"
)
_FILTER = (
    r"content (filter|polic|management|moderation|safety|exists risk|security)|moderation|flagged|guardrail"
    r"|safety (system|filter|polic|reason|check|guideline)|usage (polic|guideline)|data ?inspection"
    r"|(inappropriate|sensitive|unsafe|prohibited|harmful|disallowed) (content|information|words)|敏感"
)


def says_too_long(words: str) -> bool:
    """Whether an error is about a size being passed, and that size is the prompt's."""
    text = _plain(words)
    # vLLM subtracts the prompt from the window, and then objects to what is left.
    if re.search(r"max_tokens must be at least 1, got -\d", words):
        return True
    if not re.search(_EXCESS, text) or re.search(_UNKNOWN_FIELD, text) or says_too_often(words):
        return False
    if re.search(_OUTPUT_LIMIT, text):
        return bool(re.search(_PROMPT_SIZE, text))
    if re.search(_WINDOW, text):
        return True
    counts_tokens = re.search(r"\btokens?\b", text)
    if re.search(_OTHER_FIELD, text):
        return bool(counts_tokens and re.search(_PROMPT_SIZE + r"|total tokens", text))
    return bool(counts_tokens or (names_the_prompt(words) and re.search(_SIZE, text)))


def names_the_prompt(words: str) -> bool:
    return bool(re.search(_PROMPT, _plain(words)))


def says_output_limit_only(words: str) -> bool:
    text = _plain(words)
    return bool(re.search(_OUTPUT_LIMIT, text)) and not re.search(_PROMPT_SIZE, text)


def says_too_often(words: str) -> bool:
    """Whether an error is about time or money, as a rate limit is."""
    return bool(re.search(_TIME_OR_MONEY, _plain(words)))


def says_filtered(words: str) -> bool:
    text = _plain(words)
    return bool(re.search(_FILTER, text)) and not re.search(_UNKNOWN_FIELD, text)


def says_over_quota(words: str, least_tokens: float) -> bool:
    """Whether a request of at least this many tokens is, alone, larger than the quota that refused it."""
    text = words.lower()
    stated = re.search(r"limit:? (\d+),.*requested:? ~?(\d+)", text)
    quotas = re.findall(r"token_count\W+(?:limit\W+)?(\d+)", text)
    return (
        ("request too large" in text and says_too_often(words))
        or bool(stated and int(stated[2]) > int(stated[1]))
        or any(int(quota) < least_tokens for quota in quotas)
    )


def says_no_credit(words: str) -> bool:
    # Alibaba gives OpenAI's words for this to a rate limit, and links to its page on token limits.
    spent = re.search(r"insufficient (quota|balance|credit|funds)|credit balance|余额不足", _plain(words))
    return bool(spent) and "#token-limit" not in words


def _plain(words: str) -> str:
    own = re.split(_ECHOED_REQUEST, words[:_READ_CHARS], maxsplit=1)[0]
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", own).replace("_", " ").lower()
    return re.sub(_STOCK, " ", re.sub(r"""(?<=[a-z])-(?=[a-z])|['"]message['"]\s*:""", " ", spaced))
