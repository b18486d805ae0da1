"""Tries the ways out of a doubt on the file list, and keeps those that give a sensible dataset."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from statistics import mode
from typing import Any, NamedTuple

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable
from tfrec_cli.errors import DataError, Doubt, ResumableError, TfrecError, Unproved, Way, suppress_bad_data
from tfrec_cli.images.header import BadImage, Header
from tfrec_cli.images.probe import probe
from tfrec_cli.masks.options import MaskOptions
from tfrec_cli.masks.rules import decide_masks
from tfrec_cli.masks.stats import MaskSurvey, summarize_mask
from tfrec_cli.masks.values import read_mask_file
from tfrec_cli.sources.class_folders import AS_CLASSES
from tfrec_cli.sources.inventory import Inventory
from tfrec_cli.sources.leftovers import left_over
from tfrec_cli.sources.no_labels import AS_IMAGES, name_ways
from tfrec_cli.sources.pictures import Content, Picture, path_of, read_picture
from tfrec_cli.sources.related import are_photos, mostly
from tfrec_cli.sources.samples import SourceListing, paths_of
from tfrec_cli.sources.tables.find import column_ways
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.words import is_role_word, role_of, split_in
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, plural

_MOST_TRIALS, _MOST_STEPS = 40, 3  # in all, and from one doubt to the next
_ENOUGH = 5  # offers that explain everything
_MOST_LINE_UPS, _MOST_PARTS = 4, 6
_SAMPLED = 24  # samples whose files a trial opens
_FEW, _LARGE_PART = 0.1, 0.3  # shares of the pictures
_COMPARED = 1000  # samples that tell two readings apart
_LEAST_CLASSES = 4  # so many, most of one image, are no classes

Read = Callable[[Way], tuple[Inventory, Callable[[], SourceListing]]]  # lists a changed source, and then reads it


class Tried(NamedTuple):
    way: Way  # its meaning says what it gives
    task: str
    records: int


def other_ways(inventory: Inventory) -> Iterator[Way]:
    """Yields every reading that the inventory suggests, the likeliest first."""
    tree = inventory.tree
    related = [line_up for line_up in inventory.line_ups if line_up.is_related][:_MOST_LINE_UPS]
    yield from (way for line_up in related if line_up.are_masks for way in line_up.ways(tree))
    with suppress_bad_data():
        if inventory.annotations and not inventory.inputs.task:
            yield from (Way("", {"task": task}) for task in ("detection", "segmentation"))
    with suppress_bad_data():
        tables = inventory.tables
        for read in (read for read in (*tables.nearby, *tables.above) if not read.columns.has_boxes):
            yield from column_ways(read, is_above=read in tables.above)
    yield from (way for line_up in related if not line_up.are_masks for way in line_up.ways(tree))
    yield AS_CLASSES
    if len({place.parts for place in tree.places.values()}) == 1:
        yield from name_ways(tree)
    elif len({len(place.parts) for place in tree.places.values()}) == 1:
        yield Way("the innermost folders", sources=(tree.pattern("**/{label}/*"),))
    yield from (Way("", sources=tuple(sorted(map(tree.shown, part)))) for part in _parts(tree)[:_MOST_PARTS])
    yield AS_IMAGES


def _parts(tree: Tree) -> list[set[str]]:
    """Returns the topmost folders that may each be a dataset, the largest first. Split folders count as one."""
    top, parts, sizes = len(fs.common_parts(tree.images)), defaultdict(set), Counter[str]()
    for folder, place in tree.places.items():
        names = folder.split("/")
        if len(names) > top + 1:
            part = names[top] if place.parts[top : top + 1] == (names[top],) else ""
            parts[part].add("/".join(names[: top + 1]))
            sizes[part] += len(tree.images[folder])
    return [parts[part] for part, size in sizes.most_common() if size < tree.count]


class Trials:
    """Tries ways on one source. `failed` tells why the first that gave answers came to nothing."""

    def __init__(self, inventory: Inventory, read: Read) -> None:
        self._inventory, self._read = inventory, read
        self._seen: set[str] = set()
        self.failed = ""

    def offers(self, ways: Iterable[Way]) -> list[Tried]:
        """Returns the ways that work. Those that explain most come first.

        A reading that takes its answers from files explains those too, so it comes before one that takes them from
        paths. One without answers comes last.
        """
        found: dict[object, tuple[float, bool, Tried]] = {}
        for way, listing in (result for start in ways for result in self._attempt(start, _MOST_STEPS)):
            if share := self._explained(listing):
                gives = ", ".join(filter(None, (_gives(listing), way.meaning)))
                tried = Tried(way._replace(meaning=gives), listing.task, len(listing.samples))
                found.setdefault(
                    (_signature(listing), way.changes.get("mask_values")), (share, _reads_answers(listing), tried)
                )
            if sum(share > 1 - _FEW and reads for share, reads, _ in found.values()) >= _ENOUGH:
                break
        ranked = sorted(found.values(), key=lambda item: (item[0] < _LARGE_PART or not item[1], -round(item[0] * 5)))
        most = max((share for share, _, tried in ranked if tried.task != "unlabelled"), default=0)
        answered = [tried for share, _, tried in ranked if tried.task != "unlabelled" and share > _FEW * most]
        if sum(reads for _, reads, _ in ranked) > 1:  # files that hold answers leave little doubt that there are some
            return answered
        plain = [tried for _, _, tried in ranked if tried.task == "unlabelled" and not (answered and tried.way.sources)]
        return answered + plain[: 1 if answered else 2]

    def _attempt(self, way: Way, steps: int) -> Iterator[tuple[Way, SourceListing]]:
        """Yields the way's reading, or those of the ways out of the next doubt that it meets."""
        key = repr((sorted(way.changes.items()), way.sources))
        if (
            key in self._seen
            or not (way.changes or way.sources)
            or (len(self._seen) >= _MOST_TRIALS and way != AS_IMAGES)
        ):
            return
        self._seen.add(key)
        try:
            inventory, read = self._read(way)
            listing = read()
            _check_sample(listing, inventory.options)
            yield _checked(way, listing), listing
        except ResumableError:
            raise
        except Doubt as doubt:
            is_part = isinstance(doubt, Unproved) and way.sources and not (way.changes or inventory.has_patterns)
            further = [*doubt.ways, *(other_ways(inventory) if is_part and steps == _MOST_STEPS else ())]
            self._note(way, doubt, bool(further))
            for other in further if steps > 1 else ():
                yield from self._attempt(way.then(other), steps - 1)
        except TfrecError as error:
            self._note(way, error, False)

    def _note(self, way: Way, error: TfrecError, goes_on: bool) -> None:
        if way.changes not in ({}, AS_CLASSES.changes, AS_IMAGES.changes) and not (self.failed or goes_on):
            changes = " ".join(spell(name, value) for name, value in way.changes.items() if value is not None)
            self.failed = f"With {changes} it stops too: {str(error).splitlines()[0]}"

    def _explained(self, listing: SourceListing) -> float:
        """Returns the share of all pictures that a reading explains, or 0 if it leaves most in its own folders."""
        tree, left = self._inventory.tree, left_over(self._inventory, listing)
        left += [sample.path for sample in listing.samples if sample.split in listing.unlabelled - {"test"}]
        folders = {fs.parent(sample.path) for sample in listing.samples}
        among = sum(fs.parent(path) in folders and path not in listing.excluded for path in left)
        if among > len(listing.samples) and not listing.from_annotations:
            return 0
        paired = 2 * len(listing.samples) / tree.count
        is_one_of_many = listing.task == "image_to_image" and paired < _LARGE_PART  # as of a face's ten expressions
        return paired if is_one_of_many else 1 - len(left) / tree.count


