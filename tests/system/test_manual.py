"""Keeps the man page, the docs and bash's completion in step with the program's own tables."""
import re
import subprocess

import pytest

from support import ROOT, TOOL, memscope

MAN = ROOT / "man/man8/memscope.8"


def options_in(text):
    """The labels of help's entries, as "-p, --pid PID"."""
    return set(re.findall(r"(?m)^  ((?:-\w, )?--[a-z-]+(?: [A-Z'][^ \n]*)?)(?:  |$)", text))


def commands():
    return re.findall(r"(?m)^  ([a-z]+(?: \S+)*)  ", memscope("help").out)


def help_of_commands():
    return [memscope("help", usage.split()[0]).out for usage in commands()]


def man_entries(section):
    """The tags of a section's .TP entries, as plain text."""
    body = re.search(rf"(?ms)^\.SH \"?{section}\"?$(.*?)^\.SH", MAN.read_text())[1]
    return [re.sub(r"\\f[BIR]|\\&", "", tag).replace(r"\-", "-").replace(r"\(aq", "'")
            for tag in re.findall(r"(?m)^\.TP\n(.*)", body)]


def complete(*words):
    script = (f"source {ROOT}/tools/memscope.bash; COMP_WORDS=(\"$@\"); COMP_CWORD=$(($# - 1)); "
              "_memscope; echo \"${COMPREPLY[@]}\"")
    return subprocess.check_output(["bash", "-c", script, "bash", TOOL, *words], text=True).split()


def test_the_man_page_has_the_options_of_help_and_no_others():
    options = options_in(memscope("--help").out)
    assert "-p, --pid PID" in options and set(man_entries("OPTIONS")) == options


def test_the_man_page_has_the_commands_and_their_options_and_no_others():
    assert "attach PID..." in commands() and man_entries("COMMANDS") == commands()
    assert set(man_entries("OPTIONS OF COMMANDS")) == options_in("".join(help_of_commands()))


def test_the_docs_have_every_command_and_option():
    page = (ROOT / "docs/commands.md").read_text().replace("\\|", "|")
    wanted = [*commands(), *options_in("".join(help_of_commands()))]
    assert [entry for entry in wanted if f"`{entry}`" not in page] == []


def test_the_limits_in_the_man_page_are_those_of_the_options():
    limits = re.findall(r"(?m)^\\fB(\S+)\\fR\t(\d+)(G?)$", MAN.read_text())
    assert len(limits) >= 7
    for option, number, unit in limits:
        most = int(number) << (30 if unit else 0)
        refusal = memscope("record", option.replace("\\", ""), most + 1, status=2).err
        assert refusal.endswith(f" to {most}\n")


def test_the_man_page_draws_no_warning():
    done = subprocess.run(["groff", "-man", "-t", "-ww", "-z", MAN], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_man_page_fits_80_columns():
    # man sets lines of 78 on a terminal of 80.
    done = subprocess.run(["groff", "-man", "-t", "-Tascii", "-P-cbou", "-rLL=78n", MAN],
                          capture_output=True, text=True, check=True)
    assert [line for line in done.stdout.splitlines() if len(line) > 80] == []
    assert done.stderr == ""


def test_help_fits_80_columns_and_ends_in_examples():
    usage = memscope("-h").out
    assert usage.split("\n\n")[-1].startswith("Examples:")
    text = usage + memscope("help").out + "".join(help_of_commands())
    assert [line for line in text.splitlines() if len(line) > 80] == []


def test_help_covers_record_and_the_form_for_a_saved_profile():
    assert memscope("help", "record").out == memscope("--help").out
    assert "\nmemscope table PROFILE WHAT [OPTION...]\n" in memscope("table", "--help").out


@pytest.mark.parametrize("words, offered", [
    (["re"], "record report"), (["--ev"], "--eval"), (["record", "--ev"], "--every"),
    (["table", "x", "--li"], "--line --lines"), (["report", "x", "--view", "=", "f"], "flat"),
    (["br"], "browse"), (["browse", "x", "--ow"], "--own"),
    (["help", "sl"], "sleep"), (["report", ""], ""),
])
def test_bash_completes(words, offered):
    assert complete(*words) == offered.split()


@pytest.mark.parametrize("words", [
    ["table", "x"], ["export", "x"], ["report", "x", "--metric"], ["report", "x", "--kind"],
    ["report", "x", "--view"], ["report", "x", "--frames"], ["table", "x", "--format"],
])
def test_bash_offers_the_values_that_the_program_takes(words):
    more = ["out"] if words[0] == "export" else []
    refusal = memscope(*words, "?", *more, status=2).err
    assert complete(*words, "") == re.split(", | or ", refusal.split("not one of ")[1].strip())
