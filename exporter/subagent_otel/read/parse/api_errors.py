"""Which kind of API error an agent died on.

The codes say most in the newest versions, but a plain 400 is `unknown` in all of them, and a lost connection and the
plan's usage limit hide behind `server_error` and `rate_limit`. So the text, which is Claude Code's own, comes between.
"""

import re
from datetime import UTC, datetime

from subagent_otel.model import Outcome
from subagent_otel.read.parse import fields
from subagent_otel.read.parse.events import KILLED, Ending
from subagent_otel.read.parse.fields import Json, label

# By detail, values of `apiError` and of a result's `terminal_reason`.
_CODES = {
    "usage_limit": "usage_limit_reached model_requires_usage_credits long_context_credits_required "
    "consent_unanswered no_allowed_fallback model_substitution_disabled",
    "connection": "connection_failed request_timeout stream_idle_timeout no_response "
    "computer_slept unexpected_response",
    "auth": "no_credential token_revoked provider_credentials gateway_signin_required gateway_session_expired "
    "api_key_auth_disabled org_disabled_credential invalid_credential_header stored_login_refused request_forbidden "
    "oauth_refresh_store_refused named_profile_unusable login_replaces_organization_sign_in",
    "context_overflow": "prompt_too_long autocompact_thrashing request_too_large message_over_context_limit "
    "blocking_limit rapid_refill_breaker",
    "malformed_reply": "malformed_tool_use_exhausted empty_completion",
    # No retry mends a certificate, so these are not `connection`.
    "": "tls_untrusted_ca tls_cert_signature_failure tls_cert_invalid client_certificate network_edge_blocked "
    "gateway_content_type check_refused_on_route",
}
_DETAIL_BY_CODE = {code: detail for detail, codes in _CODES.items() for code in codes.split()}
# By detail, how the text begins after any `API Error: `.
_OPENINGS = {
    "usage_limit": r"You['\u2019]ve (hit|reached) your|You['\u2019]re out of (extra )?usage|Your org is out of usage"
    r"|Your seat type doesn|Your usage allocation|Your group['\u2019]s usage limit|Usage is paused"
    r"|This service is disabled for your org"
    r"|This request exceeds your group|(Usage credits|Extra usage is) required|No response requested\."
    r"|(Claude( AI)? usage|5-hour|Session|Weekly|Opus|Opus weekly|Sonnet|Fable|Usage|Spending) (limit|cap) reached"
    r"|Limit reached|[\w .]{1,50} (requires|now uses) usage credits|400 .{0,120}You have reached your specified",
    "billing": r"Credit balance is too low|400 .{0,120}credit balance is too low",
    "auth": r"Failed to authenticate|Please run /login|Not logged in|Login expired|Invalid API key|Invalid auth token"
    r"|OAuth token|Your account does not have access|Could not resolve authentication method|Your apiKeyHelper"
    r"|Your organization has disabled|Your ANTHROPIC_API_KEY belongs to|400 .{0,120}This organization has been disabled"
    r"|AWS (credentials expired|authentication failed)",
    "context_overflow": r"Prompt is too long|Autocompact is thrashing|The model has reached its context window limit"
    r"|Error during compaction: Conversation too long|Request too large"
    r"|400 .{0,120}(prompt is too long|Input is too long|exceed context limit)",
    "output_limit": r"Claude's response exceeded the \d+ output token maximum",
    "": r"Unable to connect to API: (SSL|Self-signed) certificate",
    "connection": r"Request timed out|Connection (error|dropped|refused|lost|closed|to the API)|Unable to connect"
    r"|Can't reach the API|No internet route|Couldn't connect|The response (stopped arriving|stalled)"
    r"|Your computer went to sleep|Stream idle timeout|Response stalled|The socket connection|terminated",
    "malformed_reply": r"The model's tool call could not be parsed",
    "rate_limit": r"Rate limit reached|Server is temporarily limiting requests",
    "server_error": r"Repeated 529|Server error mid-response|Overloaded|[\w .]{1,50} is experiencing high load",
    "bad_request": r"There's an issue with the selected model|Image was too large|PDF too large",
}
_DETAIL_BY_ERROR = {
    "rate_limit": "rate_limit",
    "server_error": "server_error",
    "overloaded": "server_error",
    "billing_error": "billing",
    "account_on_hold": "billing",
    "authentication_failed": "auth",
    "oauth_org_not_allowed": "auth",
    "verification_required": "auth",
    "cloud_credential_error": "auth",
    "max_output_tokens": "output_limit",
    "model_not_found": "bad_request",
    "invalid_request": "bad_request",
}
_DETAIL_BY_STATUS = {
    401: "auth",
    402: "billing",
    403: "auth",
    408: "connection",
    413: "context_overflow",
    429: "rate_limit",
}
_POLICY_REFUSAL = r"/legal/aup|appears to violate our Usage Policy|has safety measures that flagged this message"
_RESET_TIME = r"(?:[A-Z][a-z]{2} \d{1,2}(?:, \d{4})?(?:,| at) )?\d{1,2}(?::\d\d)? ?[ap]m(?: \([A-Za-z_/+\d-]{1,40}\))?"


