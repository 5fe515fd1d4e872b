import subprocess
import sys

import ml_dtypes
import numpy as np

from rmdc.evidence import arrays


def test_bfloat16_is_read_by_a_process_that_has_not_imported_jax(tmp_path):
    stored = {"weight": np.array([1.5, -2], ml_dtypes.bfloat16)}
    (path := tmp_path / "a.safetensors").write_bytes(arrays.to_bytes(stored, {"format_version": 1}))
    read = f"arrays.read(Path({str(path)!r}), 1)[0]['weight'].astype(float).tolist()"
    code = f"from pathlib import Path; from rmdc.evidence import arrays; print({read})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[1.5, -2.0]\n"
