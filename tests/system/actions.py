"""Drives targets/actions.c."""
import os
from pathlib import Path

from support import build, folded, under


def job(letters):
    return build("actions.c"), letters


def server():
    os.mkfifo("requests")
    os.mkfifo("replies")
    return build("actions.c")


def request(letter):
    """A line for sh that returns once the server has acted."""
    return f"printf {letter} >requests && read reply <replies"


def ask(letter):
    return "shell " + request(letter)


def value(path, *names):
    return under(folded(path), *names)[0]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[1].split()[0] in "RSD"
    except (FileNotFoundError, ProcessLookupError):
        return False
