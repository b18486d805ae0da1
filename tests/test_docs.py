"""Runs the manual's examples as they are written, and checks that it is current."""

import glob
import re
import runpy
import subprocess
import sysconfig

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tests.folders import SAMPLE_DATA, manifest_of, read_back
from tests.pages import ROOT, run_page
from tests.reading import arrays, difference
from tfrec_cli.cli.main import COMMANDS


@pytest.fixture(scope="module")
def recipes(tmp_path_factory):
    keras.utils.set_random_seed(0)
    yield run_page("docs/recipes.md", tmp_path_factory.mktemp("recipes"))
    tf.random.set_seed(None)


@pytest.mark.training
def test_the_classifier_beats_chance(recipes):
    right = [np.argmax(recipes["classifier"](images), 1) == labels for images, labels in arrays(recipes["val"])]
    assert np.concatenate(right).mean() > 0.8  # of four classes


@pytest.mark.training
def test_the_unet_finds_every_class(recipes):
    overlap = keras.metrics.MeanIoU(4)
    for images, masks in recipes["val_pairs"]:
        overlap.update_state(masks[..., 0], np.argmax(recipes["unet"](images), 3))
    assert overlap.result() > 0.7  # calling everything background gives 0.21


@pytest.mark.training
def test_tpu_batches_are_endless_and_static(recipes):
    assert [spec.shape for spec in recipes["endless"].element_spec] == [(8, 128, 128, 3), (8, 128, 128, 1)]
    assert len(arrays(recipes["endless"].take(recipes["steps_per_epoch"] + 1))) == 9


@pytest.mark.training
def test_image_to_image_gives_grey_resized_pairs(recipes):
    def grey(path):
        return np.asarray(Image.open(path).convert("L").resize((64, 64), Image.Resampling.BILINEAR))[..., None] / 255

    images, targets = (
        np.stack([*map(grey, sorted(glob.glob(f"{SAMPLE_DATA}/pairs/{role}/*")))]) for role in ("images", "masks")
    )
    for image, target in recipes["translation"].unbatch():
        number = np.abs(images - image.numpy()).mean((1, 2, 3)).argmin()
        assert difference(image, images[number]).mean() < 0.01 and difference(target, targets[number]).max() < 0.005


@pytest.mark.training
def test_the_generator_has_a_short_one_hot_last_batch(recipes):
    assert len(recipes["batches"]) == 4 and recipes["last_images"].shape == (16, 32, 32, 3)
    assert np.array_equal(np.sort(recipes["last_labels"]), [[0, 0, 0, 1]] * 16)


def test_the_readers_page(tmp_path):
    names = run_page("docs/reader.md", tmp_path)
    assert names["classes"] == ["arrow", "boot", "flag", "lightning"]
    for name in ("train", "distributed", "mixed"):
        assert next(iter(names[name]))[0].shape == (32, 64, 64, 3)


def test_the_page_on_augmenting(tmp_path):
    names = run_page("docs/augmenting.md", tmp_path)
    assert not np.array_equal(next(iter(names["changed"])), next(iter(names["images"])))


@pytest.mark.parametrize(
    ("page", "results"),
    [
        ("README.md", "shards/tfrec.json preview.png"),
        ("docs/building.md", "shards/tfrec.json pairs/tfrec.json listed/tfrec.json"),
        ("docs/inspecting.md", "report.html read_shards.py extracted/labels.csv repacked/tfrec.json"),
        ("docs/sources.md", "named/tfrec.json masked/tfrec.json"),
        ("docs/masks.md", "merged/tfrec.json"),
        ("docs/editing.md", "cleaned/tfrec.json pets/tfrec.json kinds/tfrec.json"),
        ("docs/splits.md", "shards/tfrec.digests.json scenes/tfrec.json report.html"),
        ("docs/annotations.md", "objects/tfrec.json"),
        ("docs/previews.md", "pairs.png predicted.png"),
        ("docs/scaling.md", ""),
        ("docs/format.md", "shards/tfrec.json"),
    ],
)
def test_the_other_pages_make_what_they_say(tmp_path, page, results):
    run_page(page, tmp_path)
    assert all((tmp_path / name).stat().st_size for name in results.split())


def test_the_recipes_for_other_sources(tmp_path):
    names = run_page("docs/other-sources.md", tmp_path, ("Arrays", "A generator", "Shards as"))
    for folder, answer, truth in (("arrays", "label", names["y_train"][:, 0]), ("scans", "mask", None)):
        train, val = (read_back(tmp_path / folder, split) for split in ("train", "val"))
        assert (len(train), len(val)) == (32, 8)
        for record in train + val:
            image = names["x_train"][number := int(record["filename"].split(b"/")[1])]
            assert np.array_equal(record["image"], image)
            assert np.array_equal(record[answer], image[..., 0] > 128 if truth is None else truth[number])
    assert len({int(record["filename"].split(b"/")[1]) // 4 for record in val}) == 2  # whole patients
    train, val = (read_back(tmp_path / "ours", split) for split in ("train", "val"))
    kept = {f"{path.parent.name}/{path.name}" for path in SAMPLE_DATA.glob("shapes/[bf]*/*")} - {"boot/boot_00.jpg"}
    assert {(record["filename"].decode(), record["label"]) for record in train + val} == {
        (name, name.startswith("flag")) for name in kept
    }
    assert len(val) == 16


@pytest.mark.heavy
def test_the_recipe_for_hugging_face(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    run_page("docs/other-sources.md", tmp_path, "Parquet")
    files = {path.read_bytes(): path.parent.name for path in SAMPLE_DATA.glob("shapes/*/*")}
    classes = manifest_of(tmp_path / "hub")["classes"]
    assert {record["image_raw"]: classes[record["label"]] for record in read_back(tmp_path / "hub")} == files


def test_the_option_reference_is_current():
    made = runpy.run_path(str(ROOT / "docs/make_options.py"))["page"]()
    assert (ROOT / "docs/options.md").read_text("utf-8").split() == made.split(), "run make docs"


@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_help_has_an_example(cli, command):
    assert re.search(rf"Examples?:\s+tfrec {command} ", cli(command, "-h").stdout)


def test_completion_offers_options(monkeypatch):
    for name, value in {
        "_TFREC_COMPLETE": "bash_complete",
        "COMP_WORDS": "tfrec build --enc",
        "COMP_CWORD": "2",
    }.items():
        monkeypatch.setenv(name, value)
    assert subprocess.check_output([f"{sysconfig.get_path('scripts')}/tfrec"], text=True) == "plain,--encoding\n"


def test_links_lead_to_files_and_headings():
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")):
        for link, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / link if link else page
            assert target.exists(), f"{page.name}: {link}"
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor
