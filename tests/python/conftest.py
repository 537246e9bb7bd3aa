import matplotlib
import pytest
from hypothesis import settings

from hornbeam import _native

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(params=_native.instruction_sets())
def instruction_set(request):
    _native.use_instruction_set(request.param)
    yield
    _native.use_instruction_set(_native.instruction_sets()[-1])


@pytest.fixture
def write(request, tmp_path):
    """Writes a file, by default under the test module's FILE_NAME, and returns its path."""

    def write(content, name=request.module.FILE_NAME):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return write
