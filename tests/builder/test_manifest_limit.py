import tracemalloc

import pytest

import tfrec_cli as tfrec
from tests.folders import lay_out, put, snapshot

LIMIT = "tfrec_cli.dataset.manifest.MAX_MANIFEST_BYTES"


@pytest.mark.parametrize("dry_run", [False, True])
def test_too_many_class_counts_are_refused_before_memory_is_taken_for_them(tmp_path, dry_run):
    splits, classes = 800, 50_000
    source = lay_out(tmp_path / "in", [f"{n}x.png" for n in range(splits)])
    put(source / "labels.csv", "file,label,split\n" + "".join(f"{n}x.png,{classes - n},s{n}\n" for n in range(splits)))
    tracemalloc.start()
    try:
        with pytest.raises(tfrec.DataError, match=r"limit of 256.0 MB.* 800 splits"):
            tfrec.build(source, tmp_path / "out", task="classification", dry_run=dry_run)
        assert tracemalloc.get_traced_memory()[1] < 2 * splits * classes  # the counts would take 8 bytes each
    finally:
        tracemalloc.stop()
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("job", [tfrec.build, tfrec.repack])
def test_a_manifest_is_published_only_if_it_can_be_read_back(tmp_path, monkeypatch, job):
    source, out = lay_out(tmp_path / "in", "a/0.png a/1.png b/2.png b/3.png"), tmp_path / "out"
    tfrec.build(source, out)
    old = snapshot(out)
    if job is tfrec.repack:
        source = tfrec.build(source, tmp_path / "shards").out
    job(source, tmp_path / "whole", min_shards=4)
    size = (tmp_path / "whole/tfrec.json").stat().st_size
    monkeypatch.setattr(LIMIT, size - 1)
    with pytest.raises(tfrec.DataError, match=r"past its limit.* 4 shards"):
        job(source, out, min_shards=4, overwrite=True)
    assert snapshot(out) == old
    monkeypatch.setattr(LIMIT, size)
    job(source, out, min_shards=4, overwrite=True)
    assert tfrec.inspect(out).ok
