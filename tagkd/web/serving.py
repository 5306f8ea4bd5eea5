"""Listens at an address, and serves a page there until it is stopped."""

import contextlib
import gc
import logging
import os
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from typing import Any

import flask
import threadpoolctl
import waitress

from tagkd.core.console import log
from tagkd.core.errors import UserError, require
from tagkd.web import guards, routes
from tagkd.web.address import Address

_SHORTEST_TOKEN = 16


def access_for(address: Address) -> guards.Access:
    """The token is `$TAGKD_TOKEN`, or else a new one."""
    token = os.environ.get("TAGKD_TOKEN", "")
    strong = len(token) >= _SHORTEST_TOKEN and token.isascii() and token.replace("-", "").isalnum()
    require(not token or strong, f"$TAGKD_TOKEN needs {_SHORTEST_TOKEN} or more letters and digits")
    names = (address.host, socket.gethostname(), *address.allow_hosts)
    return guards.Access(token or secrets.token_hex(16), [name.lower() for name in names])


def _listen(host: str, port: int) -> socket.socket:
    require(0 <= port < 2**16, f"--port must be from 0 to 65535, not {port}")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UserError(f"cannot listen on {host}, port {port} ({cause}); see --port") from error


def _url(host: str, port: int, token: str) -> str:
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}/?token={token}"


def _open_browser(url: str) -> None:
    """Without a desktop, Python would start a text browser in the terminal, so it is not asked."""
    has_desktop = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if has_desktop or sys.platform in ("darwin", "win32"):
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def create_server(app: flask.Flask, listener: socket.socket) -> Any:
    """A server that is ready to `run`. It changes settings of the whole process."""
    # After each small product, BLAS's idle threads spin on the cores that XLA needs next.
    threadpoolctl.threadpool_limits(1, "blas")
    # After each read or write, a request waits this long for a thread that works meanwhile.
    sys.setswitchinterval(0.0005)
    # A full collection would stop every thread while it visits each photo's record.
    gc.freeze()
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A grid asks for many photos.
    return waitress.create_server(app, sockets=[listener], max_request_body_size=routes.MAX_UPLOAD)


def serve(
    address: Address,
    open_app: Callable[[guards.Access], contextlib.AbstractContextManager[flask.Flask]],
) -> None:
    """Serves a page until Ctrl-C or SIGTERM. Its address goes to standard output.

    `open_app` may be slow, so it is called only once the port is known to be free.
    """
    access = access_for(address)
    with _listen(address.host, address.port) as listener, open_app(access) as app:
        server = create_server(app, listener)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        log.info("the page is at this address, which is for you alone; Ctrl-C stops it")
        port = listener.getsockname()[1]
        print(_url(address.host, port, access.token), flush=True)
        if address.browser:
            _open_browser(_url(address.host, port, access.ticket))
        server.run()
