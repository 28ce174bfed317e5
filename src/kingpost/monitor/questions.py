"""The five questions that a duty engineer asks, each answered in a sentence and then in tables."""

from dataclasses import dataclass

import pandas as pd

from kingpost.monitor.facts import PASSED, SiteFacts
from kingpost.report.lives import life_table
from kingpost.report.page import Table, cell
from kingpost.series.over_range import OVER_RANGE
from kingpost.words import counted, listed, spoken

# What fits an answer and a page. All by judgement.
_NAMES_TOLD, _ALARMS_TOLD, _CAVEATS_TOLD = 6, 3, 2
_REMARK_ROWS, _EVENT_ROWS, _LIMIT_ROWS, _MEMBER_ROWS = 30, 20, 15, 15
_LEAST_DAMAGE_SHOWN = 0.05  # probability
_LIKELY = 0.5  # the probability from which a change is answered with "yes": more likely than not
_REMOTE = 0.01  # as in `words.spoken`, which says no less


@dataclass(frozen=True)
class StatusQuestion:
    """`grave` marks an answer that calls for a person."""

    title: str
    answer: str
    grave: bool
    tables: tuple[Table, ...] = ()


def five_questions(facts: SiteFacts) -> list[StatusQuestion]:
    alarms = facts.standing_alarms
    topic = alarms["topic"]
    limit, sensor, change = (alarms[topic == each] for each in ("limit", "sensor", "change"))
    passed = limit[limit["kind"].isin(PASSED)]
    over = sensor[sensor["kind"] == OVER_RANGE]
    # Damage close to one gauge looks just like a fault of that gauge. Past a limit, it is not
    # given the benefit of that doubt.
    is_lone = (change["cause"] == "sensor") & ~change["subject"].isin(passed["subject"])
    changed, lone = change[~is_lone], change[is_lone]
    return [
        _arrival(facts, alarms[topic == "data"]),
        _sensors(facts, sensor, lone),
        _changes(facts, changed, lone, passed, over),
        _limits(facts, limit, passed, over),
        _places(
            facts, pd.concat([passed, changed]), pd.concat([lone, over]), sensor.drop(over.index)
        ),
    ]


def named(alarms: pd.DataFrame) -> str:
    """Alarms by subject and kind, as in "north (step) and mid (stuck)"."""
    # A folder may well be called "in" or "data", and would then read as part of the sentence.
    subjects = alarms["subject"].mask(alarms["topic"] == "data", "'" + alarms["subject"] + "'")
    return _listed(subjects + " (" + alarms["kind"] + ")")


def _listed(names: pd.Series) -> str:
    return listed(names.unique(), most=_NAMES_TOLD)


def _reassurance(facts: SiteFacts, sentence: str) -> str:
    """A calm sentence, given without its full stop, with what it does not cover."""
    if facts.blind_spots.empty:
        return f"{sentence}."
    return f"{sentence}, but not all could be judged: {named(facts.blind_spots)}."


def _arrival(facts: SiteFacts, alarms: pd.DataFrame) -> StatusQuestion:
    folders, unread = facts.folders, int(facts.folders["unread"].sum())
    if len(alarms):
        word = "No" if (alarms["kind"] == "silent").any() else "Partly"
        answer = f"{word}. {' '.join(alarms['text'].head(_ALARMS_TOLD))}"
    else:
        newest = cell(folders["newest"].min())
        answer = f"{'Partly' if unread else 'Yes'}: every folder has readings up to {newest}."
    if unread:
        answer += f" {counted(unread, 'file')} could not be read."
    if facts.empty_files:
        answer += f" There are no rows in {listed(facts.empty_files, most=_NAMES_TOLD)}."
    if revised := int(folders["replaced"].sum()):
        answer += f" Later files have replaced {counted(revised, 'reading')}."
    for caveat in facts.caveats[:_CAVEATS_TOLD]:
        answer += f" {caveat}"
    if len(facts.caveats) > _CAVEATS_TOLD:
        others = counted(len(facts.caveats) - _CAVEATS_TOLD, "other file")
        answer += f" The status page has remarks on {others}."
    names = ["Folder", "Files", "Unread", "Readings", "Replaced", "Newest reading"]
    tables = (
        Table(folders.set_axis(names, axis=1)),
        Table(facts.remarks.rename(columns=str.capitalize), limit=_REMARK_ROWS),
    )
    return StatusQuestion("Did the data arrive?", answer, bool(len(alarms) or unread), tables)


