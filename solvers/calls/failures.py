"""What to do about a request that failed: try again or give up, and what to tell the user."""

import re
from dataclasses import dataclass
from time import monotonic

from inspect_ai.model import RetryDecision

from inspect_tasks.core import wording
from inspect_tasks.core.verdicts import Verdict

MAX_STRIKES = 5
OUTAGE_SECONDS = 20 * 60
RATE_LIMIT_SECONDS = 60 * 60

# The most in OpenAI's release, so that no request is taken for larger than it is.
_MOST_CHARS_PER_TOKEN = 5.5
_REMEDIES = {
    r"roles? (must|should) alternate|alternating|(consecutive|successive) (user )?messages": "This model "
    "needs user and assistant messages to alternate. For MRCR, pass -T join_user_turns=true.",
    r"context size has been exceeded": "llama.cpp's slots share one window, and together their requests do "
    "not fit. Start the server with -np 1, or pass --max-connections 1.",
    r"^(api|read)?timeout(error)?:": "The client stopped waiting for the reply. Allow more seconds with "
    "-M client_timeout=N or INSPECT_HTTP_REQUEST_TIMEOUT, or lower --max-connections.",
}


class RequestFailed(RuntimeError):
    """A failed request, with the decision whether Inspect should make it again."""

    def __init__(self, message: str, decision: RetryDecision) -> None:
        super().__init__(message)
        self.decision = decision


def hopeless(verdict: Verdict, chars: int) -> str | None:
    """Why a request of this many characters can never succeed, though its provider would try it again."""
    if wording.says_over_quota(verdict.said, chars / _MOST_CHARS_PER_TOKEN):
        return (
            "This request alone is larger than the account's per-minute quota, so it can never succeed. "
            "Raise the quota, or select shorter rows with -T max_context=N."
        )
    if wording.says_no_credit(verdict.said):
        return "The account has no credit left. Add some, then run inspect eval-retry."
    return None


def remedy(words: str) -> str | None:
    if wording.says_output_limit_only(words) and not wording.says_too_often(words):
        return "Check --max-tokens."
    return next((text for pattern, text in _REMEDIES.items() if re.search(pattern, words.lower())), None)


def decide(verdict: Verdict, providers: bool | RetryDecision, inside_a_reply: bool) -> RetryDecision:
    """The provider's decision, or ours where the failure came in a form that the provider overlooks."""
    if providers:
        return providers if isinstance(providers, RetryDecision) else RetryDecision.transient()
    if not inside_a_reply:
        return RetryDecision.no()
    if verdict.status == 429 or (verdict.status is None and "rate limit" in verdict.said.lower()):
        return RetryDecision.rate_limit()
    passing = verdict.status is None or verdict.status == 408 or verdict.status >= 500
    return RetryDecision.transient() if passing else RetryDecision.no()


@dataclass
class Streak:
    """One request's failures in a row. By itself Inspect tries again without end."""

    silent_since: float
    """When the request first failed, or failed first after the model last answered another."""
    answers: int
    """How many requests the model had answered at the last failure."""
    strikes: int = 0
    """Failures just after the model answered another request."""
    suspect: bool = False
    """Whether the last failure could be this request's own fault."""

    def give_up(self, verdict: Verdict, decision: RetryDecision, answers: int) -> str | None:
        """Count a failure, and return the reason if it should be the last."""
        busy = decision.kind == "rate_limit" or verdict.status == 529
        if answers > self.answers:
            self.silent_since = monotonic()
            self.strikes += not busy
        self.answers, self.suspect = answers, not busy
        if self.strikes >= MAX_STRIKES:
            return f"This request failed {self.strikes + 1} times while the model answered others."
        patience = RATE_LIMIT_SECONDS if busy else OUTAGE_SECONDS
        if monotonic() - self.silent_since > patience:
            return f"The model has answered nothing for over {patience // 60} minutes."
        return None
