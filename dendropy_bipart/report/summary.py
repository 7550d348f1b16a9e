"""The summary of a result, in words."""

import math

from ..errors import duration
from ..model.result import Result
from ..runtime.settings import Method, Model
from .findings import describe_findings

_WEAKEST = 5


def describe_run(result: Result) -> str:
    run = result.provenance
    ranks = f" in {run['ranks']} ranks" if run["ranks"] > 1 else ""
    took = f"Took {duration(run['seconds'])} on {run['threads']} CPU thread(s){ranks}"
    had_choice = run["method_asked"] == Method.AUTO and result.model == Model.PUBLISHED
    chose = f"; --method auto chose {result.method}" if had_choice else ""
    return "\n".join([result.posterior.verdict(), f"{took}{chose}.", *describe_findings(result)])


def describe_clades(result: Result) -> str:
    clades = result.clades.iloc[result.weakest_nodes()]
    tree = "The tree" if result.provenance["tree_given"] else "The majority-support tree"
    if clades.empty:
        return f"{tree} has no clade below its root."
    clades = clades[result.values.support.converged[clades.index]]
    if clades.empty:
        return f"{tree} has no clade with a converged support."
    weak = clades[clades["support"] < 0.95]
    count = f"{len(clades):,} clades"
    if len(clades) < len(result.weakest_nodes()):
        count += " with a converged support"
    heading = f"{tree} has {count}, {len(clades) - len(weak):,} at 0.95 or more."
    lines = [heading if weak.empty else f"{heading} The weakest:"]
    for clade in weak.head(_WEAKEST).itertuples():
        cells = clade.cells if len(clade.cells) <= 60 else f"{clade.cells[:45]}... ({clade.n_cells:,} cells)"
        transfer = "" if math.isnan(clade.transfer_support) else f", transfer {clade.transfer_support:.3f}"
        lines.append(f"  {clade.node:<6} support {clade.support:.3f}{transfer}  {cells}")
    return "\n".join(lines)
