"""Options that several commands share, and how their help is laid out."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand


def option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


def headed(**headings: str) -> type[TyperCommand]:
    """For a command with many options: in its help, each heading starts at the one named."""

    class Headed(TyperCommand):
        def format_options(self, ctx: Any, formatter: Any) -> None:
            sections: dict[str, list[tuple[str, str]]] = {}
            heading = "Arguments and main options"
            for parameter in self.params:
                heading = headings.get(str(parameter.name), heading)
                if record := parameter.get_help_record(ctx):
                    sections.setdefault(heading, []).append(record)
            for heading, records in sections.items():
                with formatter.section(heading):
                    formatter.write_dl(records)

    return Headed


def examples(*lines: str) -> str:
    """An epilogue that keeps its line breaks."""
    return "\b\nFor example:" + "".join(f"\n  {line}" for line in lines)


Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="A table: CSV, TSV, Parquet, Excel or SAS.")
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report.")]
Event = Annotated[
    list[str] | None,
    option("VALUE", "The outcome's value for the event, if not 1, true or yes. Repeatable."),
]
Duplicates = Annotated[str | None, option("RULE", "For rows that repeat another: drop or keep.")]
NonEvent = Annotated[
    list[str] | None,
    option("VALUE", "An outcome value that means that the event did not occur. Repeatable."),
]

Missing = Annotated[
    list[str] | None,
    option("TEXT", "Text that means missing; COL=TEXT for one column. Repeatable."),
]
Encoding = Annotated[str | None, option("NAME", "A text file's encoding, such as cp1252.")]
Sheet = Annotated[str | None, option("NAME", "The workbook's sheet to read.")]
Decimal = Annotated[str | None, option("MARK", "The decimal mark: a point or a comma.")]
DateFormat = Annotated[str | None, option("FORMAT", "How dates are written, such as %d/%m/%Y.")]

Columns = list[str] | None
By = Annotated[Columns, option("COL", "Compare the groups of this column. Repeatable.")]
Patient = Annotated[
    str | None, option("COL", "Identifies patients; 'none' if each row is another patient.")
]
Snooze = Annotated[str | None, option("TIME", "Silence after an alert, such as '8 hours'.")]
Threshold = Annotated[
    list[str] | None, option("P", "Flag scores at or above this; COL=P for one score. Repeatable.")
]
Percent = Annotated[Columns, option("COL", "A risk from 0 to 100. Repeatable.")]
Points = Annotated[Columns, option("COL", "A score that is not a risk. Repeatable.")]
Resamples = Annotated[int | None, option("N", "Bootstrap resamples.  [default: 2000]")]
MinCell = Annotated[
    int | None, option("N", "Withhold counts below this; 0 shows all.  [default: 11]")
]
Title = Annotated[str | None, option("TEXT", "The report's title.")]
Seed = Annotated[int | None, option("N", "Seeds every random choice.  [default: 0]")]
SavedModel = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A saved model: DIR/private/models/NAME.")
]
Keep = Annotated[Columns, option("COL", "Copy this column to the output. Repeatable.")]
Allow = Annotated[
    list[str] | None, option("ADDRESS", "A server that may be sent the rows. Repeatable.")
]
