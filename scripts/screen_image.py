"""Draws a terminal screen, given as text with colour codes, as a small PNG.

Usage: python3 scripts/screen_image.py OUT.png < SCREEN
"""

from __future__ import annotations

import re
import sys
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

Color = tuple[int, int, int]

FONTS = Path("/usr/share/fonts/truetype/dejavu")
WIDTH, HEIGHT, SIZE, MARGIN = 9, 19, 15, 10
PAPER: Color = (22, 24, 29)
INK: Color = (222, 225, 230)
BASIC: list[Color] = [(0, 0, 0), (205, 49, 49), (13, 188, 121), (229, 229, 16), (36, 114, 200),
                      (188, 63, 188), (17, 168, 205), (229, 229, 229)]
# Terminals draw these to the cell's edges, which a font does not: (left, top, right, bottom).
RECTANGLES: dict[str, list[tuple[int, int, int, int]]] = {
    **{chr(0x2580 + n): [(0, HEIGHT - round(HEIGHT * n / 8), WIDTH, HEIGHT)] for n in range(1, 9)},
    "▏": [(0, 0, 1, HEIGHT)],
    "│": [(4, 0, 5, HEIGHT)],
    "─": [(0, 9, WIDTH, 10)],
    "━": [(0, 8, WIDTH, 11)],
    "┬": [(0, 9, WIDTH, 10), (4, 9, 5, HEIGHT)],
}


@dataclass(frozen=True)
class Style:
    ink: Color = INK
    paper: Color = PAPER
    bold: bool = False
    reverse: bool = False


def color_of(number: int) -> Color:
    if number < 16:
        return BASIC[number % 8]
    if number >= 232:
        grey = 8 + 10 * (number - 232)
        return grey, grey, grey
    red, green, blue = ((number - 16) // step % 6 for step in (36, 6, 1))
    return red and 55 + 40 * red, green and 55 + 40 * green, blue and 55 + 40 * blue


def restyle(style: Style, parameters: str) -> Style:
    codes = [int(code or 0) for code in parameters.split(";")]
    while codes:
        code = codes.pop(0)
        if code in (38, 48):
            color, codes = color_of(codes[1]), codes[2:]
        else:
            color = {39: INK, 49: PAPER}.get(code, BASIC[code % 10 % 8])
        if code == 0:
            style = Style()
        elif code in (1, 22):
            style = replace(style, bold=code == 1)
        elif code in (7, 27):
            style = replace(style, reverse=code == 7)
        elif code // 10 == 3:
            style = replace(style, ink=color)
        elif code // 10 == 4:
            style = replace(style, paper=color)
    return style


def cells_of(screen: str) -> list[tuple[int, int, str, Style]]:
    cells, style = [], Style()
    for y, line in enumerate(screen.splitlines()):
        x = 0
        for parameters, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if not character:
                style = restyle(style, parameters)
                continue
            cells.append((x, y, character, style))
            x += 2 if unicodedata.east_asian_width(character) in "WF" else 1
    return cells


def render(screen: str, path: Path, columns: int = 0) -> None:
    cells = cells_of(screen)
    columns = columns or max(x for x, *_ in cells) + 1
    size = (columns * WIDTH + 2 * MARGIN, len(screen.splitlines()) * HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, PAPER)
    draw = ImageDraw.Draw(image)
    fonts = [ImageFont.truetype(str(FONTS / f"DejaVuSansMono{weight}.ttf"), SIZE)
             for weight in ("", "-Bold")]
    for x, y, character, style in cells:
        ink, paper = (style.paper, style.ink) if style.reverse else (style.ink, style.paper)
        left, top = MARGIN + x * WIDTH, MARGIN + y * HEIGHT
        draw.rectangle((left, top, left + WIDTH - 1, top + HEIGHT - 1), paper)
        for x0, y0, x1, y1 in RECTANGLES.get(character, []):
            draw.rectangle((left + x0, top + y0, left + x1 - 1, top + y1 - 1), ink)
        if character not in RECTANGLES:
            draw.text((left, top), character, ink, fonts[style.bold])
    image.quantize(128, Image.FASTOCTREE, dither=Image.NONE).save(path, optimize=True)


if __name__ == "__main__":
    render(sys.stdin.read(), Path(sys.argv[1]))
