"""Draws the times of a benchmark as an SVG bar chart."""

from collections.abc import Mapping

from engines import OURS, Results, speedup

_COLOURS = ["#0b7a75", "#8d99a6", "#b4bdc7", "#d5dbe1"]
_BAR, _GAP, _LEFT, _LENGTH, _TOP = 14, 14, 100, 420, 52


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{words}</text>'


def _box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{_BAR - 2}" fill="{colour}"/>'


def draw(table: Mapping[str, Results]) -> str:
    """Each workload has its own scale, on which its slowest engine fills the width."""
    bold = ' font-weight="bold"'
    parts = [_text(_LEFT, 18, "Milliseconds for a training step. Shorter is better.", bold)]
    for i, engine in enumerate(next(iter(table.values()))):
        parts += [
            _box(_LEFT + 110 * i, 28, 12, _COLOURS[i]),
            _text(_LEFT + 110 * i + 17, 38, engine),
        ]
    y = _TOP
    for name, results in table.items():
        parts.append(_text(_LEFT - 10, y + 10, name, ' text-anchor="end"'))
        slowest = max(record["median_us"] for record in results.values())
        for colour, (engine, record) in zip(_COLOURS, results.items(), strict=False):
            width = _LENGTH * record["median_us"] / slowest
            label = f"{record['median_us'] / 1000:.3g}"
            if engine == OURS and len(results) > 1:
                label += f" ({speedup(results):.2f}x)"
            style = bold if engine == OURS else ""
            parts += [_box(_LEFT, y, width, colour), _text(_LEFT + width + 5, y + 10, label, style)]
            y += _BAR
        y += _GAP
    frame = f'viewBox="0 0 620 {y}" width="620" font-family="sans-serif" font-size="11" fill="#222"'
    ground = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', ground, *parts, "</svg>\n"]
    )