def _recent_events(facts: SiteFacts, of_sensors: bool) -> Table:
    events = facts.events
    if len(events):
        chosen = (events["cause"] == "sensor") == of_sensors
        events = events[chosen & (events["end"] >= facts.now - pd.Timedelta(days=7))]
        events = events[["channel", "kind", "size", "unit", "probability", "start", "end"]][::-1]
        events = events.assign(probability=events["probability"].map(spoken, na_action="ignore"))
    return Table(
        events.rename(columns=str.capitalize), "Episodes that ended in the last week.", _EVENT_ROWS
    )


def _sensors(facts: SiteFacts, faulty: pd.DataFrame, lone: pd.DataFrame) -> StatusQuestion:
    sentences = []
    if len(faulty):
        sentences.append(f"{named(faulty)}.")
    if len(lone):
        sentences.append(f"Perhaps {named(lone)}.")
    answer = " ".join(sentences)
    if not answer and len(facts.channels):
        count = counted(len(facts.channels), "channel")
        answer = _reassurance(facts, f"None of {count} shows a fault")
    return StatusQuestion(
        "Which sensors are faulty?",
        answer or "There are no logger readings to judge by.",
        bool(sentences),
        (_recent_events(facts, of_sensors=True),),
    )


def _of_channels(alarms: pd.DataFrame) -> pd.DataFrame:
    return alarms[~alarms["kind"].isin(["modes", "damage"])]


def _changes(
    facts: SiteFacts,
    changed: pd.DataFrame,
    lone: pd.DataFrame,
    passed: pd.DataFrame,
    over: pd.DataFrame,
) -> StatusQuestion:
    channels, sentences = facts.channels, []
    is_doubtful = changed["probability"] < _LIKELY
    if len(likely := _of_channels(changed[~is_doubtful])):
        sentences.append(f"Yes: {named(likely)}.")
    elif not is_doubtful.all():
        sentences.append("Yes.")
    if is_doubtful.any():
        chance = spoken(changed["probability"][is_doubtful].max())
        sentences.append(
            f"Perhaps, with a probability of {chance} at most: {named(changed[is_doubtful])}."
        )
    if len(lone):
        moved = _listed(lone["subject"])
        sentences.append(f"Perhaps: {moved} moved alone, which is the sensor or damage near it.")
    if len(passed) and not sentences:
        sentences.append(f"Perhaps: a limit was passed by {_listed(passed['subject'])}.")
    jumps = {
        "to a new level in the first readings, too early to judge": facts.jumped_early,
        "in the last readings, too recently to tell from a spike": facts.just_jumped,
    }
    sentences += [
        f"Perhaps: {listed(names, most=_NAMES_TOLD)} jumped {how}."
        for how, names in jumps.items()
        if names
    ]
    if not sentences and len(channels) and not (channels["learning"] | channels["input"]).all():
        until = cell(channels["time"].max())
        sentences.append(_reassurance(facts, f"No change was found in the readings up to {until}"))
    if len(over):
        sentences.append(f"Readings over range could not be judged: {_listed(over['subject'])}.")
    if len(channels) and channels["learning"].any():
        learning = _listed(channels["channel"][channels["learning"]])
        sentences.append(f"It is too early to say for {learning}: the baseline is being learned.")
    return StatusQuestion(
        "Did anything change beyond temperature?",
        " ".join([*sentences, facts.modes_answer]).strip() or "There is nothing to judge by yet.",
        any(len(alarms) for alarms in (changed, lone, passed, over)),
        (_recent_events(facts, of_sensors=False),),
    )


