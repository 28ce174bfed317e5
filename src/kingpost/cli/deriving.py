"""A command-line command from a twin's declaration."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from kingpost.commands.declaring import Declaration, Parameter


class _Command(click.Command):
    """Click describes options only, so this adds the arguments to `--help`."""

    arguments: list[tuple[str, str]]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.arguments:
            with formatter.section("Arguments"):
                formatter.write_dl(self.arguments)
        super().format_options(ctx, formatter)


def derive(
    declaration: Declaration, run: Callable[[dict[str, Any]], None], out: Path | None
) -> click.Command:
    """`run` gets the values that were typed, as text for the twin to check, and `out`.

    `out` is the folder for the results where the twin's own default is to write none.
    """
    offered = [each for each in declaration.parameters if not each.option.python_only]
    arguments = [each for each in offered if not each.is_keyword and each.name != "out"]
    options = [each for each in offered if each not in arguments]
    defaults = {each.name: each.declared.default for each in options if not each.is_required}
    if "out" in defaults:
        defaults["out"] = defaults["out"] or out

    def callback(**values: Any) -> None:
        given = {name: value for name, value in values.items() if value not in (None, ())}
        if "out" in defaults and (folder := given.get("out", defaults["out"])) is not None:
            given["out"] = Path(folder)
        run({name: list(v) if isinstance(v, tuple) else v for name, v in given.items()})

    command = _Command(
        declaration.name,
        callback=callback,
        params=[*map(_argument, arguments), *(_option(o, defaults.get(o.name)) for o in options)],
        help=declaration.description,
    )
    command.arguments = [(each.option.shown, _for_the_shell(each.text)) for each in arguments]
    return command


def _argument(parameter: Parameter) -> click.Argument:
    count = -1 if parameter.option.many else 1
    return click.Argument(
        [parameter.name], metavar=parameter.option.shown, nargs=count, required=True
    )


def _option(parameter: Parameter, default: Any) -> click.Option:
    word, text = parameter.name.replace("_", "-"), _for_the_shell(parameter.text)
    if parameter.kind is bool:
        flags = f"--{word}/--no-{word}" if default else f"--{word}"
        return click.Option([flags, parameter.name], is_flag=True, default=default, help=text)
    if parameter.option.many:
        text += "  [repeatable]"
    elif default not in (None, ()):
        text += f"  [default: {default}]"
    return click.Option(
        [parameter.option.flag or f"--{word}", parameter.name],
        metavar=parameter.option.shown or word.upper(),
        multiple=parameter.option.many,
        required=parameter.is_required,
        help=text,
    )


def _for_the_shell(text: str) -> str:
    """A description ends with what holds only in Python, if anything does."""
    return text.partition(" In Python")[0]
