"""One HTTP POST, for OTLP and for the webhook."""

import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime

import requests

from subagent_otel import __version__, urls
from subagent_otel.deliver.replies import TIMED_OUT, TLS_FAILED, UNREACHABLE, BackendReply, Status

_TO_CONNECT = 10.0


class Poster:
    """Keeps its connection. It follows no redirect, and takes no credentials from .netrc."""

    def __init__(self, url: str, headers: Mapping[str, str], read: Callable[[requests.Response], BackendReply]) -> None:
        self.session = requests.Session()
        self._url = url
        self._proxies = {"no_proxy": urls.split(url).hostname or ""} if urls.is_loopback(url) else None
        self._headers = {"user-agent": f"subagent-otel/{__version__}", **headers}
        self._read = read

    def post(self, body: bytes, timeout: float) -> BackendReply:
        try:
            response = self.session.post(
                self._url,
                body,
                headers=self._headers,
                timeout=(min(timeout, _TO_CONNECT), timeout),
                proxies=self._proxies and dict(self._proxies),
                allow_redirects=False,
                auth=lambda request: request,
                verify=self.session.verify,  # Else requests would prefer REQUESTS_CA_BUNDLE.
            )
        except requests.exceptions.SSLError:
            return TLS_FAILED
        except requests.ConnectTimeout:
            return UNREACHABLE._replace(status=Status.FAILED)
        except requests.Timeout:
            return TIMED_OUT
        except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            return UNREACHABLE
        except (OSError, ValueError):
            return BackendReply(
                Status.FAILED, "could not be asked", "Check its URL, the headers and the certificate files."
            )
        return self._read(response)


def retry_after(response: requests.Response) -> float | None:
    value = response.headers.get("retry-after", "").strip()
    try:
        if value.isdigit():
            return float(int(value))
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except (OverflowError, ValueError):
        return None
