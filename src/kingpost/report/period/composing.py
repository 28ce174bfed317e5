"""From a period's evidence to its report, and to the files that hold it."""

from functools import partial
from itertools import groupby
from typing import Any

import pandas as pd

from kingpost.errors import InputError
from kingpost.parallel import Map
from kingpost.report.page import render
from kingpost.report.particulars import Particulars, files
from kingpost.report.period import chapters
from kingpost.report.period.content import (
    SHADES,
    Block,
    Chapter,
    ReportContent,
    Subheading,
    printable,
)
from kingpost.report.period.evidence import PeriodEvidence
from kingpost.report.period.figures import SensorFigures, sensor_figures
from kingpost.report.period.keys import ReportKeys
from kingpost.report.period.sheets import LEGEND, sensor_sheet
from kingpost.report.period.summary import summarise
from kingpost.report.period.tables import SENSORS, number_tables

MOST_SENSORS = 2000  # as many as a site may have; their report runs to some 700 pages


def refuse_too_many(sensors: int) -> None:
    if sensors > MOST_SENSORS:
        problem = f"There are {sensors:,} sensors, and a report holds {MOST_SENSORS:,}"
        raise InputError(problem, remedy="Choose some with --channel")


def compose(evidence: PeriodEvidence, keys: ReportKeys, map_: Map = map) -> ReportContent:
    period, sensors = evidence.period, sensor_figures(evidence, keys, map_)
    summary, inputs = summarise(evidence, sensors), chapters.inputs_of(evidence, sensors)
    details = {
        "Period": f"{period.minute(period.start)} to {period.minute(period.last)}"
        + (f" ({period.zone})" if period.zone else ""),
        "Input": files(evidence.record.sources),
        "Prepared for": keys.client,
        "Prepared by": keys.author,
    }
    name = keys.title or evidence.name
    return ReportContent(
        title=name or "Monitoring report",
        subtitle=f"Monitoring report, {period.name}" if name else period.name,
        about=Particulars(name, list(details.items())),
        summary=summary,
        chapters=[
            Chapter("Summary", [summary, chapters.group_overview(sensors)]),
            chapters.sensors_chapter(sensors),
            chapters.exceedances_chapter(evidence, sensors),
            chapters.incidents_chapter(evidence, sensors),
            chapters.decisions_chapter(evidence),
            chapters.outlook_chapter(evidence, sensors),
            chapters.inputs_chapter(inputs),
            _appendix(evidence, sensors),
        ],
        tables=number_tables(evidence, sensors)
        | {"Inputs": pd.DataFrame(inputs, columns=["input", "description"])},
    )


def _appendix(evidence: PeriodEvidence, sensors: list[SensorFigures]) -> Chapter:
    blocks: list[Block] = [LEGEND]
    for group, members in groupby(enumerate(sensors), lambda pair: pair[1].group):
        blocks.append(Subheading(group))
        blocks += [sensor_sheet(number, sensor, evidence) for number, sensor in members]
    return Chapter("Appendix: each sensor", blocks, starts_page=True)


def report_answer(content: ReportContent, remark: str = "") -> str:
    """The summary, as it is printed, with any `remark` at the end of its first line."""
    headline, _, points = content.summary
    lines = [f"{point.topic}: {point.text}" for point in points]
    first = f"{content.title}, {content.subtitle}. {headline} {remark}".rstrip()
    return printable("\n".join([first, *lines]))


def report_files(content: ReportContent, with_documents: bool = True) -> dict[str, Any]:
    """The contents for `outputs.publish`. Without the documents, only the tables are written."""
    from kingpost.report.period.word import write_document
    from kingpost.report.period.workbook import write_workbook

    return {
        "summary.csv": content.tables[SENSORS],
        "summary.xlsx": partial(write_workbook, content),
        "report.docx": partial(write_document, content) if with_documents else None,
        "report.html": _page(content) if with_documents else None,
    }


def _page(content: ReportContent) -> str:
    return printable(
        render("period.html", content.title, content.about, report=content, shades=SHADES)
    )