def _reads_answers(listing: SourceListing) -> bool:
    return (
        listing.task != "unlabelled"
        and len(listing.bad) < len(listing.samples)
        and bool(listing.label_column or len(listing.pictures) > 1 or not listing.labelled)
    )


def _checked(way: Way, listing: SourceListing) -> Way:
    """Refuses nonsense. Returns the way, which skips the bad files if they are few."""
    labels = Counter(sample.values["label"] for sample in listing.samples if "label" in sample.values)
    names = listing.classes.names if listing.classes and not listing.label_column else ()
    folders = set(map(fs.base_name, {fs.parent(sample.path) for sample in listing.samples}))
    if listing.labelled and not listing.pictures[1:]:
        are_samples = not listing.multilabel and len(labels) >= _LEAST_CLASSES and len(labels) > labels.total() * 2 / 3
        are_splits = len({split_in(name)[0] for name in names} - {None}) > 1
        are_roles = len(set(map(role_of, filter(is_role_word, (*names, *folders))))) > 1
        is_one = len(labels) < 2 and not listing.left_out["only_class"]
        if is_one or are_samples or are_splits or are_roles or 2 * labels[()] > labels.total():
            raise DataError("these are no classes.")
    if listing.task == "image_to_image" and any(is_role_word(name) and role_of(name) == "mask" for name in folders):
        raise DataError("the images are masks.")
    if listing.answers and len({tuple(map(each.values.get, listing.answers)) for each in listing.samples[:1000]}) < 2:
        raise DataError("the answers are all the same.")
    if not listing.bad:
        return way
    if not listing.are_few(listing.bad, len(listing.samples)):
        raise DataError(f"{fs.display_path(listing.bad[0].path)}: {listing.bad[0].reason}, and many more are bad.")
    return way.then(Way(f"skipping {plural(len(listing.bad), 'bad file')}", {"skip_bad": True}))