def death_on_line(row: Json) -> Ending:
    """Of the assistant line that stands for an error. A stream's keys are a transcript's in snake case."""
    message = row["message"]
    text = fields.text_of(message.get("content"))
    if text == "API Error: Request was aborted.":  # Somebody stopped it while it waited for a reply.
        return KILLED
    status = fields.count(row.get("apiErrorStatus") or row.get("api_error_status")) or 0
    if message.get("stop_reason") == "refusal":
        return Ending(Outcome.FAILED, "model_refusal", http_status=status, text=fields.excerpt(text))
    code = label(row.get("apiError") or row.get("api_error"))
    quota = fields.table(row.get("quotaLimits"))
    if quota.get("status") == "rejected":
        code = "usage_limit_reached"
    ending = death(text, code=code, error=label(row.get("error")) or code, status=status)
    if ending.detail == "usage_limit" and not ending.resets:
        return ending._replace(resets=_moment(quota.get("resetsAt")))
    return ending


def death_as_told(text: str) -> Ending:
    """Of what a parent is told: the error's text, and in newer versions its codes in brackets."""
    error = re.search(r"\(error type (\w+)", text)
    status = re.search(r"[( ]HTTP (\d{3})[,)]", text)
    return death(text, error=error[1] if error else "", status=int(status[1]) if status else 0)


def death(text: str, code: str = "", error: str = "", status: int = 0) -> Ending:
    words = re.sub(r"^(Please run /login · )?API Error( \([^()\s]+\))?: ", "", fields.excerpt(text))
    if not status and (
        given := re.match(r"(?:Request rejected \(|Failed to authenticate\. API Error: )?([45]\d\d)\b", words)
    ):
        status = int(given[1])
    if not status and re.search(_POLICY_REFUSAL, words):
        return Ending(Outcome.FAILED, "model_refusal", text=fields.excerpt(text))
    detail = _detail(words, code, error, status)
    return Ending(
        Outcome.FAILED,
        "api_error",
        detail=detail,
        http_status=status,
        resets=_resets(words) if detail == "usage_limit" else "",
        text=fields.excerpt(text),
    )


def is_an_api_error(code: str) -> bool:
    return code == "api_error" or code in _DETAIL_BY_CODE


def is_the_text_of_one(text: str) -> bool:
    return text.startswith("API Error") or any(re.match(opening, text) for opening in _OPENINGS.values())


def _detail(words: str, code: str, error: str, status: int) -> str:
    if code in _DETAIL_BY_CODE:
        return _DETAIL_BY_CODE[code]
    for detail, opening in _OPENINGS.items():
        if re.match(opening, words):
            return detail
    if status in (401, 403):  # Several of these are written as `invalid_request`.
        return "auth"
    return _DETAIL_BY_ERROR.get(error) or _detail_by_status(status)


def _detail_by_status(status: int) -> str:
    if status in _DETAIL_BY_STATUS:
        return _DETAIL_BY_STATUS[status]
    if status >= 500:
        return "server_error"
    if status >= 400:
        return "bad_request"
    return ""


def _resets(words: str) -> str:
    """Only what has the form of a time gets out."""
    if written := re.search(rf"(?:resets|will reset at) ({_RESET_TIME})", words):
        return written[1]
    if seconds := re.search(r"limit reached\|(\d{10})", words):
        return _moment(int(seconds[1]))
    return ""


def _moment(seconds: object) -> str:
    if time := fields.when((fields.count(seconds) or 0) * 1000):
        return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M UTC")
    return ""
