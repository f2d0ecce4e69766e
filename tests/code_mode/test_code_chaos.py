"""Processes that are killed inside code repeat no effect. TOOLWIRE_CHAOS=long runs more seeds."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from toolwire import Store

SEED_COUNT = 40 if os.environ.get("TOOLWIRE_CHAOS") == "long" else 2
PAYMENT_COUNT = 24
KILLER_PATH = Path(__file__).parents[1] / "support" / "code_killer.py"


@pytest.mark.full
@pytest.mark.skipif(not hasattr(os, "fork"), reason="It needs fork().")
def test_killed_workers_repeat_no_effect_and_the_code_learns_the_truth(database_url, tmp_path):
    seeds = [f"seed-{number}" for number in range(SEED_COUNT)]
    command = [sys.executable, KILLER_PATH, database_url, tmp_path, *seeds]
    process = subprocess.run(command, capture_output=True, text=True, timeout=800, check=True)
    assert not process.stderr
    assert int(process.stdout) >= SEED_COUNT
    with Store(database_url) as store:
        answers = {seed: store.load(seed).messages[-1].text for seed in seeds}
    for seed, answer in answers.items():
        paid_numbers = [int(line) for line in (tmp_path / seed).read_text().split()]
        assert len(paid_numbers) == len(set(paid_numbers)), seed
        outcomes = json.loads(answer)
        assert len(outcomes) == PAYMENT_COUNT, seed
        for number, outcome in enumerate(outcomes):
            if outcome == f"paid {number}":
                assert number in paid_numbers, seed
            else:
                assert "may have run" in outcome, seed
