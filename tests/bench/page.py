"""Turns what the benchmark has printed into the tables and the chart of docs/performance.md."""

import math
import re
from dataclasses import dataclass, field
from xml.sax.saxutils import escape

from rig.common import ROOT

from .contenders import is_peer
from .rows import ROWS

PAGE, CHART = ROOT / "docs/performance.md", ROOT / "docs/speed.svg"
NAME_COLUMNS, FIGURE_COLUMN = (15, 11, 15), 10
CHARTED = ["P1", "P2", "P3", "P4", "P5", "P6", "P7", "P8", "P9", "P10", "P11", "P12"]


@dataclass
class Figures:
    name: str
    seconds: str  # with > before it for a run that was cut off
    cpu: str
    memory: str
    requests: str
    busy: str

    def __float__(self):
        return float(self.seconds.lstrip(">"))

    def __str__(self):
        return self.seconds + (f" ({self.cpu})" if self.cpu else "")


@dataclass
class Line:
    row: str
    link: str
    contenders: list = field(default_factory=list)

    @property
    def title(self):
        return next(row.title for row in ROWS if row.name == self.row)

    @property
    def best_peer(self):
        """Where mounts compete, s5cmd is only a yardstick."""
        names = {one.name for one in self.contenders}
        left_out = {"s5cmd"} if "s3fs" in names else set()
        peers = [one for one in self.contenders if is_peer(one.name) and one.name not in left_out]
        return min(peers, key=float, default=None)

    @property
    def ratio(self):
        return float(self.best_peer) / float(self.contenders[0])

    @property
    def ratio_text(self):
        more = ">" * self.best_peer.seconds.startswith(">")
        return more + f"{self.ratio:.{0 if self.ratio >= 10 else 1 if self.ratio >= 2.2 else 2}f}x"


def read(text):
    widths = [*NAME_COLUMNS, *[FIGURE_COLUMN] * 5]
    cells = re.compile("".join(f"(.{{{width}}})" for width in widths))
    names, lines = {row.name for row in ROWS}, {}
    for found in filter(None, map(cells.match, text.splitlines())):
        row, link, *figures = map(str.strip, found.groups())
        if row in names:
            link = link.replace(" https", ", TLS").removesuffix(" http")
            lines.setdefault((row, link), Line(row, link)).contenders.append(Figures(*figures))
    order = [row.name for row in ROWS]
    return sorted(lines.values(), key=lambda line: order.index(line.row))


def table(lines):
    text = ["| Row | Work | Link | hourfs | MiB | Machine | Others | Ratio |", "|---" * 8 + "|"]
    for line, before in zip(lines, [None, *lines]):
        ours, *others = line.contenders
        again = before and before.row == line.row
        cells = ["", ""] if again else [line.row, line.title]
        cells += [line.link, str(ours), ours.memory, ours.busy]
        cells += ["; ".join(f"{one.name} {one}" for one in others)]
        cells += [f"**{line.ratio_text}**" if line.best_peer else ""]
        text.append(f"| {' | '.join(cells)} |")
    return "\n".join(text)


def chart(lines):
    """A bar for each target's row, from 1x, on a scale of doublings."""
    shown = {line.row: line for line in lines if line.row in CHARTED and "TLS" not in line.link}
    left, step, height = 500, 64, 24 * len(shown) + 44
    svg = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + 6 * step}" height="{height}" '
        'font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>'
    ]
    for power in range(6):
        x = left + power * step
        svg.append(f'<path d="M{x} 26V{height - 10}" stroke="{"#ddd" if power else "#555"}"/>')
        svg.append(f'<text x="{x}" y="18" text-anchor="middle">{2**power}x</text>')
    for index, line in enumerate(shown[name] for name in CHARTED if name in shown):
        y, length = 34 + 24 * index, round(math.log2(line.ratio) * step)
        label = escape(f"{line.row} {line.title} ({line.link})")
        svg.append(f'<text x="{left - 12}" y="{y + 12}" text-anchor="end">{label}</text>')
        svg.append(f'<path d="M{left} {y}h{length}v16H{left}z" fill="#2a6fb0"/>')
        svg.append(
            f'<text x="{left + max(length, 0) + 6}" y="{y + 13}">{escape(line.ratio_text)}</text>'
        )
    return "\n".join([*svg, "</svg>\n"])


def publish(results):
    lines, text = read(results.read_text()), PAGE.read_text()
    chores = [line for line in lines if line.row.startswith(("S3-", "SFTP-"))]
    parts = {"targets": [line for line in lines if line not in chores], "chores": chores}
    for name, part in parts.items():
        mark = f"<!-- {name} -->"
        before, _, after = text.split(mark)
        text = f"{before}{mark}\n\n{table(part)}\n\n{mark}{after}"
    PAGE.write_text(text)
    CHART.write_text(chart(lines))
