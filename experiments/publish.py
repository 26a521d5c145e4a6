"""Draw the studies from results/, and rewrite their tables in docs/studies.md."""

import json
import re
from pathlib import Path

from matplotlib.figure import Figure

from dueling.cli import read_settings
from dueling.compare import figures
from dueling.compare.measures import Comparison
from dueling.compare.outcomes import EVALUATION_FILE, Outcome
from dueling.compare.report import markdown
from dueling.compare.tables import rows_by_game, rows_overall
from dueling.plots import finish
from dueling.scores import read_scores
from experiments.studies import STUDIES
from results.ship import RESULTS

PAGE = RESULTS.parent / "docs" / "studies.md"
MOST_CURVES = 4


def read_study(name: str) -> Comparison:
    outcomes = []
    for variant, run, flags in STUDIES[name].runs():
        folder, settings = RESULTS / name / run, read_settings({}, flags.split())
        final = json.loads((folder / EVALUATION_FILE).read_bytes())
        results = read_scores(folder), final["steps"], final["scores"]
        outcomes.append(Outcome(variant, settings, folder, *results, failure=None))
    return Comparison(outcomes)


def tables(name: str, study: Comparison) -> list[str]:
    if not (columns := STUDIES[name].columns):
        return []
    by_game = [{c: row[c] for c in columns} for row in rows_by_game(study)]
    if len(study.tasks) == 1 or len(study.variants) == 1:
        return [markdown(by_game)]
    return [markdown(by_game), markdown(list(rows_overall(study)))]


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
    """Each study that has a pair of markers on the page gets its tables between them."""

    def renew(markers: re.Match[str]) -> str:
        study = read_study(name := markers["name"])
        as_curves = len(study.variants) <= MOST_CURVES
        figure = figures.curves(study, "steps") if as_curves else dots(study)
        finish(figure, images / f"study-{name}.png", by_steps=as_curves)
        return "\n\n".join([f"<!-- {name} -->", *tables(name, study), "<!-- end -->"])

    text = re.sub(r"(?s)<!-- (?P<name>\S+) -->.*?<!-- end -->", renew, PAGE.read_text("utf-8"))
    PAGE.write_text(text, encoding="utf-8")
