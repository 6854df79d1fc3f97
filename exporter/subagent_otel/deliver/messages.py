"""Alerts as one message that Slack or Teams accepts, with the facts beside it for programs."""

import re
from collections.abc import Sequence

from subagent_otel import text, urls
from subagent_otel.deliver.alerts import Alert

VERSION = 1
_LISTED = 20
_DETAILED = 500
_MAX_TEXT = 3900  # Slack splits a message of over 4,000 characters.
_TEAMS = (".logic.azure.com", ".logic.azure.us", ".powerplatform.com", ".powerplatform.us", ".webhook.office.com")


def message(alerts: Sequence[Alert], url: str) -> dict[str, object]:
    body = {
        "text": _slack_text(alerts),
        "unfurl_links": False,
        "version": VERSION,
        "count": len(alerts),
        "alerts": [alert._asdict() for alert in alerts[:_DETAILED]],
    }
    if (urls.split(url).hostname or "").endswith(_TEAMS):
        # Teams answers 202 to anything, and drops what has no card.
        card = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": _card(alerts)}
        body |= {"type": "message", "attachments": [card]}
    return body


def _slack_text(alerts: Sequence[Alert]) -> str:
    lines = [_heading(alerts), *map(_slack_line, alerts[:_LISTED])]
    while len(lines) > 2 and len("\n".join(lines)) > _MAX_TEXT:
        lines.pop()
    if more := len(alerts) - (len(lines) - 1):
        lines.append(f"and {more:,} more")
    return "\n".join(lines)


def _card(alerts: Sequence[Alert]) -> dict[str, object]:
    """Teams reads no markup in a `TextRun`, so a model's text stays text."""
    paragraphs: list[list[dict[str, object]]] = [[{"type": "TextRun", "text": _heading(alerts), "weight": "bolder"}]]
    for alert in alerts[:_LISTED]:
        words = text.harmless(f"{alert.summary}{_place(alert)}, {_cost(alert)}, trace ")
        trace: dict[str, object] = {"type": "TextRun", "text": alert.trace_id}
        if alert.trace_url:
            trace["selectAction"] = {"type": "Action.OpenUrl", "url": alert.trace_url}
        paragraphs.append([{"type": "TextRun", "text": words}, trace])
    if len(alerts) > _LISTED:
        paragraphs.append([{"type": "TextRun", "text": f"and {len(alerts) - _LISTED:,} more"}])
    return {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "RichTextBlock", "inlines": inlines} for inlines in paragraphs],
    }


def _heading(alerts: Sequence[Alert]) -> str:
    counts = []
    if lost := sum(alert.event == "lost" for alert in alerts):
        counts.append(f"{text.plural(lost, 'subagent')} lost")
    if warnings := len(alerts) - lost:
        counts.append(f"{text.plural(warnings, 'warning')} on running subagents")
    return f"Claude Code: {', '.join(counts)}"


def _place(alert: Alert) -> str:
    if alert.repository == "unknown":
        return ""
    return f" in {alert.repository}"


def _cost(alert: Alert) -> str:
    amount = text.cost(alert.cost_usd, alert.cost_complete)
    if alert.cost_usd is None:
        return amount
    return f"cost {amount}"


def _slack_line(alert: Alert) -> str:
    trace = alert.trace_id
    if alert.trace_url:
        trace = f"<{alert.trace_url.replace('&', '&amp;')}|{alert.trace_id}>"
    return f"• `{_inert(alert.summary)}`{_inert(_place(alert))}, {_cost(alert)}, trace {trace}"


def _inert(words: str) -> str:
    """A title is a model's text: in Slack it must not mention a channel, or become a link or markup."""
    escaped = text.harmless(words).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"(?<=:)(?=//)|(?<=@)(?=\w)|(?<=www)(?=\.)", "\u200b", escaped).replace("`", "'")
