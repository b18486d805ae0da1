"""Reads images with masks or targets as samples."""

import os
import re
from collections import Counter

from tfrec_cli import fs
from tfrec_cli.errors import DataError
from tfrec_cli.images.formats import stem
from tfrec_cli.sources.command import choose_one, stop
from tfrec_cli.sources.derived import is_binary_mask
from tfrec_cli.sources.image_sets import listed_splits
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.pairing import Fit, with_suffix
from tfrec_cli.sources.patterns import folder_patterns
from tfrec_cli.sources.role_folders import Match, RoleFolders
from tfrec_cli.sources.samples import BadFile, Sample, SourceListing
from tfrec_cli.sources.tree import Tree, escape_pattern
from tfrec_cli.sources.words import Role, is_role_word, role_of, without_digits
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, plural


def find_pairs(tree: Tree, inputs: Inputs, role: Role) -> SourceListing | None:
    """Returns None if no folder holds annotations for the images and no option says that one does."""
    given = inputs.masks if role == "mask" else inputs.targets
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
        pictures=("image", role),
        layout=f"images in {fs.display_path(first.images.folder)} with {role}s in "
        f"{fs.display_path(first.annotations.folder)}{more}",
    )
    for match in matches:
        _add_samples(found, tree, match, role, inputs.mask_suffix)
    for group in folders.annotations:
        # A part whose annotations fit nothing, among parts that pair up, is not passed over in silence.
        if group.name == first.annotations.name and not any(group is match.annotations for match in matches):
            found.bad += [
                BadFile(file.path, f"no image fits this {role}") for files in group.files.values() for file in files
            ]
    found.samples.sort(key=lambda sample: sample.path)
    return found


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
        gives = "merged masks" if role == "mask" else "pairs"
        cause = f"Each sample in {tree.shown()} has a folder of its own, and its files' names differ."
        raise stop(cause, {tree.command(images, **{f"{role}s": others}): gives})
    taken = {fs.parent(path) for path in theirs}
    ours = [name for f in image_folders or tree.images if tree.folder(f) not in taken for name in tree.images[f][:3]]
    raise DataError(
        f"No image in {tree.shown()} pairs with a {role} by name.\n"
        f"  images: {format_list(ours[:3]) or 'none'}\n"
        f"  {role}s: {format_list(map(fs.display_path, theirs[:3])) or 'none found'}\n"
        f"A {role} needs its image's name, with at most one common prefix or suffix. Rename the files, check "
        f"{spell(role + 's')} and {spell('mask_suffix')}, or list the pairs in a table with the columns path,{role} "
        f"for {spell('labels')}. Patterns pair any names: 'a/{{id}}_x.jpg' with {spell(role + 's', 'b/{id}_y.png')}"
    )


def _refuse_ambiguity(tree: Tree, matches: list[Match], role: Role, merge: bool) -> None:
    if not merge and len({tuple(map(without_digits, match.images.parent)) for match in matches}) > 1:
        parents = {fs.display_path(fs.parent(match.images.folder)): match.pairs for match in matches}
        choices = {tree.command(parent): pairs for parent, pairs in parents.items()}
        choices[tree.command(**{f"{role}s": matches[0].annotations.name})] = sum(match.pairs for match in matches)
        raise choose_one(f"{tree.shown()} holds several datasets; the last command merges them.", choices)
    if not merge and (others := _other_datasets(tree, matches)).total() >= (pairs := sum(m.pairs for m in matches)):
        own = fs.display_path(fs.common_folder(fs.parent(g.folder) for m in matches for g in (m.images, m.annotations)))
        choices = {tree.command(tree.shown(folder)): count for folder, count in others.most_common(10)}
        raise choose_one(f"{tree.shown()} holds several datasets.", {tree.command(own): pairs} | choices)
    images = Counter((match.images.parent, match.images.name) for match in matches)
    rivals = [match for match in matches if images[match.images.parent, match.images.name] > 1]
    if rivals:
        choices = {}
        for match in rivals:
            unique = (
                len({other.annotations.parent for other in rivals if other.images.parent == match.images.parent}) == 1
            )
            name = match.annotations.name if unique else fs.display_path(match.annotations.folder)
            choices[tree.command(**{f"{role}s": name})] = match.pairs
        raise choose_one(f"Several {role} folders fit the same images.", choices)
    for match in matches:
        for fits in match.fits.values():
            if len(fits) > 1:
                options = {f"{role}s": match.annotations.name} if merge and match.annotations.name else {}
                commands = {
                    _suffix_command(tree, match, fit, role, options): plural(len(fit.pairs), "image") for fit in fits
                }
                merging = _merging_commands(tree, fits) if role == "mask" else {}
                where = fs.display_path(match.annotations.folder)
                raise stop(f"Each image has {len(fits)} {role}s in {where}.", commands | merging)


