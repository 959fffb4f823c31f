import pytest


class TestVoices:
    @pytest.mark.core
    @pytest.mark.parametrize("voice", ["low", "high"])
    def test_speak(self, voice): ...

    @pytest.mark.slow
    def test_sing(self): ...

    def test_forgotten(self): ...
