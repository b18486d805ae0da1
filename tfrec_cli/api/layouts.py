"""Opening anyone's records: the files, and where the pictures and labels stand in them."""

from collections.abc import Sequence

from tfrec_cli.inspector.detect.keys import Overrides
from tfrec_cli.inspector.detect.layouts import find_layout
from tfrec_cli.records.files import Paths, RecordSet, find_records
from tfrec_cli.records.layout import Layout


def open_records(
    paths: Paths,
    *,
    split: str | None = None,
    image_key: str | None = None,
    mask_key: str | None = None,
    label_key: str | None = None,
    shape: str | Sequence[int] | None = None,
) -> tuple[RecordSet, Layout]:
    """The files of `split`, or of all splits, and their layout, whose `image` is None if they hold none.

    A set with a file that is missing, has the wrong size or holds no records is refused.
    """
    given = Overrides(image_key=image_key, mask_key=mask_key, label_key=label_key, shape=shape)
    everything = find_records(paths)
    records = everything.select(split)
    records.check_whole()
    return records, find_layout(everything, split, given)
