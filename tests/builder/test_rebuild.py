"""A rebuild decodes only the files that the old dataset has not checked."""

import pytest

import tfrec_cli as tfrec
from tests.folders import encoded, picture, put, snapshot, stripes
from tfrec_cli.builder import checked
from tfrec_cli.images import jpeg

OPTIONS = [{}, {"skip_bad": True}, {"split_ratio": "train=0.7,val=0.3"}]


def photo(seed):
    return encoded(picture(seed, (64, 64)), "JPEG")


def cut_short(seed):
    return photo(seed)[:-40] + b"\xff\xd9"


@pytest.fixture
def photos(tmp_path):
    for seed in range(10):
        put(tmp_path / f"photos/{'ab'[seed % 2]}/{seed}.jpg", photo(seed))
    return tmp_path / "photos"


@pytest.fixture
def decoded(monkeypatch):
    files, decode = [], jpeg._decode_strictly
    monkeypatch.setattr(jpeg, "_decode_strictly", lambda data, *rest: files.append(data) or decode(data, *rest))
    return files


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_only_new_content_is_decoded_and_the_bytes_are_those_of_a_full_check(tmp_path, photos, decoded, options):
    for out in ("quick", "full"):
        tfrec.build(photos, tmp_path / out, **options)
    (tmp_path / "full/tfrec.checked").unlink()
    (photos / "a/0.jpg").rename(photos / "b/renamed.jpg")
    put(photos / "a/2.jpg", photo(20))
    put(photos / "a/new.jpg", photo(21))
    decoded.clear()
    tfrec.build(photos, tmp_path / "quick", overwrite=True, **options)
    assert set(decoded) == {photo(20), photo(21)}
    tfrec.build(photos, tmp_path / "full", overwrite=True, **options)
    assert len(set(decoded)) == 11
    assert snapshot(tmp_path / "quick") == snapshot(tmp_path / "full")


def test_a_file_that_was_skipped_or_has_been_damaged_since_is_refused(tmp_path, photos):
    put(photos / "a/bad.jpg", cut_short(30))
    with pytest.warns(tfrec.TfrecWarning):
        tfrec.build(photos, tmp_path / "out", skip_bad=True)
    put(photos / "a/0.jpg", cut_short(0))
    with pytest.raises(tfrec.DataError, match=r"(?s)2 files.*0\.jpg.*bad\.jpg"):
        tfrec.build(photos, tmp_path / "out", overwrite=True)


def test_an_image_that_was_left_out_unread_does_not_count_as_checked(tmp_path):
    for name, image, mask in (("full", photo(0), stripes(0, 1, size=(64, 64))), ("empty", cut_short(1), None)):
        put(tmp_path / f"in/images/{name}.jpg", image)
        put(tmp_path / f"in/masks/{name}.png", stripes(0, size=(64, 64)) if mask is None else mask)
    tfrec.build(tmp_path / "in", tmp_path / "out", skip_empty=True)
    with pytest.raises(tfrec.DataError, match=r"empty\.jpg"):
        tfrec.build(tmp_path / "in", tmp_path / "out", overwrite=True)


@pytest.mark.parametrize("fault", ["cut", "changed", "older checks"])
def test_a_list_that_cannot_be_trusted_is_not_used(tmp_path, photos, decoded, monkeypatch, fault):
    tfrec.build(photos, tmp_path / "out")
    listed = tmp_path / "out/tfrec.checked"
    data = listed.read_bytes()
    listed.write_bytes({"cut": data[:9], "changed": data[:-1] + bytes([data[-1] ^ 1])}.get(fault, data))
    monkeypatch.setattr(checked, "CHECKS_VERSION", checked.CHECKS_VERSION + (fault == "older checks"))
    decoded.clear()
    tfrec.build(photos, tmp_path / "out", overwrite=True)
    assert len(decoded) == 10
