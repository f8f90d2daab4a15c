"""Only a folder that cruxtune made is taken for a run."""

import pytest

from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.provenance import check_folder


@pytest.mark.parametrize("content", ['{"tool": "other"}', "[]"])
def test_another_tools_provenance_is_refused(tmp_path, content):
    (tmp_path / "provenance.json").write_text(content)
    with pytest.raises(InputError, match="is not cruxtune's"):
        check_folder(RunFolder(tmp_path), Config())
