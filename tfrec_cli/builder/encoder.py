"""Turns one sample into its record, or into one record for each of its tiles."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple, cast

import msgspec

from tfrec_cli import fs
from tfrec_cli.builder.encoding import ImageEncoding
from tfrec_cli.builder.files import SourceFile
from tfrec_cli.builder.mask_encoding import MaskEncoding
from tfrec_cli.dataset.layouts import INTERNAL, SOURCE_ID
from tfrec_cli.errors import DataError
from tfrec_cli.images.geometry import Transform, tiling
from tfrec_cli.images.header import BadImage, Header
from tfrec_cli.schema.feature import Counts, Feature, Record
from tfrec_cli.tfrecord.framing import Buffer
from tfrec_cli.tfrecord.serialize import example
from tfrec_cli.writer.markers import Failure
from tfrec_cli.writer.shards import EncodedBatch

SKIPPED = INTERNAL + "skipped tiles"  # a sample's value: the places of the tiles that give no record


class Item(msgspec.Struct, frozen=True):
    """A sample's values, and what the survey found of its files: one for each picture, the image first."""

    values: Mapping[str, Any]
    files: tuple[SourceFile, ...]


class WorkBatch(NamedTuple):
    """Items as columns, which pickle several times faster than rows."""

    values: list[Mapping[str, Any]]
    files: list[list[list[Any]]]  # for each picture, the columns of its SourceFiles
    memory: int

    def items(self) -> Iterator[Item]:
        return map(Item, self.values, zip(*(map(SourceFile, *columns) for columns in self.files), strict=True))


class BadSource(DataError):
    """A source file cannot be used. The arguments are its path and the reason."""

    def __str__(self) -> str:
        return f"{fs.display_path(self.args[0])}: {self.args[1]}. Mend or remove it."


@dataclass(frozen=True, kw_only=True)
class ExampleEncoder:
    """Holds everything dataset-wide that a worker needs."""

    root: str
    image: ImageEncoding
    encodings: dict[str, ImageEncoding | MaskEncoding]  # by picture, the image first
    features: dict[str, Feature]  # in the order that they are written
    constants: Record  # the values of samples that have none of their own

    def tiles(self, item: Item) -> Sequence[Transform | None]:
        """Returns one item for each record of this sample."""
        skipped = item.values.get(SKIPPED, ())
        return [tile for place, tile in enumerate(self.tiling(item.files[0].header)) if place not in skipped]

    def tiling(self, image: Header) -> Sequence[Transform | None]:
        """Returns an image's tiles. None stands for the whole of it."""
        options = self.image.options
        return tiling(self.image.size(image), options.tile, options.overlap) if options.tile else [None]

    def encode_batch(self, batch: WorkBatch) -> EncodedBatch:
        """Makes one record for each sample. Tiled sets go through `tiles.py` instead."""
        made = EncodedBatch()
        for item in batch.items():
            try:
                made.payloads.append(self.encode(self.load(item), None, made.counts))
                made.names.append(item.files[0].path)
            except BadSource as error:
                made.failures.append(cast(Failure, error.args))
        return made

    def load(self, item: Item, only: str | None = None) -> Record:
        """Returns the sample's values, or `only` one of them, with its pictures read, converted and resized."""
        image = item.files[0]
        record = {**self.constants, **item.values, "filename": fs.relative(image.path, self.root)}
        record.pop(SKIPPED, None)
        record = {only: record[only]} if only else record
        for (name, encoding), file in zip(self.encodings.items(), item.files, strict=False):
            try:
                if only in (None, name):
                    record[name] = encoding.load(file, image.header)
            except BadImage as error:
                raise BadSource(file.path, str(error)) from error
        if resize := self.image.resizing(image.header):
            record = self._transformed(record, resize)
        if self.image.options.tile and "boxes" in record:
            record["boxes"] = record["boxes"].indexed(self.tiling(image.header))
        return record

    def each_record(self, item: Item, name: str) -> list[Any]:
        """Returns one feature's value in each record of a sample, without reading its other files."""
        value = self.load(item, only=name)[name]
        return [self.features[name].transform(value, tile) if tile else value for tile in self.tiles(item)]

    def encode(self, record: Record, tile: Transform | None, counts: Counts) -> bytes:
        """Serializes the whole sample or one tile, and adds the classes in its pictures to `counts`."""
        if tile:
            corner = {key: record.get(key, 0) + at for key, at in zip(("tile_y", "tile_x"), tile.corner, strict=True)}
            record = self._transformed(record | corner, tile)
        if SOURCE_ID.key in self.features:  # a whole number that even a float holds, and that no rebuild changes
            at = (record["tile_y"], record["tile_x"]) if "tile_y" in record else None
            place = f"{record['filename']} {at}".encode(errors="surrogateescape")
            record = record | {SOURCE_ID.key: str(int.from_bytes(blake2b(place, digest_size=8).digest()) % 2**53)}
        for name in self.encodings:
            if name in record and (counted := self.features[name].count(record[name])):
                counts[name].update(counted)
        parts: list[Buffer] = []
        for name, feature in self.features.items():
            if name in record:  # an unlabelled sample lacks its annotation
                parts += feature.encode(record[name])
        return example(parts)

    def _transformed(self, record: Record, transform: Transform) -> Record:
        return record | {name: self.features[name].transform(record[name], transform) for name in record}
