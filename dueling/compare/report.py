"""Put a comparison on the screen, and in Markdown, CSV and pictures."""

import csv
import math
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dueling.compare import figures
from dueling.compare.measures import Comparison
from dueling.compare.outcomes import Outcome
from dueling.compare.statistics import Estimate
from dueling.compare.tables import ENOUGH_SEEDS, Row, rows_by_game, rows_overall
from dueling.files import replacing, write_atomically

REPORT_FILE = "report.md"


def write_report(outcomes: Sequence[Outcome], folder: Path) -> None:
    comparison = Comparison(outcomes)
    tables = {"games": list(rows_by_game(comparison)), "overall": list(rows_overall(comparison))}
    remarks = list(notes(comparison, outcomes[0]))
    page = ["# Comparison"]
    for name, rows in tables.items():
        show(rows)
        write_csv(rows, folder / f"{name}.csv")
        page.append(markdown(rows))
    print(*remarks, sep="\n")
    page.append("\n".join(f"- {escape(remark)}" for remark in remarks))
    page += [f"![{text}]({file})" for file, text in figures.draw(comparison, folder).items()]
    write_atomically(folder / REPORT_FILE, ("\n\n".join(page) + "\n").encode())
    print(f"The report is {folder / REPORT_FILE}, with its figures and CSV files beside it.")


def notes(comparison: Comparison, run: Outcome) -> Iterator[str]:
    settings = run.settings
    yield (
        f"Final score: the final weights in {settings.eval_games} fresh games, with ε "
        f"{settings.eval_epsilon:g}. Area: the mean height of the training curve."
    )
    yield "In brackets, 95% intervals: Student's t for a game, a stratified bootstrap over all."
    for env, task in comparison.tasks.items():
        ends = "the worst and the best run"
        if known := comparison.random_and_human(env):
            ends = f"random play ({known[0]:g}) and a human ({known[1]:g})"
        yield f"{env}: {task.protocol}. Normalized, 0 and 1 are {ends}."
    if (fewest := min(map(len, comparison.planned.values()))) < ENOUGH_SEEDS:
        yield f"Too few seeds to tell: {fewest}. Run again with --seeds {ENOUGH_SEEDS} or more."
    for failed in comparison.failed:
        yield f"FAILED, and missing from the scores: {failed.folder.name}. {failed.failure}"


def as_text(cell: str | float | Estimate) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Estimate):
        value, low, high = map(as_text, cell)
        return value if math.isnan(cell.low) else f"{value} [{low}, {high}]"
    if not math.isfinite(cell):
        return "never" if cell > 0 else "-"
    return f"{cell:,.0f}" if abs(cell) >= 100 else f"{round(cell, 2) + 0:.3g}"


def show(rows: Sequence[Row]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in rows[0]:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(as_text(cell)) for cell in row.values()))
    Console(width=None if sys.stdout.isatty() else 1_000).print("", table, "")


def escape(text: str) -> str:
    return re.sub(r"([\\|*_`<$\[])", r"\\\1", " ".join(text.split()))


def markdown(rows: Sequence[Row]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0])]
    for row in rows:
        lines.append([escape(c) if isinstance(c, str) else as_text(c) for c in row.values()])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def write_csv(rows: Sequence[Row], path: Path) -> None:
    """An interval's ends get columns of their own, and what is unknown is left empty."""
    flat = []
    for row in rows:
        cells: dict[str, str | float] = {}
        for name, cell in row.items():
            if isinstance(cell, Estimate):
                cells |= zip((name, f"{name} low", f"{name} high"), cell, strict=True)
            else:
                cells[name] = cell
        flat.append({n: c if isinstance(c, str) else plain(c) for n, c in cells.items()})
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(flat[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(flat)


def plain(number: float) -> str:
    return "" if math.isnan(number) else f"{number:.9g}"
