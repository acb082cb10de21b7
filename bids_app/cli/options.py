"""An argument parser that knows which levels take each option."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from bids_app.errors import UsageError


@dataclass(frozen=True)
class Option:
    action: argparse.Action
    levels: tuple[str, ...]  # empty when every level takes it

    @property
    def flag(self) -> str:
        return f"--{self.action.dest.replace('_', '-')}"

    def is_for(self, level: str | None) -> bool:
        return not self.levels or level in self.levels

    def words(self, parsed: argparse.Namespace) -> list[list[str]]:
        """The flag and values of each use that would give it again; none if it has its default."""
        value = getattr(parsed, self.action.dest, self.action.default)
        if not self.action.option_strings or value == self.action.default:
            return []
        if self.action.nargs == 0:
            return [[self.flag]]
        if self.action.nargs:
            uses = value if isinstance(value[0], list) else [value]
            return [[self.flag, *map(str, use)] for use in uses]
        return [[self.flag, str(one)] for one in (value if isinstance(value, list) else [value])]


class LevelParser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.options: list[Option] = []

    def for_levels(self, *levels: str) -> Callable[..., None]:
        """An `add_argument` for the options that these levels take or, without any, that all do."""
        group = self.add_argument_group(" and ".join(levels)) if levels else self
        return lambda *names, **settings: self.options.append(Option(group.add_argument(*names, **settings), levels))

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help")
