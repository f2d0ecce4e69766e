import pytest
from ui_support import Shop

from toolwire import Store


@pytest.fixture
def shop(simulator, tmp_path):
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        yield Shop(simulator.model("anthropic"), store)
    assert not simulator.rejections
