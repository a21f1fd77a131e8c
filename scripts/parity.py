"""The command line that the parity_*.py scripts share."""

import argparse


class Commands:
    """A script's commands: record, check, and any that it adds."""

    def __init__(self, doc: str | None) -> None:
        self._parser = argparse.ArgumentParser(
            description=doc, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        self._commands = self._parser.add_subparsers(dest="command", required=True)
        self.record = self.add("record")
        self.check = self.add("check")

    def add(self, name: str) -> argparse.ArgumentParser:
        return self._commands.add_parser(name)

    def check_program(self, models: list[str] | None = None) -> None:
        """Have check take the program and, if there are default models, others in their place."""
        self.check.add_argument("--divkv", required=True, help="the program to check")
        if models:
            self.check.add_argument(
                "models",
                nargs="*",
                default=models,
                help="Hugging Face names (default: %(default)s)",
            )

    def parse(self) -> argparse.Namespace:
        return self._parser.parse_args()
