"""Downloads, from a stand-in for the hub on loopback."""

import contextlib
import hashlib
import http.server
import json
import os
import subprocess
import sys
import threading

from tests.helpers import ROOT

COMMIT = "c" * 40
FILES = {"config.json": b"{}", "model.safetensors": bytes(3_000_000), "other.bin": bytes(9_000_000)}
PROGRAM = """
import sys
from tagkd.core import console, errors
from tagkd.models import hub

def progress(*arguments):
    bar = console.progress(*arguments)
    bars.append(bar)
    return bar

bars = []
hub.progress = progress
console.show_notices()
try:
    folder = hub.fetch("some/model", sys.argv[1:], ["absent.txt"])
    print(sorted(path.name for path in folder.iterdir()), [(bar.n, bar.total) for bar in bars])
except errors.UserError as error:
    print(error, file=sys.stderr)
"""


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        listing = [{"rfilename": name} for name in FILES]
        model = {"id": "some/model", "sha": COMMIT, "siblings": listing}
        content = FILES.get(self.path.rpartition("/")[2], json.dumps(model).encode())
        self.send_response(200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def hub_address():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def fetch(address, home, *files):
    settings = {"HF_ENDPOINT": address, "HF_HOME": str(home), "HF_HUB_CACHE": str(home / "hub")}
    command = [sys.executable, "-c", PROGRAM, *files]
    return subprocess.run(
        command, env=os.environ | settings, cwd=ROOT, capture_output=True, text=True, check=True
    )


def test_a_download_is_announced_and_counted_and_then_needs_no_network(tmp_path):
    with hub_address() as address:
        first = fetch(address, tmp_path, "config.json", "model.safetensors")
    (notice,) = first.stderr.splitlines()
    assert notice.startswith("downloading config.json, model.safetensors of some/model (3 MB)")
    assert first.stdout == "['config.json', 'model.safetensors'] [(3000002, 3000002)]\n"

    again = fetch(address, tmp_path, "model.safetensors")
    assert (again.stdout, again.stderr) == ("['config.json', 'model.safetensors'] []\n", "")
