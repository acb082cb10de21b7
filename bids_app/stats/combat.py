"""ComBat (Johnson et al. 2007; Fortin et al. 2018), with fitting apart from applying and missing values allowed."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ComBat:
    """Arrays end in the features' axis. Sites are numbered from 0."""

    grand_mean: np.ndarray
    slopes: np.ndarray  # by covariate
    sd: np.ndarray
    shift: np.ndarray  # by site, in SDs
    scale: np.ndarray  # by site

    def apply(self, values: np.ndarray, sites: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        expected = self.grand_mean + covariates @ self.slopes
        return expected + (values - expected - self.shift[sites] * self.sd) / self.scale[sites]


def fit_combat(values: np.ndarray, sites: np.ndarray, covariates: np.ndarray) -> ComBat:
    """`values` is (scans, features) and `covariates` has no intercept. A site needs two values of a feature."""
    indicators = np.eye(sites.max() + 1)[sites]
    design, known = np.hstack([indicators, covariates]), ~np.isnan(values)
    solved = [np.linalg.lstsq(design[rows], column[rows])[0] for column, rows in zip(values.T, known.T, strict=True)]
    site_means, slopes = np.split(np.transpose(solved), [indicators.shape[1]])
    counts = indicators.T @ known
    grand_mean = (counts * site_means).sum(axis=0) / counts.sum(axis=0)
    sd = np.sqrt(np.nanmean((values - design @ np.transpose(solved)) ** 2, axis=0))
    standard = (values - grand_mean - covariates @ slopes) / sd
    shift, variance = np.full((2, *counts.shape), np.nan)
    for site, count in enumerate(counts):
        shift[site, count > 1], variance[site, count > 1] = _shrunk(standard[sites == site][:, count > 1])
    return ComBat(grand_mean, slopes, sd, shift, np.sqrt(np.where(variance > 0, variance, np.nan)))


def _shrunk(standard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One site's means and variances, drawn towards those of its other features by empirical Bayes."""
    n, mean, variance = (
        (~np.isnan(standard)).sum(axis=0),
        np.nanmean(standard, axis=0),
        np.nanvar(standard, axis=0, ddof=1),
    )
    if len(mean) < 2 or variance.var() < 1e-12:
        return mean, variance
    prior_mean, prior_variance = mean.mean(), mean.var(ddof=1)
    shape = 2 + variance.mean() ** 2 / variance.var(ddof=1)
    rate = variance.mean() * (shape - 1)
    shrunk = variance
    for _ in range(100):
        shift = (n * prior_variance * mean + shrunk * prior_mean) / (n * prior_variance + shrunk)
        shrunk = (rate + ((n - 1) * variance + n * (mean - shift) ** 2) / 2) / (n / 2 + shape - 1)
    return shift, shrunk
