"""What a page does to its process as it starts, while its other threads are already at work."""

import subprocess
import sys

# Each copy of a compiled module is new to the system's loader, as on a first import.
STARTS_WHILE_IMPORTING = """
import importlib.util, shutil, socket, threading
import flask, markupsafe._speedups as compiled
from tagkd.web import serving

def import_copies():
    for number in range(300):
        copy = shutil.copy(compiled.__file__, f"./{number}.so")
        importlib.util.module_from_spec(importlib.util.spec_from_file_location("_speedups", copy))

importing = threading.Thread(target=import_copies)
importing.start()
while importing.is_alive():
    serving.create_server(flask.Flask("page"), socket.create_server(("127.0.0.1", 0))).close()
print("started")
"""


def test_a_page_starts_while_another_thread_imports(tmp_path):
    command = [sys.executable, "-c", STARTS_WHILE_IMPORTING]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("started\n", "")
