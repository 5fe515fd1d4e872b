"""Defines a command's flags, each in one short call."""

from collections.abc import Sequence

from absl import flags


class Flags:
    """Collects one command's flags in `values`."""

    def __init__(self) -> None:
        self.values = flags.FlagValues()

    def text(self, name: str, help: str, default: str | None = None) -> None:
        flags.DEFINE_string(name, default, help, flag_values=self.values)

    def texts(self, name: str, help: str) -> None:
        """Defines a flag that may be given several times."""
        flags.DEFINE_multi_string(name, [], help, flag_values=self.values)

    def listed(self, name: str, help: str, default: Sequence[str] = ()) -> None:
        """Defines a flag that takes a list with commas."""
        flags.DEFINE_list(name, list(default), help, flag_values=self.values)

    def choice(
        self, name: str, help: str, choices: Sequence[str], default: str | None = None
    ) -> None:
        flags.DEFINE_enum(name, default, choices, help, flag_values=self.values)

    def switch(self, name: str, help: str, default: bool = False) -> None:
        flags.DEFINE_bool(name, default, help, flag_values=self.values)

    def number(
        self,
        name: str,
        help: str,
        default: int | None = None,
        least: int | None = None,
        most: int | None = None,
    ) -> None:
        flags.DEFINE_integer(name, default, help, least, most, flag_values=self.values)

    def amount(self, name: str, help: str, default: float) -> None:
        """Defines a flag that takes a real number from zero up."""
        flags.DEFINE_float(name, default, help, lower_bound=0, flag_values=self.values)

    def alias(self, name: str, original: str) -> None:
        flags.DEFINE_alias(name, original, flag_values=self.values)
