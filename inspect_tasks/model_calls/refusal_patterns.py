"""What kind of refusal a server's words describe.

Servers word their errors without end, so these look for the parts that each kind must have, not for phrases.
"""

import re

_READ_CHARS = 1500
_ECHOED_REQUEST = r"""['"]input['"]\s*:|input_value="""
# Stock words that name the prompt in errors about anything.
_STOCK = (
    r"https?://\S+|(invalid|bad|extra) (request|inputs?)|input (should|validation)|request ?id"
    r"|prompt (cache|logprobs)|error message|path: \S+"
)

# A size was passed.
_EXCESS = (
    r"exceed|too (long|large|big|many|much)|(long|larg|great|bigg|high)er than|more than|less than|at most"
    r"|over(flow|size|length)|\b(over|above|beyond|past|full|fit|max|maximum|limit|limited|range|up to)\b"
    r"|reduce|shorten|surpass|only (supports?|has|\d)|\bnot enough|<=|\d\D{0,9} > \d|[超过][长出过]"
)
_SIZE = r"\b(long|longer|large|larger|big|length|len|size|chars|characters|bytes|words|items|many)\b|长"
_TOKENS = r"\btokens?\b"

# Whose size it is.
_WINDOW = (
    r"context ?(length|window|size|limit|overflow|capacity|tokens)|(model|'s|available|maximum|max) context"
    r"|\b(n|num) ctx|(model|seq|sequence) len|position embeddings|上下文"
    r"|model('s)? token limit|maximum number of tokens allowed"
)
_PROMPT = r"\b(prompts?|inputs?|messages?|conversation|history)\b|输入"
_PROMPT_SIZE = (
    r"(prompt|input|message)s?\W{1,3}(tokens?|length|size|is|are|has|have|contains|exceeds?|too|plus|and)\b"
    r"|(prompt|input)s?\W*[+(]|(in|from|of) (the|your|text) (prompt|input|messages)"
)
_REQUEST = r"\b(request|payload|body|content|text)\b"
_REQUEST_TOKENS = r"requested token|request (has|contains|of) \d+ tokens"
_BODY_LIMIT = (
    r"(entity|payload|content) too large"
    r"|\bbody\b.{0,30}\b(too (large|big|long)|larger|size|length|limit|exceed)"
)
_OUT_OF_MEMORY = (
    r"(out of|not enough|insufficient|more|free|available) (\w+ )?(memory|v?ram)\b|\boom\b"
    r"|(failed|unable|tried|cannot|can't|could not) (to )?allocate"
)
_THINKING_LIMIT = r"(thinking|reasoning)\W{1,2}(budget|tokens?|max tokens)|budget tokens"
_OUTPUT_LIMIT = (
    rf"\bmax ?(new|completion|output|gen)? ?(tokens|len\b)|(completion|output) tokens?"
    rf"|\d (in|tokens for) the (completion|output)|{_THINKING_LIMIT}"
)
# Errors that count the output and the window apart. In turn: vLLM and SGLang, TGI, Anthropic.
_OUTPUT_COUNT = (
    r"(\d+) (?:output tokens|(?:in|tokens for) the (?:completion|output))|is too large: (\d+)"
    r"|and (\d+) `max new tokens"
    r"|\d \+ (\d+) > \d"
)
_NAMED_OUTPUT_COUNT = r"max ?(new|completion|output)? ?tokens\W*(of |is )?(?P<tokens>\d+)"
_PROMPT_COUNT = (
    r"(\d+) (?:(?:input |prompt )?tokens(?! (?:of|for|in) (?:the )?(?:output|completion))|in the messages)"
)
_WINDOW_COUNT = r"(?:context (?:length|window) (?:is|of) (?:only )?|must be <= |\+ \d+ > )(\d+)"
# vLLM and TensorRT-LLM subtract the prompt from the window, and then object to what is left.
_NO_ROOM_LEFT = r"max tokens must be at least 1, got (-\d|0)|(default|deduced) max tokens\W{1,3}(-\d|0\b)"
_OTHER_FIELD = (
    r"\b(images?|files?|audio|video|pdf|tools?|functions?|stop|name|id|ids|schema|metadata|headers?|uri|url"
    r"|key|logit|logprobs|temperature|top [kp]|penalty|seed|cache control|batch|choices|vocabulary|n)\b"
)
_UNKNOWN_FIELD = r"(unknown|unrecognized|unsupported|unexpected) (\w+ )?(param|argument|field|key)"

