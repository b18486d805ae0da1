"""Inspect's options."""

from dataclasses import dataclass

from tfrec_cli.dataset.options import Overrides, Selection
from tfrec_cli.errors import OptionError
from tfrec_cli.fs import PathLike
from tfrec_cli.options import flag, integer, option
from tfrec_cli.spelling import option_name, spell, spell_call


@dataclass(frozen=True, kw_only=True)
class InspectOptions(Selection):
    records: int = integer(0, "Also show the first N records.", low=0)
    quick: bool = flag("Only count records; verify no checksums.")
    deep: bool = flag("Also decode every record through the tf.data reader.")
    aug: bool = flag("With --deep: apply the standard augmentation.")
    duplicates: bool = flag("Also decode every image, and list resized or recompressed copies.")
    strict: bool = flag("Count warnings as failure too.")
    code: bool = flag("Give a tf.data script for these files.")
    html: PathLike | None = option(None, "Also write the report, with plots and a gallery, as one page.", "FILE")

    def check_together(self) -> None:
        if self.aug and not self.deep:
            raise OptionError(
                f"{spell('aug', True)} changes only what {spell('deep', True)} reads. Pass both, or use "
                f"{spell_call('preview', 'aug')}."
            )
        if self.quick and (self.deep or self.duplicates or self.code or self.html is not None):
            raise OptionError(
                f"{spell('quick', True)} only counts, so it cannot be combined with {spell('deep', True)}, "
                f"{spell('duplicates', True)}, {spell('code', True)} or {option_name('html')}."
            )


INSPECT_OPTIONS = InspectOptions.declared() + Overrides.declared()
