"""Small copies of layouts that real datasets have, each with the dataset that its authors meant.

Each function writes into `data`. Its decorator says what must come out, and whether the build may ask first.
"""

import json
import math
from itertools import count, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.folders import picture, put, stripes

SIZE = (48, 64)
BOX = "0 0.5 0.5 0.4 0.4\n"
CASES = {}
_seeds = count()


class Meant(NamedTuple):
    task: str | None  # None where tfrec has no reading, and so must stop
    splits: dict
    classes: list | int | None
    asks: str | None  # words of the stop, if there is one


def means(task, classes=None, asks=None, **splits):
    def register(write):
        CASES[write] = Meant(task, splits, classes, asks)
        return write

    return register


def photo(name, pixels=None):
    """Writes a new grainy picture, unless pixels are given."""
    if pixels is None:
        grain = np.random.default_rng(seed := next(_seeds)).integers(0, 16, (*SIZE, 3), np.uint8)
        pixels = picture(seed, SIZE).clip(max=239) + grain
    put(Path("data", name), pixels)
    return pixels


def photos(template, *ranges):
    for fields in product(*(range(each) if isinstance(each, int) else each for each in ranges)):
        photo(template.format(*fields))


def text(name, *lines):
    put(Path("data", name), "".join(line.rstrip("\n") + "\n" for line in lines))


def yolo(row=BOX, numbers=range(6), images="images", labels="labels"):
    for number in numbers:
        photo(f"{images}/{number}.jpg")
        text(f"{labels}/{number}.txt", row(number) if callable(row) else row)


def coco(name, numbers, categories=("cat",), bbox=(8, 8, 20, 20)):
    images = [{"id": number, "file_name": f"{number}.jpg"} for number in numbers]
    objects = [{"image_id": number, "category_id": number % len(categories), "bbox": bbox} for number in numbers]
    listed = [{"id": id_, "name": category} for id_, category in enumerate(categories)]
    text(name, json.dumps({"images": images, "annotations": objects, "categories": listed}))


# Class folders and "no labels" need proof.


@means("classification", ["a", "b", "c"], train=36)
def classes_beside_pictures_for_a_readme():
    photos("Dataset/{0}/{0}{1}.jpg", "abc", 12)
    photos("Examples/example_{}.jpg", 3)


@means("classification", ["a", "b"], train=12)
def classes_beside_checksums():
    photos("{0}/{0}{1}.jpg", "ab", 6)
    text("SHA256SUMS.txt", *(f"{'0f' * 32}  {c}/{c}{n}.jpg" for c, n in product("ab", range(6))))


@means("classification", ["a", "b", "c"], train=60)
def classes_whose_files_have_the_same_names():
    photos("{}/{}.jpg", "abc", 20)


@means("classification", ["flat", "round"], asks="grades.csv", train=24)
def upload_batches_with_their_table_above():
    photos("lot{0}/x{0}y{1}.jpg", 3, 8)
    rows = (f"x{lot}y{n},{('flat', 'round')[n % 2]}\n" for lot, n in product(range(3), range(8)))
    put(Path("grades.csv"), "Name,Shape\n" + "".join(rows))


@means("classification", 6, asks="file names", train=48)
def numbered_people_in_names():
    photos("subject{:02}.{}.png", 6, ["sad", "wink", "dim", "hat", "calm", "left", "right", "glad"])


@means("classification", ["cat", "dog"], asks="file names", train=12)
def words_in_names():
    photos("{}.{}.jpg", ["cat", "dog"], 6)


@means("classification", 4, asks="file names", train=12)
def digits_that_start_the_names():
    photos("{}_{}.png", 4, 3)


@means("classification", ["a", "b"], train=8, valide=4)
def a_split_in_another_language():
    photos("train/{0}/{0}{1}.jpg", "ab", 4)
    photos("valide/{0}/{0}v{1}.jpg", "ab", 2)


@means("classification", ["a", "b"], asks="public", train=44)
def classes_beside_a_web_site():
    photos("{0}/{0}{1}.jpg", "ab", 22)
    photo("public/assets/logo.png")


@means("detection", ["0"], asks="two levels", train=4, val=4)
def boxes_beside_their_crops():
    for split in ("train", "val"):
        yolo(numbers=range(4), images=f"{split}/images", labels=f"{split}/labels")
        photos(split + "/crops/{0}/{0}{1}.jpg", "ab", 4)


@means("unlabelled", train=12)
def one_flat_family():
    photos("photos/IMG_{:04}.jpg", 12)


@means("classification", 9, asks="two levels", train=36)
def classes_at_the_second_level():
    photos("{0}/glyph{1}/{0}{1}_{2}.png", ["north", "coast", "isle"], 3, 4)


@means("classification", 2, asks="differ only", train=8)
def folders_that_differ_in_case_or_spacing():
    photos("{}/{}.jpg", ["red fox", "Red_Fox"], 4)