# The account.
_TIME_OR_MONEY = (
    r"\bper (min|second|hour|day|week|month)|\b(tpm|tpd|rpm|hourly|daily|weekly|monthly|wait|afford)\b"
    r"|rate ?limit|throttl|quota|credit|balance|again later|too many (\w+ )?requests|concurren"
    r"|timed? ?out|deadline|took too long"
)
_ACCOUNT_TERMS = (
    r"\b(account|organi[sz]ation|workspace|team|project|billing|subscription|plan|tier|trial|allowance)\b"
    r"|usage (limit|cap)|budget|spend|expir|(access|api|auth|bearer|your|this) (token|key)"
)
_ACCOUNT = r"\b(account|organi[sz]ation|org|workspace|team|project|resource|user|key|ip|access)\b"
_CONTENT = r"\b(prompts?|inputs?|outputs?|content|messages?|text|response|completion)\b"
_SANCTION = r"(flagged|suspended|banned|blocked|disabled|deactivated|terminated|restricted|limited|review)"
_SANCTIONED_ACCOUNT = rf"{_ACCOUNT}((?!{_CONTENT}|request).){{0,60}}\b{_SANCTION}|{_SANCTION} your {_ACCOUNT}"
_NO_CREDIT = (
    r"insufficient (quota|balance|credit|funds)|credit balance|余额不足|billing hard limit"
    r"|(exceeded|crossed|over) budget|budget (has been )?exceeded|spend(ing)? (limit|cap)"
    r"|monthly (\w+ )?(limit|quota)"
)

# A filter.
_FILTER = (
    r"content (filter|polic|management|moderation|safety|exists risk|security)|moderation|guardrail"
    r"|safety (system|filter|polic|reason|check|guideline)|(usage|bio|cyber) (polic|guideline)"
    r"|(inappropriate|sensitive|unsafe|prohibited|harmful|disallowed) (content|information|words)"
    rf"|data ?inspection|敏感|({_CONTENT}|request).{{0,30}}flagged|{_CONTENT} (\w+ ){{0,2}}blocked"
)
_BROKEN_FILTER = r"unavailable|not found|does not exist|internal error|failed to (connect|reach|call)"


def says_too_long(words: str) -> bool:
    """Whether an error says that the model's window, or the size allowed to this request, was passed."""
    text = _plain(words)
    if re.search(_NO_ROOM_LEFT, text):
        return True
    # LM Studio names the prompt's tokens and the window only by its engine's variables.
    if counts := re.search(r"\bn keep\W+(\d+)\D{1,40}n ctx\W+(\d+)", text):
        return int(counts[1]) >= int(counts[2])
    other_cause = f"{_UNKNOWN_FIELD}|{_TIME_OR_MONEY}|{_ACCOUNT_TERMS}|{_OUT_OF_MEMORY}"
    if not re.search(_EXCESS, text) or re.search(other_cause, text):
        return False
    if re.search(_OUTPUT_LIMIT, text):
        return not says_output_limit_only(words)
    if re.search(_WINDOW, text):
        return True
    if re.search(_OTHER_FIELD, text):
        return _has_all(text, _TOKENS, f"{_PROMPT_SIZE}|total tokens")
    return (
        _has_all(text, _PROMPT, f"{_TOKENS}|{_SIZE}")
        or _has_all(text, _REQUEST, _SIZE)
        or _has_all(text, _REQUEST_TOKENS)
    )


def says_body_limit_only(words: str, status: int | None) -> bool:
    """Whether an error is a proxy's refusal of a large body, which tells nothing of the model."""
    text = _plain(words)
    about_the_body = status == 413 or _has_all(text, _BODY_LIMIT)
    # The last is the type of Anthropic's own refusal.
    from_the_provider = _has_all(text, f"{_TOKENS}|{_WINDOW}|{_PROMPT}") or "request_too_large" in words
    return about_the_body and not from_the_provider


