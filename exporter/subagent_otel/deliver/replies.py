"""What the answer to one request means."""

from enum import Enum, auto

from subagent_otel.errors import Problem
from subagent_otel.frozen import Frozen

DEFAULT_TIMEOUT = 20.0
CREDENTIALS = "Check the credentials in OTEL_EXPORTER_OTLP_HEADERS, or under `headers` in the config file."
ADDRESS = "Check the endpoint and the protocol: OTLP is usually on port 4318 for HTTP and 4317 for gRPC."
LATER = "Check the backend, then run this again: what is owed will be sent."
SEE_ITS_LOG = "See its log for the reason."


class Status(Enum):
    TAKEN = auto()
    TOO_LARGE = auto()
    OVERLOADED = auto()  # Either too large or too often: gRPC has one code for both.
    INVALID = auto()  # It must not be sent again as it is.
    BUSY = auto()
    UNREACHABLE = auto()
    TIMED_OUT = auto()
    NOT_SERVED = auto()  # Nothing there takes this signal.
    ONLY_TRACES = auto()
    FAILED = auto()


class BackendReply(Frozen):
    status: Status
    what: str = ""  # What happened, in our own words: the backend's could repeat a credential.
    next_step: str = ""
    rejected: int = 0  # Of a request that was taken. OTLP forbids trying those again.
    wait: float | None = None  # How long the backend asks to be left alone.


TIMED_OUT = BackendReply(Status.TIMED_OUT, "did not answer in time", LATER)
UNREACHABLE = BackendReply(
    Status.UNREACHABLE, "cannot be reached", f"If it is still starting, run this again in a moment. {ADDRESS}"
)
TLS_FAILED = BackendReply(Status.FAILED, "failed at TLS", "Check http or https, and the `certificate` setting.")


class Undelivered(Problem):
    """Something was not sent, or not taken."""


class OnlyTraces(Undelivered):
    """The backend takes no metrics, and nobody said that it would. They stay owed, but that is no error."""
