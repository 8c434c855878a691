"""One HTTP exchange with a server.

It is on urllib3, which takes a third of the `openai` client's CPU time for a call.
"""

import json
import os
import ssl
import urllib.request
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

import certifi
import urllib3

from jc_envs import UsageError
from jc_envs._util.keys import holds_a_key, without_keys

from ..settings import ModelSettings
from .quirks import HOSTED_PROVIDERS

_OPENAI_KEY = "OPENAI_API_KEY"
_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_REDIRECTS_ONLY = urllib3.Retry(
    total=3,
    connect=False,
    read=False,
    other=0,
    respect_retry_after_header=False,
    remove_headers_on_redirect=["Authorization", *_ACCOUNT],  # Only on the way to another host.
)


class Transport:
    """Holds no key: each process reads its own from the environment.

    Args:
        settings: The address, and the variable that holds its key.
        key_flag: How a user names that variable, for messages.

    Attributes:
        provider: The host, if it is a hosted provider's, and otherwise an empty text.
    """

    def __init__(self, settings: ModelSettings, key_flag: str) -> None:
        self.url = settings.url
        self._key_flag = key_flag
        try:
            parts = urlsplit(self.url)
            sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            sound = False
        # The address is not quoted here, as it may hold a secret.
        if not sound:
            raise UsageError(
                "The server's address is not a URL. Write it as in "
                "--base-url http://localhost:8000/v1."
            )
        if "@" in parts.netloc or parts.query:
            raise UsageError(
                "The server's address holds a password or a query, which would end up in logs. "
                f"Leave that out of --base-url, and give the key with {key_flag}."
            )
        self.name = f"The server at {parts.netloc}"
        hosted = parts.scheme == "https" and parts.hostname in HOSTED_PROVIDERS
        self.provider = str(parts.hostname) if hosted else ""
        users_default = os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/")
        self._is_openai = self.provider == "api.openai.com" or self.url == users_default
        self._named = settings.api_key_env
        self._variable = self._named or (_OPENAI_KEY if self._is_openai else None)
        if self._named:
            _check_variable_name(self._named, key_flag)
            holds_a_key(self._named)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._named:  # A worker in another process must mask the key too.
            holds_a_key(self._named)

    @property
    def key_advice(self) -> str:
        if self._variable:
            return f"Put a valid key in {self._variable}, or name another with {self._key_flag}."
        return (
            f"It was sent no key. Put its key in an environment variable, and name that with "
            f"{self._key_flag}. {_OPENAI_KEY} goes only to OpenAI, or to OPENAI_BASE_URL."
        )

    def key(self) -> str:
        key = os.environ.get(self._variable, "").strip() if self._variable else ""
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{self._variable} holds a character that no key has. Set it again.")
        if not key and self._named:
            raise UsageError(
                f"{self._key_flag} names the environment variable {self._named}, which is not set."
            )
        if not key and self.provider == "api.openai.com":
            raise UsageError(
                f"Set {_OPENAI_KEY} to use OpenAI's API, or give your own server's --base-url."
            )
        return key

    def send(self, url: str, body: Any, timeout: float) -> urllib3.BaseHTTPResponse:
        """POST `body`, or GET if it is None. `timeout` is for each read."""
        headers = {"Authorization": f"Bearer {self.key() or 'none'}"}
        if self._is_openai:
            headers |= {name: os.environ[v] for name, v in _ACCOUNT.items() if os.environ.get(v)}
        headers["Content-Type"] = headers["Accept"] = "application/json"
        return _pool(self.url).request(
            "GET" if body is None else "POST",
            url,
            body=None if body is None else json.dumps(body).encode(),
            headers=headers,
            timeout=urllib3.Timeout(connect=min(timeout, 10), read=timeout),
            retries=_REDIRECTS_ONLY,
        )


def _check_variable_name(name: str, key_flag: str) -> None:
    """Users paste the key itself here, so a name that looks like one is not quoted."""
    if name not in os.environ and (not name.isidentifier() or without_keys(name) != name):
        raise UsageError(
            f"{key_flag} takes the name of an environment variable, such as MY_SERVER_KEY, and "
            "not the key itself."
        )


@lru_cache(maxsize=8)
def _pool(url: str) -> urllib3.PoolManager:
    parts = urlsplit(url)
    options: dict[str, Any] = {"maxsize": 1024}
    if parts.scheme == "https":
        options["ssl_context"] = ssl.create_default_context()
        options["ssl_context"].load_verify_locations(certifi.where())
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(parts.netloc):
        return urllib3.PoolManager(**options)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if login := urllib3.util.parse_url(proxy).auth:
        options["proxy_headers"] = urllib3.make_headers(proxy_basic_auth=unquote(login))
    return urllib3.ProxyManager(proxy, **options)


# A forked child must not share its parent's sockets.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
