"""Writes python_layers.txt: what PyTorch gives for the cases of python/test_layers.py.

PYTHONPATH=build/python:tests/python python tests/recorded/record_python_layers.py
"""

from pathlib import Path

import torch
from test_layers import CASES, fingerprint

lines = [f"# From PyTorch {torch.__version__}, by record_python_layers.py."]
for case in CASES:
    lines.append(" ".join([case.id, *(f"{x:.12g}" for x in fingerprint(torch, *case.values))]))
Path(__file__).with_name("python_layers.txt").write_text("\n".join(lines) + "\n")
