"""Keeps other sites, and other people on the network, away from a person's photos."""

import dataclasses
import hmac
import ipaddress
import re

import flask
import werkzeug

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach `host`."""
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


@dataclasses.dataclass(frozen=True)
class Access:
    """Who may use the page. Without a token, it answers to loopback names alone."""

    token: str = ""
    hosts: tuple[str, ...] = ()  # With a token: names that it answers to, beside any address.

    def _knows(self, host: str) -> bool:
        name = re.sub(r":\d+$", "", host).lower()  # A tunnel may change the port.
        # A site can point its own name at this machine, but it cannot do that with an address.
        return is_loopback(name) or bool(self.token and (_address(name) or name in self.hosts))

    def _is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(), self.token.encode())

    def check(self) -> werkzeug.Response | None:
        """Refuses the current request, or trades the token in its address for a cookie."""
        request = flask.request
        host = request.headers.get("Host", "")
        if not self._knows(host):
            flask.abort(403, "this page does not answer to that host name")
        own = (f"http://{host}", f"https://{host}")
        foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if request.headers.get("Origin", own[0]) not in own or (foreign and request.path != "/"):
            flask.abort(403, "requests from other sites are refused")
        if not self.token:
            return None
        cookie = f"tagkd_{request.environ['SERVER_PORT']}"  # Ports share a host's cookies.
        if request.path == "/" and self._is_token(request.args.get("token", "")):
            response = flask.redirect("./")
            response.set_cookie(cookie, self.token, httponly=True, samesite="Lax")
            return response
        if not self._is_token(request.cookies.get(cookie, "")):
            flask.abort(403, "open the address with the token, which the server printed")
        return None


def add_headers(response: flask.Response) -> flask.Response:
    """Tells the browser to run only the page's own script, and to share nothing with others."""
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
