import pytest

from .support import Chat


@pytest.fixture
def chat():
    return Chat()
