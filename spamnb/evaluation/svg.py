"""Draw a line chart as inline SVG. The page's style sheet gives the colours."""

from collections.abc import Iterable
from html import escape
from itertools import groupby
from typing import NamedTuple

_WIDTH, _HEIGHT = 480, 330
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 460, 12, 284


class Axis(NamedTuple):
    title: str
    start: float
    end: float
    ticks: dict[float, str]

    def fraction(self, value: float) -> float:
        """How far along a value lies. Those beyond an end are drawn at that end."""
        return min(max((value - self.start) / (self.end - self.start), 0), 1)


class Chart:
    def __init__(self, title: str, x: Axis, y: Axis) -> None:
        self._title, self._x_axis, self._y_axis = title, x, y
        self._shapes: list[str] = []
        for value, caption in x.ticks.items():
            self.vertical(value, "grid")
            self._text(caption, self._x(value), _BOTTOM + 17)
        for value, caption in y.ticks.items():
            self.line([(x.start, value), (x.end, value)], "grid")
            self._text(caption, _LEFT - 6, self._y(value) + 4, anchor="end")
        self._text(x.title, (_LEFT + _RIGHT) / 2, _HEIGHT - 8)
        self._text(y.title, -(_TOP + _BOTTOM) / 2, 14, angle=-90)

    def line(self, points: Iterable[tuple[float, float]], style: str) -> None:
        pixels = (f"{self._x(x):.1f},{self._y(y):.1f}" for x, y in points)
        path = " ".join(pixel for pixel, _ in groupby(pixels))
        self._shapes.append(f'<polyline class="{style}" points="{path}"/>')

    def vertical(self, x: float, style: str) -> None:
        self.line([(x, self._y_axis.start), (x, self._y_axis.end)], style)

    def dot(self, x: float, y: float) -> None:
        self._shapes.append(f'<circle cx="{self._x(x):.1f}" cy="{self._y(y):.1f}" r="4"/>')

    def markup(self) -> str:
        return (
            f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(self._title)}">'
            f'{"".join(self._shapes)}<rect x="{_LEFT}" y="{_TOP}" '
            f'width="{_RIGHT - _LEFT}" height="{_BOTTOM - _TOP}"/></svg>'
        )

    def _text(self, text: str, x: float, y: float, anchor: str = "middle", angle: int = 0) -> None:
        self._shapes.append(
            f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" transform="rotate({angle})">'
            f"{escape(text)}</text>"
        )

    def _x(self, value: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * self._x_axis.fraction(value)

    def _y(self, value: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * self._y_axis.fraction(value)
