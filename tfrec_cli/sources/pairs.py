"""Images with masks or targets, as samples."""

from collections import Counter

from tfrec_cli import fs
from tfrec_cli.errors import DataError
from tfrec_cli.sources.image_sets import listed_splits
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.pairing import Fit, with_suffix
from tfrec_cli.sources.role_folders import Match, RoleFolders
from tfrec_cli.sources.samples import DEFAULT_SPLIT, BadFile, Sample, SourceListing, choose_one
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.words import Role, is_role_word, places, role_of, without_digits
from tfrec_cli.text import format_list, plural


def find_pairs(tree: Tree, inputs: Inputs, role: Role) -> SourceListing | None:
    """None if no folder holds annotations for the images and no option says that one does."""
    given = inputs.masks if role == "mask" else inputs.targets
    folders = RoleFolders(tree, role, given, inputs.mask_suffix)
    matches = [match for group in folders.annotations if (match := folders.match(group))]
    if not matches:
        _refuse_unpaired(folders, required=given is not None or bool(role == "mask" and inputs.mask_suffix))
        return None
    _refuse_ambiguity(tree, matches, role, merge=given is not None or len(tree.sources) > 1)
    first = matches[0]
    more = f", and {plural(len(matches) - 1, 'more such folder')}" if len(matches) > 1 else ""
    more += ", and likewise in the other splits" * (sum(map(bool, first.fits.values())) > 1)
    found = SourceListing(
        root=tree.root,
        pictures=("image", role),
        layout=f"images in {fs.display_path(first.images.folder)} with {role}s in "
        f"{fs.display_path(first.annotations.folder)}{more}",
        samples=[],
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
    taken = {fs.parent(path) for path in theirs}
    ours = [name for f in image_folders or tree.images if tree.folder(f) not in taken for name in tree.images[f][:3]]
    raise DataError(
        f"No image in {tree.shown()} pairs with a {role} by name.\n"
        f"  images: {format_list(ours[:3]) or 'none'}\n"
        f"  {role}s: {format_list(map(fs.display_path, theirs[:3])) or 'none found'}\n"
        f"A {role} needs its image's name, with at most one common prefix or suffix. Rename the files, check "
        f"--{role}s and --mask-suffix, or list the pairs in a table with the columns path,{role} for --labels."
    )


def _refuse_ambiguity(tree: Tree, matches: list[Match], role: Role, merge: bool) -> None:
    if not merge and len({tuple(map(without_digits, match.images.parent)) for match in matches}) > 1:
        parents = {fs.display_path(fs.parent(match.images.folder)): match.pairs for match in matches}
        choices = {tree.command(source=parent): pairs for parent, pairs in parents.items()}
        choices[tree.command(f"--{role}s", matches[0].annotations.name)] = sum(match.pairs for match in matches)
        raise choose_one(f"{tree.shown()} holds several datasets; the last command merges them.", choices)
    if not merge and (others := _other_datasets(tree, matches)).total() >= (pairs := sum(m.pairs for m in matches)):
        own = fs.display_path(fs.common_folder(fs.parent(g.folder) for m in matches for g in (m.images, m.annotations)))
        choices = {tree.command(source=tree.shown(folder)): count for folder, count in others.most_common(10)}
        raise choose_one(f"{tree.shown()} holds several datasets.", {tree.command(source=own): pairs} | choices)
    images = Counter((match.images.parent, match.images.name) for match in matches)
    rivals = [match for match in matches if images[match.images.parent, match.images.name] > 1]
    if rivals:
        choices = {}
        for match in rivals:
            unique = (
                len({other.annotations.parent for other in rivals if other.images.parent == match.images.parent}) == 1
            )
            name = match.annotations.name if unique else fs.display_path(match.annotations.folder)
            choices[tree.command(f"--{role}s", name)] = match.pairs
        raise choose_one(f"Several {role} folders fit the same images.", choices)
    for match in matches:
        for fits in match.fits.values():
            if len(fits) > 1:
                options = [f"--{role}s", match.annotations.name] if merge and match.annotations.name else []
                choices = {_suffix_command(tree, match, fit, role, options): len(fit.pairs) for fit in fits}
                where = fs.display_path(match.annotations.folder)
                raise choose_one(f"Each image has {len(fits)} {role}s in {where}.", choices)


def _other_datasets(tree: Tree, matches: list[Match]) -> Counter[str]:
    """The images in top folders that have no part in the pairs, if those have a top folder of their own."""
    tops = {group.parent[:1] for match in matches for group in (match.images, match.annotations)}
    others: Counter[str] = Counter()
    for folder, place in places(tree.images).items() if () not in tops else ():
        if place.parts and place.parts[:1] not in tops and place.split != "test":
            others[folder.partition("/")[0]] += len(tree.images[folder])
    return others


def _suffix_command(tree: Tree, match: Match, fit: Fit, role: Role, options: list[str]) -> str:
    if fit.cut.suffix:
        return tree.command(*options, f"--mask-suffix={fit.cut.suffix}")
    if fit.cut.prefix:
        return tree.command(f"--{role}s", f"{fs.display_path(match.annotations.folder)}/**/{fit.cut.prefix}*")
    return tree.command(*options, "--mask-suffix=")


def _add_samples(found: SourceListing, tree: Tree, match: Match, role: Role, suffix: str | None) -> None:
    stems = {file.stem for files in match.images.files.values() for file in files}
    listed = listed_splits(tree, match.images.parent, stems, found.bad)
    paired: set[str] = set()
    for split, files in match.images.files.items():
        pairs = match.fits[split][0].pairs if match.fits[split] else []
        annotation_of = {image: (images, annotations) for images, annotations in pairs for image in images}
        paired.update(annotation for _, annotations in pairs for annotation in annotations)
        unpaired_test = [file for file in files if listed.get(file.stem, split) == "test"]
        if any(file.path in annotation_of for file in unpaired_test):
            unpaired_test = []
        found.leave_out_test(len(unpaired_test), f"{role}s")
        for file in files:
            own_split = listed.get(file.stem) if listed else split or DEFAULT_SPLIT
            if own_split is None or (own_split == "test" and unpaired_test):
                continue
            images, annotations = annotation_of.get(file.path, ([], []))
            if len(images) == len(annotations) == 1:
                found.samples.append(Sample(file.path, own_split, {role: annotations[0]}))
            elif annotations:
                names = format_list(map(fs.base_name, images + annotations))
                found.bad.append(BadFile(file.path, f"its name pairs in more than one way ({names})"))
            else:
                found.bad.append(BadFile(file.path, f"it has no {role}"))
    if listed:
        found.notes.append("Splits follow the lists in ImageSets.")
        return
    for files in match.annotations.files.values():
        orphans = [
            file for file in (files if suffix is None else with_suffix(files, suffix)) if file.path not in paired
        ]
        found.bad += [BadFile(file.path, f"no image fits this {role}") for file in orphans]
