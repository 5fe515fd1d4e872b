import gzip

import numpy as np
import pyarrow
import pytest
import tensorflow_datasets as tfds
from pyarrow import parquet
from tensorflow_datasets.core.utils import gcs_utils

from rmdc.data_gen import tfds_sets
from rmdc.data_gen.molecules import sets
from rmdc.data_gen.molecules.encoding import Encoding
from rmdc.errors import InputError

EXPECTED = ["C#N", "CCO", "c1ccccc1"]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def of(text, skips_unfit=False, column=""):
        (tmp_path / "mine.csv").write_bytes(text.encode())
        return sets.load(str(tmp_path / "mine.csv"), Encoding(), skips_unfit, column)

    return of


@pytest.mark.parametrize(
    "text",
    [
        "OCC\nN#C\nC1=CC=CC=C1\nCCO\n",
        "OCC ethanol\nN#C prussic acid\n\n# Rings\nc1ccccc1\tbenzene",
        'id,smiles,note\n1,OCC,"a, b"\n2,N#C,"two\nlines"\n3,"c1ccccc1",\n',
        "\ufeffMy SMILES list\r\n\r\nName;SMILES\r\na;OCC\r\n;\r\nb; N#C \r\nc;c1ccccc1\r\n",
        "name\tCanonical_SMILES\na b\tOCC\nc\tN#C\nname\tCanonical_SMILES\nd\tc1ccccc1\n",
        'id,smiles\na,OCC |&1:1|\nb,"N#C |$;a$,c:0|"\nc,c1ccccc1\n',
        "smiles zinc_id\nOCC z1\nN#C z2\nc1ccccc1 z3\n",
        '"OCC"\t0.5\n"N#C"\t1\nc1ccccc1 |c:0,2| benzene\n',
        '{"id": 1, "mol": {"SMILES": "OCC"}}\n{"mol": {"SMILES": "N#C"}}\n'
        '{"mol": {"SMILES": "c1ccccc1"}}',
        '{"smiles": {"0": "OCC", "1": "N#C", "2": "c1ccccc1"}}',
        '{"data": [{"smiles": "OCC"}, {"smiles": "N#C"}, {"smiles": "c1ccccc1"}]}',
        '["OCC", "N#C", "c1ccccc1"]',
        "[OH]CC\n[N]#C\nc1ccccc1\n",
        "#smiles,id\nOCC,1\nN#C,2\nc1ccccc1,3\n",
    ],
)
def test_files_as_people_save_them_give_the_same_molecules(load, text):
    assert load(text).smiles == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("smiles\nCC\nC1CC\n", "line 3: 'C1CC' is not a SMILES"),
        ("id,smiles\n1,CC\n2,\n", "line 3: ''"),
        ("id,structure\n1,CC\n", "column headed smiles"),
        ("CC\nCS\n", "line 2: 'CS' has the atom S.*skip_unfit"),
        ('id,smiles\n1,"CC\n2,CO\n', "line 2: a quote"),
        ('smiles\n"CC\nO"\n', "line 2: .* is not a SMILES"),
        ("", "0 molecules"),
    ],
)
def test_a_bad_row_is_named(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_empty_and_unparsable_rows_can_be_skipped(load, caplog, monkeypatch):
    monkeypatch.setattr(sets._log, "handlers", [caplog.handler])
    with caplog.at_level("INFO", sets._log.name):
        assert load("name,smiles\na,CCO\nb,\nc,CN(C)(C)(C)C\nd,CCN\n", True).smiles == [
            "CCN",
            "CCO",
        ]
    assert "from 4 rows; 0 repeats and 2 unfit rows left out" in caplog.text


def test_a_column_may_be_named(load):
    text = 'Drug_ID\tDrug\tsmiles\n"a"\t"CCO"\tCN\n'
    assert (load(text, column="drug").smiles, load(text).smiles) == (["CCO"], ["CN"])
    with pytest.raises(InputError, match=r"no column 'mol'.*Drug_ID"):
        load(text, column="mol")
    with pytest.raises(InputError, match=r"data\.column"):
        load(text.replace("smiles", "Y"))


def test_compressed_tables_and_parquet(load, tmp_path):
    (tmp_path / "m.csv.gz").write_bytes(gzip.compress("\n".join(["smiles", *EXPECTED]).encode()))
    parquet.write_table(pyarrow.table({"y": [1, 2, 3], "smiles": EXPECTED}), tmp_path / "m.parquet")
    for name in ("m.csv.gz", "m.parquet"):
        assert sets.load(str(tmp_path / name), Encoding()).smiles == EXPECTED


def test_skipped_rows_are_counted_even_from_the_cache(load, caplog, monkeypatch):
    monkeypatch.setattr(sets._log, "handlers", [caplog.handler])
    monkeypatch.setattr(sets._log, "propagate", False)
    with caplog.at_level("INFO", sets._log.name):
        assert load("CC\nCS\n", True).smiles == load("CC\nCS\n", True).smiles == ["CC"]
    assert caplog.text.count("Encoding") == 1
    assert caplog.text.count("1 unfit rows left out") == 2


def test_a_changed_file_or_a_damaged_cache_is_encoded_again(load, tmp_path):
    load("CC\n")
    (cached,) = (tmp_path / "cache").rglob("*.safetensors")
    cached.write_bytes(cached.read_bytes()[:-1] + b"\x07")
    assert Encoding().decode(load("CC\n").tokens[0]) == "CC"
    assert load("CO\n").smiles == ["CO"]


def test_splits_share_no_molecule(load):
    molecules = load(
        "\n".join("C" * a + b + "C" * c for a in range(5) for b in "NO" for c in range(5))
    )
    parts = [molecules.split(name).smiles for name in ("train", "validation", "test")]
    assert all(parts)
    assert sorted(each for part in parts for each in part) == molecules.smiles


def test_tfds_records_with_the_features_of_qm9(load, tmp_path, monkeypatch):
    monkeypatch.setattr(gcs_utils, "_is_gcs_disabled", True)
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path))

    class Tiny(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {"SMILES": tfds.features.Tensor(shape=(), dtype=np.str_), "gap": np.float32}
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, _):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            return enumerate({"SMILES": each, "gap": 0.5} for each in EXPECTED)

    tfds_sets.prepare(Tiny(file_format="array_record"))
    assert sets.load("tfds:tiny", Encoding()).smiles == EXPECTED
    with pytest.raises(InputError, match="tfds:tiny"):
        sets.load("tfds:tiny@test", Encoding())
