"""Keeps other sites, and other people on this machine or the network, away from the photos."""

import hmac
import ipaddress
import re
import secrets
from collections.abc import Collection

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


def _is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


class Access:
    """Who may use the page: whoever has its token. That keeps out other users of this machine too.

    Args:
        token: It is printed in the page's address, and a browser then keeps it as a cookie.
        hosts: Names that the page answers to, beside any IP address and `localhost`.

    Attributes:
        ticket: Stands for the token once. It is for the command that opens the browser, whose
            arguments other users can see.
    """

    def __init__(self, token: str, hosts: Collection[str] = ()):
        self.token = token
        self.ticket = secrets.token_hex(16)
        self._hosts = hosts

    def _knows(self, host: str) -> bool:
        name = re.sub(r":\d+$", "", host).lower()  # A tunnel may change the port.
        # A site can point its own name at this machine, but it cannot do that with an address.
        return name == "localhost" or bool(_address(name)) or name in self._hosts

    def _admits(self, given: str) -> bool:
        """Whether `given` is the token, or is the ticket, which it then uses up."""
        if _is_same(given, self.ticket):
            self.ticket = secrets.token_hex(16)
            return True
        return _is_same(given, self.token)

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
        cookie = f"tagkd_{request.environ['SERVER_PORT']}"  # Ports share a host's cookies.
        if request.path == "/" and self._admits(request.args.get("token", "")):
            response = flask.redirect("./")
            response.set_cookie(cookie, self.token, httponly=True, samesite="Lax")
            return response
        if not _is_same(request.cookies.get(cookie, ""), self.token):
            flask.abort(403, "open the address with the token, which tagkd printed in the terminal")
        return None


def add_headers(response: flask.Response) -> flask.Response:
    """Tells the browser to run only the page's own script, and to share nothing with others."""
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
