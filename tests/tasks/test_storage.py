import io
import json
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import keras_st as kst
from keras_st.data.demand.sample import sample_demand
from keras_st.tasks import storage


@pytest.fixture
def saved(tmp_path):
    kst.fit("ha", sample_demand(8, (2, 2))).save(path := tmp_path / "ha.kst")
    return path


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_a_failed_save_keeps_the_old_file_and_leaves_nothing(saved):
    before, predictor = saved.read_bytes(), kst.load(saved)
    predictor.memory["unwritable"] = np.array([object()])
    with pytest.raises(ValueError, match="allow_pickle"):
        predictor.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("seed", range(20))
def test_a_damaged_file_is_refused_or_unharmed(saved, seed):
    expected, rng = kst.load(saved), np.random.default_rng(seed)
    content = bytearray(saved.read_bytes())
    content[rng.integers(len(content))] ^= 0xFF
    saved.write_bytes(content[: rng.integers(len(content))] if seed % 2 else content)
    try:
        np.testing.assert_array_equal(kst.load(saved).estimator.means, expected.estimator.means)
    except kst.InputError as error:
        assert "damaged" in str(error)


@pytest.mark.parametrize(("version", "mend"), [(99, "Upgrade"), (1, "Fit the model again")])
def test_another_format_is_refused_with_its_mend(saved, version, mend):
    def change(members):
        fields = json.loads(members["predictor.json"])
        members["predictor.json"] = json.dumps(fields | {"format_version": version})

    with pytest.raises(kst.InputError, match=f"format {version}.*{mend}"):
        kst.load(rewritten(saved, change))


def test_a_pickled_array_is_not_loaded(saved, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    with pytest.raises(kst.InputError, match="damaged"):
        kst.load(
            rewritten(
                saved, lambda members: members.update({"means.npy": (tmp_path / "objects.npy").read_bytes()})
            )
        )


def test_a_missing_file_is_named():
    with pytest.raises(kst.InputError, match=r"Cannot open nowhere\.kst"):
        kst.load("nowhere.kst")


def test_no_flipped_bit_in_the_directory_hides_or_changes_a_member(saved):
    whole, content = storage._members(saved), saved.read_bytes()
    for position in range(content.index(b"PK\x01\x02"), len(content)):
        for bit in (1, 16, 128):
            saved.write_bytes(content[:position] + bytes([content[position] ^ bit]) + content[position + 1 :])
            with suppress(kst.InputError), storage.readable(saved, "whole"):
                found = storage._members(saved)
                if found.keys() != whole.keys() or not all(np.array_equal(found[k], whole[k]) for k in whole):
                    pytest.fail(f"Bit {bit} of byte {position} went unnoticed.")


@pytest.mark.parametrize("nested", [False, True])
def test_a_file_that_would_expand_too_far_is_refused_unread(saved, nested):
    def add(target, name, content):
        with zipfile.ZipFile(target, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content)

    add(inner := io.BytesIO() if nested else saved, "config.json", bytes(2**24))
    if nested:
        add(saved, "model.keras", inner.getvalue())
    with pytest.raises(kst.InputError, match=r"would expand to 16 MiB\. The limit is 240 times"):
        kst.load(saved)


def test_a_predictor_of_nothing_but_zeros_is_within_that_limit(saved):
    predictor = kst.load(saved)
    predictor.memory["zeros"] = np.zeros(2**25, np.uint8)
    predictor.save(saved)
    assert kst.load(saved).memory["zeros"].size == 2**25
