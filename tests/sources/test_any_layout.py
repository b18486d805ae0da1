"""Datasets in many layouts, with random words for names, build to the truth or print a command that does."""

import json
import random
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from tests.folders import manifest_of, picture, put, read_back
from tfrec_cli.cli.main import main

SIZE = (32, 48)
LETTERS = ("bdfgklmnprstvz", "aeiouäé", "бвгдклмн", "аеиоу")
SPLITS = (["train"], ["train", "val"], ["Training", "Testing"], ["train", "dev", "test"])


class Source:
    """Writes files below `data`, and keeps what each record should hold."""

    def __init__(self, seed):
        self.rng, self.truth, self.count = random.Random(seed), set(), 0
        self.splits = self.rng.choice(SPLITS)
        self.ending = self.rng.choice(["png", "jpg", "bmp"])
        self.name = self.rng.choice(["{}", "{:04}", self.word() + "_{}", self.word() + " ({})"]).format

    def word(self):
        consonants, vowels = LETTERS[:2] if self.rng.random() < 0.8 else LETTERS[2:]
        syllables = (self.rng.choice(consonants) + self.rng.choice(vowels) for _ in range(self.rng.randint(3, 4)))
        return self.rng.choice([str.lower, str.title])("".join(syllables))

    def samples(self, count=6):
        """Yields each sample's split folder, which is empty where there is one split, and its name."""
        restart = self.rng.random() < 0.5
        for place, split in enumerate(self.splits):
            for number in range(count):
                yield split if len(self.splits) > 1 else "", self.name(number if restart else number + place * count)

    def photo(self):
        self.count += 1
        return picture(self.count, SIZE)

    def mask(self):
        mask, (y, x) = np.zeros(SIZE, np.uint8), (self.rng.randrange(16), self.rng.randrange(24))
        mask[y : y + 12, x : x + 20] = 1
        return mask

    def add(self, path, split, pixels, answer):
        put(Path("data", path), pixels)
        split = {"": "train", "Training": "train", "Testing": "test"}.get(split, split)
        self.truth.add((split, Path(path).name, answer.tobytes() if isinstance(answer, np.ndarray) else answer))

    def pairs(self, image, other, masks=True):
        white = self.rng.choice([1, 255])
        for split, name in self.samples():
            photo = self.photo()
            answer = self.mask() if masks else photo
            pixels = photo if masks else photo // 2 + 20
            self.add(image.format(split=split, name=name).lstrip("/"), split, pixels, answer)
            put(Path("data", other.format(split=split, name=name).lstrip("/")), answer * white if masks else answer)

    def table(self, path, headings, rows):
        separator = self.rng.choice(",;\t")
        put(Path("data", path), "".join(separator.join(map(str, row)) + "\n" for row in [headings, *rows]))


def class_folders(source):
    order = source.rng.choice(["{0}/{1}", "{1}/{0}"])
    for label in (source.word() for _ in range(3)):
        for split, name in source.samples(4):
            folder = order.format(split, label).strip("/")
            source.add(f"{folder}/{name}.{source.ending}", split, source.photo(), label)


def sibling_folders(source, masks=True):
    order = source.rng.choice(["{{split}}/{}", "{}/{{split}}"])
    image, other = (order.format(source.word()) for _ in range(2))
    source.pairs(f"{image}/{{name}}.{source.ending}", f"{other}/{{name}}.png", masks)


def suffixes(source, masks=True):
    own = source.rng.choice(["", "_" + source.word()])
    source.pairs(f"{{split}}/{{name}}{own}.{source.ending}", f"{{split}}/{{name}}_{source.word()}.png", masks)


def sibling_folders_and_suffixes(source):
    image, other, suffix = (source.word() for _ in range(3))
    source.pairs(f"{{split}}/{image}/{{name}}.{source.ending}", f"{{split}}/{other}/{{name}}-{suffix}.png")


def extensions(source):
    source.pairs("{split}/{name}.jpg", "{split}/{name}.png")


def a_folder_for_each_sample(source, masks=True):
    image, other = source.word(), source.word()
    source.pairs(f"{{split}}/{{name}}/{image}.{source.ending}", f"{{split}}/{{name}}/{other}.png", masks)


def a_mask_for_each_object(source):
    for split, name in source.samples():
        mask = source.mask()
        source.add(f"{split}/{name}/images/{name}.png".lstrip("/"), split, source.photo(), mask)
        for parity in (0, 1):
            rows = np.arange(SIZE[0])[:, None] % 2 == parity
            put(Path("data", split, name, "masks", f"{source.word()}.png"), mask * rows * np.uint8(255))