def says_output_limit_only(words: str) -> bool:
    """Whether an error is about the limit on output or thinking, so that no shorter prompt would pass."""
    text = _plain(words)
    if not re.search(_OUTPUT_LIMIT, text) or says_time_or_money(words):
        return False
    if _prompt_alone_passes_the_window(text):
        return False
    return not re.search(_PROMPT_SIZE, text) or _output_alone_passes_the_window(text)


def says_out_of_memory(words: str) -> bool:
    return _has_all(_plain(words), _OUT_OF_MEMORY)


def says_cache_fields(words: str) -> bool:
    """Whether an error is about the fields of a request that control OpenAI's prompt cache."""
    return re.search(r"prompt.cach|cache.(option|breakpoint)", words[:_READ_CHARS], re.IGNORECASE) is not None


def says_slots_are_crowded(words: str) -> bool:
    """Whether an error is llama.cpp's for requests that each fit the window, but not together."""
    return "context size has been exceeded" in words.lower()


def says_thinking_limit(words: str) -> bool:
    return _has_all(_plain(words), _THINKING_LIMIT)


def says_time_or_money(words: str) -> bool:
    """Whether an error is about a rate, a quota, a bill or a time limit."""
    return _has_all(_plain(words), _TIME_OR_MONEY)


def says_filtered(words: str) -> bool:
    """Whether an error says that a filter refused this request's content."""
    text = _plain(words)
    other_cause = f"{_UNKNOWN_FIELD}|{_TIME_OR_MONEY}|{_SANCTIONED_ACCOUNT}|{_BROKEN_FILTER}"
    return _has_all(text, _FILTER) and not re.search(other_cause, text)


def says_over_quota(words: str, least_tokens: float) -> bool:
    """Whether a request of at least this many tokens is, alone, larger than the quota that refused it."""
    text = words[:_READ_CHARS].lower()
    if "request too large" in text and says_time_or_money(words):
        return True
    stated = re.search(r"limit:? (?P<limit>\d+),.*requested:? ~?(?P<requested>\d+)", text)
    if stated and int(stated["requested"]) > int(stated["limit"]):
        return True
    return any(int(quota) < least_tokens for quota in re.findall(r"token_count\W+(?:limit\W+)?(\d+)", text))


def says_no_credit(words: str) -> bool:
    """Whether an error says that the account's credit, budget or monthly allowance is used up."""
    # Alibaba gives OpenAI's words for this to a rate limit, and links to its page on token limits.
    if "#token-limit" in words or says_thinking_limit(words):
        return False
    return _has_all(_plain(words), _NO_CREDIT)


def _prompt_alone_passes_the_window(text: str) -> bool:
    """Whether an error gives a count of tokens above the window, other than the output's or a total."""
    window = re.search(rf"(?:{_WINDOW})\D{{0,20}}(?P<tokens>\d+)", text)
    if window is None:
        return False
    outputs = [int(count) for counts in re.findall(_OUTPUT_COUNT, text) for count in counts if count]
    outputs += [int(found["tokens"]) for found in re.finditer(_NAMED_OUTPUT_COUNT, text)]
    parts = [int(count) for count in re.findall(r"\d+", text)]
    with_output = {output + part for output in outputs for part in [0, *parts]}
    counts = {int(count) for count in re.findall(_PROMPT_COUNT, text)} - with_output
    return any(count > int(window["tokens"]) for count in counts)


def _output_alone_passes_the_window(text: str) -> bool:
    window = re.search(_WINDOW_COUNT, text)
    output = re.search(_OUTPUT_COUNT, text)
    if window is None or output is None:
        return False
    return int(next(filter(None, output.groups()))) >= int(window[1])


def _has_all(text: str, *patterns: str) -> bool:
    return all(re.search(pattern, text) for pattern in patterns)


def _plain(words: str) -> str:
    """The server's own words in lower case, with identifiers split into words and stock words removed."""
    own = re.split(_ECHOED_REQUEST, words[:_READ_CHARS], maxsplit=1)[0]
    own = re.sub(r"(?<=\d),(?=\d{3}\b)", "", own)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", own).replace("_", " ").lower()
    bare = re.sub(r"""(?<=[a-z])-(?=[a-z])|['"]message['"]\s*:""", " ", spaced)
    return re.sub(_STOCK, " ", bare)
