"""The real command, killed in the middle of its work."""

import csv
import json
import threading
import urllib.request
from urllib.parse import urlsplit

import pytest

from tests.web.label.conftest import COLOURS, colour_of, launched

CLASSES = f"--classes={','.join(COLOURS)}"


def call(address, path, body=None):
    site, token = address.split("?token=")
    data = body and json.dumps(body).encode()
    headers = {"Content-Type": "application/json", "Cookie": f"tagkd_{urlsplit(site).port}={token}"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(site + path, data, headers)) as response:
        return response.read().decode()


@pytest.mark.faults
def test_every_confirmed_label_survives_a_kill(folder):
    confirmed, enough = {}, threading.Event()

    def label(address):
        try:
            while queue := json.loads(call(address, "api/state"))["queue"]:
                # Each colour gets the next one's name, which the tags cannot have taught.
                answer = (list(COLOURS).index(colour_of(queue[0]["name"])) + 1) % 3
                call(address, "api/answer", {"photo": queue[0]["id"], "answer": answer + 1})
                confirmed[f"./{queue[0]['name']}"] = list(COLOURS)[answer]
                if len(confirmed) >= 30:
                    enough.set()
        except Exception:  # The server is gone, at whatever point of a request.
            pass
        enough.set()

    with launched(folder, CLASSES) as (process, address):
        tabs = [threading.Thread(target=label, args=(address,)) for _ in range(2)]
        for tab in tabs:
            tab.start()
        enough.wait(120)
        process.kill()
        for tab in tabs:
            tab.join()
    with launched(folder, CLASSES) as (process, address):
        rows = list(csv.DictReader(call(address, "export/predictions.csv").splitlines()))
        process.terminate()
        assert process.wait(30) == 0
    own = {row["file_name"]: row["label"] for row in rows if row["labelled_by"] == "person"}
    assert 30 <= len(confirmed) < 60 and confirmed.items() <= own.items()
    names = {colour_of(name): label for name, label in confirmed.items()}
    assert sum(row["label"] == names[colour_of(row["file_name"])] for row in rows) >= 57