def targets_in_sibling_folders(source):
    sibling_folders(source, masks=False)


def targets_by_suffix(source):
    suffixes(source, masks=False)


def targets_in_a_folder_for_each_sample(source):
    a_folder_for_each_sample(source, masks=False)


def a_table(source, answers=None):
    folder, answers, rows = source.word(), answers or [source.word() for _ in range(3)], []
    for number, (split, _) in enumerate(source.samples()):
        name, answer = f"{source.name(number)}.{source.ending}", answers[number % len(answers)]
        source.add(f"{folder}/{name}", split, source.photo(), answer)
        rows.append((name, source.rng.choice(["x", "y"]), answer, split or "train"))
    source.table(f"{source.word()}.csv", [*(source.word() for _ in range(3)), "split"], rows)


def a_table_of_numbers(source):
    a_table(source, [number / 4 - 2 for number in range(18)])


def a_table_across_folders(source):
    labels, folders, rows = [source.word(), source.word()], [source.word() for _ in range(3)], []
    for number in range(12):
        path = f"{folders[number % 3]}/{source.name(number)}.{source.ending}"
        source.add(path, "", source.photo(), labels[number % 2])
        rows.append((path, labels[number % 2]))
    source.table(f"{source.word()}.csv", [source.word(), source.word()], rows)


def folders_in_train_and_a_table_for_val(source):
    labels, rows = [source.word(), source.word()], []
    for number in range(8):
        name, label = f"{source.name(number)}.{source.ending}", labels[number % 2]
        source.add(f"train/{label}/{name}", "train", source.photo(), label)
        source.add(f"val/{name}", "val", source.photo(), label)
        rows.append((name, label))
    source.table("val.csv", [source.word(), source.word()], rows)


def labels_in_names(source):
    separator = source.rng.choice("._-")
    for label in (source.word(), source.word()):
        for number in range(5):
            source.add(f"{label}{separator}{number}.{source.ending}", "", source.photo(), label)


def two_levels(source):
    labels = [source.word() for _ in range(3)]
    for top in (source.word(), source.word()):
        for number in range(9):
            label = labels[number % 3]
            source.add(f"{top}/{label}/{source.name(number)}.{source.ending}", "", source.photo(), label)


LAYOUTS = [
    class_folders,
    sibling_folders,
    suffixes,
    sibling_folders_and_suffixes,
    extensions,
    a_folder_for_each_sample,
    a_mask_for_each_object,
    targets_in_sibling_folders,
    targets_by_suffix,
    targets_in_a_folder_for_each_sample,
    a_table,
    a_table_of_numbers,
    a_table_across_folders,
    folders_in_train_and_a_table_for_val,
    labels_in_names,
    two_levels,
]


NEED_NO_OPTIONS = (class_folders, folders_in_train_and_a_table_for_val)


def build(command):
    """Returns what a command prints, and what TensorFlow finds in the records if it wrote any."""
    out = Path("shards")
    shutil.rmtree(out, ignore_errors=True)
    result = CliRunner().invoke(main, shlex.split(command)[1:], catch_exceptions=False)
    if result.exit_code:
        assert result.exit_code == 1, result.output
        return result.stdout, None
    manifest, found = manifest_of(out), set()
    for split in manifest["splits"]:
        for record in read_back(out, f"{split}-"):
            answer = record.get("mask", record.get("target"))
            if answer is not None:
                answer = answer.tobytes()
            elif manifest["task"] == "classification":
                answer = manifest["classes"][record["label"]]
            elif manifest["task"] == "regression":
                answer = record[manifest["answers"][0]]
            found.add((split, Path(record["filename"].decode()).name, answer))
    return result.stdout, found


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_source_builds_to_the_truth_or_a_printed_command_does(tmp_path, monkeypatch, layout, seed):
    monkeypatch.chdir(tmp_path)
    source = Source(f"{layout.__name__} {seed}")
    layout(source)
    output, found = build("tfrec build data --workers 1 --json")
    if found is None:
        assert layout not in NEED_NO_OPTIONS, output
        offers = json.loads(output)["offers"]
        assert any(build(offer["command"])[1] == source.truth for offer in offers[:3]), output
    else:
        assert found == source.truth, output
