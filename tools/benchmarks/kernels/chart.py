"""Draws the ratios in a Markdown table, such as run.py prints, on a logarithmic axis.

    python tools/benchmarks/kernels/chart.py < table.md > chart.svg

The first column names each row. Every column whose heading has the word "of" becomes a series.
"""

import math
import sys
from html import escape

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"]
TICKS = [0.125, 0.25, 0.5, 1, 2, 4, 8]
LEFT, RIGHT, ROW = 160, 680, 20


def across(ratio: float) -> float:
    share = math.log(ratio / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + min(max(share, 0), 1) * (RIGHT - LEFT), 1)


def text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y + 4}" text-anchor="{anchor}">{escape(words)}</text>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x}" cy="{y}" r="5" fill="{colour}" fill-opacity="0.85"/>'


def draw(heading: list[str], rows: list[list[str]]) -> str:
    columns = [at for at, name in enumerate(heading) if "of" in name.lower().split()]
    top = ROW * (len(columns) + 2)
    bottom = top + ROW * len(rows)
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for tick in TICKS:
        stroke = "black" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{across(tick)} {top - ROW / 2}V{bottom}" stroke="{stroke}"/>')
        parts.append(text(across(tick), bottom + ROW / 2, f"{tick}×", "middle"))
    for line, row in enumerate(rows):
        parts.append(text(LEFT - 12, top + ROW * line, row[0], "end"))
    for place, (column, colour) in enumerate(zip(columns, COLOURS, strict=False), 1):
        parts += [
            dot(LEFT, ROW * place, colour),
            text(LEFT + 12, ROW * place, heading[column], "start"),
        ]
        for line, row in enumerate(rows):
            if row[column]:
                parts.append(dot(across(float(row[column])), top + ROW * line, colour))
    size = f'width="{RIGHT + 30}" height="{bottom + 2 * ROW}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([start, *parts, "</svg>"])


def main() -> None:
    lines = [line.strip().strip("|") for line in sys.stdin if line.startswith("|")]
    heading, _, *rows = [[cell.strip(" `*") for cell in line.split("|")] for line in lines]
    print(draw(heading, rows))


if __name__ == "__main__":
    main()
