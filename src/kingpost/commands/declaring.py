"""`@command`: a twin's signature and Parameters section are the one declaration of its options.

The twin checks its keywords against them, and `cli` builds the command line from them. Modules
that declare twins import heavy libraries inside the functions, so that `--help` is quick.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, update_wrapper
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import create_model

from kingpost.options import Option
from kingpost.runs import Run
from kingpost.settings import Settings, check, match_keys

Returned = TypeVar("Returned")
_PARAMETERS = re.compile(r"^Parameters\n-+\n((?:.+\n?)+)", re.MULTILINE)
_ENTRY = re.compile(r"^\**(\w+).*\n((?: +.+\n?)+)", re.MULTILINE)


@dataclass(frozen=True)
class Parameter:
    """One of a twin's parameters. `group` names the table of settings that holds it, if any."""

    declared: inspect.Parameter
    option: Option
    text: str
    group: str | None = None

    @property
    def name(self) -> str:
        return self.declared.name

    @property
    def is_keyword(self) -> bool:
        return self.declared.kind is inspect.Parameter.KEYWORD_ONLY

    @property
    def is_required(self) -> bool:
        return self.declared.default is inspect.Parameter.empty

    @property
    def kind(self) -> Any:
        """The type, without what `Annotated` adds."""
        annotation = self.declared.annotation
        return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


class Declaration:
    """The parameters of a twin's function.

    Two kinds are not given by the caller. One of type `Run` receives the run, for `run.json`. One
    whose type is a table of `Settings` stands for that table's keys, and receives them checked.
    A `**keys` parameter takes the keys of the command's file, which `file_keys` lists.
    """

    def __init__(
        self, name: str, function: Callable[..., Any], file_keys: Callable[[], Iterable[str]]
    ) -> None:
        self.name, self.function, self.file_keys = name, function, file_keys
        self.doc = inspect.getdoc(function) or ""
        self.groups: dict[str, type[Settings]] = {}
        self.run_parameter: str | None = None
        self.open_ended: list[Parameter] = []
        self.parameters: list[Parameter] = []
        section = _PARAMETERS.search(self.doc)
        entries = _ENTRY.findall(section[1]) if section else []
        texts = {name: " ".join(text.split()) for name, text in entries}
        declared = inspect.signature(function).parameters
        for each in declared.values():
            if each.annotation is Run:
                self.run_parameter = each.name
            elif inspect.isclass(each.annotation) and issubclass(each.annotation, Settings):
                self.groups[each.name] = each.annotation
                self.parameters += _keys_of(each.annotation, each.name, except_for=declared)
            elif each.kind is each.VAR_KEYWORD:
                self.open_ended = [Parameter(each, Option(), texts[each.name])]
            else:
                option = _option(get_args(each.annotation))
                self.parameters.append(Parameter(each, option, option.text or texts[each.name]))

    @property
    def description(self) -> str:
        """The docstring up to its Parameters section."""
        return _PARAMETERS.split(self.doc)[0].strip()

    @cached_property
    def signature(self) -> inspect.Signature:
        """What the caller sees."""
        shown = [each.declared for each in (*self.parameters, *self.open_ended)]
        return inspect.signature(self.function).replace(parameters=shown)

    def full_doc(self) -> str:
        """The docstring, with the shared parameters described too."""
        lines = ["Parameters", "----------"]
        for each in (*self.parameters, *self.open_ended):
            lines += [each.name, textwrap.indent(textwrap.fill(each.text, 92), "    ")]
        section = _PARAMETERS.search(self.doc)
        rest = self.doc[section.end() :] if section else ""
        return "\n".join([self.description, "", *lines, rest])

    def call(self, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> Any:
        """Run the function on checked keywords. An unknown one names the nearest known one."""
        by_name = {each.name: each for each in self.parameters}
        given = match_keys(keywords, [*by_name, *self.file_keys()])
        given = self.signature.bind(*arguments, **given).arguments
        file_keys = given.pop(self.open_ended[0].name, {}) if self.open_ended else {}
        positional = {name: given.pop(name) for name in [*given] if not by_name[name].is_keyword}
        own = {name: value for name, value in given.items() if by_name[name].group is None}
        values = dict(check(self._own_keywords, own))
        recorded = values | file_keys
        for group, kind in self.groups.items():
            table = {name: value for name, value in given.items() if by_name[name].group == group}
            values[group] = checked = check(kind, table)
            recorded |= {name: getattr(checked, name) for name in checked.model_fields_set}
        if self.run_parameter:
            recorded.pop("out", None)
            values[self.run_parameter] = Run(self.name, recorded, values.get("seed"))
        return self.function(**positional, **values, **file_keys)

    @cached_property
    def _own_keywords(self) -> type[Settings]:
        fields: dict[str, Any] = {}
        for each in self.parameters:
            if each.is_keyword and each.group is None:
                kind = Any if each.option.raw else each.declared.annotation
                fields[each.name] = (kind, ... if each.is_required else each.declared.default)
        return create_model("Keywords", __base__=Settings, **fields)


def command(
    name: str | None = None, *, file_keys: Callable[[], Iterable[str]] = tuple
) -> Callable[[Callable[..., Returned]], Callable[..., Returned]]:
    """Make a function a command's twin. `name` is the command's, if it is not the function's."""

    def declare(function: Callable[..., Returned]) -> Callable[..., Returned]:
        declaration = Declaration(name or function.__name__, function, file_keys)

        def twin(*arguments: Any, **keywords: Any) -> Returned:
            return declaration.call(arguments, keywords)

        update_wrapper(twin, function)
        twin.__doc__ = declaration.full_doc()
        vars(twin).update(__signature__=declaration.signature, declaration=declaration)
        return twin

    return declare


def _keys_of(table: type[Settings], group: str, except_for: Iterable[str]) -> list[Parameter]:
    """The keys of a table that are marked as options."""
    found = []
    for name, field in table.model_fields.items():
        option = _option(field.metadata)
        if option.text and name not in except_for:
            declared = inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=field.default,
                annotation=field.annotation,
            )
            found.append(Parameter(declared, option, option.text, group))
    return found


def _option(marks: Iterable[Any]) -> Option:
    return next((mark for mark in marks if isinstance(mark, Option)), Option())