def _other_datasets(tree: Tree, matches: list[Match]) -> Counter[str]:
    """Counts the images in top folders that have no part in the pairs, if those have a top folder of their own."""
    tops = {group.parent[:1] for match in matches for group in (match.images, match.annotations)}
    others: Counter[str] = Counter()
    for folder, place in tree.places.items() if () not in tops else ():
        if place.parts and place.parts[:1] not in tops and place.split != "test":
            others[folder.partition("/")[0]] += len(tree.images[folder])
    return others


def _suffix_command(tree: Tree, match: Match, fit: Fit, role: Role, options: dict[str, str]) -> str:
    if fit.cut.prefix:
        return tree.command(**{f"{role}s": f"{fs.display_path(match.annotations.folder)}/**/{fit.cut.prefix}*"})
    return tree.command(**options, mask_suffix=fit.cut.suffix)


def _merging_commands(tree: Tree, fits: list[Fit]) -> dict[str, str]:
    """Returns the commands that merge each image's masks, as classes or as one, if they are binary."""
    suffixes = [fit.cut.suffix for fit in fits]
    if not all(suffixes) or not all(is_binary_mask(fit.pairs[0][1][0]) for fit in fits):
        return {}
    start = re.sub(r"[^\W_]*$", "", os.path.commonprefix(suffixes))  # noqa: RUF071 (not of paths)
    end = re.sub(r"^[^\W_]*", "", os.path.commonprefix([text[len(start) :][::-1] for text in suffixes])[::-1])  # noqa: RUF071
    (image, *_), (mask, *_) = fits[0].pairs[0]
    shared = stem(fs.base_name(mask)).removesuffix(suffixes[0])
    return {
        _pattern_command(tree, image, mask, shared, escape_pattern(start) + middle + escape_pattern(end)): gives
        for middle, gives in (("{label}", "a class for each"), ("*", "merged into one class"))
    }


def _pattern_command(tree: Tree, image: str, mask: str, shared: str, suffix: str) -> str:
    """Returns the command that pairs files as this image and mask, whose names both have `shared`."""
    before, _, after = stem(fs.base_name(image)).partition(shared)
    names = f"{escape_pattern(before)}{{id}}{escape_pattern(after)}.*", f"{{id}}{suffix}.*"
    images, masks = map(fs.join, folder_patterns(tree, [(image, mask)]), names)
    return tree.command(images, masks=masks)


def _add_samples(found: SourceListing, tree: Tree, match: Match, role: Role, suffix: str | None) -> None:
    stems = {file.stem for files in match.images.files.values() for file in files}
    listed = listed_splits(tree, match.images.parent, stems, found)
    paired: dict[str, str] = {}  # each annotation's image
    alone = []
    for split, files in match.images.files.items():
        pairs = match.fits[split][0].pairs if match.fits[split] else []
        pair_of = {image: (images, annotations) for images, annotations in pairs for image in images}
        paired |= {annotation: images[0] for images, annotations in pairs for annotation in annotations}
        for file in files:
            if (own_split := listed.get(file.stem) if listed else split or "") is None:
                continue
            images, annotations = pair_of.get(file.path, ([], []))
            if len(images) > 1 or len(annotations) > 1:
                names = format_list(map(fs.base_name, images + annotations))
                found.bad.append(BadFile(file.path, f"its name pairs in more than one way ({names})"))
            else:
                found.samples.append(Sample(file.path, own_split, {role: annotations[0]} if annotations else {}))
                alone += [] if annotations else [file.path]
    if listed:
        return
    files = [file for own in match.annotations.files.values() for file in own]
    orphans = [
        file.path for file in (files if suffix is None else with_suffix(files, suffix)) if file.path not in paired
    ]
    if role == "mask" and (alone or orphans):
        _refuse_second_masks(tree, alone + orphans, paired)
    found.bad += [BadFile(path, f"no image fits this {role}") for path in orphans]


def _refuse_second_masks(tree: Tree, unpaired: list[str], image_of: dict[str, str]) -> None:
    """Leaving out `a_mask_1.png` as a bad file would keep `a_mask.png` as the whole truth."""
    masks = {stem(path): path for path in image_of}
    for path in unpaired:
        if first := masks.get(re.sub(r"[-_. ]\(?\d{1,2}\)?$", "", stem(path))):
            image = image_of[first]
            shared = stem(fs.base_name(image))
            if suffix := stem(fs.base_name(first)).partition(shared)[2]:
                raise stop(
                    f"{fs.display_path(path)} is a second mask of {fs.display_path(image)}.",
                    {_pattern_command(tree, image, first, shared, escape_pattern(suffix) + "*"): "merged masks"},
                )
