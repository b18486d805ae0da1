"""Reads images with masks or targets as samples."""

import os
import re
from collections import Counter
from collections.abc import Iterator

from tfrec_cli import fs
from tfrec_cli.errors import Doubt, Unproved, Way
from tfrec_cli.images.formats import extension, stem
from tfrec_cli.sources.annotations.formats import PANOPTIC, describe_unread, detect_format
from tfrec_cli.sources.derived import is_binary_mask
from tfrec_cli.sources.inventory import Inventory
from tfrec_cli.sources.label_tables import join_labels
from tfrec_cli.sources.line_ups import folder_patterns
from tfrec_cli.sources.pairing import Fit, with_suffix
from tfrec_cli.sources.related import are_photos
from tfrec_cli.sources.role_folders import Match, RoleFolders
from tfrec_cli.sources.samples import BadFile, Sample, SourceListing, paths_of
from tfrec_cli.sources.tree import Tree, escape_pattern
from tfrec_cli.sources.words import Role, is_role_word, role_of, without_digits
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, plural

_MOST_OPENED = 10


def find_pairs(inventory: Inventory, role: Role, stored_as: Role | None = None) -> SourceListing | None:
    """Pairs images with the files of a `role`. Returns None if no folder holds such, and none is named."""
    tree, inputs, classes = inventory.tree, inventory.inputs, inventory.classes
    given, name = inputs.masks if role == "mask" else inputs.targets, stored_as or role
    # Class folders may have role words for names; a class file that lists them all says so.
    are_classes = classes and set(map(fs.base_name, tree.images)) <= set(classes.names)
    if given is None and (inputs.masks is not None or inputs.targets is not None or inputs.names_labels or are_classes):
        return None
    folders = RoleFolders(tree, role, given, inputs.mask_suffix)
    matches = [match for group in folders.annotations if (match := folders.match(group))]
    if not matches:
        _refuse_unpaired(folders, required=given is not None or bool(role == "mask" and inputs.mask_suffix))
        return None
    _refuse_ambiguity(tree, matches, role, merge=given is not None or len(tree.sources) > 1)
    first = matches[0]
    more = f", and {plural(len(matches) - 1, 'more such folder')}" if len(matches) > 1 else ""
    more += ", and likewise in the other splits" if sum(map(bool, first.fits.values())) > 1 else ""
    found = SourceListing(
        root=tree.root,
        pictures=("image", name),
        layout=f"images in {fs.display_path(first.images.folder)} with {name}s in "
        f"{fs.display_path(first.annotations.folder)}{more}",
    )
    for match in matches:
        _add_samples(found, tree, match, name, inputs.mask_suffix)
    for group in folders.annotations:
        # A part whose annotations fit nothing, among parts that pair up, is not passed over in silence.
        if group.name == first.annotations.name and not any(group is match.annotations for match in matches):
            found.bad += [
                BadFile(file.path, f"no image fits this {role}") for files in group.files.values() for file in files
            ]
    found.samples.sort(key=lambda sample: sample.path)
    return join_labels(found, inventory)


def prove_masks(inventory: Inventory, listing: SourceListing) -> None:
    """Raises Unproved if the first few masks are photos, or if a file that tfrec cannot read says what they mean."""
    inputs = inventory.inputs
    if "mask" not in listing.pictures or listing.from_annotations or inputs.masks is not None:
        return
    if not (inputs.task or inventory.options.get("mask_values")) and are_photos(
        masks := paths_of(listing.samples, "mask")
    ):
        cause = f"The files that would be masks, such as {fs.display_path(masks[0])}, look like photos."
        raise Unproved(cause, Way("", {"task": "image_to_image"}))
    for path in [path for path in inventory.tree.side_files() if extension(path) == "json"][:_MOST_OPENED]:
        if detect_format(path) == PANOPTIC:
            raise Doubt(describe_unread(path, PANOPTIC))


def _refuse_unpaired(folders: RoleFolders, required: bool) -> None:
    tree, role = folders.tree, folders.role
    named = [group for group in folders.annotations if required or is_role_word(group.name)]
    image_folders = [f for f, place in folders.places.items() if "image" in map(role_of, place.parts)]
    if not (required or (named and image_folders)):
        return
    theirs = [file.path for group in named for files in group.files.values() for file in files[:3]]
    sole = {fs.parent(tree.folder(f)): tree.paths(f)[0] for f in image_folders if len(tree.images[f]) == 1}
    pairs = [(sole.get(fs.parent(fs.parent(path)), ""), path) for path in theirs]
    if len(sole) > 1 and pairs and all(image for image, _ in pairs):
        images, others = (re.sub(r"(?:/\*)?(/[^/]+)$", r"/{id}\1/*", each) for each in folder_patterns(tree, pairs))
        cause = f"Each sample in {tree.shown()} has a folder of its own, and its files' names differ."
        raise Unproved(cause, Way("merged" * (role == "mask"), {f"{role}s": others}, (images,)))
    taken = {fs.parent(path) for path in theirs}
    ours = [name for f in image_folders or tree.images if tree.folder(f) not in taken for name in tree.images[f][:3]]
    raise Unproved(
        f"No image in {tree.shown()} pairs with a {role} by name.\n"
        f"  images: {format_list(ours[:3]) or 'none'}\n"
        f"  {role}s: {format_list(map(fs.display_path, theirs[:3])) or 'none found'}\n"
        f"Patterns pair any names: 'a/{{id}}_x.jpg' with {spell(role + 's', 'b/{id}_y.png')}. So does a table with "
        f"the columns path,{role}, given as {spell('labels')}."
    )


