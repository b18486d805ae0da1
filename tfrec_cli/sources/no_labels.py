"""Reads images without answers, and proves that their paths hold none."""

import re
from collections import Counter
from collections.abc import Iterator
from statistics import mode

from tfrec_cli import fs
from tfrec_cli.errors import Unproved, Way
from tfrec_cli.images.formats import IMAGE_EXTENSIONS, extension, without_image_extension
from tfrec_cli.sources.inventory import Inventory
from tfrec_cli.sources.patterns import compile_pattern
from tfrec_cli.sources.related import halves_are_related, spread
from tfrec_cli.sources.samples import Sample, SourceListing
from tfrec_cli.sources.tree import Tree, escape_pattern
from tfrec_cli.sources.words import without_digits

UNLABELLED = "images with no labels"
AS_IMAGES = Way("no labels", {"task": "unlabelled", "labels": None, "label_column": None})
_SAMPLED_NAMES = 2000
_MOST_TOKENS = 6  # of a name, that are looked at
_NUMBERED_SIZE = 5  # images for each value, on average, that a field of numbers needs, but for a first digit
_COVER = 0.9  # of the names, that a field must match with a value that recurs
# What cameras and tools put into names: their own words, and dates.
_NO_LABEL = re.compile(
    r"img|image|dscn?|dscf|pxl|photo|pic|frame|scan|screenshot|train|val|test|jpe?g|png|\d{6,}|[\W_]"
)


def find_images_alone(inventory: Inventory) -> SourceListing:
    tree = inventory.tree
    samples = [Sample(path, tree.split_of(path)) for path in tree.all_paths()]
    return SourceListing(root=tree.root, layout=UNLABELLED, samples=samples, way=AS_IMAGES)


def prove_no_labels(inventory: Inventory, listing: SourceListing) -> None:
    """Raises Unproved if pictures belong together, or if their names have a field."""
    for line_up in inventory.line_ups:
        if line_up.is_related and (line_up.are_masks or line_up.share > 1 / 2):
            raise Unproved(line_up.evidence)
    if not inventory.options.get("group_by") and any(name_ways(inventory.tree)):
        raise Unproved(f"The file names in {inventory.tree.shown()} may hold labels.")
    if halves_are_related([sample.path for sample in listing.samples]):
        ways = (
            Way(f"the {side} halves as targets", {"side_by_side": order})
            for side, order in (("right", "AB"), ("left", "BA"))
        )
        raise Unproved(f"Each picture in {inventory.tree.shown()} shows one scene in both halves.", *ways)


def name_ways(tree: Tree) -> Iterator[Way]:
    """Yields a pattern for each field in the file names: a token that takes few values, each of them several times."""
    folder = max(tree.images, key=lambda folder: (tree.places[folder].split == "train", len(tree.images[folder])))
    names = spread(tree.images[folder], _SAMPLED_NAMES)
    stems, seen = list(map(without_image_extension, names)), set()
    ending = ".*" if extension(names[0]) in IMAGE_EXTENSIONS else ""
    alike = [other for other, place in tree.places.items() if place.parts == tree.places[folder].parts]
    for template in _templates(stems):
        matches = list(filter(None, map(compile_pattern(template + ending).fullmatch, names)))
        counts = Counter(match["label"] for match in matches if _NO_LABEL.sub("", match["label"].casefold()))
        is_field = len(counts) > 1 and sum(count for count in counts.values() if count > 1) >= _COVER * len(names)
        if is_field and len(set(map(without_digits, counts))) == 1:  # `p01` or `7` may only count, as a tile's row does
            rests = {match.string[: match.start("label")] + match.string[match.end("label") :] for match in matches}
            is_counter = len(rests) < _COVER * len(names) and not template.startswith("{label}")
            are_digits = template.startswith("{label}") and all(len(value) == 1 for value in counts)
            is_field = (are_digits or len(counts) * _NUMBERED_SIZE <= len(names)) and not is_counter
        if is_field and (sizes := tuple(counts.values())) not in seen:
            seen.add(sizes)
            # The names in another split may lack the field, as those of a competition's test images do.
            has_field = {other: compile_pattern(template + ending).fullmatch(tree.images[other][0]) for other in alike}
            labelled = [
                other
                for other in alike
                if (match := has_field[other]) and (match["label"] in counts or other == folder)
            ]
            patterns = (
                tree.pattern(fs.join(escape_pattern(other), template + ending)) for other in labelled or [folder]
            )
            yield Way(
                "", sources=(*patterns, *(tree.shown(other) for other in alike if other not in (*labelled, folder)))
            )


def _templates(stems: list[str]) -> Iterator[str]:
    """Yields patterns for names, each with one token as the label. All that precedes the last number comes first."""
    separators = [separator for separator in "_-. " if sum(separator in stem for stem in stems) >= _COVER * len(stems)]
    yield from (f"{{label}}{separator}*" for separator in separators)
    for separator in separators:
        count = mode(stem.count(separator) for stem in stems) + 1
        for at in range(min(count, _MOST_TOKENS)):
            yield separator.join("{label}" if place == at else "*" for place in range(count))
    yield from ("{label}[0-9]*", "{label}(*")
