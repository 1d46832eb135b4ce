"""What the docs name exists: pages, headings, files, commands and flags."""

import re
import subprocess
from pathlib import Path

import pytest
import typer

from tradewind_services.main import app

ROOT = Path(__file__).parents[2]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)


def tracked(*patterns):
    listed = subprocess.check_output(["git", "ls-files", "-z", *patterns], cwd=ROOT, text=True)
    return [ROOT / name for name in listed.split("\0") if name]


@pytest.fixture(scope="module")
def pages():
    found = tracked("*.md", ":!tests/conformance")
    assert ROOT / "README.md" in found
    return {path: path.read_text() for path in found}


def anchors_of(text):
    headings = re.findall(r"^#+ (.*)$", FENCED.sub("", text), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere(pages):
    broken = []
    for path, text in pages.items():
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCED.sub("", text)):
            name, _, anchor = link.partition("#")
            target = (path.parent / name).resolve() if name else path
            if not target.exists() or (anchor and anchor not in anchors_of(pages[target])):
                broken.append(f"{path.name}: {link}")
    assert broken == []


def unknown_words(line):
    """Of a command line, a verb or the long flags that `tradewind` does not have."""
    command, words = typer.main.get_command(app), line.split()
    while words and hasattr(command, "commands") and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        if (verb := words.pop(0)) not in command.commands:
            return [verb]
        command = command.commands[verb]
    if hasattr(command, "commands"):
        return []
    known = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
    flags = re.findall(r"(?<![\w-])--[a-z][a-z-]*", " ".join(words))
    return [flag for flag in flags if flag not in {*known, "--help"}]


def test_commands_and_their_flags_exist(pages):
    assert unknown_words("dags fly") == ["fly"]
    assert unknown_words("dags list --output json --fast") == ["--fast"]
    wrong = []
    for path, text in pages.items():
        shell = "\n".join(body for kind, body in FENCED.findall(text) if kind in ("sh", "console"))
        lines = re.findall(r"^(?:\$ )?tradewind ([^#|;&\n]*)", shell.replace("\\\n", " "), re.M)
        for line in {*lines, *re.findall(r"`tradewind ([^`]+)`", text)}:
            wrong += [f"{path.name}: {word} in {line}" for word in unknown_words(line)]
    assert wrong == []