def _refuse_ambiguity(tree: Tree, matches: list[Match], role: Role, merge: bool) -> None:
    """Raises Doubt for several datasets, for several folders of answers, or for several answers to each image."""
    option = f"{role}s"
    if not merge and len({tuple(map(without_digits, match.images.parent)) for match in matches}) > 1:
        together = Way("all as one", {option: matches[0].annotations.name})
        # A dataset in the top folder is named by its own folders, which leaves the others out.
        folders = (
            m.images.folders | m.annotations.folders if not m.images.parent else {fs.parent(m.images.folder)}
            for m in matches
        )
        parts = (Way("", sources=tuple(map(fs.display_path, sorted(part)))) for part in folders)
        raise Unproved(f"{tree.shown()} holds several datasets.", together, *parts)
    images = Counter((match.images.parent, match.images.name) for match in matches)
    if rivals := [match.annotations for match in matches if images[match.images.parent, match.images.name] > 1]:
        names = Counter(group.name for group in rivals)
        by_name = len(rivals) == len(names) or len(images) > 1
        ways = (Way("", {option: group.name if by_name else fs.display_path(group.folder)}) for group in rivals)
        raise Doubt(f"Several {role} folders fit the same images.", *ways)
    for match, fits in ((found, fits) for found in matches for fits in found.fits.values() if len(fits) > 1):
        folder = fs.display_path(match.annotations.folder)
        named = {option: match.annotations.name} if merge and match.annotations.name else {}
        changes = (
            {option: f"{folder}/**/{cut.prefix}*"} if cut.prefix else {**named, "mask_suffix": cut.suffix}
            for cut, _ in fits
        )
        merging = _merging_ways(tree, fits) if role == "mask" else ()
        raise Doubt(
            f"Each image has {len(fits)} {role}s in {folder}.", *merging, *(Way("", change) for change in changes)
        )


def _merging_ways(tree: Tree, fits: list[Fit]) -> Iterator[Way]:
    """Yields the ways that merge each image's masks, as classes or as one, if they are binary."""
    suffixes = [fit.cut.suffix for fit in fits]
    if not all(suffixes) or not all(is_binary_mask(fit.pairs[0][1][0]) for fit in fits):
        return
    start = re.sub(r"[^\W_]*$", "", os.path.commonprefix(suffixes))  # noqa: RUF071 (not of paths)
    end = re.sub(r"^[^\W_]*", "", os.path.commonprefix([text[len(start) :][::-1] for text in suffixes])[::-1])  # noqa: RUF071
    (image, *_), (mask, *_) = fits[0].pairs[0]
    shared = stem(fs.base_name(mask)).removesuffix(suffixes[0])
    for middle, meaning in (("{label}", "a class for each"), ("*", "merged into one class")):
        yield _pattern_way(tree, meaning, image, mask, shared, escape_pattern(start) + middle + escape_pattern(end))


def _pattern_way(tree: Tree, meaning: str, image: str, mask: str, shared: str, suffix: str) -> Way:
    """Returns the way that pairs files as this image and mask, whose names both have `shared`."""
    before, _, after = stem(fs.base_name(image)).partition(shared)
    names = f"{escape_pattern(before)}{{id}}{escape_pattern(after)}.*", f"{{id}}{suffix}.*"
    images, masks = map(fs.join, folder_patterns(tree, [(image, mask)]), names)
    return Way(meaning, {"masks": masks}, (images,))


def _add_samples(found: SourceListing, tree: Tree, match: Match, role: Role, suffix: str | None) -> None:
    paired: dict[str, str] = {}  # each annotation's image
    alone = []
    for split, files in match.images.files.items():
        pairs = match.fits[split][0].pairs if match.fits[split] else []
        pair_of = {image: (images, annotations) for images, annotations in pairs for image in images}
        paired |= {annotation: images[0] for images, annotations in pairs for annotation in annotations}
        for file in files:
            images, annotations = pair_of.get(file.path, ([], []))
            if len(images) > 1 or len(annotations) > 1:
                names = format_list(map(fs.base_name, images + annotations))
                found.bad.append(BadFile(file.path, f"its name pairs in more than one way ({names})"))
            else:
                found.samples.append(Sample(file.path, split or "", {role: annotations[0]} if annotations else {}))
                alone += [] if annotations else [file.path]
    files = [file for files in match.annotations.files.values() for file in files]
    orphans = [
        file.path for file in (files if suffix is None else with_suffix(files, suffix)) if file.path not in paired
    ]
    if role == "mask" and (alone or orphans):
        _refuse_second_masks(tree, alone + orphans, paired)
    found.bad += [BadFile(path, f"no image fits this {role}") for path in orphans]


def _refuse_second_masks(tree: Tree, unpaired: list[str], image_of: dict[str, str]) -> None:
    """Raises Doubt for `a_mask_1.png` beside `a_mask.png`. Skipping it as a bad file would lose a part of the truth."""
    masks = {stem(path): path for path in image_of}
    for path in unpaired:
        if first := masks.get(re.sub(r"[-_. ]\(?\d{1,2}\)?$", "", stem(path))):
            image = image_of[first]
            shared = stem(fs.base_name(image))
            if suffix := stem(fs.base_name(first)).partition(shared)[2]:
                raise Doubt(
                    f"{fs.display_path(path)} is a second mask of {fs.display_path(image)}.",
                    _pattern_way(tree, "merged", image, first, shared, escape_pattern(suffix) + "*"),
                )
