"""What the user asks of a source with named columns, and the stops that such sources share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from tfrec_cli.csv_text import split_type
from tfrec_cli.dataset.infer.key_names import DEPTH, FILENAME, HEIGHT, LABEL, WIDTH, key_words, mentions
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.errors import DataError, OptionError, Way
from tfrec_cli.sources.command import Command
from tfrec_cli.sources.options import Inputs
from tfrec_cli.spelling import option_name, spell
from tfrec_cli.text import format_list, printable

_FOR_FOLDERS = ("labels", "masks", "targets", "annotations", "path_column", "label_separator", "mask_suffix")
_DESCRIPTIONS = {*HEIGHT, *WIDTH, *DEPTH, *FILENAME, "format", "dtype", "shape", "colorspace", "sha256", "url", "index"}
_MOST_CHOICES = 4

Choice = tuple[Way, str]  # with the task that it gives
UNLABELLED: Choice = Way("the images alone", {"task": "unlabelled"}), "unlabelled"


@dataclass(frozen=True)
class Request:
    inputs: Inputs
    keys: Overrides
    command: Command

    def checked(self, layout: str, allowed: Collection[str] = ()) -> "Request":
        """Returns the request with a column of labels as its `label_key`. Refuses the options of folders."""
        inputs = self.inputs
        given = (name for name in _FOR_FOLDERS if not isinstance(value := getattr(inputs, name), tuple | None) or value)
        if wrong := [option_name(name) for name in given if name not in allowed]:
            raise OptionError(
                f"{format_list(wrong)} cannot be used when the source is {layout}. {spell('label_key')} and "
                f"{spell('mask_key')} name what it holds."
            )
        if inputs.task == "regression" or not inputs.label_column:
            return self
        if len({*inputs.label_column, self.keys.label_key} - {None}) > 1:
            raise OptionError(f"the labels of {layout} come from one column, unless {spell('task', 'regression')}")
        return replace(self, keys=replace(self.keys, label_key=inputs.label_column[0]))

    @property
    def cells(self) -> list[str]:
        """The columns that the user has named to be stored, or to be predicted as numbers."""
        answers = self.inputs.label_column if self.inputs.task == "regression" else ()
        return [*(split_type(item)[0] for item in self.inputs.columns), *answers]

    def stop(self, cause: str, choices: Iterable[Choice], count: int) -> DataError:
        return self.command.stop(cause, [(way, task, count) for way, task in choices])

    def ask_label(self, cause: str, columns: Mapping[str, bool], count: int) -> DataError:
        """Returns the stop that offers each column as the label. `columns` says of each whether it holds floats."""
        choices = [
            (Way(f"predict {printable(name)}", {"label_key": name, "task": "regression"}), "regression")
            if is_float
            else (Way(f"classes from {printable(name)}", {"label_key": name}), "classification")
            for name, is_float in columns.items()
        ]
        return self.stop(cause, [*choices[:_MOST_CHOICES], UNLABELLED], count)

    def refuse_boxes_beside(self, answer: str, layout: str, count: int) -> None:
        """Raises unless the user has chosen between boxes and the answer of the task `answer`."""
        if self.inputs.task is None:
            choices = [(Way(task, {"task": task}), task) for task in (answer, "detection")]
            cause = f"The {layout} have boxes and other answers, which one dataset cannot hold."
            raise self.stop(cause, [*choices, UNLABELLED], count)


def may_be_answer(name: str) -> bool:
    """Returns whether a column's name says anything but how its picture is stored or where it is from."""
    return mentions(name, LABEL) or not _DESCRIPTIONS.intersection(key_words(name)[-1:])


def check_named(names: Iterable[str | None], known: Sequence[str], layout: str) -> None:
    """Raises for a name that the source lacks."""
    if absent := [name for name in names if name and name not in known]:
        raise OptionError(f"the {layout} have no {printable(absent[0])}, only {printable(format_list(known, 40))}")
