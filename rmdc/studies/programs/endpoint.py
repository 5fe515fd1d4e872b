"""Requests to an OpenAI-compatible server that the user named, and to no other.

The `openai` client would also send what it finds in OPENAI_* variables, and follow redirects.
"""

import dataclasses
import email.utils
import http.client
import ipaddress
import json
import logging
import time
import urllib.parse
import urllib.request
from typing import Any

from rmdc.errors import InputError
from rmdc.evidence.tables import printable

LONGEST_REPLY = 2**20
TRIES = 4  # Of a request that the server is too busy for, or fails on.
LONGEST_WAIT = 60  # Seconds. A server that asks for more ends the command.
_TEMPORARY = (408, 429, 500, 502, 503, 504)
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Endpoint:
    """`url` is the API's base, which usually ends in /v1. An empty key sends none."""

    url: str
    model: str
    key: str = dataclasses.field(default="", repr=False)
    timeout: float = 120

    def __post_init__(self) -> None:
        # No message quotes the URL or the key: either may hold a secret.
        try:
            parts = urllib.parse.urlsplit(self.url)
            is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_url = False
        if not (is_url and _is_one_word(self.url)):
            raise InputError("the endpoint must be a URL, such as http://127.0.0.1:8080/v1")
        if "@" in parts.netloc:
            raise InputError("the endpoint's URL may not hold a password; use the key's variable")
        if not _is_one_word(self.key):
            raise InputError("the key holds a space, or a character that a header cannot carry")
        if self.key and parts.scheme == "http" and not _is_loopback(parts.hostname or ""):
            raise InputError("a key goes only over https, or to this machine; use an https URL")

    def complete(self, messages: list[dict[str, str]], name: str, schema: dict[str, Any]) -> str:
        """The reply's text. The server is asked to keep to the schema, but may not."""
        held = {"name": name, "strict": True, "schema": schema}
        body = {
            "model": self.model,
            "messages": messages,
            "response_format": {"type": "json_schema", "json_schema": held},
        }
        reply = self._post(json.dumps(body).encode())
        try:
            said = json.loads(reply)["choices"][0]["message"]
            content, refusal = said.get("content"), said.get("refusal")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            content = refusal = None
        if refusal:
            raise InputError(f"the model refused: {self.quoted(str(refusal))}")
        if not isinstance(content, str):
            raise InputError(f"the endpoint's reply holds no chat message: {self.quoted(reply)}")
        return content

    def quoted(self, text: str) -> str:
        """A server's words, made fit for a message. Servers echo keys."""
        for form in (self.key, json.dumps(self.key)[1:-1], self.key.replace("/", "\\/")):
            text = text.replace(form, "[key]") if form else text
        return printable(text[:300])

    def _post(self, body: bytes) -> str:
        parts = urllib.parse.urlsplit(self.url)
        path = parts.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        headers = {"Content-Type": "application/json", "User-Agent": "rmdc"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        request = urllib.request.Request(parts._replace(path=path).geturl(), body, headers)
        # A proxy sees a plain request whole, but only tunnels an encrypted one.
        proxies = {key: url for key, url in urllib.request.getproxies().items() if key == "https"}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies), _EveryStatus)
        for number in range(1, TRIES + 1):
            try:
                with opener.open(request, timeout=self.timeout) as response:
                    status, content = response.status, response.read(LONGEST_REPLY + 1)
            except (OSError, http.client.HTTPException, UnicodeError) as error:
                reason = self.quoted(str(getattr(error, "reason", error)))
                raise InputError(f"no reply from {parts.netloc}: {reason}") from None
            wait = _seconds(response.headers.get("Retry-After", "").strip(), 2 ** (number - 1))
            if status not in _TEMPORARY or number == TRIES or wait > LONGEST_WAIT:
                break
            _log.info("%s answered %d. Asking again in %.0f s.", parts.netloc, status, wait)
            time.sleep(wait)
        text = content.decode(errors="replace")
        if status in (401, 403):  # Their text often quotes a part of the key.
            why = "it refused the key" if self.key else "it wants a key; see --key_variable"
            raise InputError(f"{parts.netloc} answered {status}: {why}")
        if 300 <= status < 400:
            raise InputError(f"{parts.netloc} answered {status}, a redirect, which is not followed")
        if status != 200:
            raise InputError(f"{parts.netloc} answered {status}: {self.quoted(text)}")
        if len(content) > LONGEST_REPLY:
            raise InputError(f"{parts.netloc} sent more than {LONGEST_REPLY:,} bytes")
        return text


class _EveryStatus(urllib.request.HTTPErrorProcessor):
    """Hands back a response as it came. urllib's own handler would follow a redirect."""

    def http_response(self, request: Any, response: Any) -> Any:
        return response

    https_response = http_response


def _seconds(retry_after: str, otherwise: float) -> float:
    """The header holds a number of seconds, or a date."""
    try:
        if retry_after.isdecimal():
            return float(retry_after)
        return max(email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return otherwise


def _is_one_word(text: str) -> bool:
    return all("!" <= character <= "~" for character in text)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