def _limits(
    facts: SiteFacts, alarms: pd.DataFrame, passed: pd.DataFrame, over: pd.DataFrame
) -> StatusQuestion:
    sentences, tables = [], []
    ended = passed["condition"] == "ended"
    if not ended.all():
        sentences.append(f"A limit has been passed by {_listed(passed['subject'][~ended])}.")
    if ended.any():
        sentences.append(f"A limit was passed for a time by {_listed(passed['subject'][ended])}.")
    over = over[over["subject"].isin(facts.thresholds.get("channel", ()))]
    if len(over):
        sentences.append(f"Over range, and so perhaps past a limit: {_listed(over['subject'])}.")
    if len(facts.limits):
        limits = facts.limits.sort_values("probability", ascending=False, kind="stable")
        sentences += _chances(facts, limits)
        tables.append(_limit_table(limits))
    elif len(facts.thresholds):
        sentences.append(_reassurance(facts, "Readings are checked as they come, with no forecast"))
    sentences += waiting_limits(facts)
    if len(facts.stresses):
        # Imported here, so that a site without a model does not load the structural solvers.
        from kingpost.diagnosis.prognosis import stress_sentence
        from kingpost.report.prognosis import stress_table

        sentences.append(stress_sentence(facts.stresses))
        tables.append(stress_table(facts.stresses))
    if facts.fatigue_answer:
        sentences.append(f"Fatigue: {facts.fatigue_answer}")
        tables.append(life_table(facts.fatigue))
    answer = " ".join(sentences) or "No limit is being watched."
    grave = bool(len(alarms) + len(over))
    return StatusQuestion("Will a limit be passed?", answer, grave, tuple(tables))


def waiting_limits(facts: SiteFacts) -> list[str]:
    """A sentence on the limits that match no channel, if there are any."""
    names = listed(facts.waiting_limits, most=_NAMES_TOLD)
    return [f"No channel has arrived yet for the limit on {names}."] if names else []


def _chances(facts: SiteFacts, limits: pd.DataFrame) -> list[str]:
    """Sentences on the chances of passing the limits, which come likeliest first."""
    until, top, sentences = cell(facts.forecast["time"].max()), limits.iloc[0], []
    if top["probability"] < _REMOTE:
        remote = f"Up to {until}, the probability is below 0.01 at each working sensor"
        sentences.append(_reassurance(facts, remote))
    elif pd.notna(top["probability"]):
        chance = spoken(top["probability"])
        sentences.append(
            f"Up to {until}, the highest probability is {chance}, at {top['channel']}."
        )
    if len(blind := limits["channel"][limits["probability"].isna()]):
        sentences.append(f"For want of live readings, it is not known at {_listed(blind)}.")
    return sentences


def _limit_table(limits: pd.DataFrame) -> Table:
    columns = {
        "Channel": limits["channel"],
        "Probability": limits["probability"].map(spoken, na_action="ignore"),
        "Lower limit": limits["lower"],
        "Upper limit": limits["upper"],
        "Unit": limits["unit"],
        "If so, about": limits["by"].where(limits["probability"] >= _REMOTE),
    }
    return Table(pd.DataFrame(columns), limit=_LIMIT_ROWS)


def _places(
    facts: SiteFacts, changed: pd.DataFrame, lone: pd.DataFrame, faulty: pd.DataFrame
) -> StatusQuestion:
    sentences, tables = [facts.damage_answer], []
    if not facts.damage_answer and (changed["kind"] == "modes").any():
        sentences.append(
            "The modes point to no member: inspect the whole structure, and its sensors."
        )
    if len(facts.members):
        tables.append(_member_table(facts))
    if len(gauged := _of_channels(changed)):
        sentences.append(f"At the structure near {_listed(gauged['subject'])}.")
    if len(lone):
        sentences.append(f"At {_listed(lone['subject'])}: the sensor, then the structure near it.")
    if len(faulty):
        sentences.append(f"At the sensor and wiring of {_listed(faulty['subject'])}.")
    answer = " ".join(filter(None, sentences))
    is_grave = bool(answer)
    if jumped := dict.fromkeys([*facts.jumped_early, *facts.just_jumped]):
        names = listed(jumped, most=_NAMES_TOLD)
        answer = f"{answer} At the readings of {names}, for a jump that is not judged.".strip()
    calm = _reassurance(facts, "No change points to a place")
    return StatusQuestion("Where should I look?", answer or calm, is_grave, tuple(tables))


def _member_table(facts: SiteFacts) -> Table:
    members = facts.members.sort_values("p_damaged", ascending=False, kind="stable")
    members = members[members["p_damaged"] >= _LEAST_DAMAGE_SHOWN]
    places = dict(zip(facts.drawing["member"], facts.drawing["place"], strict=True))
    columns = {
        "Member": members["member"],
        "Probability of damage": members["p_damaged"].map(spoken),
        "Where (x, y, z in m)": members["member"].map(places),
        "Stiffness left": members["stiffness"].round(2),
        "From": members["lower"].round(2),
        "To": members["upper"].round(2),
    }
    caption = "Stiffness as a share of the baseline's, with a 90% interval."
    return Table(pd.DataFrame(columns), caption, _MEMBER_ROWS)
