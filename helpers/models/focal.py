"""Focal loss: log loss that cares less about rows the model already gets right."""

import numpy as np
from scipy import optimize, special


def focal_loss(outcome: np.ndarray, margin: np.ndarray, gamma: float) -> np.ndarray:
    """Each row's loss, -(1 - p) ** gamma * log(p), where p is the probability given to its true outcome."""
    signed = (2 * outcome - 1) * margin
    return -(special.expit(-signed) ** gamma) * special.log_expit(signed)


def focal_derivatives(outcome: np.ndarray, margin: np.ndarray, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """The loss's first and second derivatives by the margin."""
    sign = 2 * outcome - 1
    right = np.clip(special.expit(sign * margin), 1e-15, 1 - 1e-15)
    wrong, log_right = 1 - right, np.log(right)
    damping, inner = wrong**gamma, gamma * right * log_right - wrong
    return sign * damping * inner, damping * right * (wrong * (gamma * log_right + gamma + 1) - gamma * inner)


def focal_gradients(outcome: np.ndarray, margin: np.ndarray, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """The derivatives for a booster. The loss is not convex for badly wrong rows, so curvature is kept positive."""
    slope, curvature = focal_derivatives(outcome, margin, gamma)
    return slope, np.maximum(curvature, 1e-9)


def focal_start(rate: float, gamma: float) -> float:
    """The one margin with the least loss at this rate of events. From anywhere else, the first trees overshoot."""
    both = np.array([1.0, 0.0])
    return optimize.brentq(
        lambda margin: focal_derivatives(both, np.full(2, margin), gamma)[0] @ [rate, 1 - rate], -30, 30
    )
