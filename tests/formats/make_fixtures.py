"""`python -m tests.formats.make_fixtures` writes the files of the present format version, and their values.

Once a release has that version, its files are never written again.
"""

import contextlib
import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import dendropy_bipart as bp
from dendropy_bipart.engines.chain import engine, packing
from dendropy_bipart.engines.exact import passes
from dendropy_bipart.io.hdf5.results import read_input, write_input
from dendropy_bipart.io.hdf5.schema import FORMAT_VERSION
from dendropy_bipart.runtime.control import Control

from ..helpers import stop_after

FOLDER = Path(__file__).parent
SETTINGS = {
    "exact": {"method": "exact"},
    "mcmc": {"model": "published", "method": "mcmc"},
    "bclt": {"method": "bclt"},
    "learned": {"model": "learned", "precision": 0.05, "runs": 4},
    "panel": {"model": "learned", "precision": 0.05, "runs": 4},
}
"""By layout."""
SUMMED = bp.Genotypes.from_calls(np.repeat([[1], [0]], [400, 100], axis=0))
"""A panel whose cells are summed out, so that its checkpoint has visits and modes."""


def tables_of(result):
    """All that a user can read from a result."""
    answers = result.query((result.genotypes.cells[:size], "mut_2") for size in range(6))
    tables = {name: getattr(result, name) for name in ("clades", "mutations", "cells")}
    return tables | {"rates": result.rates.reset_index(), "query": answers}


def _path(name):
    return FOLDER / f"v{FORMAT_VERSION}-{name}"


def _annotate(layout, **settings):
    genotypes, tree = read_input(_path("input.h5"))
    with mock.patch("dendropy_bipart.api.annotate.is_panel", return_value=layout == "panel"):
        return bp.annotate(tree, genotypes, seed=1, threads=1, **SETTINGS[layout] | settings)


def _stop_early(patch, layout):
    if layout in ("mcmc", "learned", "panel"):
        stop_after(patch, 100, warm_up=False)
        return
    done, work = [], passes.Worker.work
    patch.setattr(passes.Worker, "work", lambda *given: done.append(0) or work(*given))
    patch.setattr(Control, "start_clock", lambda *given: done.clear())
    patch.setattr(Control, "seconds_left", property(lambda self: 100.0 * (layout == "exact" and not done)))


def _write_other_checkpoints():
    summed, packed = (FOLDER / name / f"v{FORMAT_VERSION}.checkpoint.h5" for name in ("summed", "packed"))
    for path in (summed, packed):
        path.unlink(missing_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        stop_after(patch, 100, warm_up=False)
        bp.annotate(None, SUMMED, seed=1, checkpoint=summed, **SETTINGS["panel"])
    with pytest.MonkeyPatch.context() as patch:
        stop_after(patch, 100, warm_up=False)
        patch.setattr(packing, "LEAST_PACKED_BYTES", 0)
        _annotate("learned", checkpoint=packed)


def _results():
    for layout in SETTINGS:
        yield layout, _annotate(layout)
        with pytest.MonkeyPatch.context() as patch, contextlib.suppress(bp.Unfinished):
            _stop_early(patch, layout)
            stopped = _annotate(layout, checkpoint=_path(f"{layout}.checkpoint.h5"))
            assert not stopped.converged
            if layout != "bclt":
                yield f"{layout}-unconverged", stopped
        assert _path(f"{layout}.checkpoint.h5").exists()
    with mock.patch.object(packing, "LEAST_PACKED_BYTES", 0):
        packed = _annotate("learned")
    yield "learned-packed", packed
    yield "bclt-unconverged", _annotate("bclt", weights="importance", samples=16)
    data = bp.simulate(8, 12, reads=20, seed=1)
    reads = bp.read_genotypes(data.mutant_reads, depths=data.depths, model=bp.ReadModel(dropout=0.3))
    pooled = reads.pool(dict(zip(reads.cells, "aabbccde", strict=True)))
    yield (
        "learned-labels",
        bp.load(_path("learned.h5")).with_labels({"cell_1": "liver", "cell_2": "liver", "cell_3": "colon"}),
    )
    yield "learned-pooled-reads", bp.annotate(None, pooled, assume="no-loss", seed=1, **SETTINGS["learned"])


@mock.patch.object(engine, "_LEAST_NANOSECONDS", 0)  # Short runs make small files.
def main():
    for old in FOLDER.glob(_path("*").name):
        old.unlink()
    data, recorded = bp.simulate(7, 12, fp=0.01, fn=0.2, missing=0.1, seed=1), {}
    write_input(_path("input.h5"), data.genotypes, data.tree)
    _write_other_checkpoints()
    for name, result in _results():
        result.save(_path(f"{name}.h5"))
        values = {"verdict": result.posterior.verdict(), "converged": result.converged, "log_z": result.log_z}
        for title, table in tables_of(result).items():
            values[title] = table.astype(object).where(table.notna(), None).to_dict("list")
        recorded[_path(f"{name}.h5").name] = values
    lines = (f"{json.dumps(name)}: {json.dumps(values)}" for name, values in recorded.items())
    _path("values.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
