"""The one plot theme, and the frame in which every chart is drawn and shown."""

import io
import textwrap
import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
BLUE, RED, GREY = COLOURS[0], COLOURS[1], "#777777"
WIDTH = 8.6
_OTHER_SCRIPTS = {
    "Noto Sans CJK JP",
    "Hiragino Sans",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
    "Arial Unicode MS",
}
_STYLE: Any = dict(sns.axes_style("whitegrid")) | {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "font.size": 9.5,
    "font.family": ["DejaVu Sans", *sorted(_OTHER_SCRIPTS & set(fontManager.get_font_names()))],
    "legend.frameon": False,
    "legend.fontsize": 9,
    "text.parse_math": False,
    "date.converter": "concise",
}


def clipped(label: object, most: int = 34) -> str:
    """A label short enough for an axis. Its end is kept, since that is where names differ."""
    text = " ".join(str(label).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def _plotted(figure: Figure) -> str:
    """The mean of what each panel plots. nbval passes over images, but compares this text."""
    means = []
    for axes in figure.axes:
        values: list[Any] = [np.ravel(line.get_xydata()) for line in axes.lines]
        values += [
            [bar.get_width(), bar.get_height()] for bar in axes.patches if isinstance(bar, mpl.patches.Rectangle)
        ]
        # Only across: a beeswarm's dots are shaken up and down at random.
        values += [
            np.asarray(dots.get_offsets())[:, 0] for dots in axes.collections if isinstance(dots, PathCollection)
        ]
        if sum(map(len, values)):
            means.append(f"{np.ma.masked_invalid(np.abs(np.concatenate(values))).mean():.3f}")
    return ", ".join(means)


@contextmanager
def chart(title: str, panels: int = 1, columns: int = 2, height: float = 3.2) -> Iterator[list[Axes]]:
    """Panels to draw on, in rows of `height` inches. The figure is shown when the block ends."""
    columns = min(columns, panels)
    rows = -(-panels // columns)
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        # A script that no installed font covers is drawn as boxes; the tables still show it.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure((WIDTH, height * rows + 0.35), layout="constrained")
        figure.suptitle(textwrap.fill(title, 88), x=0.01, ha="left", weight="bold", size=11)
        yield [figure.add_subplot(rows, columns, number + 1) for number in range(panels)]
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=100, metadata={"Software": None})
    bundle = {"image/png": b64encode(image.getvalue()).decode(), "text/plain": f"Chart: {title} [{_plotted(figure)}]"}
    display(bundle, raw=True)
