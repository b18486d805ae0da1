"""Whatever mix of features and names goes into a build comes out of load, repack, extract and a new build."""

import csv
import io
import json
import math
import random
import shlex
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfrec_cli as tfrec
from tests.folders import manifest_of, put

KINDS = ["label", "labels", "answers", "boxes", "mask", "mask label", "mask labels", "nothing"]
KINDS += ["target", "target label", "target labels"]
COLUMN_NAMES = [
    *["source_id", "image/source_id", "no label", "skipped tiles", "tfrec/no label", "self", "image", "filename"],
    *["label", "labels", "label_id", "mask", "target", "boxes", "objects", "objects/bbox", "height", "width", "format"],
    *["image_raw", "image/encoded", "tile_y", "depth", "after", "after_raw", "path", "split", "Split", "set", "group"],
    *["group_key", "xmin", "X min", "bbox", "class", "is_crowd", "=1+1", "-x", "@a", "'=a", "1.0", "007", "2", "a,b"],
    *["a;b", "a b", "ab", '"a"', "n:text", "größe", "年齢", "age", "Age", "%", "#n"],
]
NUMBERS = ["1.0", "1", "0", "007", "-1"]
CLASS_NAMES = [*NUMBERS, "=1+1", "'=a", "a,b", "a;b", "a b", "a", "Dog", "dog", "[x]", "50%3B", "名"]
CLASS_NAMES += ["é", "label", "name", "split", "train", "val", "#1", "1 euro", '"q"', "NA", "none", "x.png", "#ff0000"]
FURTHER_NAMES = ["after", "depth", "source_id", "self", "gt", "xmin", "group", "Label"]
CELLS = {
    "int64": [0, 1, -7, 2**53 + 1],
    "float": [0.1, -2.0, 1e20, 3e-9, math.nan],
    "text": ["", "007", "1.0", "=1+1", "'=a", "a,b", 'say "x"', "two\nlines", "NA", "é", "train", "val", "p0.png"],
}
SEEDS, SIDE, TILE = 2, 16, 8
CORNERS = list(product((0, TILE), repeat=2))
LEVEL_STEP = 10  # between the greys of any two quarters, by which a record is recognized
LABEL_KEYS = {"default": ("label", "labels"), "tf-models": ("image/class/label",) * 2}


@dataclass
class Case:
    kinds: list[str]
    options: dict
    samples: list[dict]  # the values of each, by feature. Columns and answers are under ("column", heading)
    classes: list[str]
    mask_classes: list[str]
    answers: list[str]
    columns: dict[str, str]
    further: list[str]


def draw_case(kind, layout, seed):
    """Returns a dataset's values, in a mix that the layout holds."""
    chance, kinds = random.Random(f"{kind} {layout} {seed}"), kind.split()
    options = {"layout": layout, "encoding": chance.choice(["auto", "png", "jpeg", "raw"][: 3 + (layout == "default")])}
    options |= {"tile": TILE} if chance.random() < 0.4 else {}
    options |= {"compression": "gzip"} if chance.random() < 0.2 else {}
    headings = chance.sample(COLUMN_NAMES, 10)
    case = Case(
        kinds=kinds,
        options=options,
        samples=[],
        classes=draw_classes(chance, beside_masks="mask" in kinds),
        mask_classes=chance.sample(CLASS_NAMES, 3),
        answers=headings[8 : 8 + chance.randint(1, 2)] if "answers" in kinds else [],
        columns={heading: chance.choice(list(CELLS)) for heading in headings[: chance.choice([0, 8, 8, 8])]},
        further=chance.sample(FURTHER_NAMES, chance.randint(0, 2) * (layout == "default")),
    )
    splits = ["train"] * 3 + [chance.choice(["val", "holdout"])] * 2 + [chance.choice(["train", "test"])]
    case.samples = [draw_sample(case, number, split, chance) for number, split in enumerate(splits)]
    return case


