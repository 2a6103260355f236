# /// script
# [tool.diffcut]
# package = "huggingface_hub"
# description = "A download of 12 MiB, which the client resumes after a failure"
# streams = ["stock:body+large"]
# body = true
# [[tool.diffcut.replies]]
# when = { path = "*/resolve/*" }
# stream = true
# headers = { x-repo-commit = "0123456789abcdef0123456789abcdef01234567" }
# ///
from pathlib import Path

from huggingface_hub import constants, hf_hub_download
from huggingface_hub.utils import disable_progress_bars

from diffcut import Cut


def replay(cut: Cut) -> None:
    disable_progress_bars()
    constants.HF_HUB_DOWNLOAD_TIMEOUT = cut.timeout
    path = hf_hub_download("owner/model", "weights.bin", endpoint=cut.url, cache_dir=Path.cwd())
    cut.content(Path(path).read_bytes())
