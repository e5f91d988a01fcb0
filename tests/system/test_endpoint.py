"""record --listen. Every server here is the test's own, on loopback or a Unix socket."""
import gzip
import json
import os
import pty
import re
import select
import signal
import socket
import stat
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from endpoints import TOKEN, Service
from support import SOURCES, TOOL, Process, build, folded, go, memscope, spawn, under, until

pytestmark = pytest.mark.bpf

MODEL = 8000009
LIVE = 'memscope_live_bytes{kind="heap"}'
PATHS = ["/", "/metrics", "/debug/pprof/heap", "/debug/pprof/allocs"]


def serve(*arguments, **options):
    service = Service(*arguments, "--", build("growing.c"), **options)
    service.wait_for(lambda: service.metrics()[LIVE] > MODEL, "the model")
    return service


def scraped(service, path, metric):
    Path("scraped").write_bytes(service.get(path))
    memscope("export", "scraped", "folded", "stacks.txt", "--metric", metric)
    return folded("stacks.txt")


def is_closed(client):
    try:
        return bool(select.select([client], [], [], 0)[0]) and not client.recv(1 << 16)
    except ConnectionResetError:
        return True


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("sampling", [[], ["--sample-bytes", "1K"]], ids=["exact", "sampled"])
def test_allocations_add_up_from_the_start_across_periods(source, sampling):
    service = serve(*SOURCES[source], *sampling, "--every", "100ms", "--output", ".")
    first = scraped(service, "/debug/pprof/allocs", "alloc")
    periods = len(service.out.split())
    service.wait_for(lambda: len(service.out.split()) > periods + 2, "more periods")
    second = scraped(service, "/debug/pprof/allocs?gc=1", "alloc")
    assert under(first, "load_model")[0] == under(second, "load_model")[0] == MODEL
    assert under(first, "gather") < under(second, "gather")
    assert under(scraped(service, "/debug/pprof/heap", "live"), "load_model")[0] == MODEL
    assert b"load_model" in service.get("/")


def test_pprof_reads_what_go_would_serve(monkeypatch):
    monkeypatch.setenv("PPROF_TMPDIR", os.getcwd())
    service = serve()
    begun = time.time()
    url = f"http://{service.address}/debug/pprof/%s?token={TOKEN}"
    heap, allocs = (go("tool", "pprof", "-raw", url % name).decode() for name in ("heap", "allocs"))
    types = "alloc_objects/count alloc_space/bytes%s inuse_objects/count inuse_space/bytes%s\n"
    assert types % ("", "[dflt]") in heap and types % ("[dflt]", "") in allocs
    assert re.search(rf"\n +1 +{MODEL} +1 +{MODEL}:", heap)
    assert "Duration" not in heap and "pid:" not in heap

    change = scraped(service, "/debug/pprof/allocs?seconds=1", "alloc")
    assert under(change, "load_model")[0] == 0 < under(change, "drip")[0]
    facts = json.loads(memscope("export", "scraped", "json", "-").out)
    assert facts["start_unix_ns"] / 1e9 > begun and facts["duration_ns"] > 0.9e9
    service.popen.send_signal(signal.SIGTERM)
    service.finish(128 + signal.SIGTERM)
    assert not list(Path().glob("memscope*"))


