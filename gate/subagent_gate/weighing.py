"""How much each violation matters under a policy: its severity, and whether it is forgiven."""

from collections import Counter
from collections.abc import Iterable, Sequence

from subagent_gate.evidence import Evidence, RunInContext
from subagent_gate.policy import Policy
from subagent_gate.recovery import Attempts
from subagent_gate.report import Severity, rounded_cost
from subagent_gate.rules.table import Rule
from subagent_gate.rules.violation import Violation
from subagent_gate.selectors import Selector, Subject, narrowest
from subagent_otel.causes import GUARD, LOSSES
from subagent_otel.frozen import Frozen
from subagent_otel.model import Spend
from subagent_otel.text import cost


class Weighed(Frozen):
    rule: Rule
    violation: Violation
    severity: Severity
    remarks: tuple[str, ...] = ()  # Sentences on why it has that severity.
    retry_cost: float | None = None

    @property
    def loss(self) -> RunInContext | None:
        """Set for a violation of one of the rules about lost subagents."""
        return self.violation.about if self.rule.name in LOSSES else None

    def remarked(self, remark: str) -> "Weighed":
        return self._replace(remarks=(*self.remarks, remark))

    def forgiven(self) -> "Weighed":
        return self._replace(severity=Severity.FORGIVEN)


def weigh(rule: Rule, violation: Violation, policy: Policy) -> Weighed:
    severities = map(policy.severity, _subjects(rule, violation, policy.severities))
    return Weighed(rule, violation, max(severities, key=lambda severity: severity.weight))


def _subjects(rule: Rule, violation: Violation, selectors: Iterable[Selector]) -> list[Subject]:
    """A run whose type is not certain is held against every type that it could have, and the strictest wins."""
    about = violation.about
    if about is None or violation.type:
        return [Subject(rule.name, violation.cause, type=violation.type)]
    if not about.type:
        types = ["", *(selector.type for selector in selectors)]
    elif about.run.only_counted:
        types = ["", about.type]
    else:
        types = [about.type]
    run = about.run
    return [Subject(rule.name, violation.cause or run.cause, run.detail, run.deliberate, type) for type in types]


def forgive(weighed: Sequence[Weighed], evidence: Evidence, policy: Policy) -> list[Weighed]:
    if policy.forgives_recovered and weighed:
        attempts = Attempts(evidence)
        weighed = [_forgiven_if_recovered(each, attempts) for each in weighed]
    return _tolerate(weighed, policy)


def _forgiven_if_recovered(weighed: Weighed, attempts: Attempts) -> Weighed:
    loss = weighed.loss
    if weighed.severity is Severity.OFF:
        return weighed
    if spend := weighed.violation.retry_spend:
        return _recovered(weighed, "A later invocation resumed the session and completed.", spend)
    if loss and attempts.is_recovered(loss):
        how = "follow-up" if attempts.is_follow_up(attempts.after(loss)[-1]) else "retry"
        return _recovered(weighed, f"A {how} completed its work.", attempts.spend_after(loss))
    return weighed


def _recovered(weighed: Weighed, remark: str, spend: Spend) -> Weighed:
    if spend.known_cost is not None:
        remark += f" Trying again cost {cost(spend.known_cost, spend.exact)}."
    return weighed.forgiven().remarked(remark)._replace(retry_cost=rounded_cost(spend))


def _tolerate(weighed: Sequence[Weighed], policy: Policy) -> list[Weighed]:
    """One error more than a selector tolerates, and none of them is forgiven."""
    selectors = [_tolerating(each, policy) for each in weighed]
    errors = Counter(selectors)
    result = []
    for each, selector in zip(weighed, selectors, strict=True):
        if selector:
            allowed = policy.tolerate[selector]
            each = each.remarked(
                f"The policy tolerates {allowed} of {selector}, and this session has {errors[selector]}."
            )
            if errors[selector] <= allowed:
                each = each.forgiven()
        result.append(each)
    return result


def _tolerating(weighed: Weighed, policy: Policy) -> Selector | None:
    if weighed.severity is not Severity.ERROR or weighed.violation.undecided:
        return None
    selectors = []
    for subject in _subjects(weighed.rule, weighed.violation, policy.tolerate):
        selector = narrowest(policy.tolerate, subject)
        if selector is None:
            return None
        selectors.append(selector)
    return min(selectors, key=lambda selector: policy.tolerate[selector])


def without_repeats(weighed: Sequence[Weighed], policy: Policy) -> list[Weighed]:
    """One trouble is one finding. A policy that lets a loss pass does not let pass another rule that it broke."""
    kept = dict(enumerate(weighed))
    places = {each.loss.run.key: place for place, each in kept.items() if each.loss}
    for place, each in enumerate(weighed):
        if each.severity is Severity.OFF:
            continue
        of_losses = [places[key] for key in each.violation.repeats_losses if places[key] in kept]
        prevailing = [other for other in of_losses if _prevails(kept[other], each, policy)]
        if prevailing:
            del kept[place]
            kept[prevailing[-1]] = kept[prevailing[-1]].remarked(each.violation.remark_on_loss)
        elif of_losses and not each.violation.undecided:
            del kept[of_losses[-1]]
    return list(kept.values())


def _prevails(loss: Weighed, repeat: Weighed, policy: Policy) -> bool:
    if loss.severity.weight >= repeat.severity.weight:
        return True
    # A selector such as lost.guard is about this very case: an agent that was stopped for breaking the limit.
    if not repeat.rule.guarded:
        return False
    causes = [repeat.rule.name]
    if repeat.rule.name != "max_cost":  # To deny launches does not bound it: the main thread can spend any amount.
        causes.append(GUARD)
    about_the_guard = [each for each in [*policy.severities, *policy.tolerate] if each.cause in causes]
    return all(narrowest(about_the_guard, subject) for subject in _subjects(loss.rule, loss.violation, []))
