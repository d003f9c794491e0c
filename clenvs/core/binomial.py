"""One-sided Clopper-Pearson limits on a probability, from hits among independent trials."""

from scipy.special import betaincinv


def upper_limit(hits: int, trials: int, risk: float) -> float:
    """The probability under which so few hits have a chance of just ``risk``."""
    return 1.0 if hits == trials else float(betaincinv(hits + 1, trials - hits, 1 - risk))


def lower_limit(hits: int, trials: int, risk: float) -> float:
    """The probability under which so many hits have a chance of just ``risk``."""
    return 0.0 if hits == 0 else float(betaincinv(hits, trials - hits + 1, risk))