def draw_classes(chance, beside_masks):
    """Returns three names. Beside masks no class file can vouch for those that build refuses as likely mistakes."""
    if not beside_masks:
        return chance.sample(CLASS_NAMES, 3)
    words = [name for name in CLASS_NAMES[len(NUMBERS) :] if name not in ("dog", "none")]
    return [chance.choice(NUMBERS), *chance.sample(words, 2)]


def draw_sample(case, number, split, chance):
    pixels = np.random.default_rng(chance.getrandbits(32))
    levels = np.kron(np.arange(4).reshape(2, 2) + 4 * number + 1, np.full((TILE, TILE), LEVEL_STEP))
    image = (levels[..., None] + pixels.integers(-1, 2, (SIDE, SIDE, 3))).astype(np.uint8)
    values = {"split": split, "image": image}
    values |= {name: pixels.integers(0, 256, (SIDE, SIDE, 1), np.uint8) for name in case.further}
    for heading, kind in case.columns.items():
        values["column", heading] = chance.choice(CELLS[kind][: None if number else 2])
    if split == "test":
        return values
    boxes = [(y + 1, x + 2, y + 5.5, x + 7, chance.randrange(3)) for y, x in chance.sample(CORNERS, (number + 1) % 4)]
    annotations = {
        "label": [number % 3],
        "labels": sorted({number % 3, *chance.sample(range(3), 2 - number % 3)}) if number != 4 else [],
        "mask": pixels.choice(np.array([0, 1, 2, 255], np.uint8), (SIDE, SIDE, 1)),
        "target": 255 - image,
        "boxes": boxes,
    }
    values |= {kind: annotations[kind] for kind in case.kinds if kind in annotations}
    return values | {("column", heading): chance.choice(CELLS["float"][:-1]) for heading in case.answers}


def write_csv(path, header, rows):
    """Writes cells as a spreadsheet user types them: a leading ' makes text of the rest."""
    out = io.StringIO()
    cells = (["" if cell != cell else str(cell) for cell in row] for row in (header, *rows))
    csv.writer(out).writerows(["'" + cell if cell.startswith("'") else cell for cell in row] for row in cells)
    put(Path(path), out.getvalue())


def write_source(case):
    """Writes the files into `in`, and returns the options that build them."""
    second = [name for name in ("mask", "target") if name in case.kinds]
    label_kind = next((kind for kind in ("label", "labels") if kind in case.kinds), None)
    headings, rows, objects = [*case.answers, *case.columns], [], []
    for number, values in enumerate(case.samples):
        paths = {name: f"{name}s/{values['split']}/p{number}.png" for name in ("image", *second) if name in values}
        for name, path in paths.items():
            put(Path("in", path), values[name])
        for place, name in enumerate(case.further):
            put(Path(f"further{place}/p{number}.png"), values[name])
        names = "".join(case.classes[id_] + "|" * (label_kind == "labels") for id_ in values.get(label_kind, ()))
        cells = [paths["image"], values["split"], *(paths.get(name, "") for name in second)]
        rows.append([*cells, *[names] * bool(label_kind), *(values.get(("column", name), "") for name in headings)])
        objects += [(number, box) for box in values.get("boxes", ())]
    own_header = ["file", "SPLIT", *(f"{name}_path" for name in second), *["tags"] * bool(label_kind)]
    write_csv("in/table.csv", [*own_header, *headings], rows)
    typed = (name + {"int64": "", "float": ":float", "text": ":text"}[kind] for name, kind in case.columns.items())
    options = {"columns": ['"' + item.replace('"', '""') + '"' for item in typed]}
    options["with_"] = {name: f"further{place}" for place, name in enumerate(case.further)}
    if "boxes" in case.kinds:
        return options | {"task": "detection", "annotations": write_coco(case, objects)}
    if "nothing" in case.kinds:
        return options | {"task": "unlabelled"}
    options["labels"] = "in/table.csv"
    if case.answers:
        return options | {"task": "regression", "label_column": case.answers}
    if label_kind:
        options |= {"label_column": "tags", "label_separator": "|" if label_kind == "labels" else "none"}
    if "mask" in case.kinds:
        return options | {"task": "segmentation", "classes": case.mask_classes, "mask_values": "keep"}
    task = "image_to_image" if second else "multilabel" if label_kind == "labels" else "classification"
    return options | {"task": task, "classes": case.classes if label_kind else None}


