"""Print the tables of docs/tasks.md from the scores in results/: `python -m experiments.tables`."""

from collections.abc import Iterable
from statistics import fmean, median

from dueling.scores import Game, first_to_reach, read_scores
from dueling.tasks import find_task
from experiments.runs import AGENTS, CLASSICS, SHAPES
from results.ship import RESULTS

EPISODES = range(100, 701, 100)


def runs(pattern: str) -> list[list[Game]]:
    return [read_scores(folder) for folder in sorted(RESULTS.glob(pattern))]


def mean_at(games: list[Game], episode: int) -> float:
    return fmean(game.score for game in games[episode - 100 : episode])


def solved(games: list[Game], env: str) -> bool:
    task = find_task(env)
    return bool(first_to_reach(games, task.target_score or 0, task.window))


def solved_in(group: list[list[Game]]) -> str:
    """As the report counts: episodes played, less 100."""
    counts = [len(games) - 100 if solved(games, "Banana") else float("inf") for games in group]
    each = ", ".join(f"{count:g}".replace("inf", "not solved") for count in counts)
    return f"{median(counts):g} ({each})" if len(counts) > 1 else each


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def heading(*cells: object) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def progress(group: list[list[Game]]) -> Iterable[str]:
    """Only while every seed is still playing, or the slower seeds would speak for all."""
    for episode in EPISODES:
        playing = all(len(games) >= episode for games in group)
        yield f"{fmean(mean_at(games, episode) for games in group):.2f}" if playing else ""


def main() -> None:
    heading("mean score at episode", *EPISODES, "solved in")
    patterns = {name: f"report-{agent}" for agent, name in AGENTS.items()} | {"default": "default"}
    for name, pattern in patterns.items():
        if group := runs(f"banana/{pattern}-*"):
            row(name, *progress(group), solved_in(group))

    heading("hidden", "solved in")
    for shape in SHAPES:
        row(shape, solved_in(runs(f"banana/shape-{shape.replace(' ', 'x')}-*")))

    heading("task", "threshold", "steps to it, by seed", "median seconds")
    for env in CLASSICS:
        if group := runs(f"classic/{env}-*"):
            steps = [f"{g[-1].steps:,}" if solved(g, env) else "not reached" for g in group]
            seconds = median(games[-1].seconds for games in group)
            row(env, f"{find_task(env).target_score:g}", "; ".join(steps), f"{seconds:.0f}")


if __name__ == "__main__":
    main()
