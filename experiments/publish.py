"""Draw the studies from results/, and rewrite their tables in docs/studies.md."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from matplotlib.figure import Figure

from dueling.cli import read_settings
from dueling.compare import figures
from dueling.compare.measures import Comparison
from dueling.compare.outcomes import EVALUATION_FILE, Outcome
from dueling.compare.report import markdown
from dueling.compare.tables import Row, rows_by_game, rows_overall
from dueling.plots import finish
from dueling.scores import read_scores
from experiments.studies import STUDIES
from results.ship import RESULTS

PAGE = RESULTS.parent / "docs" / "studies.md"
OF_GAMES = ("game", "variant", "final score", "area", "human-normalized")
COLUMNS = {
    "dueling-tiny": OF_GAMES,
    "dueling-dqn": OF_GAMES,
    "dueling-ddqn": OF_GAMES,
    "reference": ("variant", "final score", "target", "median steps"),
    "games": ("game", "final score", "human-normalized", "target", "median steps"),
    "ingredients": ("variant", "final score", "area"),
}


def read_study(name: str) -> Comparison:
    outcomes = []
    for variant, run, flags in STUDIES[name].runs():
        folder, settings = RESULTS / name / run, read_settings({}, flags.split())
        final = json.loads((folder / EVALUATION_FILE).read_bytes())
        results = read_scores(folder), final["steps"], final["scores"]
        outcomes.append(Outcome(variant, settings, folder, *results, failure=None))
    return Comparison(outcomes)


def table(rows: Iterable[Row], columns: Iterable[str]) -> str:
    return markdown([{column: row[column] for column in columns} for row in rows])


def published() -> list[str]:
    """The studies that have a place on the page."""
    return [name for name in STUDIES if f"<!-- {name} -->" in PAGE.read_text(encoding="utf-8")]


def page() -> str:
    """The page, with what stands between each study's two markers made anew."""
    text = PAGE.read_text(encoding="utf-8")
    for name in published():
        study = read_study(name)
        tables = [table(rows_by_game(study), COLUMNS[name])]
        if name.startswith("dueling"):
            tables.append(markdown(list(rows_overall(study))))
        before, _, after = re.split(rf"(?s)(?<=<!-- {name} -->)(.*?)(?=<!-- end -->)", text)
        text = "\n\n".join([before, *tables, after])
    return text


def dots(study: Comparison) -> Figure:
    """A row for each variant of one game, since a dozen curves could not be told apart."""
    (env,) = study.tasks
    figure, panels = figures.panels(2, 0.3 * len(study.variants), 0.9)
    order = sorted(study.variants, key=lambda v: study.values(study.area, v, env).mean())
    measures = {"area: the mean score along the way": study.area, "final score": study.final_score}
    for axes, (title, measure) in zip(panels, measures.items(), strict=True):
        for variant in order:
            values = study.values(measure, variant, env)
            colour = "C1" if variant == study.variants[0] else "C0"
            axes.plot(values, [variant] * len(values), "o", color=colour, alpha=0.45)
            axes.plot([values.mean()], [variant], "|", color=colour, markersize=14, mew=2.5)
        axes.axvline(study.values(measure, study.variants[0], env).mean(), color="C1", lw=0.8)
        axes.set_xlabel(title)
    panels[1].tick_params(labelleft=False)
    figure.suptitle(f"{env}: each seed, and their mean", size=10)
    return figure


def publish(images: Path) -> None:
    for name in published():
        study = read_study(name)
        figure = dots(study) if name == "ingredients" else figures.curves(study, "steps")
        finish(figure, images / f"study-{name}.png", by_steps=name != "ingredients")
    PAGE.write_text(page(), encoding="utf-8")