def _check_sample(listing: SourceListing, options: Mapping[str, Any]) -> None:
    """Raises what the build would for a few of the samples: for bit depths, sizes and the values of masks."""
    masks, depths, fits = MaskSurvey(), [], []
    for sample in random.Random(0).sample(listing.samples, min(len(listing.samples), _SAMPLED)):
        try:
            headers = {
                name: _open(sample.picture(name), name, masks)
                for name in listing.all_pictures
                if name == "image" or name in sample.values
            }
        except (BadImage, OSError):
            continue
        depths.append((image := headers.pop("image")).stored_dtype)
        fits += [_fits(image, header, name) for name, header in headers.items()]
    if depths and not mostly([depth == mode(depths) for depth in depths]):
        raise DataError("the images have different bit depths.")
    if fits and not mostly(fits):
        raise DataError("the sizes of the pairs do not fit.")
    if "mask" in listing.pictures and not listing.from_annotations:
        if are_photos(paths_of(listing.samples, "mask")):
            as_targets = {"masks": None, "targets": options["masks"]} if "masks" in options else {}
            raise Doubt("the masks look like photos.", Way("", as_targets))
        if fits:
            decide_masks(masks, MaskOptions.take(dict(options)), listing.mask_classes, pads=False)


def _open(picture: Content, name: str, masks: MaskSurvey) -> Header:
    header = probe(data := read_picture(picture))
    if name == "mask":
        masks.add(summarize_mask(read_mask_file(data, header), header.lossy), path_of(picture))
    return header


def _fits(image: Header, other: Header, name: str) -> bool:
    (height, width), (rows, columns) = sorted(image.size), sorted(other.size)
    if name == "mask":
        return abs(height * columns / (width * rows) - 1) < 0.01
    return (rows, columns) == (rows // height * height, rows // height * width)


def _signature(listing: SourceListing) -> object:
    """Returns what two readings share if they differ only in the names of their classes."""
    some = listing.samples[:: 1 + len(listing.samples) // _COMPARED]
    first: dict[object, int] = {}
    labels = [first.setdefault(sample.class_ids, at) for at, sample in enumerate(some)]
    answers = [sample.values.get(name) for sample in some for name in (*listing.all_pictures, *listing.answers)]
    masks = [repr(mask) for mask in answers[:_SAMPLED] if isinstance(mask, Picture)]
    answers = [answer.path if isinstance(answer, Picture) else answer for answer in answers]
    names = (listing.classes or listing.mask_classes or ClassTable(names=())).names
    kept = (names, repr(listing.way)) if listing.from_annotations else len(names)
    return listing.task, kept, *((sample.path, sample.split) for sample in some), *labels, *answers, *masks


def _gives(listing: SourceListing) -> str:
    """Says in a few words what a reading gives: `10 classes (a, b and 8 more), 2,062 images`."""
    splits, count = Counter(sample.split for sample in listing.samples), len(listing.samples)
    sizes = format_list(
        f"{name} {size:,}{' unlabelled' * (name in listing.unlabelled)}" for name, size in splits.items()
    )
    shares = f" ({sizes})" * (len(splits) > 1)
    classes = listing.classes.names if listing.classes else ()
    named = f"{plural(len(classes), 'class')} ({format_list((name[:20] for name in classes), 2)})"
    images = plural(count, "image") + shares
    return {
        "classification": f"{named}, {images}",
        "multilabel": f"{named}, {images} with several labels",
        "detection": f"{images} with boxes of {named}",
        "segmentation": f"{images} with masks",
        "image_to_image": f"{plural(count, 'pair')}{shares}",
        "regression": f"{images} with numbers to predict",
    }.get(listing.task, images)
