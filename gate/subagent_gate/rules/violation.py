"""What a rule gives. The policy then says how much it matters."""

from subagent_gate.evidence import RunInContext
from subagent_otel.frozen import Frozen
from subagent_otel.model import Run, Spend


class Violation(Frozen):
    message: str
    about: RunInContext | None = None  # The subagent.
    remedy: str = ""  # Where the rule's own remedy does not fit.
    cause: str = ""  # One of the rule's causes.
    type: str = ""  # For a violation that is about an agent type, whichever run it names.
    lost_run: Run | None = None  # The loss behind it, which can be the main thread's.
    retryable: bool = False
    retry_spend: Spend | None = None  # Set if a later invocation made up for it: what that took.
    undecided: bool = False  # The input does not say whether the rule is broken, and the message says why.
    # The keys of lost runs whose own findings tell of the same trouble. Only the stricter of the two is reported.
    repeats_losses: tuple[str, ...] = ()
    remark_on_loss: str = ""  # What the loss's finding adds, if it is the one that is reported.
