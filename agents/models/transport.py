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

from .settings import HOSTED_URL, ModelSettings

_REDIRECTS_ONLY = urllib3.Retry(
    total=3, connect=False, read=False, other=0, respect_retry_after_header=False
)
_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class Transport:
    """Holds no key: each process reads its own from the environment."""

    def __init__(self, settings: ModelSettings) -> None:
        self.url = settings.url.rstrip("/")
        self._variable = settings.api_key_env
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
                f"Leave that out of --base-url, and put the key in {self._variable}."
            )
        self.name = f"The server at {parts.netloc}"

    def key(self) -> str:
        key = os.environ.get(self._variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{self._variable} holds a character that no key has. Set it again.")
        if not key and self.url == HOSTED_URL:
            raise UsageError(
                f"Set {self._variable} to use OpenAI's API, or give your own server's --base-url."
            )
        return key

    def send(self, url: str, body: Any, timeout: float) -> urllib3.BaseHTTPResponse:
        """POST `body`, or GET if it is None. `timeout` is for each read."""
        headers = {name: os.environ[key] for name, key in _ACCOUNT.items() if os.environ.get(key)}
        headers["Authorization"] = f"Bearer {self.key() or 'none'}"
        headers["Content-Type"] = headers["Accept"] = "application/json"
        return _pool(self.url).request(
            "GET" if body is None else "POST",
            url,
            body=None if body is None else json.dumps(body).encode(),
            headers=headers,
            timeout=urllib3.Timeout(connect=min(timeout, 10), read=timeout),
            retries=_REDIRECTS_ONLY,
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
