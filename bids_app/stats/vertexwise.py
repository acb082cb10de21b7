"""A model's effects at every vertex, with the false discovery rate and the family-wise error."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bids_app.stats.contrasts import fdr, measure_effect
from bids_app.stats.linear import Fit
from bids_app.stats.mesh import Mesh
from bids_app.stats.model import Model
from bids_app.stats.permutation import Shuffles, shuffled_statistics
from bids_app.stats.tfce import tfce

TIE = 1e-5  # shuffles that give the data back differ from them by rounding


def vertex_effects(
    values: np.ndarray, model: Model, mesh: Mesh, parcels: np.ndarray, shuffles: Shuffles, *, head_size: bool
) -> Iterator[pd.DataFrame]:
    """For each effect a row a vertex, NaN where nothing is tested. `values` is (visits, vertices).

    Each parcel but 0 is fitted to the visits that have all of it, with one covariance of the random effects.
    """
    fits = list(_fit_parcels(values, model, parcels, head_size))
    for effect, hypothesis in zip(model.effects, model.hypotheses, strict=True):
        statistics, parts = np.zeros((len(shuffles.order), len(parcels)), np.float32), []
        for rows, vertices, fit in fits:
            if fit.model.degrees_of_freedom(hypothesis):
                statistics[:, vertices] = shuffled_statistics(fit, hypothesis, shuffles, rows)
                parts.append(
                    pd.DataFrame(measure_effect(fit, effect, hypothesis), vertices).assign(n_visits=rows.sum())
                )
        if not parts:
            yield pd.DataFrame()
            continue
        table = pd.concat(parts).reindex(range(len(parcels)))
        enhanced = pd.Series(tfce(statistics[0], mesh.edges, mesh.areas)).where(table["p"].notna())
        maxima = np.sort([np.abs(tfce(row, mesh.edges, mesh.areas)).max() for row in statistics])
        p_fwe = (len(maxima) - np.searchsorted(maxima, enhanced.abs() * (1 - TIE))) / len(maxima)
        yield table.assign(p_fdr=fdr(table["p"]), tfce=enhanced, p_fwe=np.where(enhanced.notna(), p_fwe, np.nan))


def _fit_parcels(
    values: np.ndarray, model: Model, parcels: np.ndarray, head_size: bool
) -> Iterator[tuple[np.ndarray, np.ndarray, Fit]]:
    for parcel in np.unique(parcels[parcels > 0]):
        vertices = np.flatnonzero(parcels == parcel)
        rows = model.usable(values[:, vertices], head_size=head_size)
        if rows.any() and (linear := model.linear(rows, head_size=head_size)).df > 0:
            outcomes = values[np.ix_(rows, vertices)].astype(float)
            if (varies := linear.varies(outcomes)).any():
                yield rows, vertices[varies], Fit(linear, outcomes[:, varies])