def test_prometheus_scrapes_it():
    name = 'a "quoted" \\ name\n'
    service = serve("--service", name)
    subprocess.run(["promtool", "check", "metrics"], input=service.get("/metrics"), check=True)
    Path("prometheus.yml").write_text(json.dumps({"scrape_configs": [{
        "job_name": "memscope", "scrape_interval": "1s",
        "authorization": {"credentials_file": "token"},
        "static_configs": [{"targets": [service.address]}]}]}))
    server = Process("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                     "--web.listen-address=127.0.0.1:0")
    server.wait_for(lambda: "ready to receive" in server.err and "Listening on" in server.err,
                    "Prometheus")
    address = re.search(r'"Listening on" address=(\S+)', server.err)[1]

    def query(expression):
        """A scrape that takes longer than its interval leaves no value until the next."""
        found = []
        until(lambda: time.sleep(0.3) or found.extend(json.loads(subprocess.check_output(
            ["promtool", "query", "instant", "-o", "json", f"http://{address}", expression])))
            or found, "a scrape")
        return found[0]

    assert float(query(LIVE)["value"][1]) > MODEL
    assert query("memscope_info")["metric"]["service"] == name.replace("\n", "\\x0a")


def test_only_the_token_lets_one_in_and_only_to_read():
    service = serve()
    for path in [*PATHS, "/missing"]:
        for wrong in "", TOKEN[:-1], TOKEN + "=", TOKEN.upper(), "x" * 2000:
            assert service.ask(path, headers={"Authorization": "Bearer " + wrong}).status == 401
            assert service.ask(f"{path}?token={quote(wrong)}", headers={}).status == 401
        assert service.ask(path, headers={}).status == 401
    assert service.ask("/metrics", headers={"authorization": "bearer " + TOKEN}).status == 200
    for spelt in TOKEN, quote(TOKEN, safe=""):
        assert service.ask("/metrics?token=" + spelt, headers={}).status == 200
    assert service.ask("/metrics", "HEAD").status == 200
    assert service.ask("/metrics", "POST").status == 405
    assert service.ask("/debug/pprof/profile").status == 404
    for query in "seconds=x", "seconds=301", "debug=1":
        assert service.ask("/debug/pprof/heap?" + query).status == 400
    assert "sesame" not in service.out + service.err and b"sesame" not in service.get("/")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_token_file_as_editors_save_it(encoding):
    Path("token").write_bytes(f" {TOKEN} \r\n\r\n".encode(encoding))
    assert serve().ask("/metrics", headers={}).status == 401


@pytest.mark.parametrize("content", ["\n", "two secrets", "secret\nlines\n", "secret" * 200])
def test_a_bad_token_file_is_refused_and_not_quoted(content):
    Path("token").write_text(content)
    err = memscope("record", "--listen", ":0", "--token-file", "token", "--", "touch", "ran",
                   status=1).err
    assert "token" in err and "secret" not in err and not Path("ran").exists()


def test_a_token_is_made_only_for_a_terminal():
    assert "--token-file" in memscope("record", "--listen", ":0", "--", "true", status=1).err
    ours, theirs = pty.openpty()
    spawn([TOOL, "record", "--listen", ":0", "--", build("growing.c")], stderr=theirs)
    os.close(theirs)
    with open(ours, "rb") as terminal:
        line = terminal.readline().decode()
    port, query = re.search(r"http://127.0.0.1:(\d+)/(\?token=\w{32})", line).groups()
    for path, status in (query, b"200"), ("", b"401"):
        with socket.create_connection(("127.0.0.1", int(port))) as client:
            client.sendall(f"GET /metrics{path} HTTP/1.0\r\n\r\n".encode())
            assert client.recv(100).split()[1] == status


@pytest.mark.parametrize("address, warns", [
    ("0.0.0.0:0", True), ("[::]:0", True), (":0", False), ("localhost:0", False),
    ("127.1.2.3:0", False), ("[::1]:0", False), ("./socket", False)])
def test_an_address_beyond_loopback_gets_a_warning(address, warns):
    """The token file is missing, so it ends before it listens."""
    err = memscope("record", "--listen", address, "--token-file", "missing", "--", "true",
                   status=1).err
    assert ("plain HTTP" in err) == warns and "cannot read the token" in err


@pytest.mark.parametrize("words", [
    ["--listen", "8080"], ["--listen", ":65536"], ["--listen", "http://localhost:1"],
    ["--listen", "/" + "x" * 200], ["--token-file", "token"], ["--listen", ":0", "--every", "1s"]])
def test_bad_usage(words):
    assert "--listen" in memscope("record", *words, "--", "true", status=2).err


def test_a_unix_socket_is_its_owners_and_replaces_only_a_stale_one():
    Path("file").write_text("precious")
    memscope("record", "--listen", "./file", "--", "true", status=1)
    assert Path("file").read_text() == "precious"
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind("socket")
    service = serve(listen="./socket", token=None, umask=0,
                    env={**os.environ, "SUDO_UID": "1234", "SUDO_GID": "1234"})
    assert (stat.S_IMODE(os.stat("socket").st_mode), os.stat("socket").st_uid) == (0o600, 1234)
    assert "in use" in memscope("record", "--listen", "./socket", "--", "true", status=1).err
    service.get("/metrics")
    service.popen.send_signal(signal.SIGTERM)
    service.finish(128 + signal.SIGTERM)
    assert not Path("socket").exists()


def test_slow_many_and_malformed_requests_stall_nothing():
    service = serve("--every", "100ms", "--output", ".")
    for request in b"\xff\0nonsense\r\n\r\n", b"GET /" + b"x" * 40000, b"GET / HTTP/9.9\r\n\r\n":
        with service.connect() as client:
            client.sendall(request)
            until(lambda: is_closed(client), "a refusal")
    idle = [service.connect() for _ in range(200)]
    service.get("/metrics")
    assert 0 < sum(not is_closed(client) for client in idle) < 64

    def trickle():
        time.sleep(0.1)
        return is_closed(idle[-1]) or not idle[-1].send(b"G")

    periods = len(service.out.split())
    until(trickle, "the slow client to be cut off")
    assert len(service.out.split()) > periods

    waiting = [service.connect() for _ in range(9)]
    for client in waiting:
        client.sendall(f"GET /debug/pprof/heap?seconds=300&token={TOKEN} HTTP/1.0\r\n\r\n".encode())
    until(lambda: select.select(waiting, [], [], 0)[0], "one too many")
    assert service.get("/debug/pprof/heap")
    service.popen.send_signal(signal.SIGTERM)
    service.finish(128 + signal.SIGTERM)
    answers = [client.makefile("rb").read() for client in waiting]
    assert sum(b"too busy" in answer for answer in answers) == 1
    assert sum(b"has ended" in answer for answer in answers) == 8


@pytest.mark.parametrize("padding", [0, 150], ids=["many", "deep"])
def test_a_scrape_keeps_within_pyroscopes_limits(padding):
    service = Service("--", build("many_stacks.c"), padding)
    service.wait_for(lambda: "done" in service.out, "the stacks")
    stacks = scraped(service, "/debug/pprof/heap", "live")
    assert len(gzip.decompress(Path("scraped").read_bytes())) <= 4 << 20
    assert (len(stacks) == 16000) if not padding else (4000 < len(stacks) < 16000)
    assert sum(stack.bytes for stack in stacks) == service.metrics()[LIVE]
    kept = [stack.bytes for stack in stacks if "branch" in stack.frames]
    assert max(kept) == 100 + 19999 // 100 and min(kept) > 100
    assert under(stacks, "[smaller stacks]")[0]


def test_python_frames_are_told_apart_by_address_and_in_growth():
    Path("job.py").write_text("import time\n"
                              "kept, batch = [None] * 99999, []\n"
                              "def leak(n): kept[n] = b'x' * (1000 + n % 2)\n"
                              "def saw(n): batch[:] = [] if n % 50 == 0 else [b'x' * n * 999]\n"
                              "for n in range(99999):\n"
                              "    leak(n); saw(n % 200); time.sleep(0.002)\n")
    service = Service("--duration", "6s", "--output", "saved", "--", "/usr/bin/python3", "job.py")
    until(lambda: under(scraped(service, "/debug/pprof/heap", "alloc"), "saw")[0], "the loop")
    raw = go("tool", "pprof", "-raw", "scraped").decode()
    assert len(set(re.findall(r"(0x\w+) M=\d+ (?:leak|saw) ", raw))) == 2
    service.finish()
    memscope("export", "saved", "folded", "growth", "--metric", "growth")
    assert under(folded("growth"), "leak")[0] > 0 == under(folded("growth"), "saw")[0]
