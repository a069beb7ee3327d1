"""What becomes of a request that failed: it is retried or given up, and the user is told why."""

import logging
from dataclasses import dataclass, field
from time import monotonic

from inspect_ai.model import GenerateConfig, Model, RetryDecision

from inspect_tasks.model_calls.remedies import TaskRemedies, hopeless, remedy, sentences
from inspect_tasks.model_calls.replies import Body
from inspect_tasks.model_calls.reply_kinds import QUOTED_CHARS, Classified

MAX_STRIKES = 5
OUTAGE_SECONDS = 20 * 60
RATE_LIMIT_SECONDS = 60 * 60

# Inspect's waits between tries grow, so a later bound could put the warning past the first minute.
_WARN_AFTER_SECONDS = 20
_TRIES_UNTIL_STUCK = 3
_OVERLOADED = 529

logger = logging.getLogger(__name__)


class RequestFailed(RuntimeError):
    """A failed request, with the decision whether Inspect should make it again."""

    def __init__(self, message: str, decision: RetryDecision, status_code: int | None) -> None:
        super().__init__(message)
        self.decision = decision
        self.status_code = status_code


class ErrorInReply(Exception):
    """An HTTP 200 that holds an error, or no message."""

    def __init__(self, body: Body) -> None:
        super().__init__("The reply holds no message.")
        self.body = {name: body.get(name) for name in ("error", "base_resp")}


@dataclass
class Health:
    """How a provider has been doing, over all the samples that use it."""

    answers: int = 0
    warned: set[tuple[int | None, str]] = field(default_factory=set)
    """The status and the remedy of each failure that has drawn a warning."""


class Tries:
    """One request's tries. By itself Inspect retries without end, and in silence."""

    def __init__(self, model: Model, config: GenerateConfig, remedies: TaskRemedies, health: Health) -> None:
        self.count = 0
        self.is_stuck = False
        """Whether the request keeps failing, and other requests might not."""
        self._model = model
        self._config = config
        self._remedies = remedies
        self._health = health
        self._began = monotonic()
        # How many requests the model had answered at the last failure.
        self._answers: int | None = None
        # Failures just after the model answered another request.
        self._strikes = 0
        # When the request first failed, or failed first after the model last answered another.
        self._silent_since = self._began

    def failed(self, classified: Classified, error: Exception | None, chars: int) -> Exception:
        """Count a failed try, and return the error for Inspect.

        Args:
            classified: What the server replied.
            error: The provider's error; None if it took the reply for an answer.
            chars: The size of the request.
        """
        inside_a_reply = error is None or isinstance(error, ErrorInReply)
        decision = self._providers_decision(error) if error and not inside_a_reply else _decision(classified)
        advice = remedy(classified, error, self._model, self._remedies)
        description = _describe(classified, error)

        busy = decision.kind == "rate_limit" or classified.status == _OVERLOADED
        keeps_failing = self.count >= _TRIES_UNTIL_STUCK or self._lasts()
        self.is_stuck = keeps_failing and not (busy and self._health.answers)

        reason = hopeless(classified.said, error, chars, self._remedies)
        if decision and not reason:
            reason = self._out_of_tries(busy)
        if reason:
            decision = RetryDecision.no()
        elif decision:
            self._warn(classified.status, advice, description)

        # Inspect knows the provider's own errors, but shows few of the server's words from them.
        ends_with_words = not decision and (reason or advice or classified.status)
        if error and not (inside_a_reply or ends_with_words):
            return error
        failure = RequestFailed(sentences(reason, advice, description), decision, classified.status)
        failure.__cause__ = error
        return failure

    def _providers_decision(self, error: Exception) -> RetryDecision:
        decision = self._model.api.should_retry(error)
        if isinstance(decision, RetryDecision):
            return decision
        return RetryDecision.transient() if decision else RetryDecision.no()

    def _out_of_tries(self, busy: bool) -> str | None:
        """Why this try is the last, if it is. `busy` is a server that is up, but asks to wait."""
        max_retries = self._config.max_retries
        timeout = self._config.timeout
        if max_retries is None and timeout is None:
            return self._out_of_patience(busy)
        # Inspect would stop here too, but with a RetryError that hides the server's words.
        if max_retries is not None and self.count > max_retries:
            return f"This request still failed after --max-retries {max_retries}."
        if timeout is not None and monotonic() - self._began >= timeout:
            return f"This request still failed after --timeout {timeout}."
        return None

    def _out_of_patience(self, busy: bool) -> str | None:
        """Apply the three bounds: on a request that fails alone, on an outage and on a rate limit."""
        if self._health.answers != self._answers:
            self._silent_since = monotonic()
            if self._answers is not None and not busy:
                self._strikes += 1
        self._answers = self._health.answers
        if self._strikes >= MAX_STRIKES:
            return f"This request failed {self.count} times while the model answered others."
        patience = RATE_LIMIT_SECONDS if busy else OUTAGE_SECONDS
        if monotonic() - self._silent_since > patience:
            return f"The model has answered nothing for over {patience // 60} minutes."
        return None

    def _lasts(self) -> bool:
        return monotonic() - self._began >= _WARN_AFTER_SECONDS

    def _warn(self, status: int | None, advice: str, description: str) -> None:
        """Warn once of each kind of failure that has a remedy, or that does not pass at once."""
        if (advice or self._lasts()) and (status, advice) not in self._health.warned:
            self._health.warned.add((status, advice))
            opening = f"Requests to {self._model} are failing, and are being retried."
            logger.warning(sentences(opening, advice, description))


def _decision(classified: Classified) -> RetryDecision:
    """Whether to try again after a failure inside an HTTP 200, which providers overlook."""
    if classified.status == 429 or (classified.status is None and "rate limit" in classified.said.lower()):
        return RetryDecision.rate_limit()
    passing = classified.status is None or classified.status == 408 or classified.status >= 500
    return RetryDecision.transient() if passing else RetryDecision.no()


def _describe(classified: Classified, error: Exception | None) -> str:
    """A sentence with the server's words, behind their status or else the type of the client's error."""
    words = classified.quote or str(error or "")[:QUOTED_CHARS]
    if classified.status:
        return f"The error was: {classified.status} {words}"
    return f"The error was: {type(error).__name__}: {words}" if error else f"The error was: {words}"
