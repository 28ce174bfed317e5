"""From draws of scenarios to draws of each suspect, with the doubts that no likelihood holds."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from kingpost.diagnosis.modal.posterior import DRAWS, ClassPosterior
from kingpost.diagnosis.result import SMALLEST_LOSS
from kingpost.diagnosis.scenarios import CRACK, EVERYWHERE, GENERAL, MEMBER, Scenarios
from kingpost.diagnosis.severity import LEAST_LEFT
from kingpost.inference.moves import resample

_MISDRAWN_SD = 0.12  # of the log stiffness of a member that the drawings have wrong
UNKNOWN_IS_DAMAGE = 0.4
"""How often a change that no scenario explains is damage all the same."""


@dataclass(frozen=True)
class Draws:
    """Arrays [draw, suspect]. `left` is the stiffness after local damage and scatter.

    A draw's cause is `unknown` where the search has given up its own explanation.
    `general` is the factor on all stiffness that a loss everywhere leaves. `events` has a row for
    each scenario of each draw: `draw`, `name`, `kind`, its first `suspect` and its `loss`.
    """

    left: np.ndarray
    damaged: np.ndarray
    general: np.ndarray
    explained: np.ndarray
    events: pd.DataFrame
    parameters: pd.DataFrame
    unknown: np.ndarray | bool = False


def averaged(
    posteriors: list[ClassPosterior], weights: np.ndarray, paired: bool, random: np.random.Generator
) -> Draws:
    """Over the classes. `paired` says whether there is a baseline."""
    counts = np.bincount(resample(weights, DRAWS, random), minlength=len(weights))
    ends = np.cumsum(counts)
    parts = [
        _of_suspects(each, np.arange(end - count, end), paired, random)
        for each, count, end in zip(posteriors, counts, ends, strict=True)
        if count
    ]
    order = random.permutation(DRAWS)
    left, damaged, general, explained = (
        np.concatenate([getattr(each, name) for each in parts])[order]
        for name in ("left", "damaged", "general", "explained")
    )
    events = pd.concat([each.events for each in parts], ignore_index=True)
    events["draw"] = np.argsort(order)[events["draw"]]
    parameters = pd.concat([each.parameters for each in parts]).dropna(axis=1).iloc[order]
    return Draws(left, damaged, general, explained, events, parameters.reset_index(drop=True))


def _of_suspects(
    posterior: ClassPosterior, rows: np.ndarray, paired: bool, random: np.random.Generator
) -> Draws:
    scenarios, happened = posterior.scenarios, posterior.losses[rows].tocoo()
    draw, which, loss = happened.row, happened.col, happened.data

    def summed(values: np.ndarray) -> np.ndarray:
        return (
            sparse.csr_array((values, (draw, which)), happened.shape) @ scenarios.holds.T
        ).toarray()

    def factor(chosen: np.ndarray) -> np.ndarray:
        return np.exp(np.bincount(draw[chosen], np.log1p(-loss[chosen]), len(rows)))

    is_general, is_crack = scenarios.of_kind(GENERAL)[which], scenarios.of_kind(CRACK)[which]
    exposed, at_worst = np.array([each.exposure for each in scenarios.each])[which].T
    local = ~is_general & (np.diff(scenarios.holds.indptr) > 0)[which]
    # The share of its strain energy that a suspect keeps at the same end displacements. Even a
    # crack right through leaves some, as a hinge does.
    lost = local * exposed * loss / (1 - loss + at_worst * loss)
    logs = summed(np.log1p(-lost.clip(max=1 - LEAST_LEFT)))
    # The loss of a suspect by itself already allows for its scatter; a cluster's does not.
    alone = summed(1.0 * (which < len(scenarios.suspects))) > 0
    left = np.exp(
        logs
        + ~alone * (posterior.scatter[rows] @ _averaging(scenarios, posterior.scatter.shape[1]))
    )
    if paired:
        # Scatter alone blames nobody: where it is large, the change counts as unexplained.
        damaged = (logs < 0) & (left < 1 - SMALLEST_LOSS) | (summed(1.0 * is_crack) > 0)
    else:
        damaged = (logs < np.log1p(-SMALLEST_LOSS)) & ~_misdrawn(logs, random)
    general, parameters = factor(is_general), posterior.parameters.iloc[rows].copy()
    if "common_change" in parameters:
        parameters["common_change"] *= factor(scenarios.of_kind(*EVERYWHERE)[which])
    events = {
        "draw": rows[draw],
        "name": [scenarios[at].name for at in which],
        "kind": [scenarios[at].kind.name for at in which],
        "suspect": np.array([next(iter(scenarios[at].suspects), -1) for at in which], int),
        "loss": loss,
    }
    return Draws(
        left, damaged, general, posterior.explained[rows], pd.DataFrame(events), parameters
    )


def _averaging(scenarios: Scenarios, members: int) -> sparse.csc_array:
    """[member, suspect], which takes the mean over each suspect's members."""
    held = scenarios.softens[:members, : len(scenarios.suspects)]
    return (held / held.sum(axis=0).clip(1)).tocsc()


def _misdrawn(logs: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Without a baseline, one member drawn too stiff looks exactly like one damaged.

    The two are taken as equally common, so only the size of the shortfall decides between them.
    """
    as_drawn = -((logs / _MISDRAWN_SD) ** 2) / 2 - np.log(_MISDRAWN_SD * np.sqrt(2 * np.pi)) - logs
    edges, masses = MEMBER.severity.edges, MEMBER.severity.masses
    cells = (np.searchsorted(edges, -np.expm1(logs)) - 1).clip(0, len(masses) - 1)
    as_damage = np.log(masses / np.diff(edges))[cells]
    return random.random((len(logs), 1)) < expit(as_drawn - as_damage)


def doubted(
    draws: Draws, rows: np.ndarray, suspects: np.ndarray, random: np.random.Generator
) -> Draws:
    """With the draws that `rows` flags replaced: their cause is unknown, and may be any suspect."""
    left, damaged, general = draws.left.copy(), draws.damaged.copy(), draws.general.copy()
    left[rows], damaged[rows], general[rows] = 1.0, False, 1.0
    blamed = np.flatnonzero(rows)
    blamed = blamed[: round(UNKNOWN_IS_DAMAGE * len(blamed))]
    who = random.choice(suspects, len(blamed))
    left[blamed, who], damaged[blamed, who] = (
        random.uniform(0, 1 - SMALLEST_LOSS, len(blamed)),
        True,
    )
    events = draws.events[~rows[draws.events["draw"].to_numpy(int)]]
    return replace(
        draws, left=left, damaged=damaged, general=general, events=events, unknown=rows[:, None]
    )
