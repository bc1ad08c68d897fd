"""Tables as terminal text, HTML, LaTeX and CSV, in which users' text stays text."""

import csv
import html
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import NamedTuple

from coin_envs._support.files import FilePath, replacing

_LATEX_ESCAPES = str.maketrans(
    {letter: f"\\{letter}" for letter in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # In braces, these cannot be read as an option of the line break before them, or as a dash.
    | {letter: f"{{{letter}}}" for letter in "[]*-`"}
)


class Grid(NamedTuple):
    """The cells of a table. Its first `left` columns are aligned left, and the rest right."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    left: int = 1


class Report:
    """A result that prints as text, and shows as HTML in a notebook.

    A dataclass that derives from it passes `repr=False`.
    """

    def _report(self) -> Iterable[str | Grid]:
        """Return the lines of text and the tables, in order."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return report_text(self._report())

    def _repr_html_(self) -> str:
        return "".join(
            html_table(part.header, part.rows)
            if isinstance(part, Grid)
            else f'<p class="tex2jax_ignore mathjax_ignore">{html.escape(printable(part))}</p>'
            for part in self._report()
        )


def report_text(parts: Iterable[str | Grid]) -> str:
    """Write lines of text and tables, with an empty line after each table but the last."""
    return "\n".join(
        text_table(part.header, part.rows, left=part.left) + "\n"
        if isinstance(part, Grid)
        else printable(part)
        for part in parts
    ).rstrip()


def printable(text: object) -> str:
    """Return `text` with control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def plot_label(text: object) -> str:
    """Escape `text` so that matplotlib draws it as it is, and not as a formula."""
    return printable(text).replace("$", r"\$")


def latex_text(text: object) -> str:
    """Escape `text` so that pdflatex typesets it as it is, with Greek letters and signs."""
    from pylatexenc.latexencode import unicode_to_latex

    escaped = printable(text).translate(_LATEX_ESCAPES)
    options = {"replacement_latex_protection": "braces-all", "unknown_char_warning": False}
    return unicode_to_latex(escaped, non_ascii_only=True, **options)


def shortened(text: str, longest: int) -> str:
    """Cut the middle out of a text that is longer than `longest`. Paths differ at both ends."""
    head, tail = (longest - 3) // 2, (longest - 2) // 2
    return text if len(text) <= longest else f"{text[:head]}...{text[-tail:]}"


def short_paths(names: Sequence[str]) -> list[str]:
    """Cut each absolute path among the names to the fewest last parts that tell it from the others.

    A table or a figure then does not show where its author keeps files.
    """

    def tail(name: str, count: int) -> str:
        is_absolute = os.path.isabs(os.path.expanduser(name))
        return str(PurePath(*PurePath(name).parts[-count:])) if is_absolute else name

    def shortest(name: str) -> str:
        others, counts = set(names) - {name}, range(1, len(PurePath(name).parts))
        unique = (n for n in counts if all(tail(name, n) != tail(other, n) for other in others))
        return tail(name, next(unique, 0))

    return [shortest(name) for name in names]


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> str:
    """Write a plain table whose first `left` columns are aligned left and the rest right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    # The line under the header is ASCII, so that a table prints in any encoding.
    lines = box.Box(str(box.SIMPLE_HEAD).replace("─", "-"))
    table = Table(box=lines, show_edge=False, pad_edge=False, collapse_padding=True)
    for i, name in enumerate(header):
        table.add_column(Text(printable(name)), justify="left" if i < left else "right")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    out = io.StringIO()
    Console(file=out, width=100_000, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Write an HTML table. Its classes keep a notebook's MathJax from reading `$` as a formula."""

    def line(tag: str, cells: Sequence[object]) -> str:
        body = "".join(f"<{tag}>{html.escape(printable(cell))}</{tag}>" for cell in cells)
        return f"<tr>{body}</tr>"

    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><thead>{line("th", header)}</thead>'
        f"<tbody>{''.join(line('td', row) for row in rows)}</tbody></table>"
    )


def latex_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Write a `booktabs` table. Its cells are LaTeX already: pass names through `latex_text`."""
    head, *body = (" & ".join(cells) + r" \\" for cells in (header, *rows))
    begin = r"\begin{tabular}{l" + "r" * (len(header) - 1) + "}"
    lines = [begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def write_csv(path: FilePath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a UTF-8 CSV. Text that a spreadsheet would run as a formula gets a leading quote."""

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and (
            cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
        )
        return f"'{cell}" if risky else cell

    with replacing(path) as partial, open(partial, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([inert(cell) for cell in row] for row in (header, *rows))
