"""The report that tfrec.inspect returns, which shows itself briefly in Python and in a notebook."""

from tfrec_cli.inspector import formatting
from tfrec_cli.inspector.report import Report
from tfrec_cli.notebook import notebook_html
from tfrec_cli.text import human_bytes


class InspectReport(Report):
    def __repr__(self) -> str:
        return f"<InspectReport: {formatting.headline(self)}. {formatting.verdict(self)}>"

    def _repr_html_(self) -> str:
        splits = [[name, f"{split.records:,}", human_bytes(split.bytes)] for name, split in self.splits.items()]
        balances = [formatting.short_balance(each) for each in formatting.balances(self)]
        return notebook_html(
            f"{formatting.headline(self)}. {formatting.verdict(self)}",
            list(formatting.layout_rows(self)),
            [[["split", "records", "size"], *splits], *(rows for rows, _, _ in balances)],
            [note for _, _, cut in balances for note in cut],
            [*map(str, self.problems), *(each.message for each in self.warnings)],
        )
