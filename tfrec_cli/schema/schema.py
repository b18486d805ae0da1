"""Schema: the named features of a dataset's records, whoever wrote them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal, TypeVar

from tfrec_cli.schema.boxes import Boxes
from tfrec_cli.schema.feature import Feature, Mismatch, Record, Scalar, Text
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.label import ClassLabel
from tfrec_cli.schema.mask import Mask
from tfrec_cli.tfrecord.example import Example

# "records" is what repack makes of files that have no manifest: payloads of any kind.
Task = Literal[
    "classification", "multilabel", "regression", "segmentation", "detection", "image_to_image", "unlabelled", "records"
]
FeatureKind = TypeVar("FeatureKind", bound=Feature)

_TASKS: dict[str, Task] = {
    "mask": "segmentation",
    "target": "image_to_image",
    "label": "classification",
    "boxes": "detection",
}


@dataclass(frozen=True)
class Schema:
    features: dict[str, Feature]  # by name: image, mask, target, label, boxes, filename and so on
    origin: Literal["tfrec", "TFDS", "custom", "unknown"] = "custom"
    exact: bool = True  # sizes, formats and depths hold for every record, and not only for some that were sampled
    answers: tuple[str, ...] = ()  # the numbers that a regression predicts
    likely_bands: tuple[str, ...] = ()  # where no image was found: keys that may each hold a channel
    refusal: str | None = None  # why TensorFlow would not give the stored values

    def of_type(self, kind: type[FeatureKind]) -> dict[str, FeatureKind]:
        return {name: feature for name, feature in self.features.items() if isinstance(feature, kind)}

    @property
    def pictures(self) -> dict[str, Image]:
        """The pictures, both images and masks."""
        return self.of_type(Image)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the input images."""
        return tuple(name for name, each in self.pictures.items() if name != "target" and not isinstance(each, Mask))

    @property
    def columns(self) -> dict[str, Scalar | Text]:
        """The numbers and texts from a table, a regression's answers among them."""
        return {n: each for n, each in self.features.items() if isinstance(each, Scalar | Text) and n != "filename"}

    @property
    def image(self) -> Image | None:
        return self.pictures.get("image")

    @property
    def mask(self) -> Mask | None:
        return self.of_type(Mask).get("mask")

    @property
    def label(self) -> ClassLabel | None:
        return self.of_type(ClassLabel).get("label")

    @property
    def boxes(self) -> Boxes | None:
        return self.of_type(Boxes).get("boxes")

    @property
    def class_ids(self) -> ClassLabel | None:
        """The image's label, or else that of its boxes."""
        return self.label or (self.boxes.label if self.boxes else None)

    @property
    def classes(self) -> tuple[str, ...] | None:
        """The names of the classes that are predicted."""
        tables = (self.mask, self.class_ids) if self.origin == "tfrec" else (self.class_ids, self.mask)
        return next((each.classes for each in tables if each), None)

    @property
    def class_names(self) -> tuple[str, ...] | None:
        """The names of the ids that a model gets, which for boxes may differ from the stored ids."""
        return self.boxes.classes if self.boxes and self.predicted == ("boxes",) else self.classes

    @property
    def predicted(self) -> tuple[str, ...]:
        """The names of the features that a model learns to give."""
        return self.answers or tuple(islice((name for name in _TASKS if name in self.features), 1))

    @property
    def task(self) -> Task:
        if self.answers:
            return "regression"
        task = _TASKS[self.predicted[0]] if self.predicted else "unlabelled"
        return "multilabel" if task == "classification" and self.label and self.label.multi else task

    def name_of(self, name_or_key: str) -> str | None:
        """Returns the feature that a user means. Their own column `height` comes before the picture's height."""
        keys = {feature.key: name for name, feature in self.features.items()}
        names = (name_or_key, f"column/{name_or_key}", keys.get(name_or_key))
        return next((name for name in names if name in self.features), None)

    def unlabelled(self) -> "Schema":
        """Returns the schema of a split that has only the inputs."""
        return replace(self, answers=()).with_features(**dict.fromkeys((*_TASKS, *self.answers)))

    def with_features(self, /, **features: Feature | None) -> "Schema":
        """Returns the schema with these features added, replaced or, for None, removed."""
        return replace(self, features={name: each for name, each in (self.features | features).items() if each})

    def select(self, names: Iterable[str]) -> "Schema":
        features = {name: self.features[name] for name in names}
        return replace(self, features=features, answers=tuple(name for name in self.answers if name in features))

    def decode(self, example: Example) -> Record:
        """Returns the image, and every other feature that the record has. Raises BadImage."""
        present = (name for name, feature in self.features.items() if name == "image" or example.all(feature.key))
        return {name: self.features[name].decode(example) for name in present}

    def merge(self, other: "Schema") -> "Schema":
        """Returns the schema that describes the records of both, or raises Mismatch."""
        if (self.task, self.answers) != (other.task, other.answers):
            raise Mismatch("they have different tasks")
        if self.inputs != other.inputs:
            raise Mismatch("they have different input images")
        shared = (name for name in self.features if name in other.features)
        return replace(self, features={name: self.features[name].merge(other.features[name]) for name in shared})