def write_coco(case, objects):
    images = [
        {"id": number, "file_name": f"images/{values['split']}/p{number}.png", "height": SIDE, "width": SIDE}
        for number, values in enumerate(case.samples)
        if "boxes" in values
    ]
    annotations = [
        {"image_id": number, "category_id": id_ + 1, "bbox": [left, top, right - left, bottom - top]}
        for number, (top, left, bottom, right, id_) in objects
    ]
    categories = [{"id": id_ + 1, "name": name} for id_, name in enumerate(case.classes)]
    return put(Path("coco.json"), json.dumps({"images": images, "annotations": annotations, "categories": categories}))


def expected_records(case):
    """Returns the values of each record, by the level of its first quarter."""
    side, records = case.options.get("tile", SIDE), {}
    for values, (y, x) in product(case.samples, CORNERS if side == TILE else CORNERS[:1]):
        record = dict(values)
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                record[name] = value[y : y + side, x : x + side]
            elif name == "boxes":
                inside = (box for box in value if y <= box[0] < y + side and x <= box[1] < x + side)
                record[name] = [[*np.subtract(box[:4], (y, x, y, x)), box[4]] for box in inside]
            elif name in ("label", "labels"):
                record[name] = sorted(case.classes[id_] for id_ in value)
            elif isinstance(value, float):
                record[name] = np.float32(value)
        records[level_of(record["image"])] = record
    return records


def level_of(image):
    return round(float(image[:TILE, :TILE].mean()) / LEVEL_STEP)


def label_names(manifest, ids):
    return sorted(manifest.get("label_classes", manifest["classes"])[id_] for id_ in ids)


def stored_records(case, folder):
    """Yields each record's values, read by TensorFlow and Pillow under the keys that the manual gives."""
    manifest = manifest_of(folder)
    for split, entry in manifest["splits"].items():
        files = [str(folder / shard["name"]) for shard in entry["shards"]]
        for payload in tf.data.TFRecordDataset(files, "GZIP" * files[0].endswith(".gz")).as_numpy_iterator():
            features = tf.train.Example.FromString(payload).features.feature
            lists = {key: list(getattr(item, item.WhichOneof("kind")).value) for key, item in features.items()}
            yield {"split": split} | stored_values(case, lists, manifest, "labelled" not in entry)


def stored_values(case, lists, manifest, labelled):
    side, is_default = case.options.get("tile", SIDE), manifest["layout"] == "default"
    keys = {name: f"{name}_raw" for name in ("image", "mask", "target", *case.further)}
    keys = keys if is_default else {"image": "image/encoded", "mask": "image/segmentation/class/encoded"}
    values = {}
    for name, (data,) in ((name, lists[key]) for name, key in keys.items() if key in lists):
        pixels = np.frombuffer(data, np.uint8) if manifest["encoding"] == "raw" else Image.open(io.BytesIO(data))
        values[name] = np.reshape(pixels, (side, side, -1))
    for kind, key in zip(("label", "labels"), LABEL_KEYS[manifest["layout"]], strict=True):
        if kind in case.kinds and labelled:
            values[kind] = label_names(manifest, lists[key])
    if "objects/bbox" in lists:
        values["boxes"] = np.c_[np.reshape(lists["objects/bbox"], (-1, 4)) * side, lists["objects/label"]]
    elif "image/object/bbox/xmin" in lists:
        sides = [np.multiply(lists[f"image/object/bbox/{name}"], side) for name in ("ymin", "xmin", "ymax", "xmax")]
        values["boxes"] = np.transpose([*sides, np.subtract(lists["image/object/class/label"], 1)])
    for heading in (*case.columns, *(case.answers if labelled else ())):
        (value,) = lists.get(f"column/{heading}") or lists[heading]
        values["column", heading] = value.decode() if isinstance(value, bytes) else value
    return values


