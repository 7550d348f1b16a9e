"""Whether supports come true as often as they say, on ScisTree2's trees for simulated tumours.

Needs ScisTree2 0.5.1, installed apart. The method no-rates is the learned model with no rate given.
"""

import argparse
import functools
import itertools
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .calibration_runs import KINDS, METHODS, Case

SURE = 0.95
BANDS = [0, 0.05, 0.25, 0.5, 0.75, SURE, 1]
LABELS = {
    "bootstrap": "Bootstrap",
    "published": "Published model",
    "learned": "Learned model",
    "no-rates": "Learned, no rates given",
}


def fill(options: argparse.Namespace, case: Case) -> None:
    for method in ("tree", *options.methods):
        if method in options.again or not case.path(method).exists():
            case.run(
                method,
                max_time=options.max_time,
                threads=options.threads,
                precision=options.precision,
                runs=options.runs,
            )


def gather(cases: list[Case], methods: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each method and clade, and one for each method and tumour."""
    clades, runs = [], []
    for case in cases:
        truth, rates = case.truth(), case.data.rates["mean"]
        for method in methods:
            result, names = case.result(method), {"method": method, "kind": case.kind}
            clades.append(pd.DataFrame(names | {"support": result["support"], "true": truth}))
            covered = {
                f"{name} covered": float(rate["low"] <= rates[name] <= rate["high"])
                for name, rate in result.get("rates", {}).items()
            }
            runs.append(names | {"converged": result["converged"], "seconds": result["seconds"]} | covered)
    return pd.concat(clades, ignore_index=True), pd.DataFrame(runs)


def figures(clades: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each kind, or all, and method."""
    clades, runs = (pd.concat([table.assign(kind="all"), table]) for table in (clades, runs))
    sure, true = clades["support"] >= SURE, clades["true"]
    parts = {
        "sure": sure,
        "wrong": sure & ~true,
        "found": sure & true,
        "error": (clades["support"] - true) ** 2,
    }
    by_clade = clades.assign(**parts).groupby(["kind", "method"], sort=False)
    sums, by_run = (
        by_clade[["true", "sure", "wrong", "found"]].sum(),
        runs.groupby(["kind", "method"], sort=False),
    )
    columns = {
        "tumours": by_run.size(),
        "converged": by_run["converged"].sum(),
        "seconds": by_run["seconds"].mean(),
        "clades": by_clade.size(),
        "true": sums["true"],
        "sure": sums["sure"],
        "sure and false": sums["wrong"] / sums["sure"],
        "true found sure": sums["found"] / sums["true"],
        "Brier": by_clade["error"].agg(lambda errors: errors.mean(skipna=False)),
    }
    return pd.DataFrame(columns | {name: by_run[name].mean() for name in runs.filter(like="covered")})


def bands(clades: pd.DataFrame, edges: list[float]) -> pd.DataFrame:
    """The claimed and true shares for each method and band. A band holds its lower edge, and the last also 1."""
    names = np.array([f"{low:g} to {high:g}" for low, high in itertools.pairwise(edges)])
    band = pd.Categorical(names[np.digitize(clades["support"], edges[1:-1])], names)
    groups = clades.assign(band=band).groupby(["method", "band"], observed=True)
    table = groups.agg(clades=("true", "size"), claimed=("support", "mean"), true=("true", "mean"))
    table["se"] = np.sqrt(table["claimed"] * (1 - table["claimed"]) / table["clades"])
    return table


def targets(table: pd.DataFrame, banded: pd.DataFrame) -> pd.DataFrame:
    """The figures that the learned model is held to, for each method."""
    brier, false = table["Brier"].unstack(), table["sure and false"].unstack()
    overall = table.loc["all"]
    rows = {
        "Sure and false (at most 0.01)": false.loc["all"],
        "  in the worst kind (0.05)": false.drop("all").max(),
        "True clades found sure (at least 0.6)": overall["true found sure"],
        "Widest gap in a band (at most 0.07)": (banded["claimed"] - banded["true"])
        .abs()
        .groupby("method")
        .max(),
    }
    if "bootstrap" in brier:
        rows["Brier over the bootstrap's (0.6)"] = brier.loc["all"] / brier.loc["all", "bootstrap"]
    if "published" in brier:
        rows["Brier less the published, worst kind (0.02)"] = (
            brier.sub(brier["published"], axis=0).drop("all").max()
        )
    if "learned" in brier:
        rows["Brier over that with rates (1.1)"] = brier.loc["all"] / brier.loc["all", "learned"]
    rows |= {f"Mean {name} (at least 0.85)": overall[name] for name in overall.filter(like="covered")}
    return pd.DataFrame(rows).T[overall.index]


def draw(banded: pd.DataFrame, title: str, path: Path) -> None:
    figure = Figure(figsize=(4.8, 4.8), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
    for method, rows in banded.groupby("method"):
        style = {
            "color": f"C{METHODS.index(method)}",
            "marker": "s^oD"[METHODS.index(method)],
            "markersize": 4,
        }
        axes.errorbar(
            rows["claimed"], rows["true"], 2 * rows["se"], elinewidth=0.7, label=LABELS[method], **style
        )
    axes.set(xlabel="Support", ylabel="Share of clades that are true (± 2 s.e.)", title=title, aspect="equal")
    axes.legend(frameon=False, loc="upper left")
    figure.savefig(path, dpi=150)


def _arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument(
        "--again", nargs="+", choices=METHODS, default=[], help="methods to run though cached"
    )
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=10, help="tumours of each kind")
    parser.add_argument("--cells", type=int, help="20 to 40 if not given")
    parser.add_argument("--reads", action="store_true", help="read counts in place of calls")
    parser.add_argument("--max-time", type=float, default=20.0, help="seconds for each run of a model")
    parser.add_argument("--precision", type=float, default=0.01, help="of each run of a model")
    parser.add_argument("--runs", type=int, help="of each chain")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--threads", type=int, default=1, help="of each process")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "calibration")
    parser.add_argument("--figure", type=Path, help="the reliability diagram; in the cache if not given")
    return parser


def main() -> None:
    options = _arguments().parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    cache = options.cache.resolve()
    cases = [
        Case(cache, kind, seed, options.cells, options.reads) for seed in seeds for kind in options.kinds
    ]
    with ProcessPoolExecutor(options.jobs) as pool:
        list((pool.map if options.jobs > 1 else map)(functools.partial(fill, options), cases))

    clades, runs = gather(cases, options.methods)
    table, banded = figures(clades, runs), bands(clades, BANDS)
    middle = bands(clades, [0, 0.5, SURE, 1]).query(f"band == '0.5 to {SURE}'")
    for shown in (table, banded, middle, targets(table, banded)):
        print(shown.to_string(float_format="{:.3f}".format, na_rep=""), end="\n\n")
    path, form = options.figure or cache / "reliability.png", "read counts" if options.reads else "calls"
    draw(banded, f"{len(cases)} tumours of {options.cells or '20 to 40'} cells, {form}", path)
    print(f"Drew {path}.")


if __name__ == "__main__":
    main()
