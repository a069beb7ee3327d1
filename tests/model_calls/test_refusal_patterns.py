import pytest

from inspect_tasks.model_calls.refusal_patterns import (
    says_filtered,
    says_no_credit,
    says_over_quota,
    says_too_long,
)
from support.wordings import OTHER, TOO_LONG


@pytest.mark.parametrize(("lines", "expected"), [(TOO_LONG, True), (OTHER, False)], ids=["too long", "other"])
def test_only_an_error_about_the_prompts_size_says_too_long(lines, expected):
    assert [line for line in lines.strip().splitlines() if says_too_long(line) != expected] == []


FILTERED = """
m requires moderation on OpenRouter. Your input was flagged for "harassment".
The response was filtered due to the prompt triggering the content management policy.
Invalid prompt: we've limited access to this content for safety reasons.
This request has been flagged for potentially high-risk cyber activity.
Content violates usage guidelines. Team: 1, API key ID: 2, Model: m, Failed check: SAFETY_CHECK_TYPE_BIO
Output blocked by content filtering policy
The user message was flagged.
Violated guardrail policy
"""
NOT_FILTERED = """
Your account has been flagged for review.
We have suspended your account for violating our usage policies.
Your organization was deactivated after a content moderation review.
Your resource has been temporarily blocked because we detected behavior that may violate our content policy.
This user's access to gpt-5.4 has been temporarily limited for suspicious activity. cyber_policy
Request blocked. We can't connect to the server for this app or website.
Flagged.
The moderation service is unavailable.
Guardrail 'pii' not found.
"""


@pytest.mark.parametrize(
    ("lines", "expected"), [(FILTERED, True), (NOT_FILTERED, False)], ids=["content", "other"]
)
def test_only_a_filter_on_this_requests_content_says_filtered(lines, expected):
    assert [line for line in lines.strip().splitlines() if says_filtered(line) != expected] == []


def test_a_spent_budget_is_no_rate_limit():
    assert says_no_credit("No deployments available - crossed budget: Exceeded budget for deployment m")
    assert says_no_credit("Your project has exceeded its monthly spending cap.")
    assert not says_no_credit("No deployments available for selected model, Try again in 5 seconds.")
    assert not says_no_credit("The thinking budget exceeded its maximum.")


def test_a_quota_is_too_small_only_if_the_request_alone_is_over_it():
    gemini = "Quota exceeded for metric: x/input_token_count, limit: 250000, model: m"
    assert [says_over_quota(gemini, tokens) for tokens in (249_000, 251_000)] == [False, True]
    assert says_over_quota("tokens per min: Limit 30000, Requested 40000.", 0)
    assert not says_over_quota("tokens per min: Limit 30000, Used 20000, Requested 15000.", 15_000)
    assert not says_over_quota("Quota exceeded for metric: x/requests, limit: 10", 15_000)


def test_alibabas_rate_limit_is_no_lack_of_credit():
    assert says_no_credit("You exceeded your current quota. insufficient_quota")
    assert not says_no_credit(
        "You exceeded your current quota, see x/error-code#token-limit insufficient_quota"
    )
