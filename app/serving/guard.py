"""Decides which requests the live page answers."""

import hmac
import threading
import time
from urllib.parse import urlsplit

from bottle import BaseRequest, HTTPError, parse_auth

from .site import Site, is_loopback

# Nothing is loaded from elsewhere, no text can run as a script, and no other site can frame the page.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
OWN_HEADER = "X-Nilm-Page"

_OWN_KEY = f"HTTP_{OWN_HEADER.upper().replace('-', '_')}"  # as WSGI names it
_PAUSE_S = 1.0  # after a wrong password


class Guard:
    """Call it with each request. It raises the `HTTPError` that refuses one."""

    def __init__(self, site: Site) -> None:
        self._password, self._lock = site.password, threading.Lock()
        self._paused_until: dict[str, float] = {}  # by the address that gave a wrong password

    def __call__(self, request: BaseRequest) -> None:
        if self._password is None:
            _check_host(request)
        else:
            self._check_password(request, self._password)
        # A browser lets another site send this header only if we agree beforehand, which we never do.
        if request.method not in ("GET", "HEAD") and _OWN_KEY not in request.environ:
            raise HTTPError(403, "only the page itself may make changes")

    def _check_password(self, request: BaseRequest, password: str) -> None:
        """Any user name will do. One address gets one guess a second."""
        address, now = request.environ.get("REMOTE_ADDR", ""), time.monotonic()
        given = (parse_auth(request.environ.get("HTTP_AUTHORIZATION", "")) or (None, None))[1]
        with self._lock:
            self._paused_until = {each: until for each, until in self._paused_until.items() if until > now}
            if address in self._paused_until:
                raise HTTPError(429, "wait a second after a wrong password", Retry_After="1")
            if given is not None:
                if hmac.compare_digest(given.encode(), password.encode()):
                    return
                self._paused_until[address] = now + _PAUSE_S
        raise HTTPError(
            401, "the page needs its password", WWW_Authenticate='Basic realm="nilm-fpga", charset="UTF-8"'
        )


def _check_host(request: BaseRequest) -> None:
    """Another site could point its own name at this computer, and would then count as the page's origin."""
    try:
        host = urlsplit(f"//{request.environ.get('HTTP_HOST', '')}").hostname
    except ValueError:
        host = None
    if not is_loopback(host):
        raise HTTPError(403, "without a password, the page answers only to localhost")