def loaded_records(case, folder):
    """Yields each record's values as `load` gives them: first of the labelled splits, then of the other."""
    manifest = manifest_of(folder)
    for labelled in {"labelled" not in entry for entry in manifest["splits"].values()}:
        splits = [name for name, entry in manifest["splits"].items() if ("labelled" not in entry) == labelled]
        names = {name: name for name in ("image", *case.further)}
        names |= {kind: kind.replace("labels", "label") for kind in case.kinds if labelled}
        names = {name: feature for name, feature in names.items() if name not in ("answers", "nothing")}
        for heading in (*case.columns, *(case.answers if labelled else ())):
            names["column", heading] = next(n for n in (f"column/{heading}", heading) if n in manifest["columns"])
        dataset = tfrec.load(folder, split=splits, x=list(names.values()), y=None, normalize="none", shuffle=False)
        for element in dataset.as_numpy_iterator():
            yield {name: loaded_value(name, element[feature], manifest) for name, feature in names.items()}


def loaded_value(name, value, manifest):
    if name == "boxes":
        return np.c_[value["boxes"], value["labels"]][value["labels"] >= 0]
    if name in ("label", "labels"):
        return label_names(manifest, np.flatnonzero(value) if name == "labels" else [value])
    return value.decode() if isinstance(value, bytes) else value


def assert_same(case, records, ignored=()):
    expected, found = expected_records(case), [(level_of(record["image"]), record) for record in records]
    assert sorted(level for level, _ in found) == sorted(expected)
    is_lossy = case.options["encoding"] == "jpeg" or case.options["layout"] == "tf-models"
    for level, record in found:
        assert record.keys() == expected[level].keys() - set(ignored)
        for name, value in record.items():
            wanted, where = expected[level][name], f"{name} of {level}"
            if name == "boxes":
                np.testing.assert_allclose(value, np.reshape(wanted, (-1, 5)), atol=1e-3, err_msg=where)
            elif name in ("image", "target") and is_lossy:
                np.testing.assert_allclose(value.astype(int), wanted, atol=6, err_msg=where)
            else:
                np.testing.assert_equal(value, wanted, err_msg=where)
                assert isinstance(value, int | np.int64) == isinstance(wanted, int), where


def classes_of(folder):
    manifest = manifest_of(folder)
    return {name: manifest.get(name) for name in ("task", "classes", "label_classes", "columns", "answers")}


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize(
    ("kind", "layout"),
    [(kind, layout) for kind, layout in product(KINDS, LABEL_KEYS) if layout == "default" or "target" not in kind],
)
def test_values_survive(tmp_path, monkeypatch, cli, kind, layout, seed):
    monkeypatch.chdir(tmp_path)
    case, built, repacked, again = draw_case(kind, layout, seed), Path("built"), Path("repacked"), Path("again")
    # A column that happens to be named group spans the splits.
    tfrec.build("in", built, leaks="keep", **write_source(case), **case.options)
    assert_same(case, stored_records(case, built))
    if "mask" in case.kinds or "boxes" in case.kinds:
        assert manifest_of(built)["classes"] == (case.mask_classes if "mask" in case.kinds else case.classes)

    tfrec.repack(built, repacked, shuffle=True, min_shards=2)
    assert_same(case, stored_records(case, repacked))
    assert classes_of(repacked) == classes_of(built)
    assert_same(case, loaded_records(case, (built, repacked)[seed % 2]), ignored=["split"])

    cli(*shlex.split(tfrec.extract(repacked, "-my files").build_command)[1:], "-o", again, "--leaks", "keep")
    assert_same(case, stored_records(case, again))
    assert classes_of(again) == classes_of(built)

    tfrec.build(repacked, rebuilt := Path("rebuilt"), layout=layout, encoding=case.options["encoding"])
    assert_same(case, stored_records(case, rebuilt))
    assert classes_of(rebuilt) == classes_of(built)
