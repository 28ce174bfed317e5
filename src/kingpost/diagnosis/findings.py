"""From draws to what an engineer acts on: the inspection list, and the answer in words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kingpost.diagnosis.modal.visibility import Visibility
from kingpost.diagnosis.result import SMALLEST_LOSS
from kingpost.diagnosis.suspects import ADDED_MASS, OTHER_MEMBER, OTHER_SUPPORT, Suspects
from kingpost.words import listed, spoken

CONFIDENT, WORTH_A_LOOK = 0.9, 0.1
_LOOKS_ALIKE = 0.7


def inspection_list(
    stiffness: pd.DataFrame, damaged: np.ndarray, likeness: np.ndarray
) -> pd.DataFrame:
    """Suspects, or groups of look-alikes that share the blame, the most probable first."""
    draws = stiffness.to_numpy()
    chances, rows = damaged.mean(axis=0), []
    waiting = [at for at in np.argsort(-chances, kind="stable") if chances[at] >= 0.015]
    while waiting:
        group = [waiting.pop(0)]
        for other in list(waiting) if chances[group[0]] < CONFIDENT else []:
            blamed = damaged[:, group].sum(axis=1) > 0
            if _compete(blamed, damaged[:, other], likeness[group[0], other]):
                group.append(other)
                waiting.remove(other)
        if (hit := damaged[:, group].any(axis=1)).mean() >= WORTH_A_LOOK:
            left = np.quantile(draws[np.ix_(hit, group)].min(axis=1), [0.5, 0.05, 0.95])
            rows.append((tuple(stiffness.columns[sorted(group)]), hit.mean(), *left))
    table = pd.DataFrame(rows, columns=["members", "probability", "stiffness", "lower", "upper"])
    return table.sort_values("probability", ascending=False, kind="stable", ignore_index=True)


def _compete(first: np.ndarray, second: np.ndarray, likeness: float) -> bool:
    """Rivals for one explanation are seldom damaged in the same draw."""
    together = np.mean(first & second)
    if likeness > _LOOKS_ALIKE:
        return together < second.mean() / 2
    return second.mean() >= WORTH_A_LOOK and together < 0.8 * first.mean() * second.mean()


def members_table(
    summary: pd.DataFrame, inspection: pd.DataFrame, sight: Visibility, allowed: np.ndarray
) -> pd.DataFrame:
    """The summary of the draws, with what each suspect's numbers mean."""
    reported, groups = sight.suspects.reported, inspection.explode("members").set_index("members")
    groups["names"] = [" or ".join(g) * (len(g) > 1) for g in inspection["members"] for _ in g]
    names, chances = summary["member"], summary["p_damaged"]
    on_list = names.isin(groups.index)
    conditions = [chances >= CONFIDENT, on_list, sight.unseen[reported]]
    # Where the data say little, a narrow interval would be the sparse prior's doing alone.
    lower = summary["lower"].where(on_list, np.minimum(summary["lower"], 1 - allowed[reported]))
    return summary.assign(
        lower=lower,
        sd=summary["sd"].where(
            on_list, np.maximum(summary["sd"], (summary["upper"] - lower) / 3.29)
        ),
        status=np.select(conditions, ["damaged", "suspect", "unseen"], "no damage found"),
        smallest_loss=sight.smallest_loss[reported],
        look_alikes=[groups["names"].get(name, "") for name in names],
        p_group=np.where(on_list, groups["probability"].reindex(names).astype(float), chances),
    )


def rivals_found(suspects: Suspects, losses: np.ndarray) -> list[str]:
    """Sentences on explanations outside the study's suspects."""
    words = {
        OTHER_MEMBER: "Damage outside the suspects has probability {}; the likeliest is {}.",
        OTHER_SUPPORT: "A softened support has probability {}; the likeliest is {}.",
        ADDED_MASS: "More mass, which is not damage, has probability {}; the likeliest is {}.",
    }
    sentences = []
    for kind, sentence in words.items():
        which = np.flatnonzero(suspects.kinds == kind)
        present = losses[:, which] > (0 if kind == ADDED_MASS else SMALLEST_LOSS)
        if (probability := present.any(axis=1).mean()) >= 0.2:
            name = suspects.names[which[present.mean(axis=0).argmax()]]
            sentences.append(sentence.format(spoken(probability), name))
    stiffened = (losses < -SMALLEST_LOSS) & (suspects.kinds != ADDED_MASS)
    if (probability := stiffened.any(axis=1).mean()) >= 0.5:
        name = suspects.names[stiffened.mean(axis=0).argmax()]
        sentences.append(
            f"Something has stiffened (probability {spoken(probability)}), most likely {name}. "
            "Was it repaired or drawn too weak, or are the baseline and the data exchanged?"
        )
    return sentences


def headline(inspection: pd.DataFrame, p_any_damage: float) -> str:
    chance = f"the probability of damage is {spoken(p_any_damage)}"
    likely = inspection[inspection["probability"] >= 0.5]
    if len(likely) > 4:
        names = listed([" or ".join(group) for group in likely["members"]], most=20)
        return f"Inspect {len(likely)} places: {names}. In all, {chance}."
    if places := [_place(row) for row in likely.itertuples()]:
        more = " The inspection list adds less likely places." * bool(len(inspection) > len(places))
        return f"Inspect {'; '.join(places)}.{more} In all, {chance}."
    if p_any_damage >= 0.5:
        return f"Something is damaged more likely than not: {chance}. {likeliest(inspection)}"
    if len(inspection):
        return f"Damage is neither established nor ruled out: {chance}. {likeliest(inspection)}"
    return f"No damage was found among what the sensors can see: {chance}."


def no_fit(reasons: Sequence[str], inspection: pd.DataFrame) -> list[str]:
    sentences = [f"No model fits, so no member can be blamed or cleared: {reasons[0]}."]
    sentences += [f"Also, {reason}." for reason in reasons[1:]]
    if inspection["probability"].gt(0.25).any():
        names = listed(inspection["members"].iloc[0], "or")
        sentences.append(f"The nearest explanation, which may be wrong, is damage to {names}.")
    return sentences


def likeliest(inspection: pd.DataFrame) -> str:
    if inspection.empty:
        return "These records cannot say where."
    return f"The likeliest place is {_place(inspection.iloc[0])}."


def _place(row: pd.Series) -> str:
    who = f"member {row.members[0]}" if row.members[0][0].isdigit() else row.members[0]
    if row.members[1:]:
        who = f"one of {listed(row.members, 'or')}, which these sensors cannot tell apart"
    left = f"stiffness {row.stiffness:.2f}, from {row.lower:.2f} to {row.upper:.2f}"
    return f"{who} (probability {spoken(row.probability)}; {left})"


def blind_spots(members: pd.DataFrame) -> str:
    unseen = list(members["member"][members["status"] == "unseen"])
    if not unseen:
        return ""
    return (
        f"The sensors cannot see {len(unseen)} of the {len(members)} suspects, "
        f"so nothing is known of them: {listed(unseen, 'and')}."
    )
