"""Runs `record --listen` on loopback or a Unix socket, and asks it for pages."""
import http.client
import re
import socket
from pathlib import Path

from support import PATIENCE, TOOL, Process

TOKEN = "open+sesame/7919="


class Service(Process):
    def __init__(self, *arguments, listen=":0", token=TOKEN, **options):
        if token and not Path("token").exists():
            Path("token").touch(0o600)
            Path("token").write_text(token + "\n")
        super().__init__(TOOL, "record", "--listen", listen,
                         *(["--token-file", "token"] if token else []), *arguments, **options)
        self.token = token
        self.wait_for(lambda: "listening on" in self.err, "the endpoint")
        self.address = re.search(r"listening on (?:http://)?(\S+?)/?\n", self.err)[1]

    def connect(self):
        host, _, port = self.address.rpartition(":")
        client = socket.socket(socket.AF_INET if host else socket.AF_UNIX)
        client.settimeout(60 * PATIENCE)
        client.connect((host, int(port)) if host else self.address)
        return client

    def ask(self, path, method="GET", headers=None):
        """The response, with its content as `body`."""
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection = http.client.HTTPConnection("localhost")
        connection.sock = self.connect()
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def get(self, path):
        response = self.ask(path)
        assert response.status == 200, response.body
        return response.body

    def metrics(self):
        lines = self.get("/metrics").decode().splitlines()
        return {name: float(value) for name, value in
                (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))}