@means("detection", ["0"], asks="YOLO", train=8)
def yolo_in_folders_of_day_and_night():
    for time, numbers in (("day", range(4)), ("night", range(4, 8))):
        yolo(numbers=numbers, images=f"images/{time}", labels=f"labels/{time}")


@means(None, asks="annotations.json")
def an_empty_annotation_file():
    photos("images/{}.jpg", 4)
    put(Path("data/annotations.json"), "")


# Pictures that belong together.


@means("image_to_image", asks="low", train=12, test=10)
def pairs_at_the_top_with_a_test_split_inside():
    for folder, numbers in (("", range(12)), ("test/", range(10))):
        for number in numbers:
            photo(f"{folder}low/{number}.png", photo(f"{folder}high/{number}.png") // 3)


@means("image_to_image", asks="depth", train=12)
def colour_and_depth_in_one_folder():
    for number in range(12):
        photo(f"view-{number}.color.jpg")
        photo(f"view-{number}.depth.png", picture(number, SIZE, 1, np.uint16))


@means("image_to_image", asks="noise", train=14)
def a_noisy_copy_of_each_picture():
    for number in range(14):
        noise = np.random.default_rng(number).normal(0, 10, (*SIZE, 3))
        photo(f"noise10/{number}.png", (photo(f"plain/{number}.png") + noise).clip(0, 255).astype(np.uint8))


@means("segmentation", asks="labels00000000", train=12)
def numbers_that_are_padded_differently():
    for number in range(12):
        photo(f"raw/{number:02}.tif")
        photo(f"labels/labels{number:08}.png", stripes(0, 1, 2, size=SIZE))


@means("regression", asks="log.csv", train=12)
def three_cameras_in_a_table_without_a_header():
    cameras = ("centre", "left", "right")
    photos("IMG/{}_{}.jpg", cameras, 12)
    text("log.csv", *(", ".join([*(f"D:\\IMG\\{c}_{n}.jpg" for c in cameras), f"{n / 7 - 1:.3f}"]) for n in range(12)))


@means("segmentation", asks="objects", train=40)
def masks_that_number_their_objects():
    for number in range(40):
        photo(f"images/{number}.png")
        objects = [1, 1, 2, 1, 3, 2, 1, 6, 4, 9][number % 10]
        photo(f"masks/{number}.png", stripes(*np.c_[[0] * objects, 1 : objects + 1].ravel(), size=SIZE))


@means(None, asks="panoptic")
def coco_panoptic():
    photos("val2017/{}.jpg", 4)
    for number in range(4):
        photo(f"annotations/panoptic_val2017/{number}.png", stripes((number, 9, 77), (5, number, 3), size=SIZE))
    images = [{"id": number, "file_name": f"{number}.jpg"} for number in range(4)]
    segments = [{"image_id": n, "file_name": f"{n}.png", "segments_info": [{"category_id": 1}]} for n in range(4)]
    document = {"images": images, "annotations": segments, "categories": [{"id": 1, "name": "sky"}]}
    text("annotations/panoptic_val2017.json", json.dumps(document))


# Nothing is passed over in silence.


@means("segmentation", asks="left out", train=8)
def many_pictures_beside_the_pairs():
    for number in range(8):
        photo(f"set/images/{number}.png")
        photo(f"set/masks/{number}.png", stripes(0, 1, size=SIZE))
    photos("more/x{}.png", 6)


@means("classification", ["eu", "us"], train=6)
def a_table_with_license_in_its_name():
    photos("images/{}.png", 6)
    text("license_plates.csv", "file,label", *(f"{n}.png,{('eu', 'us')[n % 2]}" for n in range(6)))


@means("detection", ["cat"], train=4)
def annotations_with_license_in_their_name():
    photos("images/{}.jpg", 4)
    coco("license_plates.json", range(4))


@means("detection", 3, train=4, val=2)
def data_yaml_with_a_path_and_a_count_of_classes():
    yolo(images="pets/images", labels="pets/labels")
    text("pets/first.txt", *(f"./images/{n}.jpg" for n in range(4)))
    text("pets/second.txt", "./images/4.jpg", "./images/5.jpg")
    text("data.yaml", "path: pets", "train: first.txt", "val: second.txt", "nc: 3")


@means(None, asks="val")
def data_yaml_whose_val_is_not_found():
    yolo(images="a/images", labels="a/labels")
    yolo(numbers=range(6, 9), images="b/images", labels="b/labels")
    text("data.yaml", "train: a/images", "val: moved/images", "names: [cat]")


@means("detection", ["cat"], train=4, dev=2, holdout=2)
def annotation_files_for_splits_of_other_names():
    photos("images/{}.jpg", 8)
    for name, numbers in (("train", range(4)), ("holdout", (4, 5)), ("dev", (6, 7))):
        coco(f"{name}.json", numbers)


@means(None, asks="5.xml")
def two_formats_for_different_images():
    yolo(numbers=range(5), images=".", labels=".")
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>30</xmax><ymax>30</ymax></bndbox>"
    for number in range(5, 8):
        photo(f"{number}.jpg")
        text(f"{number}.xml", f"<annotation><object><name>cat</name>{box}</object></annotation>")


@means("detection", ["crack", "dent"], asks="defect_type", train=4)
def a_class_column_under_an_unknown_heading():
    photos("images/{}.jpg", 4)
    rows = (f"{n}.jpg,5,5,30,30,{('crack', 'dent')[n % 2]}" for n in range(4))
    text("boxes.csv", "file,xmin,ymin,xmax,ymax,defect_type", *rows)


@means("detection", ["0"], asks="no label file", train=20)
def most_yolo_files_missing():
    photos("images/{}.jpg", range(3, 20))
    yolo(numbers=range(3))


@means(None, asks="into both")
def a_side_table_that_puts_an_image_in_two_splits():
    photos("{0}/{0}{1}.png", "ab", 4)
    rows = (f"{c}{n}.png,{'val' if n == 3 else 'train'}" for c, n in product("ab", range(4)))
    text("splits.csv", "file,split", *rows, "a3.png,train")


# Numbers that cannot be meant, and those with two meanings.


@means("detection", ["cat"], train=4)
def coco_boxes_in_fractions():
    photos("images/{}.jpg", 4)
    coco("boxes.json", range(4), bbox=(0.25, 0.25, 0.5, 0.5))


@means("detection", ["0"], train=6)
def yolo_with_decimal_commas():
    yolo(BOX.replace(".", ","))


@means("detection", ["0"], asks="other values", train=6)
def yolo_with_a_confidence():
    yolo("0 0.5 0.5 0.4 0.4 0.91")


@means("detection", ["0"], asks="other values", train=6)
def yolo_with_a_confidence_and_a_track():
    yolo(lambda number: f"0 0.5 0.5 0.4 0.4 0.91 {number + 1}")


@means("detection", ["0"], asks="keypoints", train=6)
def yolo_poses_that_nothing_declares():
    yolo("0 0.5 0.5 0.4 0.4 0.4 0.4 2 0.6 0.4 2 0.4 0.6 2 0.6 0.6 2")


@means("detection", ["cat"], asks="keypoints", train=6)
def yolo_poses():
    yolo("0 0.5 0.5 0.4 0.4 0.4 0.4 0.6 0.6")
    text("data.yaml", "names: [cat]", "kpt_shape: [2, 2]")


@means("detection", ["0"], asks="outline", train=6)
def one_outline_among_boxes():
    yolo(lambda number: BOX if number else "0 0.1 0.1 0.3 0.1 0.2 0.3")


@means("detection", ["0"], asks="rectangle", train=6)
def turned_boxes():
    def row(turn):
        angles = (turn + angle for angle in (0, 1, math.pi, math.pi + 1))
        return "0 " + " ".join(f"{0.5 + 15 * math.cos(a) / 64:.6f} {0.5 + 15 * math.sin(a) / 48:.6f}" for a in angles)

    yolo(row)


@means("detection", ["blue", "red"], asks="project.names", train=4, val=2)
def two_lists_of_names():
    for split, numbers in (("train", range(4)), ("val", range(4, 6))):
        yolo(lambda number: f"{number % 2}{BOX[1:]}", numbers, split, split)
    text("train/_darknet.labels", "blue", "red")
    text("project.names", "red", "blue")


@means(None, asks="1 to 2")
def yolo_ids_that_count_from_one():
    yolo(lambda number: f"{1 + number % 2}{BOX[1:]}")
    text("classes.txt", "cat", "dog")


@means(None, asks="mouse")
def two_categories_with_one_name():
    photos("images/{}.jpg", 6)
    coco("boxes.json", range(6), ("mouse", "mouse", "cup"))


@means(None, asks="Cat")
def box_classes_that_differ_in_case():
    photos("images/{}.jpg", 4)
    coco("boxes.json", range(4), ("cat", "Cat"))


@means(None, asks="line 2")
def a_class_with_a_blank_box():
    photos("images/{}.jpg", 4)
    text("b.csv", "file,xmin,ymin,xmax,ymax,label", "0.jpg,,,,,cat", *(f"{n}.jpg,5,5,30,30,cat" for n in (1, 2, 3)))


# Formats that tfrec does not read get no offer that takes folders or coordinates for classes.


@means(None, asks="label_2")
def kitti():
    for number in range(6):
        photo(f"training/image_2/{number:06}.png")
        text(f"training/label_2/{number:06}.txt", "Car 0.00 0 1.20 5.00 6.00 30.00 40.00 1.5 1.6 3.9 2.0 1.7 20.0 1.3")


@means(None, asks="train.txt")
def a_line_of_boxes_for_each_image():
    photos("images/{}.jpg", 8)
    text("train.txt", *(f"images/{n}.jpg" + f" {n},5,{30 + n},40,{n % 2}" * (1 + n % 3) for n in range(8)))
