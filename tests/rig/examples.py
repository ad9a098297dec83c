"""Reads the examples out of the README, the docs and the man pages that the build made."""

import re
from dataclasses import dataclass

from .common import BUILD, ROOT

# The commands of these pages measure, or change the machine.
LEFT_OUT = {"performance.md", "install.md"}
ROFF = {r"\-": "-", r"\(aq": "'", r"\(ga": "`", r"\(ti": "~", r"\(ha": "^", r"\&": "", r"\e": "\\"}


@dataclass
class Example:
    name: str
    commands: list  # of (command, the output that the page shows or None)


def _script(text):
    lines = re.sub(r"\\\n\s*", "", text).splitlines()
    bare = (re.sub(r"(^|\s+)# .*", "", line).strip() for line in lines)
    return [(line, None) for line in bare if line]


def _console(text):
    return [tuple(step.split("\n", 1)) for step in re.split(r"^\$ ", text, flags=re.M)[1:]]


def _blocks(page):
    text = page.read_text()
    if page.suffix == ".md":
        for kind, block in re.findall(r"^ *```(sh|console)\n(.*?)```", text, re.M | re.S):
            yield _script(block) if kind == "sh" else _console(block)
    else:
        section = text.partition(".SH EXAMPLES\n")[2].partition("\n.SH ")[0]
        for block in re.findall(r"^\.EX\n(.*?)^\.EE", section, re.M | re.S):
            yield _script(re.sub(r"\\(\(..|.)", lambda escape: ROFF[escape[0]], block))


def examples():
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    pages += sorted(BUILD.glob("packaging/man?/*"))
    return [
        Example(f"{page.name}-{number}", commands)
        for page in pages
        if page.name not in LEFT_OUT
        for number, commands in enumerate(_blocks(page), 1)
    ]
