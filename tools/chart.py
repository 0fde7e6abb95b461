"""Draws the benchmark as an SVG bar chart: for each job, the other tool's time above wheelfix's."""

from collections.abc import Sequence
from html import escape

WIDTH, BAR, ROW = 420, 16, 70


def chart(rows: Sequence[tuple[str, str, float, float]]) -> str:
    """Returns the SVG. Each row is (job, other tool's name, other tool's seconds, wheelfix's seconds)."""
    longest = max(theirs for _, _, theirs, _ in rows)
    shapes = []
    for index, (job, peer, theirs, ours) in enumerate(rows):
        top = 24 + index * ROW
        shapes.append(f'<text x="12" y="{top}" font-weight="bold">{escape(job)}</text>')
        bars = ((peer, theirs, "#9aa4ae", ""), ("wheelfix", ours, "#1f6feb", f", {theirs / ours:.1f} times as fast"))
        for line, (name, seconds, colour, remark) in enumerate(bars):
            y, width = top + 7 + line * (BAR + 3), WIDTH * seconds / longest
            shapes += [
                f'<text x="162" y="{y + 12}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="170" y="{y}" width="{width:.0f}" height="{BAR}" fill="{colour}"/>',
                f'<text x="{176 + width:.0f}" y="{y + 12}">{seconds:.1f} s{remark}</text>',
            ]
    size = f'width="{WIDTH + 240}" height="{len(rows) * ROW + 10}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([start, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
